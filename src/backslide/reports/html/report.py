"""One run's report. The summary is markup; the cases are data, which the page shows on demand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from markupsafe import Markup

from backslide.core.grades import Mode
from backslide.core.jsontext import dump_json
from backslide.core.types import Finding
from backslide.reports.excerpts import Excerpt
from backslide.reports.figures import figures_of
from backslide.reports.html.labels import Matrix, matrix_of
from backslide.reports.html.page import page_pieces
from backslide.reports.html.prompts import Diff, prompt_diff
from backslide.reports.html.replies import Readable, readable, readable_excerpts
from backslide.reports.next_steps import next_steps
from backslide.reports.rows import Group, Remark, Row
from backslide.reports.view import Bug, View
from backslide.results.rates import Labels, LabelScores

_CATEGORIES, _BUGS, _LABELS = 200, 100, 200


def html_pieces(view: View, index: str = "") -> Iterator[str]:
    """The page. `index` is the address of the site's front page, where it is part of one."""
    comparison, categories, bugs = view.comparison, view.categories, view.bugs[:_BUGS]
    return page_pieces(
        "report.html",
        ["report.css"],
        ["diff.js", "folds.js", "row.js", "cases.js"],
        view=view,
        result=view.result,
        comparison=comparison,
        index=index,
        bugs=bugs,
        excerpts=[_excerpts(bug) for bug in bugs],
        steps=next_steps(view.result, elsewhere=True),
        categories=categories[:_CATEGORIES],
        more_categories=len(categories[_CATEGORIES:]),
        rates={rate.category: rate for rate in comparison.categories} if comparison else {},
        groups=Counter(row.group for row in view.rows),
        listed={(c, m) for row in view.rows for m in _modes(row) for c in (row.category, None)},
        diffs=list(_diffs(view)),
        figures=list(figures_of(view.result, _LABELS)),
        matrix=_matrix(view.result.labels),
        data=_data(view),
    )


def _diffs(view: View) -> Iterator[Diff]:
    if comparison := view.comparison:
        yield from (prompt_diff(change, view.blame) for change in comparison.prompts)
        yield from (prompt_diff(change, view.blame, tool=True) for change in comparison.tools)


def _matrix(labels: Labels | LabelScores | None) -> Matrix | None:
    if isinstance(labels, Labels):
        return matrix_of(labels.variant, labels.baseline)
    return matrix_of(labels) if labels else None


def _excerpts(bug: Bug) -> tuple[Excerpt | None, Excerpt] | None:
    if not (bug.example and bug.remark and (reply := bug.example.reply)):
        return None
    baseline = None if bug.example.group is Group.NEW_FAILING else bug.example.baseline
    return readable_excerpts(baseline, reply, bug.remark.findings)


def _modes(row: Row) -> list[Mode]:
    """The modes under which a row is listed. Drift can stand beside another check's failure."""
    failed = [remark.mode for remark in row.remarks]
    failed += [Mode.DRIFT for remark in row.remarks if remark.drift]
    return list(dict.fromkeys(failed or [mode for _, mode in row.passed]))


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
    findings = [finding for remark in row.remarks for finding in remark.findings]
    fixed = row.group is Group.FIXES
    return _present(
        group=row.group,
        id=row.case,
        category=row.category,
        query=row.query,
        where=row.where,
        baseline=_side(row.baseline, findings if fixed else []),
        reply=_side(row.reply, [] if fixed else findings),
        given=[replace(one, text=readable(one.text).text) for one in row.given] or None,
        error=row.error,
        remarks=[_remark(remark) for remark in row.remarks],
        passed=", ".join(name for name, _ in row.passed),
        modes=_modes(row),
        bugs=bugs,
    )


def _side(transcript: str | None, findings: list[Finding]) -> Readable | None:
    return None if transcript is None else readable(transcript, findings)


def _remark(remark: Remark) -> dict[str, Any]:
    return _present(
        check=remark.check,
        mode=remark.mode,
        severity=remark.severity,
        word=remark.word,
        reason=remark.reason,
        evidence=remark.evidence,
        note=remark.note or None,
        similarity=remark.similarity,
        drift=remark.drift or None,
    )


def _present(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
