"""The one rule for a baseline that cannot be asked again, so that only the new side is rerun.

Wald's test decides whether a suspect shows in at most half of today's replies, or in seven of
eight. Either answer needs evidence. It is noise at odds of 100 to 1, so a case that fails seven
times in eight is excused in at most 1% of runs. It *lasts* at odds of 100 to 1 for each suspect, so
cases that pass at least half the time stop at most 1% of runs. A lasting failure is a regression.

Drift has no right answer but the stored reply, which may have been a rare one. So drift that lasts
is only flagged where there is evidence of that: today's model still gives that reply at times, or
gives as many rare replies in eight draws of the suite. At the worst rate of rare replies, one is
stored and none is seen in about 1 / (9 e) of runs, which is 4%.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from backslide.checks.registry import all_checks
from backslide.comparing.confirm import weigh_damage
from backslide.comparing.drifting import paired_probe, sift
from backslide.comparing.measures import weigh_limits
from backslide.comparing.rates import weigh_rates
from backslide.comparing.screen import screen
from backslide.comparing.screening import Screening
from backslide.core.types import Case
from backslide.drift.settings import DRIFT
from backslide.drift.variety import reverse_probe
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger, Line
from backslide.engine.outcome import Draw, Outcome
from backslide.engine.side import LiveSide, Side
from backslide.stats.bet import Move, Standing
from backslide.stats.levels import CONFIRM_LEVEL
from backslide.suite.baseline import Sides
from backslide.text.words import some_of

_MOSTLY, _NOISE_ODDS = 7 / 8, 100
_MANY_LEVEL = 0.015
_FEWEST_RERUNS, _MOST_RERUNS, _ROUNDS = 4, 60, 8
_RARE = "The change lasted, but the stored reply may be one of this model's rare replies."
_MOST_RECALLED = 8


async def weigh_against_stored(
    old: Side, new: Side, cases: Sequence[Case], stored: Mapping[str, int]
) -> Screening:
    """As `weigh`, for an old side that has only this many draws of each case, numbered from 0."""
    screening = Screening(old, new, [replace(case, draws=1) for case in cases])
    await screen(screening)
    screening.share /= 2 if new.is_live else 1  # That makes room for `_MANY_LEVEL`.
    await weigh_rates(screening)
    await weigh_damage(screening)
    for is_paired in (False, True):
        lines = [s for s in screening.suspects if s.undecided and not s.explained]
        lines = [line for line in lines if line.probe.check.paired == is_paired]
        for line in lines:
            others = [await old.draw(line.case, n) for n in range(1, stored[line.case.id])]
            if any([await line.probe.fails(other) for other in others]):
                line.bet.standing = Standing.NOISE
            elif not new.is_live:
                line.bet.standing = Standing.SEEN_ONCE
        unproven = await _watch(screening, [s for s in lines if s.undecided], stored)
        doubtful = [s for s in unproven if s.result.name == DRIFT and stored[s.case.id] == 1]
        if doubtful and await _has_rare_replies(screening, len(doubtful)):
            for line in doubtful:
                line.bet.standing, line.note = Standing.UNRESOLVED, _RARE
    await sift(screening)
    await weigh_limits(screening)
    return screening


async def _watch(ledger: Ledger, lines: Sequence[Line], stored: Mapping[str, int]) -> list[Line]:
    """Rerun the suspects until each has a standing. Returns the drift that lasted without proof."""
    rerun, counts = partial(_rerun, ledger, len(lines) / CONFIRM_LEVEL), Counter(stored.values())
    reruns, unproven = 0, []
    while lines := [line for line in lines if line.undecided]:
        await ledger.engine.each("confirming", lines, rerun)
        reruns += 1
        always = [line for line in lines if line.undecided and line.bet.repeats == reruns]
        changes = len({ledger.sides[1].key(line.case) for line in always})
        is_proven = reruns >= _FEWEST_RERUNS and _are_too_many(counts, changes, reruns + 1)
        if is_proven or reruns == _MOST_RERUNS:
            unproven += [] if is_proven else always
            for line in always:
                line.bet.standing = Standing.CONFIRMED
    return unproven


async def _rerun(ledger: Ledger, needed: float, line: Line) -> None:
    """Draw the new side once more, and give the suspect a standing if the odds now allow one."""
    bet = line.bet
    outcome = await ledger.draw(line.case, Draw.CONFIRM + len(bet.moves))
    if await ledger.read(line.probe, outcome) is None:
        bet.standing = Standing.UNRESOLVED
        return
    fails = await line.probe.fails(outcome)
    # New replies must also agree with each other, or a model that always varies would count.
    if fails and (back := await reverse_probe(ledger, line)) and await back.fails(outcome):
        bet.standing = Standing.NOISE if bet.repeats < _FEWEST_RERUNS else Standing.UNRESOLVED
        return
    bet.moves.append(Move.WORSE if fails else Move.TIE)
    passes = len(bet.moves) - bet.repeats
    odds = (_MOSTLY / 0.5) ** bet.repeats * ((1 - _MOSTLY) / 0.5) ** passes
    if odds <= 1 / _NOISE_ODDS:
        bet.standing = Standing.NOISE
    elif odds >= needed and not line.probe.check.paired:
        bet.standing = Standing.CONFIRMED
    elif odds >= needed and passes:
        bet.standing, line.note = Standing.UNRESOLVED, _RARE


def _are_too_many(stored: Mapping[int, int], changes: int, k: int) -> bool:
    """Whether chance cannot explain so many changes that each show in all `k` of today's draws.

    `stored` counts the cases by their number of stored draws, m. An unchanged model that gives the
    stored kind of reply with a chance of q makes such a change with a chance of q^m (1 - q)^k. The
    q that makes this largest is assumed for every case.
    """
    mean = sum(cases * (m / (m + k)) ** m * (k / (m + k)) ** k for m, cases in stored.items())
    log_chance = changes * math.log(mean) - math.lgamma(changes + 1)
    return changes > 0 and log_chance <= math.log(_MANY_LEVEL / (1.21 * changes**3))


async def _has_rare_replies(screening: Screening, needed: int) -> bool:
    """Whether `needed` new draws are flukes: they drift, and their case's reruns do not."""
    engine, check, rare = screening.engine, all_checks()[DRIFT], 0

    async def is_rare(number: int, case: Case) -> bool:
        probe = paired_probe(screening, check, screening.first(case)[0])
        for n in (number, *range(Draw.CONFIRM, Draw.CONFIRM + _MOST_RERUNS)):
            if await probe.fails(await screening.half(1, case, n)) is not (n == number):
                return False
        return True

    cases = [case for case in screening.cases if check in engine.checker.paired_of(case)]
    for number in range(_ROUNDS):
        rare += sum(await engine.each("confirming", cases, partial(is_rare, number)))
        if rare >= needed:
            return True
    return False


