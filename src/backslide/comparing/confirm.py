"""Step 2 of a comparison: settles each suspect with a bet on new, nudged pairs.

Each of the K suspects must reach evidence of K / 0.01 (`stats/bet.py`), so that a harmless change
is stopped here in at most 1% of runs. All else only decides which other cases are listed beside a
proven break, and saves calls.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

from backslide.comparing import excuses
from backslide.comparing.screening import shuffled
from backslide.engine.draws import Draw
from backslide.engine.ledger import Ledger, Line, LineKind
from backslide.stats.bet import Standing
from backslide.stats.levels import CONFIRM_LEVEL

_PROOF = 3
"""Once this many suspects of a check are confirmed, its other suspects need less evidence."""
_REPEATED = 20
"""The evidence that they then need: three repeats, which a flaky case seldom gives."""
_SAMPLE = 15
"""Suspects of one check that are rerun before the rest may be taken on trust."""


async def confirm(ledger: Ledger) -> None:
    """Give a standing to every suspect, unless it is `behind` one that regressed."""
    waiting = [line for line in ledger.suspects if line.undecided]
    varies = await ledger.engine.each("confirming", waiting, partial(excuses.only_varies, ledger))
    for line in compress(waiting, varies):
        line.kind = LineKind.ALREADY_FAILING
    suspects = ledger.suspects
    needed = len(suspects) / CONFIRM_LEVEL
    for stage in ([s for s in suspects if not s.behind], [s for s in suspects if s.behind]):
        by_check: dict[str, list[Line]] = defaultdict(list)
        for line in stage:
            if line.undecided and not line.explained:
                by_check[line.result.name].append(line)
        for lines in map(shuffled, by_check.values()):
            await _settle(ledger, lines, needed)
            faded = [line for line in lines if line.bet.standing is Standing.NOISE]
            exact = [
                s for s in await check_nudged_reruns(ledger, faded) if not s.probe.check.paired
            ]
            for line in exact:
                line.case = replace(line.case, nudge=False)
                line.reopen()
            await _settle(ledger, exact, needed)


async def check_nudged_reruns(ledger: Ledger, lines: Sequence[Line]) -> list[Line]:
    """For flips that did not repeat: marks the borderline ones, and returns those to rerun exactly.

    Those are the ones in which a side never passed under a nudge, so that a tie showed nothing.
    """
    nudged = [line for line in lines if await excuses.was_nudged(ledger, line)]
    fair = await ledger.engine.each("confirming", nudged, partial(excuses.nudges_are_fair, ledger))
    await excuses.mark_borderline(ledger, list(compress(nudged, fair)))
    return [line for line, is_fair in zip(nudged, fair, strict=True) if not is_fair]


async def _settle(ledger: Ledger, lines: Sequence[Line], needed: float) -> None:
    """Settle the suspects of one check. The first few that are confirmed meet the full bar."""
    done = 0
    while done < len(lines) and _confirmed(lines) < _PROOF:
        batch = lines[done : done + max(_PROOF, done // 2)]
        await ledger.engine.each("confirming", batch, partial(ledger.bet, needed=needed))
        done += len(batch)
    repeat = partial(ledger.bet, needed=_REPEATED)
    sample, rest = lines[:_SAMPLE], lines[_SAMPLE:]
    await ledger.engine.each("confirming", sample, repeat)
    if rest and await _sample_proves_rest(ledger, lines):
        for line in rest:
            line.bet.standing = line.bet.standing or Standing.SEEN_ONCE
    await ledger.engine.each("confirming", rest, repeat)


async def _sample_proves_rest(ledger: Ledger, lines: Sequence[Line]) -> bool:
    """Whether the rest of a large break can be listed without a rerun.

    The variant must have failed every rerun of the sample. Flaky cases flip both ways, so a few
    fixes under the same check mean that some of the rest are flaky too, and all are rerun.
    """
    check = lines[0].result.name
    fixes = sum(line.kind is LineKind.FIX and line.result.name == check for line in ledger.lines)
    if 0 < fixes < len(lines) / 2 or _confirmed(lines) < _SAMPLE / 2:
        return False
    for line in lines[:_SAMPLE]:
        for number in range(len(line.bet.moves)):
            _, variant = await ledger.pair(line.case, Draw.CONFIRM + number)
            if not await line.probe.fails(variant):
                return False
    return True


def _confirmed(lines: Iterable[Line]) -> int:
    return sum(line.bet.standing is Standing.CONFIRMED for line in lines)
