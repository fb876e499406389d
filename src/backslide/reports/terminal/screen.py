"""Writes to a terminal or a CI log. All text is data: no markup, escape or command gets through."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable, Sequence
from typing import IO

from rich.console import Console
from rich.text import Text

from backslide.core.grades import Verdict
from backslide.reports.excerpts import Excerpt
from backslide.reports.figures import Figures
from backslide.reports.next_steps import Step, next_steps
from backslide.reports.plain import inert, visible
from backslide.reports.wording import edit_lines
from backslide.results.base import Result
from backslide.results.comparison import BlamedEdit
from backslide.text.words import excerpt, some_of

Part = str | tuple[str, str]
"""Text, or text and its style."""

STYLES = {"BLOCK": "bold red", "REVIEW": "bold yellow", "flag": "yellow", "log": "dim"}
_VERDICT_STYLES = {
    Verdict.PASS: "bold green",
    Verdict.REVIEW: "bold yellow",
    Verdict.BLOCK: "bold red",
    Verdict.INCOMPLETE: "bold magenta",
}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has seen enough, such as `head`, must not change the exit status."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


class Screen:
    def __init__(self, file: IO[str] | None = None, *, stderr: bool = False) -> None:
        self.console: Console = _Console(file=file, stderr=stderr, highlight=False, soft_wrap=True)

    def line(self, *parts: Part) -> None:
        styled = [(part, "") if isinstance(part, str) else part for part in parts]
        whole = visible("".join(text for text, _ in styled))
        if (safe := inert(whole)) != whole:
            self.console.print(Text(safe))
        else:
            self.console.print(Text.assemble(*((visible(text), style) for text, style in styled)))

    def table(self, rows: Sequence[Sequence[Part]], *, left: Iterable[int] = (0,)) -> None:
        """Aligned columns under a header row. Those not in `left` are set to the right."""
        cells = [[(c, "") if isinstance(c, str) else c for c in row] for row in rows]
        columns, lefts = max(map(len, cells)), set(left)
        widths = [max(len(r[i][0]) for r in cells if len(r) > i) for i in range(columns)]
        for number, row in enumerate(cells):
            while row and not row[-1][0]:
                row.pop()
            parts: list[Part] = []
            for index, (text, style) in enumerate(row):
                width = 0 if index in lefts and index == len(row) - 1 else widths[index]
                padded = text.ljust(width) if index in lefts else text.rjust(width)
                parts += ["  ", (padded, style if number else "dim")]
            self.line(*parts)

    def quote(self, text: str, marker: str = "|", style: str = "", limit: int | None = 4) -> None:
        """A reply's first lines, or with no limit the whole of it."""
        lines = [line for line in text.split("\n") if line.strip()] or ["(empty)"]
        for line in lines[:limit]:
            self.line((f"    {marker} {excerpt(line, 160) if limit else line}", style))
        if limit and len(lines) > limit:
            self.line((f"    {marker} ... {len(lines) - limit} more", "dim"))

    def excerpt(self, part: Excerpt, marker: str = "|", style: str = "") -> None:
        """The part of a reply that a finding is about."""
        marked = part.marked if str(part).strip() else "(empty)"
        opening = f"    {marker} {part.before.lstrip()}"
        self.line((opening, style), (marked, f"{style} underline"), (part.after.rstrip(), style))

    def edits(self, edits: Sequence[BlamedEdit]) -> None:
        for sign, text in edit_lines(edits):
            self.quote(text, sign, {"-": "red", "+": "green"}.get(sign, "yellow"), None)

    def figures(self, figures: Figures) -> None:
        if figures.table:
            header, *rows = figures.table
            styled: list[list[Part]] = [
                [*row[:-1], (row[-1], STYLES.get(row[-1], ""))] for row in rows
            ]
            self.table([header, *styled], left=(0,) if header[-1] else (0, len(header) - 1))
        for line in figures.lines:
            self.line(f"  {line}")
        self.line()

    def listed(self, title: str, items: Sequence[str], limit: int = 5) -> None:
        """A title and the first few items, on one line."""
        if items:
            self.line((f"{title}: ", "bold"), some_of(items, limit))

    def ending(self, result: Result, why: str) -> None:
        """The notes, whatever left the run incomplete, the verdict, and what to do next."""
        for note in result.notes:
            self.line(("note: ", "cyan"), note)
        for problem in result.problems:
            self.line(("incomplete: ", "magenta"), problem)
        self.line((result.verdict.upper(), _VERDICT_STYLES[result.verdict]), f": {why}.")
        self.steps(next_steps(result, elsewhere=bool(os.environ.get("CI"))))

    def steps(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self.line(f"  {step.words}")
            for command in step.command.splitlines():
                self.line((f"    {command}", "bold"))


def printed(show: Callable[[Screen], None]) -> str:
    """What `show` would put on a screen, as plain text."""
    text, screen = io.StringIO(), Screen()
    screen.console = Console(file=text, color_system=None, force_jupyter=False, soft_wrap=True)
    show(screen)
    return text.getvalue().rstrip("\n")
