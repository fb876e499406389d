"""Results as Python callers get them: true only for a pass, and printed as the command's screen."""

from __future__ import annotations

import io
from collections.abc import Callable

from rich.console import Console

from backslide.analysis import comparison, run
from backslide.analysis.results import Result
from backslide.reports.plain import comparison_verdict
from backslide.reports.terminal.compare import show_comparison
from backslide.reports.terminal.run import run_verdict, show_run
from backslide.reports.terminal.screen import Screen, inert
from backslide.text.words import excerpt

_REASONS_SHOWN = 3


class RunResult(run.RunResult):
    """What `run` or `check_output` found. Its fields are those of the JSON result."""

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return printed(lambda screen: show_run(screen, self))

    def __repr__(self) -> str:
        return _brief(self, [cluster.summary for cluster in self.clusters], run_verdict(self))


class Comparison(comparison.Comparison):
    """What `compare` found. Its fields are those of the JSON result."""

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return printed(lambda screen: show_comparison(screen, self))

    def __repr__(self) -> str:
        summaries = [cluster.summary for cluster in self.clusters]
        return _brief(self, summaries, comparison_verdict(self))


def printed(show: Callable[[Screen], None]) -> str:
    """What `show` would put on a screen, as plain text."""
    text, screen = io.StringIO(), Screen()
    screen.console = Console(file=text, color_system=None, force_jupyter=False, soft_wrap=True)
    show(screen)
    return text.getvalue().rstrip("\n")


def _brief(result: Result, failures: list[str], otherwise: str) -> str:
    """One line, which is what a failed `assert result` shows."""
    reasons = [*failures, *result.problems][:_REASONS_SHOWN] or [otherwise]
    why = inert("; ".join(excerpt(reason, 200) for reason in reasons))
    return f"<{type(result).__name__} {result.verdict}: {why}>"
