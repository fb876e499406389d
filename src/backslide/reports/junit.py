"""JUnit XML: a suite per mode. It is red exactly when the verdict is not a pass."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal
from xml.sax.saxutils import escape, quoteattr

from backslide.core.grades import Mode, Verdict
from backslide.reports.figures import figures_of
from backslide.reports.plain import inert
from backslide.reports.rows import Group, Remark, Row, remark_words
from backslide.reports.terminal.screen import Screen, printed
from backslide.reports.view import View
from backslide.reports.wording import blame_words, clipped, count
from backslide.text.words import excerpt

WHOLE_RUN = "backslide"
"""The suite for what belongs to no mode: cases with no reply, and limits that were exceeded."""

_LONGEST_TEXT, _LABELS_SHOWN = 4000, 30
_NOT_GATING = {
    Group.REGRESSIONS: "regressed, within the suite's limits",
    Group.ACCEPTED: "accepted",
    Group.ALREADY_FAILING: "already failing",
    Group.BORDERLINE: "borderline",
    Group.NOISE: "noise",
}


@dataclass(frozen=True, slots=True)
class _Test:
    name: str
    outcome: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    body: str = ""
    kind: str = ""
    row: Row | None = None


def junit_pieces(view: View) -> Iterator[str]:
    result, suites = view.result, _suites(view)
    everything = [test for tests in suites.values() for test in tests]
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f"<testsuites{_attributes(name=f'backslide {result.command}')}{_counts(everything)}>\n"
    for name, tests in suites.items():
        stamp = result.date.removesuffix("+00:00")
        yield f"  <testsuite{_attributes(name=name, timestamp=stamp)}{_counts(tests)}>\n"
        yield from (_element(name, _with_steps(test, view)) for test in tests)
        if name == next(iter(suites)) and (figures := _figures(view)):
            yield f"    <system-out>{escape(inert(figures))}</system-out>\n"
        yield "  </testsuite>\n"
    yield "</testsuites>\n"


def _with_steps(test: _Test, view: View) -> _Test:
    if test.outcome != ("error" if view.result.verdict is Verdict.INCOMPLETE else "failure"):
        return test
    return replace(test, body="\n".join([test.body, "", *map(str, view.steps)]))


def _figures(view: View) -> str:
    def show(screen: Screen) -> None:
        for figures in figures_of(view.result, _LABELS_SHOWN):
            screen.figures(figures)

    return printed(show)


def _suites(view: View) -> dict[str, list[_Test]]:
    result = view.result
    found: dict[Mode, dict[str, list[tuple[Row, Remark | None]]]] = {m: {} for m in Mode}
    for row in view.rows:
        for remark in row.remarks:
            found[remark.mode].setdefault(row.case, []).append((row, remark))
        for _, mode in row.passed:
            found[mode].setdefault(row.case, [(row, None)])
    causes = defaultdict(list)
    for blame in view.blame:
        for case in blame.cases:
            causes[case].append((blame.checks, blame_words(blame)))
    suites: dict[str, list[_Test]] = {}
    for mode, cases in found.items():
        tests = [_case_test(seen, causes.get(case, ())) for case, seen in cases.items()]
        tests += _unlisted(view, mode, tests)
        if mode in result.never_tested and not tests:
            tests.append(_Test("never tested", "skipped", "never tested: no check applied"))
        if tests:
            suites[mode] = tests
    failed = any(test.outcome == "failure" for tests in suites.values() for test in tests)
    if whole := list(_whole_run(view, failed=failed)):
        suites[WHOLE_RUN] = whole
    return suites


def _case_test(
    seen: Sequence[tuple[Row, Remark | None]], causes: Sequence[tuple[Sequence[str], str]]
) -> _Test:
    """One case in one mode. A failure that does not gate is no pass either, so it is skipped."""
    row = seen[0][0]
    remarks = [remark for at, remark in seen if remark and at.group is not Group.FIXES]
    if not remarks:
        return _Test(row.case, row=row)
    gating = [remark for remark in remarks if remark.gating]
    message = "; ".join(map(remark_words, gating or remarks))
    if not gating and not any(r.undecided and r.mode is not Mode.TONE for r in remarks):
        why = _NOT_GATING.get(row.group, "flagged, does not gate")
        return _Test(row.case, "skipped", f"{why}: {message}", row=row)
    checks = {remark.check for remark in gating}
    lines = [remark_words(remark) for remark in remarks]
    lines += [words for named, words in causes if not named or checks.intersection(named)]
    lines += filter(None, [row.calls])
    sides = {"query": row.query, "baseline": row.baseline, "reply": row.reply}
    lines += [f"\n{side}:\n{text}" for side, text in sides.items() if text is not None]
    body = "\n".join(clipped(line, _LONGEST_TEXT) for line in lines)
    if gating:
        return _Test(row.case, "failure", message, body, gating[0].severity, row)
    return _Test(row.case, "error", message, body, "undecided", row)


def _unlisted(view: View, mode: Mode, tests: Sequence[_Test]) -> list[_Test]:
    """A comparison names only the cases that failed somewhere, so one test stands for the rest."""
    if view.comparison is None:
        return []
    named = Counter(test.row.category for test in tests if test.row)
    rest = [
        f"{category}: cases that did not regress"
        for (category, its), cell in view.grid.items()
        if its is mode and min(cell.checked, cell.baseline_checked) > named[category]
    ]
    if view.comparison.changed:
        return [_Test(name) for name in rest]
    return [_Test(name, "skipped", "nothing changed, so no change was tested") for name in rest]


def _whole_run(view: View, *, failed: bool) -> Iterator[_Test]:
    result = view.result
    for row in view.rows:
        if row.error:
            yield _Test(row.case, "error", f"no reply: {row.error}", row.error, "endpoint", row)
    breaches = view.comparison.breaches if view.comparison else ()
    if result.verdict in (Verdict.BLOCK, Verdict.REVIEW) and (breaches or not failed):
        body = "\n".join([view.why, *map(blame_words, view.other_blame), _figures(view)])
        yield _Test("verdict", "failure", view.why, body.strip(), result.verdict)
    if result.problems or result.verdict is Verdict.INCOMPLETE:
        message = f"incomplete: {'; '.join(result.problems) or view.why}"
        yield _Test("everything was checked", "error", message, message, Verdict.INCOMPLETE)
    if (c := view.comparison) is None:
        return
    left_out = {"not compared": c.not_compared, "removed": c.removed, "not checked": c.unchecked}
    for why, cases in left_out.items():
        if cases:
            yield _Test(why, "skipped", f"{count(len(cases), 'case')} {why}: {', '.join(cases)}")


def _element(suite: str, test: _Test) -> str:
    row = test.row
    classname = f"{suite}.{row.category}" if row and row.category else suite
    place = _attributes(file=row.file, line=str(row.line or "")) if row else ""
    start = f"    <testcase{_attributes(classname=classname, name=test.name)}{place}"
    if test.outcome is None:
        return f'{start} time="0"/>\n'
    attributes = _attributes(message=excerpt(test.message, 1000), type=test.kind)
    inner = f"<{test.outcome}{attributes}>{escape(inert(test.body))}</{test.outcome}>"
    return f'{start} time="0">\n      {inner}\n    </testcase>\n'


def _counts(tests: Sequence[_Test]) -> str:
    seen = Counter(test.outcome for test in tests)
    return (
        f' tests="{len(tests)}" failures="{seen["failure"]}" errors="{seen["error"]}"'
        f' skipped="{seen["skipped"]}" time="0"'
    )


def _attributes(**values: str) -> str:
    return "".join(f" {name}={quoteattr(inert(value))}" for name, value in values.items() if value)
