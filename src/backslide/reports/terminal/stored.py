"""The screens of `report`: the list of runs, and a stored run as its own command showed it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from backslide.reports.terminal.blame import show_blame
from backslide.reports.terminal.compare import show_comparison
from backslide.reports.terminal.coverage import show_coverage
from backslide.reports.terminal.docs import show_admissions, show_docs
from backslide.reports.terminal.monitor import show_monitor
from backslide.reports.terminal.rank import show_ranking
from backslide.reports.terminal.run import show_run
from backslide.reports.terminal.screen import STYLES, Part, Screen
from backslide.reports.terminal.tone import show_tone
from backslide.reports.terminal.variance import show_variance
from backslide.reports.wording import count, when
from backslide.results.admission import AdmissionResult
from backslide.results.base import Result
from backslide.results.blame import Blamed
from backslide.results.comparison import Comparison
from backslide.results.coverage import Coverage
from backslide.results.drafts import DocsResult
from backslide.results.history import stored
from backslide.results.monitor import MonitorResult
from backslide.results.rank import Ranking
from backslide.results.run import RunResult
from backslide.results.tone import ToneResult
from backslide.results.variance import Variance
from backslide.store.database import Store
from backslide.store.runs import RunRow

_SCREENS: dict[str, tuple[type[Result], Callable[[Screen, Any], None]]] = {
    "run": (RunResult, show_run),
    "check": (RunResult, show_run),
    "docs": (DocsResult, show_docs),
    "compare": (Comparison, show_comparison),
    "blame": (Blamed, show_blame),
    "admit": (AdmissionResult, show_admissions),
    "monitor": (MonitorResult, show_monitor),
    "coverage": (Coverage, show_coverage),
    "variance": (Variance, show_variance),
    "rank": (Ranking, show_ranking),
    "judge": (ToneResult, show_tone),
}


def stored_result(store: Store, row: RunRow) -> Result:
    return stored(store, row.id, _SCREENS.get(row.command, (Result, None))[0])


def show_stored(screen: Screen, store: Store, row: RunRow) -> None:
    _, show = _SCREENS.get(row.command, (Result, _show_verdict))
    show(screen, stored_result(store, row))


def show_runs(screen: Screen, rows: Sequence[RunRow], last: int) -> None:
    if earlier := rows[:-last]:
        screen.line((f"{count(len(earlier), 'earlier run')}: raise --last to see them.", "dim"))
    lines: list[list[Part]] = [
        [
            str(row.id),
            when(row.date),
            row.command,
            (row.verdict, STYLES.get(row.verdict.upper(), "")),
        ]
        for row in rows[-last:]
    ]
    screen.table([["run", "date", "command", "verdict"], *lines], left=(1, 2, 3))


def _show_verdict(screen: Screen, result: Result) -> None:
    screen.ending(result, "--json writes the whole result")
