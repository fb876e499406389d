"""One run's report. The summary is markup; the cases are data, which the page shows on demand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from markupsafe import Markup

from backslide.core.jsontext import dump_json
from backslide.reports.html.page import page_pieces
from backslide.reports.html.prompts import prompt_diff
from backslide.reports.rows import Remark, Row
from backslide.reports.view import View

_CATEGORIES, _BUGS = 200, 100


def html_pieces(view: View, index: str = "") -> Iterator[str]:
    """The page. `index` is the address of the site's front page, where it is part of one."""
    comparison, categories = view.comparison, view.categories
    changes = comparison.prompts if comparison else ()
    return page_pieces(
        "report.html",
        ["report.css"],
        ["diff.js", "row.js", "cases.js"],
        view=view,
        result=view.result,
        comparison=comparison,
        index=index,
        bugs=view.bugs[:_BUGS],
        categories=categories[:_CATEGORIES],
        more_categories=len(categories[_CATEGORIES:]),
        rates={rate.category: rate for rate in comparison.categories} if comparison else {},
        groups=Counter(row.group for row in view.rows),
        diffs=[(change.file, prompt_diff(change, view.blame)) for change in changes],
        data=_data(view),
    )


def _data(view: View) -> Iterator[Markup]:
    """A JSON array of the rows, in pieces. No `<` is left in it, so it cannot end its element."""
    bugs: dict[str, list[int]] = {}
    for number, bug in enumerate(view.bugs[:_BUGS], 1):
        for case in bug.cluster.cases:
            bugs.setdefault(case, []).append(number)
    yield Markup("[")
    for position, row in enumerate(view.rows):
        checks = {remark.check for remark in row.remarks}
        own = [n for n in bugs.get(row.case, ()) if checks & set(view.bugs[n - 1].cluster.checks)]
        text = dump_json(_row(row, own)).replace("<", "\\u003c")
        yield Markup(f"{',' if position else ''}\n{text}")
    yield Markup("]")


def _row(row: Row, bugs: list[int]) -> dict[str, Any]:
    modes = [remark.mode for remark in row.remarks] or [mode for _, mode in row.passed]
    return _present(
        group=row.group,
        id=row.case,
        category=row.category,
        query=row.query,
        where=row.where,
        baseline=row.baseline,
        reply=row.reply,
        error=row.error,
        remarks=[_remark(remark) for remark in row.remarks],
        passed=", ".join(name for name, _ in row.passed),
        modes=list(dict.fromkeys(modes)),
        bugs=bugs,
    )


def _remark(remark: Remark) -> dict[str, Any]:
    return _present(
        check=remark.check,
        mode=remark.mode,
        severity=remark.severity,
        word=remark.word,
        reason=remark.reason,
        spans=[(f.start, f.end) for f in remark.findings if None not in (f.start, f.end)],
        evidence=remark.evidence,
        note=remark.note or None,
        similarity=remark.similarity,
        drift=remark.drift or None,
    )


def _present(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
