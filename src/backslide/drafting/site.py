"""How `report` shows stored drafts and admissions."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from backslide.drafting.results import AdmissionResult, DocsResult
from backslide.drafting.terminal import show_admissions, show_docs
from backslide.reports.html.page import fragment
from backslide.reports.kinds import ResultKind, Section
from backslide.results.history import stored
from backslide.store.database import Store
from backslide.store.runs import RunRow

_MOST_TABLES = 10


def _section(store: Store, rows: Sequence[RunRow]) -> Section | None:
    """The newest tables, those of real models before those of stubs."""
    newest = (row.id for row in reversed(rows) if row.command == "admit")
    if not (tables := [(run, stored(store, run, AdmissionResult)) for run in newest]):
        return None
    tables.sort(key=lambda table: table[1].stub)
    html = fragment(Path(__file__).with_suffix(".html"), admissions=tables[:_MOST_TABLES])
    return Section("admission", "Admission", html)


RESULTS = {
    "docs": ResultKind(DocsResult, show_docs, "Docs drafts", is_charted=lambda run: not run.stub),
    "admit": ResultKind(AdmissionResult, show_admissions, section=_section, link="#admission"),
}
