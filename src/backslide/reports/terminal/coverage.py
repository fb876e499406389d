"""The screen for `coverage`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from backslide.core.grades import Verdict
from backslide.reports.table import Table
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import count, evidence_words, headline
from backslide.results.coverage import Coverage, Instruction
from backslide.text.words import excerpt, set_percent

_WORDS = {True: ("guarded", "green"), False: ("UNGUARDED", "yellow"), None: ("unknown", "magenta")}


def show_coverage(screen: Screen, result: Coverage) -> None:
    screen.line((headline(result, result.total_tests), "bold"))
    show_instructions(screen, result.instructions)
    table = Table(["case file", *dict.fromkeys(cell.mode for cell in result.grid)], width=200)
    for file, cells in groupby(result.grid, lambda cell: cell.file):
        table.add(file, *(f"{c.passed}/{c.checked}" if c.checked else "-" for c in cells))
    screen.figures(table)
    screen.listed("never tested", result.never_tested, len(table.header))
    total = count(len(result.instructions), "instruction")
    why = f"{result.guarded} of {total} guarded ({result.coverage:.0%})"
    if unknown := sum(instruction.guarded is None for instruction in result.instructions):
        why += f", {unknown} unknown"
    if result.minimum is not None:
        standing = "below the minimum of" if result.verdict is Verdict.BLOCK else "the minimum is"
        why += f"; {standing} {set_percent(result.minimum)}"
    elif result.passed:
        why += "; no minimum is set (--min-guarded)"
    screen.ending(result, why)


def show_instructions(screen: Screen, instructions: Sequence[Instruction]) -> None:
    for file, own in groupby(instructions, lambda one: one.file):
        screen.line((f"\n{file}", "bold"))
        for one in own:
            word, style = _WORDS[one.guarded]
            screen.line((f"{one.line:5}  ", "dim"), (f"{word:11}", style), excerpt(one.text, 120))
            details = [f"add to expect:  {line}" for line in one.suggestions]
            if one.guarded:
                details.insert(0, f"by {one.check} on {one.case} ({evidence_words(one.evidence)})")
            elif one.note and one.guarded is False:
                details.insert(0, one.note)
            for detail in details:
                screen.line(" " * 18, (detail, "dim"))
    screen.line()
    if any(instruction.guarded is False for instruction in instructions):
        screen.line(
            "Unguarded means one of two things: no check covers the instruction, or the model "
            "does not need it.\n"
        )
