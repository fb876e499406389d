"""Checks one version, or recorded replies, against expectations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from backslide.analysis.policy import Gaps, gates, verdict_of
from backslide.analysis.results import Result, cases_hash, fallback_notes, tested
from backslide.analysis.triage import Cluster, Failure, never_tested, triage
from backslide.core.grades import Mode, Severity, Status
from backslide.core.types import Case, CheckResult, ToolCall
from backslide.engine.engine import Engine, Plan
from backslide.engine.outcome import Outcome
from backslide.suite.load import Suite

_UNDECIDED = 2
_RANKS = {Status.SKIP: 0, Status.PASS: 1, Status.ERROR: _UNDECIDED, Status.FAIL: 3}
"""The highest among a mode's checks speaks for the mode."""


@dataclass(frozen=True, slots=True)
class CaseResult:
    """One case's reply and checks. Of several draws, this is the worst."""

    id: str
    category: str
    query: str
    output: str | None
    error: str | None
    checks: tuple[CheckResult, ...]
    tool_calls: tuple[ToolCall, ...] = ()
    model: str = ""
    file: str = ""
    line: int = 0


@dataclass(frozen=True, slots=True)
class Tally:
    """Of one category's cases, how many a mode's checks decided, and how many passed them all."""

    category: str
    mode: Mode
    passed: int
    checked: int


@dataclass(frozen=True, kw_only=True)
class RunResult(Result):
    """The result of `run`, `check` and `docs`."""

    gate_level: Severity = Severity.HIGH
    grid: tuple[Tally, ...] = ()
    never_tested: tuple[Mode, ...] = ()
    clusters: tuple[Cluster, ...] = ()
    cases: tuple[CaseResult, ...] = ()


@dataclass
class Tallies:
    """Counts cases by category and mode."""

    _passed: Counter[tuple[str, Mode]] = field(default_factory=Counter)
    _checked: Counter[tuple[str, Mode]] = field(default_factory=Counter)

    def add(self, category: str, checks: Iterable[CheckResult]) -> None:
        worst: dict[Mode, int] = {}
        for result in checks:
            if (rank := _RANKS[result.status]) > worst.get(result.mode, 0):
                worst[result.mode] = rank
        for mode, rank in worst.items():
            if rank != _UNDECIDED:
                self._checked[category, mode] += 1
                self._passed[category, mode] += rank < _UNDECIDED

    @property
    def grid(self) -> tuple[Tally, ...]:
        return tuple(Tally(*key, self._passed[key], count) for key, count in self._checked.items())

    @property
    def by_mode(self) -> Counter[Mode]:
        counts: Counter[Mode] = Counter()
        for (_, mode), count in self._checked.items():
            counts[mode] += count
        return counts


class Summary:
    """Builds a RunResult from outcomes as they come, keeping only what the result shows."""

    def __init__(self, suite: Suite) -> None:
        self.gaps = Gaps()
        self._suite = suite
        self._tallies = Tallies()
        self._failures: list[Failure] = []

    def add(self, outcome: Outcome) -> CaseResult:
        case, reply = outcome.case, outcome.reply
        self.gaps.see(outcome)
        self._tallies.add(case.category, outcome.checks)
        if failed := [result for result in outcome.checks if result.status is Status.FAIL]:
            small = replace(case, system="", user="")
            self._failures += [(small, result) for result in failed]
        return CaseResult(
            id=case.id,
            category=case.category,
            query=case.query or case.user,
            output=reply.text if reply else None,
            error=outcome.error,
            checks=outcome.checks,
            tool_calls=reply.tool_calls if reply else (),
            model=reply.model if reply else "",
            file=case.file,
            line=case.line,
        )

    def result(self, command: str, cases: Sequence[CaseResult], *, live: bool = True) -> RunResult:
        """The result, not yet masked."""
        suite, problems = self._suite, self.gaps.problems
        level = suite.settings.gate.level
        place = {case.id: index for index, case in enumerate(cases)} if self._failures else {}
        failures = sorted(self._failures, key=lambda failure: place[failure[0].id])
        return RunResult(
            command=command,
            verdict=verdict_of((r.severity for _, r in failures if gates(r, level)), problems),
            cases_hash=cases_hash(suite.cases),
            problems=problems,
            notes=suite.notes,
            gate_level=level,
            grid=tuple(sorted(self._tallies.grid, key=lambda t: (t.category, t.mode))),
            never_tested=never_tested(suite, self._tallies.by_mode),
            clusters=triage(failures, suite, live=live),
            cases=tuple(cases),
        )


def plan_run(engine: Engine) -> Plan:
    version = engine.suite.version
    return engine.plan((version, c, n) for c in engine.suite.cases for n in range(c.draws))


async def run(engine: Engine) -> RunResult:
    """Check the working tree's version on every case."""
    suite, summary = engine.suite, Summary(engine.suite)
    version = suite.version
    engine.prepare([version], suite.cases)

    async def draw(case: Case) -> CaseResult:
        outcomes = [await engine.draw(version, case, n) for n in range(case.draws)]
        if case.draws > 1:
            outcomes.sort(key=badness, reverse=True)
        for outcome in outcomes[1:]:
            summary.gaps.see(outcome)
        return summary.add(outcomes[0])

    result = summary.result("run", await engine.each("drawing", suite.cases, draw))
    notes = (*result.notes, *fallback_notes(engine, [version]))
    result = replace(
        result, calls=engine.caller.calls, tested=(tested(engine, version),), notes=notes
    )
    return engine.redactor().everything(result)


def badness(outcome: Outcome) -> tuple[int, bool]:
    """Orders outcomes: by their gravest failure, then by having no reply."""
    ranks = (result.severity.rank for result in outcome.checks if result.status is Status.FAIL)
    return max(ranks, default=-1), outcome.error is not None
