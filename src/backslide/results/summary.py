"""Sums up checked replies."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter

from backslide.core.grades import Mode, Severity, Status
from backslide.core.plugins import provided
from backslide.core.policy import gates
from backslide.core.types import CheckResult
from backslide.engine.ledger import Ledger
from backslide.engine.outcome import Outcome
from backslide.results.given import inputs_of
from backslide.results.labels import label_scores
from backslide.results.publish import stamp
from backslide.results.rates import Rate
from backslide.results.run import CaseResult, Redraw, RunResult, Tally
from backslide.results.steps import steps_of
from backslide.results.triage import Failure, never_tested, triage
from backslide.stats.intervals import wilson
from backslide.suite.load import Suite


class Tallies:
    """Counts cases by category and mode."""

    def __init__(self) -> None:
        self.checked: Counter[tuple[str, Mode]] = Counter()
        self.failing: dict[tuple[str, Mode], list[str]] = defaultdict(list)
        self.passed: dict[str, tuple[Mode, ...]] = {}
        """By case, the modes that it passed."""

    def add(self, category: str, checks: Iterable[CheckResult], case: str = "") -> None:
        worst, self.passed[case] = _by_mode(tuple(map(attrgetter("mode", "status"), checks)))
        for mode, status in worst.items():
            if status is not Status.ERROR:
                self.checked[category, mode] += 1
            if status is Status.FAIL:
                self.failing[category, mode].append(case)

    @property
    def grid(self) -> tuple[Tally, ...]:
        return tuple(Tally(*key, n - len(self.failing[key]), n) for key, n in self.checked.items())

    @property
    def by_mode(self) -> set[Mode]:
        return {mode for _, mode in self.checked}


@lru_cache(maxsize=1024)
def _by_mode(
    results: tuple[tuple[Mode, Status], ...],
) -> tuple[dict[Mode, Status], tuple[Mode, ...]]:
    """Each mode's worst status, and the modes that passed. Most cases have the same."""
    worst: dict[Mode, Status] = {}
    for mode, status in results:
        if status.rank > worst.get(mode, Status.SKIP).rank:
            worst[mode] = status
    return worst, tuple(mode for mode in worst if worst[mode] is Status.PASS)


def run_result(ledger: Ledger, command: str, outcomes: Sequence[Outcome]) -> RunResult:
    """The result of checking one side. `outcomes` has one for each case."""
    suite, tallies = ledger.engine.suite, Tallies()
    level = suite.settings.gate.level
    rates = tuple(_rates(ledger, outcomes))
    if met := {rate.check for rate in rates if rate.is_met}:
        outcomes = [_logged(outcome, met) for outcome in outcomes]
    failures: list[Failure] = []
    for outcome in outcomes:
        tallies.add(outcome.case.category, outcome.checks)
        failures += [(outcome.case, r) for r in outcome.checks if r.status is Status.FAIL]
    gating = (result.severity for _, result in failures if gates(result, level))
    live = ledger.sides[-1].is_live
    return RunResult(
        **stamp(ledger, command, suite.cases, gating=gating),
        gate_level=level,
        grid=tuple(sorted(tallies.grid, key=lambda tally: (tally.category, tally.mode))),
        rates=rates,
        labels=label_scores(outcomes) if rates else None,
        never_tested=never_tested(suite, tallies.by_mode),
        clusters=triage(failures, suite, live=live),
        cases=tuple(_case_result(suite, one, ledger.outcomes[one.case.id]) for one in outcomes),
    )


def _rates(ledger: Ledger, outcomes: Sequence[Outcome]) -> Iterator[Rate]:
    minimums = ledger.engine.suite.settings.gate.min_rate
    for check in ledger.engine.checker.by_rate:
        own = (outcome.result(check) for outcome in outcomes)
        seen = Counter(Status.PASS if r.accepted else r.status for r in own if r)
        passed, checked = seen[Status.PASS], seen[Status.PASS] + seen[Status.FAIL]
        if checked:
            yield Rate(check, passed, checked, *wilson(passed, checked), minimums.get(check))
        elif check in minimums and ledger.engine.suite.whole:
            for outcome in (one for one in outcomes if one.reply and one.result(check)):
                ledger.gaps.add(outcome.case.id, f"gate.min_rate: {check} gave no rate to hold")


def _logged(outcome: Outcome, checks: Set[str]) -> Outcome:
    """With the failures of these checks at the lowest severity."""
    results = (replace(r, severity=Severity.LOW) if r.name in checks else r for r in outcome.checks)
    return replace(outcome, checks=tuple(results))


def _case_result(suite: Suite, outcome: Outcome, drawn: Sequence[Outcome]) -> CaseResult:
    case, reply = outcome.case, outcome.reply
    others = (one.reply for one in drawn if one.draw != outcome.draw)
    failed = any(result.status is Status.FAIL for result in outcome.checks)
    return CaseResult(
        id=case.id,
        category=case.category,
        query=case.query or case.user,
        output=reply.text if reply else None,
        error=outcome.error,
        checks=outcome.checks,
        tool_calls=reply.tool_calls if reply else (),
        steps=steps_of(reply, with_texts=failed),
        model=reply.model if reply else "",
        file=case.file,
        line=case.line,
        redraws=tuple(Redraw(other.text, other.tool_calls) for other in others if other),
        given=inputs_of(suite, case, reply) if failed else (),
        extra={k: v for fields in provided("case_fields") for k, v in fields(outcome).items()},
    )
