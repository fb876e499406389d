"""Step 2 of a comparison: tells regressions from noise, with at most 5% false alarms a run.

A build can turn red in two ways, whose levels add up to 0.05:

- One of the K suspects wins its bet on new, nudged pairs, at K / 0.01 (`stats/bet.py`).
- The screen shows broad damage (0.03 for the suite, 0.01 among the categories; `stats/signs.py`),
  and that is neither a crowd of borderline cases nor gone in the new pairs.

Checks that gate on a rate (`rates.py`) and limits on cost and latency (`measures.py`) take their
levels out of that 0.04, as `Screening` shares it out.

All else here only decides which other cases are listed beside a proven break, and saves calls.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from backslide.comparing.lots import shuffled
from backslide.comparing.screen import Screening
from backslide.engine.draws import Draw
from backslide.engine.ledger import Kind, Ledger, Line
from backslide.engine.side import LiveSide
from backslide.stats.bet import CONFIRM_LEVEL, Bet, Standing

_PROOF = 3
"""Confirmed suspects that prove a check broken, after which its other suspects need less."""
_REPEATED = 20
"""The evidence that they then need: three repeats, which a flaky case seldom gives."""
_ALWAYS = 12
"""Nudged draws that the baseline must all fail, for the nudge to be at fault."""
_SAMPLE = 15
"""Suspects of one check that are rerun before the rest may be taken on trust."""


async def confirm(screening: Screening) -> None:
    """Give a standing to every suspect, unless it is `behind` one that regressed."""
    ledger = screening.ledger
    suspects = ledger.suspects
    needed = len(suspects) / CONFIRM_LEVEL
    for stage in ([s for s in suspects if not s.behind], [s for s in suspects if s.behind]):
        by_check: dict[str, list[Line]] = defaultdict(list)
        for line in stage:
            if line.undecided and not line.explained:
                by_check[line.result.name].append(line)
        for lines in by_check.values():
            await _settle(ledger, shuffled(lines), needed)
    unproven = [line for line in suspects if line.bet.standing and not line.regressed]
    await _each(ledger, unproven, partial(_retry_without_nudges, ledger, needed))
    faded = [line for line in suspects if line.bet.standing is Standing.NOISE]
    await _each(ledger, faded, partial(mark_if_borderline, ledger))


async def _settle(ledger: Ledger, lines: Sequence[Line], needed: float) -> None:
    """Settle the suspects of one check. The first few that are confirmed meet the full bar."""
    done = 0
    while done < len(lines) and _confirmed(lines) < _PROOF:
        batch = lines[done : done + max(_PROOF, done // 2)]
        await _each(ledger, batch, partial(ledger.bet, needed=needed))
        done += len(batch)
    repeat = partial(ledger.bet, needed=_REPEATED)
    sample, rest = lines[:_SAMPLE], lines[_SAMPLE:]
    await _each(ledger, sample, repeat)
    if rest and await _speaks_for_all(ledger, lines):
        for line in rest:
            line.bet.standing = line.bet.standing or Standing.SEEN_ONCE
    await _each(ledger, rest, repeat)


async def _speaks_for_all(ledger: Ledger, lines: Sequence[Line]) -> bool:
    """Whether the rest of a large break can be listed without a rerun.

    The variant must have failed every rerun of the sample. A sample can miss a few innocent cases,
    but those flip both ways, so a few flips the other way give them away.
    """
    check = lines[0].result.name
    fixes = sum(line.kind is Kind.FIX and line.result.name == check for line in ledger.lines)
    if 0 < fixes < len(lines) / 2 or _confirmed(lines) < _SAMPLE / 2:
        return False
    for line in lines[:_SAMPLE]:
        for number in range(len(line.bet.moves)):
            _, variant = await ledger.pair(line.case, Draw.CONFIRM + number)
            if not await line.probe.fails(variant):
                return False
    return True


async def _retry_without_nudges(ledger: Ledger, needed: float, line: Line) -> None:
    """Code can match a query exactly. A nudge that always breaks the baseline meant something."""
    baseline, case = ledger.sides[0], line.case
    if not isinstance(baseline, LiveSide) or not ledger.engine.nudges(case):
        return
    if not baseline.nudges_query(case) or line.bet.repeats:
        return
    for number in range(_ALWAYS):
        if await line.probe.fails(await baseline.draw(case, Draw.CONFIRM + number)) is False:
            return
    line.case, line.bet = replace(case, nudge=False), Bet(case.draws)
    await ledger.bet(line, needed)


async def mark_if_borderline(ledger: Ledger, line: Line) -> None:
    """A flip that faded under nudges is borderline if the exact request gives it again."""
    baseline, variant = ledger.sides
    if not (isinstance(variant, LiveSide) and ledger.engine.nudges(line.case)):
        return
    for side, failing in ((variant, True), (baseline, False)):
        if await line.probe.fails(await side.draw(line.case, Draw.EXACT_AGAIN)) is not failing:
            return
    line.bet.standing = Standing.BORDERLINE
    line.note = (
        f"With meaningless white space added on both sides, it flipped in {line.bet.repeats} of "
        f"{len(line.bet.moves)} reruns. Set `nudge: false` to gate on the exact request."
    )


def rests_on_screen(screening: Screening) -> bool:
    """Whether the screen shows broad damage that no one case is broken enough to prove."""
    covered = _covered(screening)
    if not covered or any(line.regressed for line in covered):
        return False
    borderline = sum(line.bet.standing is Standing.BORDERLINE for line in covered)
    repeats = sum(line.bet.repeats for line in covered)
    reversals = sum(line.bet.reversals for line in covered)
    return borderline < len(covered) / 2 and repeats > reversals


def convict_broadly(screening: Screening) -> None:
    """The cases that repeated stand for the damage."""
    for line in _covered(screening):
        if line.bet.repeats > line.bet.reversals:
            line.bet.standing, line.note = Standing.SEEN_ONCE, ""


def _covered(screening: Screening) -> list[Line]:
    suspects = screening.ledger.suspects
    voting = (s for s in suspects if s.probe.check.head_to_head or not s.probe.check.paired)
    return [line for line in voting if screening.damage.covers(line.case.category)]


def _confirmed(lines: Iterable[Line]) -> int:
    return sum(line.bet.standing is Standing.CONFIRMED for line in lines)


async def _each(
    ledger: Ledger, lines: Sequence[Line], work: Callable[[Line], Awaitable[None]]
) -> None:
    await ledger.engine.each("confirming", lines, work)
