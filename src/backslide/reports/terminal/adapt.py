"""The screen for `adapt`."""

from __future__ import annotations

from backslide.reports.terminal.compare import show_findings
from backslide.reports.terminal.screen import Screen
from backslide.reports.verdicts import comparison_verdict
from backslide.reports.wording import adaptation_words
from backslide.results.adapt import Adapted


def show_adapted(screen: Screen, result: Adapted) -> None:
    show_findings(screen, result)
    screen.line(("adapt: ", "bold"), adaptation_words(result))
    for line in result.adapt.added:
        screen.line(f"  {line.file}:{line.line}")
        screen.quote(line.text, "+", "green", None)
        screen.listed("  mends", line.cases)
    screen.listed("  left", result.adapt.left)
    screen.line()
    patched = "with the patch, " if result.adapt.patch else ""
    screen.ending(result, patched + comparison_verdict(result))
