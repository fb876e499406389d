"""Weighs a change where the old side is only stored replies, and just the new side can be drawn.

A change must *persist*: every stored draw lacks it, and every new draw has it. If the model is
unchanged and gives the stored kind of reply with a chance of q, then m stored draws and k new ones
do that with a chance of q^m (1 - q)^k. The q that makes this largest is assumed for every case,
and k grows until so many changes among so many cases are too unlikely, or to a limit.

Drift that lasts to the limit gates, unless its one stored reply may have been a rare one. The
evidence for that is as many rare replies in eight of today's draws of the suite. At the worst rate
of rare replies, one is stored and none is seen in about 1 / (9 e) of runs, which is 4%.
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
from backslide.stats.bet import MAX_PAIRS, Move, Standing

_LEVEL = 0.025
_FEWEST_RERUNS, _MOST_RERUNS, _ROUNDS = 4, 60, 8
_RARE = "It lasted, but this model gives a rare reply at times, and the stored one may be such."


async def weigh_against_stored(
    ledger: Ledger, cases: Sequence[Case], stored: Mapping[str, int]
) -> Screening:
    """As `weigh`, for an old side that has only this many draws of each case, numbered from 0."""
    screening = await screen(ledger, [replace(case, draws=1) for case in cases])
    screening.share /= 2  # That and the bets' unused 1% make room for `_LEVEL`.
    await weigh_rates(screening)
    await weigh_damage(screening)
    for line in (line for line in ledger.suspects if line.undecided):
        others = [await ledger.half(0, line.case, n) for n in range(1, stored[line.case.id])]
        if any([await line.probe.fails(other) for other in others]):
            line.bet.standing = Standing.NOISE
    for is_paired in (False, True):
        lines = [s for s in ledger.suspects if s.undecided and not s.explained]
        lines = [line for line in lines if line.probe.check.paired == is_paired]
        unproven = await _watch(ledger, lines, stored, _MOST_RERUNS if is_paired else MAX_PAIRS)
        doubtful = [s for s in unproven if s.result.name == DRIFT and stored[s.case.id] == 1]
        if doubtful and await _has_rare_replies(screening, len(doubtful)):
            for line in doubtful:
                line.bet.standing, line.note = Standing.UNRESOLVED, _RARE
    await sift(screening)
    screening.notes += untested_limits(screening)
    return screening


async def _watch(
    ledger: Ledger, lines: Sequence[Line], stored: Mapping[str, int], most: int
) -> Sequence[Line]:
    """Rerun the lines, and confirm those that last. Returns any that lasted without proof."""

    async def rerun(number: int, line: Line) -> None:
        outcome = await ledger.draw(line.case, Draw.CONFIRM + number)
        if await ledger.read(line.probe, outcome) is None:
            line.bet.standing = Standing.UNRESOLVED
        elif not await line.probe.fails(outcome):
            line.bet.add(Move.BETTER, math.inf)
        # New draws must also agree with each other, or a model that always varies would count.
        elif (back := await probe_of_the_way_back(ledger, line)) and await back.fails(outcome):
            line.bet.standing = Standing.NOISE if number < _FEWEST_RERUNS else Standing.UNRESOLVED
        else:
            line.bet.moves.append(Move.WORSE)

    counts, proven = Counter(stored.values()), False
    for number in range(most):
        if lines and not proven:
            await ledger.engine.each("confirming", lines, partial(rerun, number))
            lines = [line for line in lines if line.bet.standing is None]
            changes = len({ledger.sides[1].key(line.case) for line in lines})
            proven = number + 1 >= _FEWEST_RERUNS and _is_unlikely(counts, changes, number + 2)
    for line in lines:
        line.bet.standing = Standing.CONFIRMED
    return () if proven else lines


def _is_unlikely(stored: Mapping[int, int], changes: int, k: int) -> bool:
    """Whether chance cannot explain so many lasting changes. `stored` counts cases by draws."""
    mean = sum(cases * (m / (m + k)) ** m * (k / (m + k)) ** k for m, cases in stored.items())
    log_chance = changes * math.log(mean) - math.lgamma(changes + 1)
    return changes > 0 and log_chance <= math.log(_LEVEL / (1.21 * changes**3))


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
