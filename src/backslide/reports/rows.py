"""The cases of a result, as the rows that the report files list."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from backslide.core.grades import Mode, Severity, Status, Verdict
from backslide.core.policy import gates
from backslide.core.types import Finding
from backslide.reports.plain import consequence, trajectories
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
    if any(remark.gating for remark in remarks):
        group = Group.FAILED
    elif case.error or any(remark.undecided for remark in remarks):
        group = Group.ERRORS
    else:
        group = Group.FLAGS if remarks else Group.PASSED if passed else Group.UNCHECKED
    calls = [f"-> {call.name}({call.arguments})" for call in case.tool_calls]
    reply = None if case.output is None else "\n".join(filter(None, [case.output, *calls]))
    about = (case.id, case.category, case.query, case.file, case.line)
    return Row(
        group, *about, reply, tuple(remarks), error=case.error, passed=passed, given=case.given
    )


def compared_rows(result: Comparison) -> Iterator[Row]:
    """Entries of one list that show the same pair of replies share a row."""
    stopped = result.verdict in (Verdict.BLOCK, Verdict.REVIEW)
    added, failing = set(result.new_failing), result.already_failing
    for group, entries in (
        (Group.REGRESSIONS, result.regressions),
        (Group.NEW_FAILING, [entry for entry in failing if entry.case in added]),
        (Group.FLAGS, result.flags),
        (Group.ACCEPTED, result.accepted),
        (Group.FIXES, result.fixes),
        (Group.ALREADY_FAILING, [entry for entry in failing if entry.case not in added]),
        (Group.BORDERLINE, result.borderline),
        (Group.NOISE, result.noise),
    ):
        pairs: dict[tuple[str, str, str], list[Entry]] = {}
        for entry in sorted(entries, key=lambda entry: -entry.severity.rank):
            pairs.setdefault((entry.case, entry.baseline, entry.variant), []).append(entry)
        for same in pairs.values():
            e, gating = same[0], stopped and group in (Group.REGRESSIONS, Group.NEW_FAILING)
            remarks = tuple(_remark(entry, gating) for entry in same)
            about = (e.case, e.category, e.query, e.file, e.line)
            yield Row(
                group,
                *about,
                e.variant,
                remarks,
                e.baseline,
                e.diff,
                given=e.given,
                calls=trajectories(e),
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
