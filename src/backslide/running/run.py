"""Checks one version against its expectations."""

from __future__ import annotations

from collections import deque
from dataclasses import replace

from backslide.checks.registry import all_checks
from backslide.core.errors import UsageError
from backslide.core.grades import Severity, Status
from backslide.core.types import Case, CheckResult
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger
from backslide.engine.outcome import Outcome
from backslide.engine.plan import Plan, plan_of
from backslide.engine.side import LiveSide
from backslide.engine.waivers import Waivers
from backslide.results.run import RunResult
from backslide.results.summary import run_result
from backslide.suite.load import Suite

_BATCH = 256
"""Checks take far less CPU in a row than between calls, so they wait for a lull or this many."""


def plan_run(engine: Engine) -> Plan:
    side = LiveSide(engine, engine.suite.version)
    return plan_of((side, case, n) for case in engine.suite.cases for n in range(case.draws))


async def run(engine: Engine) -> RunResult:
    return result_of(await draw_all(engine))


async def draw_all(engine: Engine) -> Ledger:
    """Draw the working tree's version on every case."""
    if engine.suite.whole:
        _check_minimums(engine.suite)
    side = LiveSide(engine, engine.suite.version)
    side.prepare(engine.suite.cases)
    ledger, waivers = Ledger(engine, side), Waivers(engine)

    drawn: dict[str, list[list[Outcome]]] = {}
    unchecked = deque(cases := engine.suite.cases)
    # A check that runs while a reply arrives adds to its time, and a user's own may be slow.
    own = [name for name, one in all_checks().items() if not one.is_ours]
    must_wait = any(case.has_check(name) for name in ("max_latency", *own) for case in cases)

    async def draw(case: Case) -> None:
        model, numbers = side.model(case), range(case.draws)
        drawn[case.id] = [await side.turns(case, n, model, model.fallback) for n in numbers]
        side.forget(case)  # A large suite's replies take the place of its requests.
        if has_judge:  # It shares the budget, so it must not wait until every reply is paid for.
            await check(case)
        elif len(drawn) >= _BATCH and not must_wait:
            while await check_next():
                pass

    async def check(case: Case) -> None:
        for turns in drawn.pop(case.id):
            ledger.see(_with_waivers(side.credited(await side.checked(case, turns)), waivers))

    async def check_next() -> bool:
        if is_ready := bool(unchecked) and unchecked[0].id in drawn:
            await check(unchecked.popleft())
        return is_ready

    has_judge = engine.services.made()
    await engine.each("drawing", cases, draw, None if has_judge or must_wait else check_next)
    await engine.each("checking", [case for case in unchecked if case.id in drawn], check)
    return ledger


def result_of(ledger: Ledger) -> RunResult:
    """The run's result, from each case's worst draw."""
    drawn = (ledger.outcomes[case.id] for case in ledger.engine.suite.cases)
    worst = [max(own, key=_badness) if len(own) > 1 else own[0] for own in drawn]
    return run_result(ledger, "run", worst)


def _with_waivers(outcome: Outcome, waivers: Waivers) -> Outcome:
    """Lower each accepted failure to low. For the others, add why no exception clears them."""

    def applied(result: CheckResult) -> CheckResult:
        if result.status is not Status.FAIL:
            return result
        if accepted := waivers.clearing(waivers.in_force(outcome.case, result), result):
            detail = f"{result.reason}. {accepted}"
            return replace(result, severity=Severity.LOW, detail=detail, accepted=True)
        why = waivers.why_not(outcome.case, result)
        return replace(result, detail=f"{result.reason}. {why}") if why else result

    if not waivers.file.items:
        return outcome
    return replace(outcome, checks=tuple(map(applied, outcome.checks)))


def _check_minimums(suite: Suite) -> None:
    """A minimum for a check that no case has would guard nothing."""
    for name in suite.settings.gate.min_rate:
        if not any(case.has_check(name) for case in suite.cases):
            where = suite.where("gate", "min_rate", name)
            raise UsageError(f'{where}: gate.min_rate: no case has the check "{name}"')


def _badness(outcome: Outcome) -> tuple[int, bool]:
    ranks = (result.severity.rank for result in outcome.checks if result.status is Status.FAIL)
    return max(ranks, default=-1), outcome.error is not None
