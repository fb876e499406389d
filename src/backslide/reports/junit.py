"""JUnit XML: a suite per mode. It is red exactly when the verdict is not a pass."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.sax.saxutils import escape, quoteattr

from backslide.core.grades import Mode, Verdict
from backslide.reports.next_steps import next_steps
from backslide.reports.plain import inert
from backslide.reports.rows import Group, Remark, Row
from backslide.reports.terminal.report import show_findings
from backslide.reports.terminal.screen import printed
from backslide.reports.view import View
from backslide.reports.wording import blame_words, clipped
from backslide.results.comparison import Blame
from backslide.text.words import excerpt

WHOLE_RUN = "backslide"
"""The suite for what belongs to no mode: cases with no reply, and limits that were exceeded."""

_LONGEST_TEXT = 4000
_NOT_GATING = {
    Group.REGRESSIONS: "regressed, within the suite's limits",
    Group.FLAGS: "flagged, does not gate",
    Group.FAILED: "flagged, does not gate",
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
    """The first suite's output is the terminal's screen, and each red test says what to do."""
    result, screen = view.result, printed(lambda screen: show_findings(screen, view))
    suites = _suites(view, screen)
    red = "error" if result.verdict is Verdict.INCOMPLETE else "failure"
    steps = "".join(f"\n{step}" for step in next_steps(result, elsewhere=True))
    everything = [test for tests in suites.values() for test in tests]
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f"<testsuites{_attributes(name=f'backslide {result.command}')}{_counts(everything)}>\n"
    for name, tests in suites.items():
        stamp = result.date.removesuffix("+00:00")
        yield f"  <testsuite{_attributes(name=name, timestamp=stamp)}{_counts(tests)}>\n"
        yield from (
            _element(name, test, f"\n{steps}" if test.outcome == red else "") for test in tests
        )
        if name == next(iter(suites)):
            yield f"    <system-out>{escape(screen)}</system-out>\n"
        yield "  </testsuite>\n"
    yield "</testsuites>\n"


def _suites(view: View, screen: str) -> dict[str, list[_Test]]:
    found: dict[Mode, dict[str, list[tuple[Row, Remark | None]]]] = {m: {} for m in Mode}
    for row in view.every_row():
        for remark in row.remarks:
            found[remark.mode].setdefault(row.case, []).append((row, remark))
        for _, mode in row.passed:
            found[mode].setdefault(row.case, [(row, None)])
    causes = defaultdict(list)
    for blame in view.comparison.blame if view.comparison else ():
        for case in blame.cases:
            causes[case].append(blame)
    suites: dict[str, list[_Test]] = {}
    for mode, cases in found.items():
        tests = [_case_test(seen, causes.get(case, ())) for case, seen in cases.items()]
        suites[mode] = tests + _unlisted(view, mode, tests)
        if mode in view.result.never_tested and not suites[mode]:
            suites[mode] = [_Test("never tested", "skipped", "never tested: no check applied")]
    failed = any(test.outcome == "failure" for tests in suites.values() for test in tests)
    suites[WHOLE_RUN] = list(_whole_run(view, screen, failed=failed))
    return {name: tests for name, tests in suites.items() if tests}


def _case_test(seen: Sequence[tuple[Row, Remark | None]], causes: Sequence[Blame]) -> _Test:
    """One case in one mode. A failure that does not gate is no pass either, so it is skipped."""
    row = seen[0][0]
    remarks = [remark for at, remark in seen if remark and at.group is not Group.FIXES]
    if not remarks:
        return _Test(row.case, row=row)
    gating = [remark for remark in remarks if remark.gating]
    message = "; ".join(map(str, gating or remarks))
    if not gating and not any(r.word == "error" and r.mode.gates for r in remarks):
        why = _NOT_GATING.get(row.group, row.group)
        return _Test(row.case, "skipped", f"{why}: {message}", row=row)
    checks = {remark.check for remark in gating}
    lines = [*map(str, remarks), *row.traces]
    lines += [blame_words(blame) for blame in causes if checks.intersection(blame.checks or checks)]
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
        if its is mode and category is not None
        if min(cell.checked, cell.baseline_checked) > named[category]
    ]
    if view.comparison.changed:
        return [_Test(name) for name in rest]
    return [_Test(name, "skipped", "nothing changed, so no change was tested") for name in rest]


def _whole_run(view: View, screen: str, *, failed: bool) -> Iterator[_Test]:
    result = view.result
    for row in view.rows:
        if row.error:
            yield _Test(row.case, "error", f"no reply: {row.error}", row.error, "endpoint", row)
    breaches = view.comparison.breaches if view.comparison else ()
    if result.verdict in (Verdict.BLOCK, Verdict.REVIEW) and (breaches or not failed):
        yield _Test("verdict", "failure", view.why, f"{view.why}\n\n{screen}", result.verdict)
    if result.problems or result.verdict is Verdict.INCOMPLETE:
        message = f"incomplete: {'; '.join(result.problems) or view.why}"
        yield _Test("everything was checked", "error", message, message, Verdict.INCOMPLETE)
    for item in (item for item in view.unchecked if item.cases and view.comparison):
        yield _Test(item.title, "skipped", f"{item.title}: {', '.join(item.cases)}")


def _element(suite: str, test: _Test, ending: str) -> str:
    row = test.row
    classname = f"{suite}.{row.category}" if row and row.category else suite
    place = _attributes(file=row.file, line=str(row.line or "")) if row else ""
    start = f"    <testcase{_attributes(classname=classname, name=test.name)}{place}"
    if test.outcome is None:
        return f'{start} time="0"/>\n'
    attributes = _attributes(message=excerpt(test.message, 1000), type=test.kind)
    inner = f"<{test.outcome}{attributes}>{escape(inert(test.body + ending))}</{test.outcome}>"
    return f'{start} time="0">\n      {inner}\n    </testcase>\n'


def _counts(tests: Sequence[_Test]) -> str:
    seen = Counter(test.outcome for test in tests)
    return (
        f' tests="{len(tests)}" failures="{seen["failure"]}" errors="{seen["error"]}"'
        f' skipped="{seen["skipped"]}" time="0"'
    )


def _attributes(**values: str) -> str:
    return "".join(f" {name}={quoteattr(inert(value))}" for name, value in values.items() if value)
