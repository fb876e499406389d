"""JUnit XML: a suite per mode. It is red exactly when the verdict is not a pass."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from xml.sax.saxutils import escape, quoteattr

from backslide.core.grades import Mode, Verdict
from backslide.reports.plain import inert
from backslide.reports.terminal.report import show_findings
from backslide.reports.terminal.screen import printed
from backslide.reports.view.base import Group, Remark, Row, View
from backslide.reports.wording import blame_words, clipped
from backslide.text.words import excerpt

_WHOLE_RUN = "backslide"
"""The suite for what belongs to no mode: cases with no reply, and limits that were exceeded."""
_LONGEST_TEXT = 4000
_NOT_GATING = {
    Group.REGRESSIONS: "regressed, within the suite's limits",
    Group.FLAGS: "flagged, does not gate",
    Group.FAILED: "flagged, does not gate",
}


def junit_pieces(view: View) -> Iterator[str]:
    """The first suite's output is the terminal's screen, and each red test says what to do."""
    tests, result = _Tests(view), view.result
    names = [name for name in (*Mode, _WHOLE_RUN) if tests.elements[name]]
    everything = _counts(sum(tests.outcomes.values(), Counter()))
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f"<testsuites{_attributes(name=f'backslide {result.command}')}{everything}>\n"
    for name in names:
        about = _attributes(name=name, timestamp=result.date.removesuffix("+00:00"))
        yield f"  <testsuite{about}{_counts(tests.outcomes[name])}>\n"
        yield from tests.elements[name]
        if name == names[0]:
            yield f"    <system-out>{escape(tests.screen)}</system-out>\n"
        yield "  </testsuite>\n"
    yield "</testsuites>\n"


class _Tests:
    """The `testcase` elements of each suite, and the count of their outcomes."""

    def __init__(self, view: View) -> None:
        self._view, self.screen = view, printed(lambda screen: show_findings(screen, view))
        self.elements: dict[str, list[str]] = defaultdict(list)
        self.outcomes: dict[str, Counter[str]] = defaultdict(Counter)
        self._blame = defaultdict(list)
        for blame in view.comparison.blame if view.comparison else ():
            for case in blame.cases:
                self._blame[case].append(blame)
        found: dict[tuple[str, Mode], tuple[Row, list[Remark]]] = {}
        for row in view.every_row():
            for remark in row.remarks:
                _, remarks = found.setdefault((row.case, remark.mode), (row, []))
                if row.group is not Group.FIXES:
                    remarks.append(remark)
            for _, mode in row.passed:
                found.setdefault((row.case, mode), (row, []))
        for (_, mode), (row, remarks) in found.items():
            self._add(mode, row, *(self._failure(mode, row, remarks) if remarks else ()))
        self._add_unlisted(Counter((row.category, mode) for (_, mode), (row, _) in found.items()))
        self._add_whole_run()

    def _add(self, suite: str, of: Row | str, outcome: str = "", *details: str) -> None:
        """A test of a case, or one of this name. `details` are its message, text and type."""
        if isinstance(of, str):
            about = _attributes(classname=suite, name=of)
        else:
            classname, (file, line) = f"{suite}.{of.category}" if of.category else suite, of.place
            about = _attributes(classname=classname, name=of.case, file=file, line=str(line or ""))
        end = f">\n      {self._outcome(outcome, *details)}\n    </testcase>" if outcome else "/>"
        self.elements[suite].append(f'    <testcase{about} time="0"{end}\n')
        self.outcomes[suite][outcome] += 1

    def _outcome(self, tag: str, why: str, text: str = "", kind: str = "") -> str:
        if tag == ("error" if self._view.result.verdict is Verdict.INCOMPLETE else "failure"):
            text += "\n" + "".join(f"\n{s.words} {s.command}".rstrip() for s in self._view.steps)
        attributes = _attributes(message=excerpt(why, 1000), type=kind)
        return f"<{tag}{attributes}>{escape(inert(text))}</{tag}>"

    def _failure(self, mode: Mode, row: Row, remarks: Sequence[Remark]) -> tuple[str, ...]:
        """A failure that does not gate is no pass either, so it is skipped."""
        gating = [remark for remark in remarks if remark.gating]
        why = "; ".join(map(str, gating or remarks))
        if not (gating or (mode.gates and any(remark.undecided for remark in remarks))):
            return "skipped", f"{_NOT_GATING.get(row.group, row.group)}: {why}"
        checks, lines = {remark.check for remark in gating}, [*map(str, remarks), *row.traces]
        lines += [blame_words(b) for b in self._blame[row.case] if checks & {*(b.checks or checks)}]
        sides = {"query": row.query, "baseline": row.baseline, "reply": row.reply}
        lines += [f"\n{side}:\n{text}" for side, text in sides.items() if text is not None]
        text = "\n".join(clipped(line, _LONGEST_TEXT) for line in lines)
        if gating:
            return "failure", why, text, gating[0].severity
        return "error", why, text, "undecided"

    def _add_unlisted(self, listed: Counter[tuple[str, Mode]]) -> None:
        """In a comparison, one test stands for a category's cases that failed nowhere."""
        compared = self._view.comparison
        outcome = "" if compared and compared.changed else "skipped"
        for one in compared.grid if compared else ():
            if min(one.variant_checked, one.baseline_checked) > listed[one.category, one.mode]:
                name = f"{one.category}: cases that did not regress"
                self._add(one.mode, name, outcome, "nothing changed, so no change was tested")
        for mode in self._view.result.never_tested:
            if not self.elements[mode]:
                self._add(mode, "never tested", "skipped", "never tested: no check applied")

    def _add_whole_run(self) -> None:
        view, verdict, add = self._view, self._view.result.verdict, partial(self._add, _WHOLE_RUN)
        is_explained = any(seen["failure"] for seen in self.outcomes.values())
        for row in view.rows:
            if row.error:
                add(row, "error", f"no reply: {row.error}", row.error, "endpoint")
        breaches = view.comparison and view.comparison.breaches
        if verdict in (Verdict.BLOCK, Verdict.REVIEW) and (breaches or not is_explained):
            add("verdict", "failure", view.why, f"{view.why}\n\n{self.screen}", verdict)
        if view.result.problems or verdict is Verdict.INCOMPLETE:
            why = f"incomplete: {'; '.join(view.result.problems) or view.why}"
            add("everything was checked", "error", why, why, Verdict.INCOMPLETE)
        for item in (item for item in view.unchecked if item.cases and view.comparison):
            add(item.title, "skipped", f"{item.title}: {', '.join(item.cases)}")


def _counts(seen: Counter[str]) -> str:
    counts = f'failures="{seen["failure"]}" errors="{seen["error"]}" skipped="{seen["skipped"]}"'
    return f' tests="{seen.total()}" {counts} time="0"'


def _attributes(**values: str) -> str:
    return "".join(f" {name}={quoteattr(inert(value))}" for name, value in values.items() if value)
