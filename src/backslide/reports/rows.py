"""The cases of a result, as the rows that the report files list."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from backslide.core.grades import Mode, Severity, Status, Verdict
from backslide.core.policy import gates
from backslide.core.types import Finding, Reply
from backslide.reports.wording import consequence, evidence_words, trajectories
from backslide.results.comparison import Comparison, Entry, Evidence
from backslide.results.given import Input
from backslide.results.run import CaseResult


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


@dataclass(frozen=True, slots=True)
class Remark:
    """A check that has something to say of a case."""

    check: str
    mode: Mode
    severity: Severity
    reason: str
    findings: tuple[Finding, ...] = ()
    gating: bool = False
    undecided: bool = False
    evidence: Evidence | None = None
    note: str = ""
    similarity: float | None = None
    drift: tuple[str, ...] = ()

    @property
    def word(self) -> str:
        return "error" if self.undecided else consequence(self.severity, self.gating)


@dataclass(frozen=True, slots=True)
class Row:
    """One case in one list. Only a comparison has a `baseline`."""

    group: Group
    case: str
    category: str
    query: str
    file: str
    line: int
    reply: str | None
    remarks: tuple[Remark, ...] = ()
    baseline: str | None = None
    diff: str = ""
    error: str | None = None
    passed: tuple[tuple[str, Mode], ...] = ()
    given: tuple[Input, ...] = ()
    calls: str = ""
    """Both sides' tool calls in words, where they differ."""

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


def checked_row(case: CaseResult, level: Severity) -> Row:
    remarks = [
        Remark(
            c.name,
            c.mode,
            c.severity,
            c.reason,
            c.findings,
            gates(c, level),
            c.status is Status.ERROR,
        )
        for c in case.checks
        if c.status in (Status.FAIL, Status.ERROR)
    ]
    remarks.sort(key=lambda remark: (remark.undecided, -remark.severity.rank))
    passed = tuple((c.name, c.mode) for c in case.checks if c.status is Status.PASS)
    return Row(
        group=_group(case, remarks, has_passes=bool(passed)),
        case=case.id,
        category=case.category,
        query=case.query,
        file=case.file,
        line=case.line,
        reply=None if case.output is None else Reply(case.output, case.tool_calls).transcript,
        remarks=tuple(remarks),
        error=case.error,
        passed=passed,
        given=case.given,
    )


def _group(case: CaseResult, remarks: Sequence[Remark], *, has_passes: bool) -> Group:
    if any(remark.gating for remark in remarks):
        return Group.FAILED
    if case.error or any(remark.undecided for remark in remarks):
        return Group.ERRORS
    if remarks:
        return Group.FLAGS
    return Group.PASSED if has_passes else Group.UNCHECKED


def compared_rows(result: Comparison) -> Iterator[Row]:
    """Entries of one list that show the same pair of replies share a row."""
    stopped = result.verdict in (Verdict.BLOCK, Verdict.REVIEW)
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
        gating = stopped and group in GATING
        for same in pairs.values():
            first = same[0]
            yield Row(
                group=group,
                case=first.case,
                category=first.category,
                query=first.query,
                file=first.file,
                line=first.line,
                reply=first.variant,
                remarks=tuple(_remark(entry, gating) for entry in same),
                baseline=first.baseline,
                diff=first.diff,
                given=first.given,
                calls=trajectories(first),
            )


def _remark(entry: Entry, gating: bool) -> Remark:
    return Remark(
        entry.check,
        entry.mode,
        entry.severity,
        entry.reason,
        entry.findings,
        gating,
        evidence=entry.evidence,
        note=entry.note,
        similarity=entry.similarity,
        drift=tuple(change.message for change in entry.changes) or entry.drift,
    )


def remark_words(remark: Remark) -> str:
    return f"{remark.check}: {reason_words(remark)}"


def reason_words(remark: Remark) -> str:
    """A check's reason, with the reruns behind it."""
    asides = "; ".join(filter(None, [evidence_words(remark.evidence), remark.note]))
    return f"{remark.reason} ({asides})" if asides else remark.reason
