"""The kinds of stored run, and reading one back."""

from __future__ import annotations

from functools import cache

from backslide.core.plugins import provided
from backslide.reports.kinds import ResultKind
from backslide.reports.terminal.coverage import show_coverage
from backslide.reports.terminal.rank import show_ranking
from backslide.reports.terminal.report import show_report
from backslide.reports.terminal.screen import Screen
from backslide.reports.terminal.tone import show_tone
from backslide.reports.terminal.variance import show_variance
from backslide.reports.view import Reportable
from backslide.results.adapt import Adapted
from backslide.results.base import Result
from backslide.results.blame import Blamed
from backslide.results.comparison import Comparison
from backslide.results.coverage import Coverage
from backslide.results.history import stored
from backslide.results.rank import Ranking
from backslide.results.run import RunResult
from backslide.results.tone import ToneResult
from backslide.results.variance import Variance
from backslide.store.database import Store
from backslide.store.runs import RunRow

_OWN = {
    "run": ResultKind(RunResult, show_report),
    "check": ResultKind(RunResult, show_report, charts="Recorded exchanges"),
    "compare": ResultKind(Comparison, show_report),
    "blame": ResultKind(Blamed, show_report),
    "adapt": ResultKind(Adapted, show_report),
    "coverage": ResultKind(Coverage, show_coverage),
    "variance": ResultKind(Variance, show_variance),
    "rank": ResultKind(Ranking, show_ranking),
    "judge": ResultKind(ToneResult, show_tone, link="#tone"),
}


@cache
def result_kinds() -> dict[str, ResultKind]:
    return _OWN | {name: kind for kinds in provided("results") for name, kind in kinds.items()}


def kind_of(row: RunRow) -> ResultKind:
    """A later Backslide may have stored a run of a command that this one lacks."""
    return result_kinds().get(row.command) or ResultKind(Result, _show_verdict)


def reportable() -> list[str]:
    """The commands whose results have JUnit, Markdown and HTML reports."""
    return [name for name, kind in result_kinds().items() if issubclass(kind.result, Reportable)]


def stored_result(store: Store, row: RunRow) -> Result:
    return stored(store, row.id, kind_of(row).result)


def _show_verdict(screen: Screen, result: Result) -> None:
    screen.ending(result, "--json writes the whole result")
