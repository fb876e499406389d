"""A run or a comparison in the one shape that the terminal and every report file render."""

from typing import Any

from backslide.reports.view.base import View
from backslide.reports.view.run import run_view
from backslide.results.run import RunResult


def view_of(result: Any) -> View:
    """The view of a RunResult or a Comparison. A run does not import what comparisons need."""
    if isinstance(result, RunResult):
        return run_view(result)
    from backslide.reports.view.comparison import comparison_view

    return comparison_view(result)
