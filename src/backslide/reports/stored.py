"""Stored runs that have reports of their own."""

from __future__ import annotations

from backslide.analysis.blame.run import Blamed
from backslide.analysis.comparison import Comparison
from backslide.analysis.drafts import DocsResult
from backslide.analysis.history import stored
from backslide.analysis.run import RunResult
from backslide.reports.view import Reportable, View
from backslide.store.database import Store
from backslide.store.runs import RunRow

REPORTABLE: dict[str, type[Reportable]] = {
    "run": RunResult,
    "check": RunResult,
    "docs": DocsResult,
    "compare": Comparison,
    "blame": Blamed,
}


def stored_view(store: Store, row: RunRow) -> View:
    return View(stored(store, row.id, REPORTABLE[row.command]))
