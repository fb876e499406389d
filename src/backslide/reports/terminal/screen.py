"""Writes to a terminal or a CI log. All text is data: no markup, escape or command gets through."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Container, Iterable, Sequence
from typing import IO

from rich.text import Text

from backslide.core.grades import Verdict
from backslide.reports.plain import PipeConsole, inert, visible
from backslide.reports.table import Table
from backslide.reports.wording import RUN_AGAIN, Advice
from backslide.results.base import Result
from backslide.text.words import excerpt, some_of

Part = str | tuple[str, str]
"""Text, or text and its style."""

STYLES = {
    **dict.fromkeys(("BLOCK", "block", "ALERT"), "bold red"),
    **dict.fromkeys(("REVIEW", "review"), "bold yellow"),
    **dict.fromkeys(("flag", "down"), "yellow"),
    **dict.fromkeys(("log", "no data"), "dim"),
    **{"pass": "bold green", "incomplete": "bold magenta", "up": "green"},
}
"""Words that have a style of their own, as a verdict or in a table."""


class Screen:
    def __init__(self, file: IO[str] | None = None, *, stderr: bool = False) -> None:
        self.console = PipeConsole(file=file, stderr=stderr, highlight=False, soft_wrap=True)

    def line(self, *parts: Part) -> None:
        styled = [(part, "") if isinstance(part, str) else part for part in parts]
        whole = visible("".join(text for text, _ in styled))
        if (safe := inert(whole)) != whole:
            self.console.print(Text(safe))
        else:
            self.console.print(Text.assemble(*((visible(text), style) for text, style in styled)))

    def title(self, text: str) -> None:
        self.line((text, "bold"))
        self.line()

    def item(self, title: str, *parts: Part) -> None:
        self.line((f"{title}: ", "bold"), *parts)

    def listed(self, title: str, items: Sequence[str], limit: int = 5) -> None:
        """A title and the first few items, on one line."""
        if items:
            self.item(title, some_of(items, limit))

    def table(self, rows: Sequence[Sequence[Part]], *, left: Container[int] = (0,)) -> None:
        """Aligned columns under a header row. Those with a title, and not in `left`, go right."""
        cells = [[(c, STYLES.get(c, "")) if isinstance(c, str) else c for c in row] for row in rows]
        widths = [max(len(r[i][0]) for r in cells if len(r) > i) for i in range(len(cells[0]))]
        for number, row in enumerate(cells):
            parts: list[tuple[str, str]] = []
            for index, (text, style) in enumerate(row):
                pad = text.ljust if index in left or not cells[0][index][0] else text.rjust
                parts.append((f"  {pad(widths[index])}", style if number else "dim"))
            while len(parts) > 1 and parts[-1][0].isspace():
                parts.pop()
            self.line(*parts[:-1], (parts[-1][0].rstrip(), parts[-1][1]))

    def figures(self, table: Table, *, left: Container[int] = (0,)) -> None:
        if table.rows:
            self.table([table.header, *table.rows], left=left)
        for line in table.lines:
            self.line(f"  {line}")
        self.line()

    def quote(self, text: str, marker: str = "|", style: str = "", limit: int | None = 4) -> None:
        """A reply's first lines, or with no limit the whole of it."""
        lines = [line for line in text.split("\n") if line.strip()] or ["(empty)"]
        for line in lines[:limit]:
            self.line((f"    {marker} {excerpt(line, 160) if limit else line}", style))
        if limit and len(lines) > limit:
            self.line((f"    {marker} ... {len(lines) - limit} more", "dim"))

    def ending(self, result: Result, why: str, steps: Iterable[Advice] = ()) -> None:
        """The notes, whatever left the run incomplete, the verdict, and what to do next."""
        for note in result.notes:
            self.line(("note: ", "cyan"), note)
        for problem in result.problems:
            self.line(("incomplete: ", "magenta"), problem)
        self.line((result.verdict.upper(), STYLES[result.verdict]), f": {why}.")
        self.steps([RUN_AGAIN] if result.verdict is Verdict.INCOMPLETE else steps)

    def steps(self, steps: Iterable[Advice]) -> None:
        for step in (step for step in steps if os.environ.get("CI") or not step.for_ci):
            self.line(f"  {step.words}")
            for command in step.command.splitlines():
                self.line((f"    {command}", "bold"))


def printed(show: Callable[[Screen], None]) -> str:
    """What `show` would put on a screen, as plain text."""
    text, screen = io.StringIO(), Screen()
    screen.console = PipeConsole(file=text, color_system=None, force_jupyter=False, soft_wrap=True)
    show(screen)
    return text.getvalue().rstrip("\n")
