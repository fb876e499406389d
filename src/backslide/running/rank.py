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
class _Entrant:
    side: LiveSide
    cases: dict[_Row, list[Case]]
    drawn: dict[str, list[Outcome]] = field(default_factory=dict)
    replies: dict[_Row, RankedReply] = field(default_factory=dict)

    @property
    def every_case(self) -> list[Case]:
        return [case for cases in self.cases.values() for case in cases]


def plan_rank(engine: Engine, suites: Sequence[Suite]) -> Plan:
    cases = ((one.side, case) for one in _entrants(engine, suites) for case in one.every_case)
    return plan_of((side, case, n) for side, case in cases for n in range(case.draws))


async def rank(engine: Engine, suites: Sequence[Suite]) -> Ranking:
    """`suites` are one suite, loaded once for each model and prompt."""
    entrants = list(_entrants(engine, suites))
    for entrant in entrants:
        entrant.side.prepare(entrant.every_case)
    engine.caller.pricing = True
    ledger = Ledger(engine, *dict.fromkeys(entrant.side for entrant in entrants))
    rows = {row: cases[0] for entrant in entrants for row, cases in entrant.cases.items()}

    async def draw(task: tuple[_Entrant, Case]) -> None:
        entrant, case = task
        side = entrant.side  # No fallback may answer: its reply would be taken for the model's.
        drawn = [await side.answer(case, n, side.model(case)) for n in range(case.draws)]
        entrant.drawn[case.id] = [ledger.see(side.credited(outcome)) for outcome in drawn]

    # Case by case, so that a slow minute or a spent budget falls on all candidates alike.
    tasks = [(one, case) for row in rows for one in entrants for case in one.cases.get(row, ())]
    await engine.each("drawing", tasks, draw)
    level = engine.suite.settings.gate.level
    for entrant in entrants:
        for row, cases in entrant.cases.items():
            outcomes = [outcome for case in cases for outcome in entrant.drawn[case.id]]
            entrant.replies[row] = _reply(outcomes, level)
    scored = {entrant: _candidate(entrant) for entrant in entrants}
    entrants.sort(key=lambda entrant: _order(scored[entrant]))
    candidates = [
        replace(scored[one], like_best=_is_like(entrants[0], one, rivals=len(entrants) - 1))
        for one in entrants
    ]
    absent = RankedReply(None, None)
    return Ranking(
        **stamp(ledger, "rank", engine.suite.cases, notes=_notes(ledger)),
        candidates=_with_the_cheapest(candidates),
        cases=tuple(
            RankedCase(
                case.id,
                case.category,
                case.query or case.user,
                tuple(entrant.replies.get(row, absent) for entrant in entrants),
            )
            for row, case in rows.items()
        ),
    )


def _entrants(engine: Engine, suites: Sequence[Suite]) -> Iterator[_Entrant]:
    """One for each suite, or for each column of a suite that is a table."""
    for suite in suites:
        columns: dict[int, dict[_Row, list[Case]]] = defaultdict(dict)
        for case in suite.cases:
            row = case.id if case.row is None else case.row
            columns[case.column].setdefault(row, []).append(case)
        side = LiveSide(engine, suite.version)
        yield from (_Entrant(side, cases) for _, cases in sorted(columns.items()))


def _reply(outcomes: Sequence[Outcome], level: Severity) -> RankedReply:
    """Of several draws, the worst speaks for the case."""
    replies = []
    for outcome in outcomes:
        results = [result for result in outcome.checks if result.mode.gates]
        failed = [result for result in results if gates(result, level)]
        errors = [result for result in results if result.status is Status.ERROR]
        decided = not errors and any(result.status is not Status.SKIP for result in results)
        reasons = [f"{result.name}: {result.reason}" for result in (*failed, *errors)]
        replies.append(
            RankedReply(
                outcome.transcript if outcome.reply else None,
                False if failed else decided or None,
                (f"no reply: {outcome.error}",) if outcome.error else tuple(reasons),
            )
        )
    return min(replies, key=lambda reply: (False, None, True).index(reply.passed))


def _candidate(entrant: _Entrant) -> Candidate:
    side, cases = entrant.side, entrant.every_case
    verdicts = [reply.passed for reply in entrant.replies.values()]
    passed, checked = verdicts.count(True), len(verdicts) - verdicts.count(None)
    replies = [reply for case in cases if (reply := entrant.drawn[case.id][0].reply)]
    usage, (low, high) = usage_of(replies, replies), wilson(passed, checked)
    prompts = (file.name for case in cases for file in side.version.feature(case).system)
    return Candidate(
        model=", ".join(dict.fromkeys(side.model(case).name for case in cases)),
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
    """A case that was not checked was not passed. Of equals, the cheaper comes first."""
    return -one.passed / (one.checked + one.unchecked), one.cost is None, one.cost or 0


def _is_like(best: _Entrant, other: _Entrant, rivals: int) -> bool:
    """The sign test, on the cases that both have."""
    votes = []
    for row in (row for row in best.cases if row in other.cases):
        keys = tuple(one.side.key(one.cases[row][0]) for one in (best, other))
        move = Move.between(not best.replies[row].passed, not other.replies[row].passed)
        votes.append(Vote("", keys, move))
    passes_any = other is best or any(reply.passed for reply in other.replies.values())
    return passes_any and broad_damage(votes).p_value > _LEVEL / max(1, rivals)


def _with_the_cheapest(candidates: Sequence[Candidate]) -> tuple[Candidate, ...]:
    """Marks the cheapest of those that are as good as the best, where there is a choice."""
    alike = [one for one in candidates if one.like_best]
    if len(alike) < 2:
        return tuple(candidates)
    priced = (one for one in alike if one.cost is not None)
    cheapest = min(priced, key=lambda one: one.cost or 0, default=None)
    return tuple(replace(one, cheapest=one is cheapest) for one in candidates)


def _notes(ledger: Ledger) -> Iterator[str]:
    answered = (outcome for own in ledger.outcomes.values() for outcome in own if outcome.reply)
    if len({is_earlier(ledger.engine, outcome) for outcome in answered}) > 1:
        yield "Some replies were timed by an earlier run. To compare latency, add --fresh."
