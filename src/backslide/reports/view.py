"""A run or a comparison in the one shape that the JUnit, Markdown and HTML reports render."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from backslide.analysis.blame.run import Blamed
from backslide.analysis.comparison import Blame, Comparison, Entry, Evidence
from backslide.analysis.policy import gates
from backslide.analysis.run import CaseResult, RunResult
from backslide.analysis.triage import Cluster
from backslide.core.grades import Mode, Severity, Status, Verdict
from backslide.core.types import Finding
from backslide.reports.plain import comparison_verdict, consequence, headline
from backslide.reports.terminal.blame import repair_words
from backslide.reports.terminal.run import run_verdict

Reportable = RunResult | Comparison


class Group(StrEnum):
    """The lists in which cases are shown, the most pressing first."""

    REGRESSIONS = "regressions"
    FAILED = "failed"
    ERRORS = "errors"
    FLAGS = "flags"
    ACCEPTED = "accepted"
    FIXES = "fixes"
    ALREADY_FAILING = "already failing"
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

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True, slots=True)
class Cell:
    """Cases passed and checked in one mode, and in a comparison how they moved."""

    passed: int = 0
    checked: int = 0
    baseline_passed: int = 0
    baseline_checked: int = 0
    worse: int = 0
    fixed: int = 0
    word: str = ""
    """What the gravest failure here does to the build."""


@dataclass(frozen=True, slots=True)
class Bug:
    """A cluster of failures, with its best example and what blame found."""

    cluster: Cluster
    word: str
    example: Row | None
    remark: Remark | None
    blame: tuple[Blame, ...]


_WORDS = ("", "log", "flag", "REVIEW", "BLOCK")
"""What failures do to the build, the least first."""


class View:
    def __init__(self, result: Reportable) -> None:
        self.result = result
        self.comparison = result if isinstance(result, Comparison) else None
        if isinstance(result, Comparison):
            self.total, self.why = result.total_tests, comparison_verdict(result)
            rows = list(_compared(result))
        else:
            self.total, self.why = len(result.cases), run_verdict(result)
            rows = [_checked(case, result.gate_level) for case in result.cases]
        self.headline = headline(result, self.total)
        place = {group: index for index, group in enumerate(Group)}
        self.rows = sorted(rows, key=lambda row: (place[row.group], -_gravity(row)))
        self.blame = self.comparison.blame if self.comparison else ()
        repair = result.repair if isinstance(result, Blamed) else None
        self.patch = repair_words(repair) if repair else ""

    def listed(self, *groups: Group) -> list[Row]:
        return [row for row in self.rows if row.group in groups]

    @cached_property
    def grid(self) -> dict[tuple[str, Mode], Cell]:
        words: dict[tuple[str, Mode], str] = {}
        for row in self.listed(Group.REGRESSIONS, Group.FAILED, Group.ERRORS, Group.FLAGS):
            for remark in row.remarks:
                if not remark.undecided:
                    key = row.category, remark.mode
                    words[key] = _gravest([words.get(key, ""), remark.word])
        if isinstance(self.result, RunResult):
            cells = {(t.category, t.mode): Cell(t.passed, t.checked) for t in self.result.grid}
        else:
            cells = {
                (s.category, s.mode): Cell(
                    s.variant_passed,
                    s.variant_checked,
                    s.baseline_passed,
                    s.baseline_checked,
                    s.worse,
                    s.fixed,
                )
                for s in self.result.grid
            }
        return {key: replace(cell, word=words.get(key, "")) for key, cell in cells.items()}

    @cached_property
    def modes(self) -> dict[Mode, Cell]:
        """Each tested mode's total over the categories."""
        found = {m: [cell for (_, mode), cell in self.grid.items() if mode is m] for m in Mode}
        return {mode: _total(cells) for mode, cells in found.items() if cells}

    @cached_property
    def categories(self) -> list[str]:
        """Those with the gravest failures first."""
        ranks: dict[str, int] = {}
        for (category, _), cell in self.grid.items():
            ranks[category] = max(ranks.get(category, 0), _WORDS.index(cell.word))
        return sorted(ranks, key=lambda category: (-ranks[category], category))

    @cached_property
    def bugs(self) -> list[Bug]:
        seen: dict[tuple[str, str], tuple[Row, Remark]] = {}
        for row in self.rows:
            for remark in row.remarks:
                seen.setdefault((row.case, remark.check), (row, remark))
        bugs = []
        for cluster in self.result.clusters:
            keys = [(case, check) for case in cluster.cases for check in cluster.checks]
            found = [seen[key] for key in keys if key in seen]
            example, best = max(found, key=lambda pair: _repeats(pair[1]), default=(None, None))
            word = _gravest(remark.word for _, remark in found if not remark.undecided)
            blamed = (
                b for b in self.blame if any(_blames(b, cluster.cases, c) for c in cluster.checks)
            )
            bugs.append(Bug(cluster, word, example, best, tuple(blamed)))
        return bugs


def _blames(blame: Blame, cases: Iterable[str], check: str) -> bool:
    """Whether this blame speaks of that check on any of those cases."""
    return (not blame.checks or check in blame.checks) and not set(blame.cases).isdisjoint(cases)


def _gravest(words: Iterable[str]) -> str:
    return max(words, key=_WORDS.index, default="")


def _repeats(remark: Remark) -> int:
    return remark.evidence.repeats if remark.evidence else 0


def _gravity(row: Row) -> int:
    return max((remark.severity.rank for remark in row.remarks), default=0)


def _total(cells: Sequence[Cell]) -> Cell:
    counts = ((c.passed, c.checked, c.baseline_passed, c.baseline_checked) for c in cells)
    passed, checked, old_passed, old_checked = map(sum, zip(*counts, strict=True))
    worse, fixed = sum(c.worse for c in cells), sum(c.fixed for c in cells)
    word = _gravest(cell.word for cell in cells)
    return Cell(passed, checked, old_passed, old_checked, worse, fixed, word)


def _checked(case: CaseResult, level: Severity) -> Row:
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
    return Row(group, *about, reply, tuple(remarks), error=case.error, passed=passed)


def _compared(result: Comparison) -> Iterator[Row]:
    """Entries of one list that show the same pair of replies share a row."""
    stopped = result.verdict in (Verdict.BLOCK, Verdict.REVIEW)
    for group, entries in (
        (Group.REGRESSIONS, result.regressions),
        (Group.FLAGS, result.flags),
        (Group.ACCEPTED, result.accepted),
        (Group.FIXES, result.fixes),
        (Group.ALREADY_FAILING, result.already_failing),
        (Group.NOISE, result.noise),
    ):
        pairs: dict[tuple[str, str, str], list[Entry]] = {}
        for entry in sorted(entries, key=lambda entry: -entry.severity.rank):
            pairs.setdefault((entry.case, entry.baseline, entry.variant), []).append(entry)
        for same in pairs.values():
            e, gating = same[0], stopped and group is Group.REGRESSIONS
            remarks = tuple(_remark(entry, gating) for entry in same)
            about = (e.case, e.category, e.query, e.file, e.line)
            yield Row(group, *about, e.variant, remarks, e.baseline, e.diff)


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