class RetiredSide(LiveSide):
    """An old side whose model its provider no longer knows. Its stored replies stand in for it.

    A case with no stored reply has no baseline, and shares the draws of the `new` side.
    """

    is_live = False

    def __init__(self, old: LiveSide, new: LiveSide) -> None:
        super().__init__(old.engine, old.version)
        self._new, self._retired = new, sorted(old.unknown_models - new.unknown_models)
        self._stored: dict[str, list[list[Outcome]]] = {}

    async def recall(self, cases: Sequence[Case]) -> dict[str, int]:
        """Find the stored replies, and count each case's. It asks again, with no expiry or call."""
        suite = self.engine.suite
        settings = suite.settings.model_copy(update={"cache_days": math.inf})
        async with Engine(replace(suite, settings=settings), max_calls=0) as engine:
            side = LiveSide(engine, self.version)
            side.prepare(cases)
            engine.prepare_pairs(cases)

            async def draws(case: Case) -> None:
                self._stored[case.id] = found = []
                for n in range(_MOST_RECALLED):
                    if (drawn := await side.turns(case, n))[-1].error:
                        break
                    found.append(drawn)

            await engine.each("recalling", cases, draws)
        return {case: max(1, len(found)) for case, found in self._stored.items()}

    def key(self, case: Case) -> str:
        own = super().key(case)  # It builds the request, by which even a shared draw is counted.
        return own if self._stored[case.id] else self._new.key(case)

    async def turns(self, case: Case, n: int, *_: Any, **__: Any) -> list[Outcome]:
        return self._stored[case.id][n % len(self._stored[case.id])]

    def applied_to(self, sides: Sides) -> Sides:
        """The sides, in which the cases with no stored reply must pass their checks."""
        alone = [case for case in sides.cases if not self._stored[case.id]]
        instead = "is its stored replies, however old, and only the new side was redrawn"
        note = f"{' and '.join(self._retired)} is unknown to its provider, so the old side "
        note += f"{instead}." if len(alone) < len(sides.cases) else "cannot answer."
        if alone:
            listed = some_of([case.id for case in alone])
            note += f" With no stored reply, these cases must pass their checks: {listed}."
        return replace(
            sides,
            not_compared=tuple({case.id: case for case in (*sides.not_compared, *alone)}.values()),
            added=sides.added.union(case.id for case in alone),
            notes=(*sides.notes, note),
        )
