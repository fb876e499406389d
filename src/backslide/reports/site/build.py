"""Writes the site: a page for each run, then the front page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from backslide.core.errors import UsageError
from backslide.core.files import reading, write_text
from backslide.reports.figures import ranking_verdict
from backslide.reports.html.page import page_pieces
from backslide.reports.html.rank import rank_pieces
from backslide.reports.html.report import html_pieces
from backslide.reports.rows import Group
from backslide.reports.site.passes import (
    SUITE,
    Passes,
    changes,
    latest_falls,
    pass_charts,
)
from backslide.reports.site.tone import tone_series
from backslide.reports.stored import kind_of, reportable, result_kinds, stored_view
from backslide.reports.wording import model_words
from backslide.results.history import stored
from backslide.results.rank import Ranking
from backslide.results.tone import TonePoint, ToneResult, latest_a_day
from backslide.store.database import Store
from backslide.store.runs import RunRow, list_runs, run_branch

_OURS = b'<meta name="generator" content="Backslide">'
_FRONT = "../index.html"


@dataclass(frozen=True, slots=True)
class Listed:
    """A line in the table of runs."""

    row: RunRow
    link: str = ""
    why: str = ""
    model: str = ""
    commit: str | None = None
    still_failing: int = 0
    """The cases that a comparison found failing on both sides."""


@dataclass(frozen=True, slots=True)
class Followed:
    """The runs of one branch, with those that belong to none."""

    branch: str | None
    rows: list[RunRow]
    others: int


def follow(store: Store, named: str | None, defaults: Sequence[str]) -> Followed:
    """The branch that is named, else the default one if it has runs, else the latest run's."""
    rows = list_runs(store)
    branches = {row.id: run_branch(store, row.id) for row in rows if kind_of(row).by_branch}
    seen = list(dict.fromkeys(filter(None, reversed(branches.values()))))
    if named and named not in seen:
        raise UsageError(
            f'no run of the branch "{named}" is stored. Known: {", ".join(seen) or "none"}.'
        )
    branch = named or next((name for name in (*defaults, *seen) if name in seen), None)
    own = [row for row in rows if branches.get(row.id) in (None, branch)]
    return Followed(branch, own, len(rows) - len(own))


def write_site(store: Store, folder: Path, followed: Followed, last: int) -> Path:
    """Write the `last` runs and the trends, holding one run at a time. Returns the front page."""
    index, rows = folder / "index.html", followed.rows
    _spare(index)
    runs: list[Listed] = []
    families: dict[str, list[Passes]] = defaultdict(list)
    for row in rows[-last:]:
        listed, passes = _write_run(store, folder, row)
        runs.append(listed)
        if passes:
            families[kind_of(row).charts or SUITE].append(passes)
    titles = sorted(families, key=lambda title: (title != SUITE, title))
    makers = (kind.section for kind in result_kinds().values() if kind.section)
    leading = {families[title][-1].run for title in titles}
    pieces = page_pieces(
        "site.html",
        ["report.css", "site.css"],
        [],
        now=datetime.now(UTC).isoformat(),
        followed=followed,
        runs=runs,
        total=len(rows),
        leading=[run for run in reversed(runs) if run.row.id in leading],
        families={title: charts for title in titles if (charts := pass_charts(families[title]))},
        falls={title: latest_falls(families[title]) for title in titles},
        changed={run: how for own in families.values() for run, how in changes(own).items()},
        tone=tone_series(_tone(store, rows)),
        sections=[section for make in makers if (section := make(store, rows))],
    )
    write_text(index, "".join(pieces))
    return index


def _write_run(store: Store, folder: Path, row: RunRow) -> tuple[Listed, Passes | None]:
    """Its line and, if it tested something, its figures."""
    link = f"runs/{row.id}.html"
    if row.command == "rank":
        ranking = stored(store, row.id, Ranking)
        write_text(folder / link, rank_pieces(ranking, _FRONT))
        return Listed(row, link, ranking_verdict(ranking), commit=ranking.commit), None
    if row.command not in reportable():
        return Listed(row, kind_of(row).link), None
    view = stored_view(store, row)
    write_text(folder / link, html_pieces(view, _FRONT))
    result = view.result
    tested = result.tested[-1] if result.tested else None
    failing = {one.case for one in view.listed(Group.ALREADY_FAILING)}
    model = model_words(tested) if tested else ""
    listed = Listed(row, link, view.why, model, result.commit, len(failing))
    unchanged = view.comparison and not view.comparison.changed and result.passed
    if unchanged or not kind_of(row).is_charted(result):
        return listed, None
    about = (row.id, row.date, link, not result.problems, tested, result.cases_hash, view.modes)
    return listed, Passes(*about, result.commit, result.commit_subject, result.texts)


def _tone(store: Store, rows: Sequence[RunRow]) -> list[TonePoint]:
    results = (stored(store, row.id, ToneResult) for row in rows if row.command == "judge")
    return latest_a_day(point for result in results for point in result.points)


def _spare(index: Path) -> None:
    """Refuse to replace the front page of some other site."""
    with reading(str(index)):
        if index.is_file() and (page := index.read_bytes()) and _OURS not in page:
            raise UsageError(f"{index} was not written by Backslide. Name a folder of its own.")
