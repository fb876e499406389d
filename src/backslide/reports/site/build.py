"""Writes the site: a page for each run, then the front page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path

from backslide.core.errors import UsageError
from backslide.core.files import reading, write_text
from backslide.core.grades import Severity
from backslide.reports.html.page import page_pieces
from backslide.reports.html.report import html_pieces
from backslide.reports.kinds import kind_of, result_kinds
from backslide.reports.rank import ranking_advice, ranking_page
from backslide.reports.site.trend import Run, changes, open_falls, pass_charts, whole_runs
from backslide.reports.tone import tone_series
from backslide.reports.view import view_of
from backslide.reports.view.base import GATING, Group
from backslide.reports.wording import count
from backslide.results.base import Result
from backslide.results.history import stored
from backslide.results.rank import Ranking
from backslide.results.tone import ToneResult
from backslide.store.database import Store
from backslide.store.runs import RunRow, list_runs, run_branch

_OURS = b'<meta name="generator" content="Backslide">'
_FRONT = "../index.html"


def write_site(
    store: Store, folder: Path, named: str | None, defaults: Sequence[str], last: int
) -> str:
    """Write the `last` runs of a branch and the trends, holding one run at a time, and say so."""
    every, index = list_runs(store), folder / "index.html"
    branch, rows = _followed(store, every, named, defaults)
    with reading(str(index)):
        if index.is_file() and (page := index.read_bytes()) and _OURS not in page:
            raise UsageError(f"{index} was not written by Backslide. Name a folder of its own.")
    runs = [_write_run(store, folder, row) for row in rows[-last:]]
    families: dict[str, list[Run]] = defaultdict(list)
    for row, run in zip(rows[-last:], runs, strict=True):
        if run.total:
            families[kind_of(row).charts].append(run)
    trends = {title: own for title in sorted(families) if (own := whole_runs(families[title]))}
    makers = (kind.section for kind in result_kinds().values() if kind.section)
    pieces = page_pieces(
        "site.html",
        now=datetime.now(UTC).isoformat(),
        followed={"branch": branch, "rows": rows, "others": len(every) - len(rows)},
        runs=runs,
        trends=trends,
        charts={title: pass_charts(own) for title, own in trends.items()},
        falls={title: open_falls(own, families[title]) for title, own in trends.items()},
        changed={run: how for own in trends.values() for run, how in changes(own).items()},
        tone=tone_series([stored(store, r.id, ToneResult) for r in rows if r.command == "judge"]),
        sections=[section for make in makers if (section := make(store, rows))],
    )
    write_text(index, "".join(pieces))
    return f"Wrote {index}, with {count(len(runs), 'run')}{f' on {branch}' if branch else ''}."


def _followed(
    store: Store, rows: list[RunRow], named: str | None, defaults: Sequence[str]
) -> tuple[str | None, list[RunRow]]:
    """The named branch, else the default or the latest run's; and its runs, with those of none."""
    branches = {row.id: run_branch(store, row.id) for row in rows if kind_of(row).by_branch}
    seen = list(dict.fromkeys(filter(None, reversed(branches.values()))))
    if named and named not in seen:
        known = ", ".join(seen) or "none"
        raise UsageError(f'no run of the branch "{named}" is stored. Known: {known}.')
    branch = named or next((name for name in (*defaults, *seen) if name in seen), None)
    return branch, [row for row in rows if branches.get(row.id) in (None, branch)]


def _write_run(store: Store, folder: Path, row: RunRow) -> Run:
    """Writes the run's page, if it has one. Only a run that tested something gets a `total`."""
    kind, link = kind_of(row), f"runs/{row.id}.html"
    result = stored(store, row.id, kind.result)
    shared = Result(**{one.name: getattr(result, one.name) for one in fields(Result)})
    if isinstance(result, Ranking):
        write_text(folder / link, ranking_page(result, _FRONT))
        return Run(row.id, shared, link, ranking_advice(result))
    if not kind.has_view:
        return Run(row.id, shared, kind.link)
    view = view_of(result)
    write_text(folder / link, html_pieces(view, _FRONT))
    is_idle = view.comparison and not view.comparison.changed and result.passed
    if is_idle or not kind.is_charted(result):
        return Run(row.id, shared, link, view.why)
    rated = {rate.check for rate in view.result.rates}
    failing = {
        (one.case, remark.mode): one.name
        for one in view.listed(*GATING, Group.ALREADY_FAILING)
        for remark in one.remarks
        if remark.gating
        or (remark.severity.rank >= Severity.HIGH.rank and remark.check not in rated)
    }
    unchecked = {case for item in view.unchecked if item.title != "removed" for case in item.cases}
    return Run(row.id, shared, link, view.why, view.total, view.modes, failing, unchecked)
