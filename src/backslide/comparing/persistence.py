"""Settles suspects where the old side is only stored replies, and just the new side can be drawn.

A change must *persist*: every stored draw lacks it, and every new draw has it. If the model is
unchanged and gives the stored kind of reply with a chance of q, then m stored draws and k new ones
do that with a chance of q^m (1 - q)^k. The q that makes this largest is assumed for every case,
and k grows until so many changes among so many cases are too unlikely.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from backslide.comparing.damage import weigh_damage
from backslide.comparing.drifting import sift
from backslide.comparing.rates import weigh_rates
from backslide.comparing.screen import screen
from backslide.comparing.screening import Screening
from backslide.core.types import Case
from backslide.drift.noise import probe_on
from backslide.drift.settings import DRIFT, focused
from backslide.engine.draws import Draw
from backslide.engine.ledger import Ledger, Line
from backslide.engine.probe import Probe
from backslide.stats.bet import Move, Standing

LEVEL = 0.025
_FEWEST_RERUNS, _MOST_CALLS = 4, 4000
_UNPROVEN = "It lasted, but the stored reply may have been a rare one. See `run --redraw`."


async def weigh_against_stored(
    ledger: Ledger, cases: Sequence[Case], stored: Mapping[str, int]
) -> Screening:
    """As `weigh`, for any old side that has only this many stored draws of each case."""
    screening = await screen(ledger, [replace(case, draws=1) for case in cases])
    screening.share /= 2  # With the level of the bets, that leaves `LEVEL`.
    await weigh_rates(screening)
    await weigh_damage(screening)
    await _settle(ledger, [s for s in ledger.suspects if s.undecided and not s.explained], stored)
    await sift(screening)
    return screening


async def _settle(ledger: Ledger, suspects: Sequence[Line], stored: Mapping[str, int]) -> None:
    """`stored` is how many draws the old side has of each case, numbered from 0."""
    likeness: dict[Line, Probe | None] = {}
    for line in suspects:
        others = [await ledger.half(0, line.case, n) for n in range(1, stored[line.case.id])]
        if any([await line.probe.fails(other) for other in others]):
            line.bet.standing = Standing.NOISE
        else:
            likeness[line] = await _unlike_today(ledger, line)

    async def rerun(job: tuple[Line, int]) -> None:
        line, number = job
        if line.bet.standing is None:
            outcome, unlike = await ledger.draw(line.case, Draw.CONFIRM + number), likeness[line]
            if await ledger.read(line.probe, outcome) is None:
                line.bet.standing = Standing.UNRESOLVED
            elif not await line.probe.fails(outcome):
                line.bet.add(Move.BETTER, math.inf)
            elif unlike and await unlike.fails(outcome):
                line.bet.standing = (
                    Standing.NOISE if number < _FEWEST_RERUNS else Standing.UNRESOLVED
                )
            else:
                line.bet.moves.append(Move.WORSE)

    lasting, done, counts = list(likeness), 0, Counter(stored.values())
    while changes := len({ledger.sides[1].key(line.case) for line in lasting}):
        if done >= _FEWEST_RERUNS and _is_unlikely(counts, changes, done):
            break
        if done >= _FEWEST_RERUNS and not _is_unlikely(counts, changes, _MOST_CALLS // changes):
            for line in lasting:
                line.bet.standing, line.note = Standing.UNRESOLVED, _UNPROVEN
            return
        numbers = range(done, done := done + 1 + done // 8)
        await ledger.engine.each("confirming", [(s, n) for n in numbers for s in lasting], rerun)
        lasting = [line for line in lasting if line.bet.standing is None]
    for line in lasting:
        line.bet.standing = None if line.explained else Standing.CONFIRMED


async def _unlike_today(ledger: Ledger, line: Line) -> Probe | None:
    """New draws must also agree with each other, or a model that never repeats itself would do."""
    if not line.probe.check.paired:
        return None
    today = replace(line.pair[1], case=line.probe.reference.case)
    if line.result.name != DRIFT:
        return Probe(ledger.engine, line.probe.check, today)
    probe = Probe(ledger.engine, line.probe.check, focused(today, only=None))
    back, places = await probe.read(line.pair[0]), {f.subject[:2] for f in line.result.findings}
    subjects = {f.subject for f in back.findings if f.subject[:2] in places} if back else set()
    return probe_on(probe, subjects) if subjects else probe


def _is_unlikely(stored: Mapping[int, int], changes: int, reruns: int) -> bool:
    """`stored` counts the cases by their stored draws. Each number of changes has its own level."""
    k = reruns + 1
    mean = sum(cases * (m / (m + k)) ** m * (k / (m + k)) ** k for m, cases in stored.items())
    chance = changes * math.log(mean) - math.lgamma(changes + 1)
    return chance <= math.log(LEVEL / (1.21 * changes**3))
