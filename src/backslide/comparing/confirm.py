"""Steps 2 and 3 of a comparison, which tell a regression from noise.

`confirm` settles each suspect with a bet on new, nudged pairs. Each of the K suspects must reach
evidence of K / 0.01 (`stats/bet.py`), so that a harmless change is stopped in at most 1% of runs.
The rest of it only decides which other cases are listed beside a proven break, and saves calls.

`weigh_damage` finds damage that is spread too thin for any one case to prove. The sign test on the
screen decides. Reruns can overrule it only by showing, case by case, that the baseline was lucky.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import compress

from backslide.checks.registry import all_checks
from backslide.comparing import excuses
from backslide.comparing.screening import Screening, shuffled
from backslide.core.grades import Status
from backslide.core.types import Case
from backslide.engine.ledger import Ledger, Line, LineKind
from backslide.engine.outcome import Draw
from backslide.engine.probe import Probe
from backslide.stats.bet import Move, Standing, repeat_together
from backslide.stats.levels import CONFIRM_LEVEL
from backslide.stats.signs import Damage, Vote, broad_damage

_PROOF = 3
"""Once this many suspects of a check are confirmed, its other suspects need less evidence."""
_REPEATED = 20
"""The evidence that they then need: three repeats, which a flaky case seldom gives."""
_SAMPLE = 15
"""Suspects of one check that are rerun before the rest may be taken on trust."""
_AT_A_TIME, _RERUNS = 10, 4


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
            unfair = await _check_nudged_reruns(ledger, faded)
            exact = [line for line in unfair if not line.probe.check.paired]
            for line in exact:
                line.case = replace(line.case, nudge=False)
                line.reopen()
            await _settle(ledger, exact, needed)


async def _check_nudged_reruns(ledger: Ledger, lines: Sequence[Line]) -> list[Line]:
    """Of flips that did not repeat, mark the borderline ones, and return those to rerun unnudged.

    In those, one side never passed under a nudge, so their ties showed nothing.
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


async def weigh_damage(screening: Screening) -> None:
    """Look for broad damage among the cases that `confirm` did not prove broken."""
    waived = {(s.case.id, s.result.name) for s in screening.lines if s.kind is LineKind.WAIVED}
    changed = (case for case in screening.cases if case.id in screening.changed)
    answered = (case for case in changed if all(side.reply for side in screening.first(case)))
    votes = {case.id: await _vote(screening, case, waived) for case in answered}
    screening.damage = broad_damage(votes.values(), screening.share)
    voting = [
        line
        for line in screening.suspects
        if line.probe.check.head_to_head or not line.probe.check.paired
        if line.result.name not in screening.rated
    ]
    proven = {line.case.id for line in voting if line.regressed}
    await confirm_damage(screening, _as_ties(votes, proven), voting)


async def _vote(screening: Screening, case: Case, waived: Set[tuple[str, str]]) -> Vote:
    """How a case's first pair moved, over its gating checks. An accepted break is no damage."""
    old, new = screening.first(case)
    worse = better = False
    for result in (*new.checks, *screening.paired[case.id, 0].values()):
        check, before = all_checks()[result.name], old.result(result.name)
        if (case.id, check.name) in waived or check.name in screening.rated:
            continue
        if check.head_to_head and result.severity.rank >= screening.level.rank:
            worse |= (result.score or 0) < 0
            better |= (result.score or 0) > 0
        elif before and before != result and Status.ERROR not in (before.status, result.status):
            worse |= bool(await Probe(screening.engine, check, old).fails(new))
            better |= bool(await Probe(screening.engine, check, new).fails(old))
    return Vote(case.category, screening.keys(case), Move.between(better, worse))


def _as_ties(votes: Mapping[str, Vote], cases: Set[str]) -> dict[str, Vote]:
    """The votes, by the case's id, as if these cases had not moved."""
    return {case: replace(v, move=Move.TIE) if case in cases else v for case, v in votes.items()}


def broken_in(group: str | None, votes: Mapping[str, Vote], lines: Sequence[Line]) -> list[Line]:
    """The lines of the cases that broke in this category or, for None, anywhere."""
    own = {c for c, v in votes.items() if v.move is Move.WORSE and group in (None, v.category)}
    return shuffled(line for line in lines if line.case.id in own)


async def confirm_damage(
    screening: Screening, votes: Mapping[str, Vote], lines: Sequence[Line]
) -> Damage:
    """Run the sign test, and mark the broken cases of each damaged group as regressions.

    A group is cleared only if it passes the test without the cases that the baseline won by luck.
    """
    damage = broad_damage(votes.values(), screening.share)
    standing: dict[str | None, list[Line]] = {}
    for group in damage.groups:
        own = broken_in(group, votes, lines)
        if screening.is_live and not await _repeat(screening, own):
            unlucky = _as_ties(votes, await _lucky(screening, own))
            if group not in broad_damage(unlucky.values(), screening.share).groups:
                continue
            screening.unrepeated = True
        standing[group] = own
    for own in standing.values():
        # Leave out the cases whose reruns went the other way, unless that is all of them.
        left_in = [line for line in own if line.bet.repeats >= 2 * line.bet.reversals]
        for line in left_in or own:
            line.bet.standing, line.note = Standing.SEEN_ONCE, ""
    categories = tuple(group for group in standing if group is not None)
    return replace(damage, suite=None in standing, categories=categories)


async def _repeat(ledger: Ledger, lines: Sequence[Line]) -> bool:
    """Whether reruns show the damage too. Lines that have had none get a few here."""

    async def rerun(line: Line) -> None:
        if move := await ledger.rerun(line):
            line.bet.moves.append(move)

    bets = [line.bet for line in lines]
    for number in range(_RERUNS):
        waiting = [s for s in lines if not s.bet.standing and len(s.bet.moves) == number]
        for start in range(0, len(waiting), _AT_A_TIME):
            if not repeat_together(bets):
                await ledger.engine.each("confirming", waiting[start : start + _AT_A_TIME], rerun)
    return repeat_together(bets)


async def _lucky(ledger: Ledger, lines: Sequence[Line]) -> set[str]:
    """The cases that the baseline passed by luck, on every check that broke."""
    rows = [s for s in lines if not s.bet.standing and s.bet.repeats < len(s.bet.moves)]
    await _check_nudged_reruns(ledger, rows)
    was_lucky = partial(excuses.baseline_was_lucky, ledger)
    lucky = await ledger.engine.each("confirming", lines, was_lucky)
    others = {line.case.id for line, is_lucky in zip(lines, lucky, strict=True) if not is_lucky}
    return {line.case.id for line in lines} - others
