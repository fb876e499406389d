"""Writes the site: a page for each run, then the front page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from backslide.core.errors import UsageError
from backslide.core.files import reading, write_text
from backslide.reports.html.page import page_pieces
from backslide.reports.html.report import html_pieces
from backslide.reports.plain import model_words
from backslide.reports.site.passes import FAMILIES, SUITE, Passes, changes, pass_charts
from backslide.reports.site.production import weekly_chart
from backslide.reports.site.tone import tone_series
from backslide.reports.stored import REPORTABLE, stored_view
from backslide.results.admission import AdmissionResult
from backslide.results.drafts import DocsResult
from backslide.results.history import stored
from backslide.results.monitor import Week, latest
from backslide.results.tone import tone_history
from backslide.store.database import Store
from backslide.store.runs import RunRow, list_runs

_OURS = b'<meta name="generator" content="Backslide">'
_SECTIONS = {"admit": "#admission", "judge": "#tone", "monitor": "#production"}
_ADMISSION_TABLES = 10


@dataclass(frozen=True, slots=True)
class Listed:
    """A line in the table of runs."""

    row: RunRow
    link: str = ""
    why: str = ""
    model: str = ""


def write_site(store: Store, folder: Path, last: int, weeks: Sequence[Week]) -> Path:
    """Write the `last` runs and the trends, holding one run at a time. Returns the front page."""
    index, rows = folder / "index.html", list_runs(store)
    _spare(index)
    runs: list[Listed] = []
    families: dict[str, list[Passes]] = defaultdict(list)
    for row in rows[-last:]:
        if row.command not in REPORTABLE:
            runs.append(Listed(row, _SECTIONS.get(row.command, "")))
            continue
        view, link = stored_view(store, row), f"runs/{row.id}.html"
        write_text(folder / link, html_pieces(view, index="../index.html"))
        result = view.result
        tested = result.tested[-1] if result.tested else None
        stub = isinstance(result, DocsResult) and result.stub
        runs.append(Listed(row, link, view.why, model_words(tested) if tested else ""))
        if not stub:
            complete = not result.problems
            passes = Passes(row.id, row.date, link, complete, tested, result.cases_hash, view.modes)
            families[FAMILIES.get(row.command, SUITE)].append(passes)
    titles = [title for title in (SUITE, *FAMILIES.values()) if title in families]
    pieces = page_pieces(
        "site.html",
        ["site.css"],
        [],
        now=datetime.now(UTC).isoformat(),
        runs=runs,
        total=len(rows),
        families={title: charts for title in titles if (charts := pass_charts(families[title]))},
        changed={run: how for own in families.values() for run, how in changes(own).items()},
        weeks=weeks,
        week=latest(weeks),
        weekly=weekly_chart(weeks),
        tone=tone_series(tone_history(store)),
        admissions=_admissions(store, rows),
    )
    write_text(index, "".join(pieces))
    return index


def _admissions(store: Store, rows: Sequence[RunRow]) -> list[tuple[int, AdmissionResult]]:
    """The newest tables, those of real models before those of stubs."""
    newest = (row.id for row in reversed(rows) if row.command == "admit")
    tables = [(run, stored(store, run, AdmissionResult)) for run in newest]
    return sorted(tables, key=lambda table: table[1].stub)[:_ADMISSION_TABLES]


def _spare(index: Path) -> None:
    """Refuse to replace the front page of some other site."""
    with reading(str(index)):
        if index.is_file() and (page := index.read_bytes()) and _OURS not in page:
            raise UsageError(f"{index} was not written by Backslide. Name a folder of its own.")
