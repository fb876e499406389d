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

from backslide.checks.registry import all_checks
from backslide.comparing.damage import weigh_damage
from backslide.comparing.drifting import sift
from backslide.comparing.measures import untested_limits
from backslide.comparing.rates import weigh_rates
from backslide.comparing.screen import screen
from backslide.comparing.screening import Screening
from backslide.core.types import Case
from backslide.drift.noise import probe_of_the_way_back
from backslide.drift.settings import DRIFT
from backslide.engine.draws import Draw
from backslide.engine.ledger import Ledger, Line
from backslide.stats.bet import Move, Standing
from backslide.stats.levels import CONFIRM_LEVEL

_MOSTLY, _NOISE_ODDS = 7 / 8, 100
_MANY_LEVEL = 0.015
_FEWEST_RERUNS, _MOST_RERUNS, _ROUNDS = 4, 60, 8
_RARE = "It lasted, but this model gives a rare reply at times, and the stored one may be such."


async def weigh_against_stored(
    ledger: Ledger, cases: Sequence[Case], stored: Mapping[str, int]
) -> Screening:
    """As `weigh`, for an old side that has only this many draws of each case, numbered from 0."""
    screening = await screen(ledger, [replace(case, draws=1) for case in cases])
    screening.share /= 2  # That makes room for `_MANY_LEVEL`.
    await weigh_rates(screening)
    await weigh_damage(screening)
    for line in (line for line in ledger.suspects if line.undecided):
        others = [await ledger.half(0, line.case, n) for n in range(1, stored[line.case.id])]
        if any([await line.probe.fails(other) for other in others]):
            line.bet.standing = Standing.NOISE
    for is_paired in (False, True):
        lines = [s for s in ledger.suspects if s.undecided and not s.explained]
        lines = [line for line in lines if line.probe.check.paired == is_paired]
        unproven = await _watch(ledger, lines, stored)
        doubtful = [s for s in unproven if s.result.name == DRIFT and stored[s.case.id] == 1]
        if doubtful and await _has_rare_replies(screening, len(doubtful)):
            for line in doubtful:
                line.bet.standing, line.note = Standing.UNRESOLVED, _RARE
    await sift(screening)
    screening.notes += untested_limits(screening)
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
    if fails and (back := await probe_of_the_way_back(ledger, line)) and await back.fails(outcome):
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
    ledger, check, rare = screening.ledger, all_checks()[DRIFT], 0

    async def is_rare(number: int, case: Case) -> bool:
        probe = screening.probe(check, screening.pairs[case.id][0][0])
        for n in (number, *range(Draw.CONFIRM, Draw.CONFIRM + _MOST_RERUNS)):
            if await probe.fails(await ledger.half(1, case, n)) is not (n == number):
                return False
        return True

    cases = [case for case in screening.cases if check in ledger.engine.checker.paired_of(case)]
    for number in range(_ROUNDS):
        rare += sum(await ledger.engine.each("confirming", cases, partial(is_rare, number)))
        if rare >= needed:
            return True
    return False
