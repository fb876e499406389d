"""Stored runs that have reports of their own."""

from __future__ import annotations

from backslide.reports.view import Reportable, View
from backslide.results.blame import Blamed
from backslide.results.comparison import Comparison
from backslide.results.drafts import DocsResult
from backslide.results.history import stored
from backslide.results.run import RunResult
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
