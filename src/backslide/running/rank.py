"""Ranks models and prompts on one suite."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from backslide.core.grades import Severity, Status
from backslide.core.policy import gates
from backslide.core.types import Case
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger
from backslide.engine.outcome import Outcome
from backslide.engine.plan import Plan, plan_of
from backslide.engine.side import LiveSide, is_earlier
from backslide.results.measures import usage_of
from backslide.results.publish import stamp
from backslide.results.rank import Candidate, RankedCase, RankedReply, Ranking
from backslide.stats.bet import Move
from backslide.stats.intervals import wilson
from backslide.stats.signs import Vote, broad_damage
from backslide.suite.load import Suite

_LEVEL = 0.05
"""The chance that the truly best candidate is said to be behind. Its rivals share it."""
_Row = str | int
"""What candidates have in common: a case's id, or the number of its row."""


@dataclass(slots=True, eq=False)
class _Contender:
    """One model on one prompt, with its outcomes so far."""

    side: LiveSide
    cases: dict[_Row, list[Case]]
    drawn: dict[str, list[Outcome]] = field(default_factory=dict)

    @property
    def every_case(self) -> list[Case]:
        return [case for cases in self.cases.values() for case in cases]

    def reply(self, row: _Row) -> RankedReply:
        """The row's worst draw."""
        level = self.side.engine.suite.settings.gate.level
        replies = (_ranked(o, level) for c in self.cases.get(row, ()) for o in self.drawn[c.id])
        worst_first = sorted(replies, key=lambda reply: (False, None, True).index(reply.passed))
        return worst_first[0] if worst_first else RankedReply(None, None)


def plan_rank(engine: Engine, suites: Sequence[Suite]) -> Plan:
    cases = ((one.side, case) for one in _contenders(engine, suites) for case in one.every_case)
    return plan_of((side, case, n) for side, case in cases for n in range(case.draws))


async def rank(engine: Engine, suites: Sequence[Suite]) -> Ranking:
    """`suites` are one suite, loaded once for each model and prompt."""
    contenders = list(_contenders(engine, suites))
    for one in contenders:
        one.side.prepare(one.every_case)
    engine.caller.pricing = True
    ledger = Ledger(engine, *dict.fromkeys(one.side for one in contenders))
    rows = {row: cases[0] for one in contenders for row, cases in one.cases.items()}

    async def draw(task: tuple[_Contender, Case]) -> None:
        one, case = task
        side = one.side  # No fallback may answer: its reply would be taken for the model's.
        drawn = [await side.answer(case, n) for n in range(case.draws)]
        one.drawn[case.id] = [ledger.see(side.credited(outcome)) for outcome in drawn]

    # Case by case, so that a slow minute or a spent budget falls on all candidates alike.
    tasks = [(one, case) for row in rows for one in contenders for case in one.cases.get(row, ())]
    await engine.each("drawing", tasks, draw)
    scored = {one: _candidate(one) for one in contenders}
    contenders.sort(key=lambda one: _order(scored[one]))
    level = _LEVEL / max(1, len(contenders) - 1)
    alike = [one for one in contenders if _chance_of_gap(contenders[0], one) > level]
    usable = (one for one in alike if scored[one].passed and scored[one].cost is not None)
    cheapest = min(usable, key=lambda one: scored[one].cost or 0, default=None)
    return Ranking(
        **stamp(ledger, "rank", engine.suite.cases, notes=_notes(ledger)),
        candidates=tuple(
            replace(scored[c], like_best=c in alike, cheapest=c is cheapest and len(alike) > 1)
            for c in contenders
        ),
        cases=tuple(
            RankedCase(c.id, c.category, c.query or c.user, tuple(o.reply(row) for o in contenders))
            for row, c in rows.items()
        ),
    )


def _contenders(engine: Engine, suites: Sequence[Suite]) -> Iterator[_Contender]:
    """One for each suite, or for each column of a suite that is a table."""
    for suite in suites:
        columns: dict[int, dict[_Row, list[Case]]] = defaultdict(dict)
        for case in suite.cases:
            row = case.id if case.row is None else case.row
            columns[case.column].setdefault(row, []).append(case)
        side = LiveSide(engine, suite.version)
        yield from (_Contender(side, cases) for _, cases in sorted(columns.items()))


def _ranked(outcome: Outcome, level: Severity) -> RankedReply:
    if outcome.error:
        return RankedReply(None, None, (f"no reply: {outcome.error}",))
    results = [result for result in outcome.checks if result.mode.gates]
    failed = [result for result in results if gates(result, level)]
    errors = [result for result in results if result.status is Status.ERROR]
    decided = not errors and any(result.status is not Status.SKIP for result in results)
    reasons = tuple(f"{result.name}: {result.reason}" for result in (*failed, *errors))
    return RankedReply(outcome.transcript, False if failed else decided or None, reasons)


def _candidate(one: _Contender) -> Candidate:
    side, cases = one.side, one.every_case
    verdicts = [one.reply(row).passed for row in one.cases]
    passed, checked = verdicts.count(True), len(verdicts) - verdicts.count(None)
    replies = [reply for case in cases if (reply := one.drawn[case.id][0].reply)]
    usage, (low, high) = usage_of(replies, replies), wilson(passed, checked)
    prompts = (file.name for case in cases for file in side.version.feature(case).system)
    return Candidate(
        model=", ".join(dict.fromkeys(side.model(case).label for case in cases)),
        prompt=" + ".join(dict.fromkeys(prompts)),
        passed=passed,
        checked=checked,
        cost=usage.cost if len(replies) == len(cases) else None,
        latency_p50=usage.latency_p50,
        low=low,
        high=high,
        unchecked=len(verdicts) - checked,
    )


def _order(one: Candidate) -> tuple[float, bool, float]:
    """Sort by pass rate, counting unchecked cases as not passed, and then by cost."""
    return -one.passed / (one.checked + one.unchecked), one.cost is None, one.cost or 0


def _chance_of_gap(best: _Contender, other: _Contender) -> float:
    """The sign test's p-value, on the cases that both have."""
    votes = []
    for row in (row for row in best.cases if row in other.cases):
        keys = tuple(one.side.key(one.cases[row][0]) for one in (best, other))
        move = Move.between(not best.reply(row).passed, not other.reply(row).passed)
        votes.append(Vote("", keys, move))
    return broad_damage(votes).p_value


def _notes(ledger: Ledger) -> Iterator[str]:
    answered = (outcome for own in ledger.outcomes.values() for outcome in own if outcome.reply)
    if len({is_earlier(ledger.engine, outcome) for outcome in answered}) > 1:
        yield "Some replies were timed by an earlier run. To compare latency, add --fresh."
