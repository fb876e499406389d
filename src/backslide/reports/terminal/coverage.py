"""The screen for `coverage`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from backslide.core.grades import Verdict
from backslide.reports.terminal.screen import Part, Screen
from backslide.reports.wording import count, evidence_words, headline
from backslide.results.coverage import Coverage, Instruction
from backslide.text.words import excerpt, set_percent

_WORDS = {True: ("guarded", "green"), False: ("UNGUARDED", "yellow"), None: ("unknown", "magenta")}


def show_coverage(screen: Screen, result: Coverage) -> None:
    screen.line((headline(result, result.total_tests), "bold"))
    show_instructions(screen, result.instructions)
    _show_grid(screen, result)
    screen.ending(result, _verdict_words(result))


def show_instructions(screen: Screen, instructions: Sequence[Instruction]) -> None:
    for file, own in groupby(instructions, lambda one: one.file):
        screen.line()
        screen.line((file, "bold"))
        for instruction in own:
            _show_instruction(screen, instruction)
    screen.line()
    if any(instruction.guarded is False for instruction in instructions):
        screen.line(
            "Unguarded means one of two things: no check covers the instruction, or the model "
            "does not need it."
        )
        screen.line()


def _show_instruction(screen: Screen, one: Instruction) -> None:
    word, style = _WORDS[one.guarded]
    screen.line((f"{one.line:5}  ", "dim"), (f"{word:11}", style), excerpt(one.text, 120))
    details = [f"add to expect:  {line}" for line in one.suggestions]
    if one.guarded:
        details.insert(0, f"by {one.check} on {one.case} ({evidence_words(one.evidence)})")
    elif one.note and one.guarded is False:
        details.insert(0, one.note)
    for detail in details:
        screen.line(" " * 18, (detail, "dim"))


def _show_grid(screen: Screen, result: Coverage) -> None:
    """Cases passed and checked, by case file and mode."""
    modes = list(dict.fromkeys(cell.mode for cell in result.grid))
    rows: list[list[Part]] = [["case file", *modes]]
    for file, cells in groupby(result.grid, lambda cell: cell.file):
        rows.append([file, *(f"{c.passed}/{c.checked}" if c.checked else "-" for c in cells)])
    screen.table(rows)
    screen.line()
    screen.listed("never tested", result.never_tested, len(modes))


def _verdict_words(result: Coverage) -> str:
    total = count(len(result.instructions), "instruction")
    words = f"{result.guarded} of {total} guarded ({result.coverage:.0%})"
    if unknown := sum(instruction.guarded is None for instruction in result.instructions):
        words += f", {unknown} unknown"
    if result.minimum is None:
        return f"{words}; no minimum is set (--min-guarded)" if result.passed else words
    if result.verdict is Verdict.BLOCK:
        return f"{words}; below the minimum of {set_percent(result.minimum)}"
    return f"{words}; the minimum is {set_percent(result.minimum)}"
