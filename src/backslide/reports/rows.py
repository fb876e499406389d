"""The cases of a result, as the rows that every report lists."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from backslide.core.grades import Mode, Severity, Status, Verdict
from backslide.core.policy import gates
from backslide.core.types import Finding, Reply
from backslide.reports.wording import evidence_words, trajectories, trajectory
from backslide.results.base import Input
from backslide.results.comparison import Comparison, Entry, Evidence
from backslide.results.run import CaseResult
from backslide.results.steps import StepResult
from backslide.text.words import excerpt


class Group(StrEnum):
    """The lists in which cases are shown, the most pressing first."""

    REGRESSIONS = "regressions"
    NEW_FAILING = "new and failing"
    FAILED = "failed"
    ERRORS = "errors"
    FLAGS = "flags"
    ACCEPTED = "accepted"
    FIXES = "fixes"
    ALREADY_FAILING = "already failing"
    BORDERLINE = "borderline"
    NOISE = "noise"
    UNCHECKED = "unchecked"
    PASSED = "passed"


GATING = (Group.REGRESSIONS, Group.NEW_FAILING, Group.FAILED)
WORDS = ("", "error", "log", "flag", "REVIEW", "BLOCK")
"""What a failure does to the build, the least first."""
_DERIVED_ID = re.compile(r".+-[0-9a-f]{8}(-\d+)?")


@dataclass(frozen=True, slots=True)
class Remark:
    """A check that has something to say of a case. `word` is one of WORDS."""

    check: str
    mode: Mode
    severity: Severity
    word: str
    reason: str
    findings: tuple[Finding, ...] = ()
    evidence: Evidence | None = None
    note: str = ""
    similarity: float | None = None
    drift: tuple[str, ...] = ()

    @property
    def gating(self) -> bool:
        return self.word.isupper()

    def __str__(self) -> str:
        """The check and its reason, with the reruns behind it."""
        asides = "; ".join(filter(None, [evidence_words(self.evidence), self.note]))
        return f"{self.check}: {self.reason}" + (f" ({asides})" if asides else "")


@dataclass(frozen=True, slots=True)
class Row:
    """One case in one list. Only a comparison has a `baseline`."""

    group: Group
    case: str
    category: str
    query: str
    file: str = ""
    line: int = 0
    reply: str | None = None
    given: tuple[Input, ...] = ()
    remarks: tuple[Remark, ...] = ()
    baseline: str | None = None
    diff: str = ""
    error: str | None = None
    passed: tuple[tuple[str, Mode], ...] = ()
    calls: str = ""
    """The tool calls in words; in a comparison, only where the sides differ."""
    steps: tuple[tuple[StepResult, ...], ...] = ()
    """An application's calls to models, for each side."""

    @property
    def name(self) -> str:
        """Its id or, where that is only a hash, its query."""
        return excerpt(self.query) if self.query and _DERIVED_ID.fullmatch(self.case) else self.case

    @property
    def traces(self) -> list[str]:
        """A line for the tool calls, and one for the steps."""
        steps = " -> ".join(trajectory(list(map(_step_words, side))) for side in self.steps)
        return list(filter(None, [self.calls, steps and f"steps: {steps}"]))


def _step_words(step: StepResult) -> str:
    did = [f"failed, {step.status}"] if step.error else [call.name for call in step.tool_calls]
    return f"{step.model} ({', '.join(did)})" if did else step.model


def _word(severity: Severity, *, gating: bool) -> str:
    if not gating:
        return "log" if severity is Severity.LOW else "flag"
    return "BLOCK" if severity is Severity.CRITICAL else "REVIEW"


def checked_row(case: CaseResult, level: Severity) -> Row:
    remarks = []
    for c in sorted(case.checks, key=lambda c: (c.status is Status.ERROR, -c.severity.rank)):
        if c.status in (Status.FAIL, Status.ERROR):
            word = _word(c.severity, gating=gates(c, level)) if c.status is Status.FAIL else "error"
            remarks.append(Remark(c.name, c.mode, c.severity, word, c.reason, c.findings))
    passed = tuple((c.name, c.mode) for c in case.checks if c.status is Status.PASS)
    calls = [call.name for call in case.tool_calls]
    return Row(
        group=_group(case, remarks, has_passes=bool(passed)),
        case=case.id,
        category=case.category,
        query=case.query,
        file=case.file,
        line=case.line,
        reply=None if case.output is None else Reply(case.output, case.tool_calls).transcript,
        given=case.given,
        remarks=tuple(remarks),
        error=case.error,
        passed=passed,
        calls=f"calls: {trajectory(calls)}" if calls else "",
        steps=(case.steps,) if case.steps else (),
    )


def _group(case: CaseResult, remarks: Sequence[Remark], *, has_passes: bool) -> Group:
    if any(remark.gating for remark in remarks):
        return Group.FAILED
    if case.error or any(remark.word == "error" for remark in remarks):
        return Group.ERRORS
    if remarks:
        return Group.FLAGS
    return Group.PASSED if has_passes else Group.UNCHECKED


def compared_rows(result: Comparison) -> Iterator[Row]:
    """Entries of one list that show the same pair of replies share a row."""
    stopped = result.verdict in (Verdict.BLOCK, Verdict.REVIEW)
    steps = {one.case: (one.baseline, one.variant) for one in result.steps}
    for group, entries in (
        (Group.REGRESSIONS, result.regressions),
        (Group.NEW_FAILING, result.new_failures),
        (Group.FLAGS, result.flags),
        (Group.ACCEPTED, result.accepted),
        (Group.FIXES, result.fixes),
        (Group.ALREADY_FAILING, result.old_failures),
        (Group.BORDERLINE, result.borderline),
        (Group.NOISE, result.noise),
    ):
        pairs: dict[tuple[str, str, str], list[Entry]] = {}
        for entry in sorted(entries, key=lambda entry: -entry.severity.rank):
            pairs.setdefault((entry.case, entry.baseline, entry.variant), []).append(entry)
        for same in pairs.values():
            first, gating = same[0], stopped and group in GATING
            yield Row(
                group=group,
                case=first.case,
                category=first.category,
                query=first.query,
                file=first.file,
                line=first.line,
                reply=first.variant,
                given=first.given,
                remarks=tuple(_remark(entry, gating=gating) for entry in same),
                baseline=first.baseline,
                diff=first.diff,
                calls=trajectories(first),
                steps=steps.get(first.case, ()),
            )


def _remark(entry: Entry, *, gating: bool) -> Remark:
    return Remark(
        check=entry.check,
        mode=entry.mode,
        severity=entry.severity,
        word=_word(entry.severity, gating=gating),
        reason=entry.reason,
        findings=entry.findings,
        evidence=entry.evidence,
        note=entry.note,
        similarity=entry.similarity,
        drift=tuple(change.message for change in entry.changes),
    )
