"""Step 3 of a comparison: damage that is spread too thin for any one case to prove.

The sign test on the screen decides. Reruns can overrule it only by showing, case by case, that the
baseline was lucky. Reruns that show nothing change nothing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from functools import partial

from backslide.checks.registry import all_checks
from backslide.comparing import excuses
from backslide.comparing.confirm import check_nudged_reruns
from backslide.comparing.screening import Screening, shuffled
from backslide.core.grades import Status
from backslide.core.types import Case
from backslide.engine.ledger import Ledger, Line, LineKind
from backslide.engine.probe import Probe
from backslide.stats.bet import Move, Standing, repeat_together
from backslide.stats.signs import Damage, Vote, broad_damage

_AT_A_TIME, _RERUNS = 10, 4


async def vote_of(screening: Screening, case: Case, lines: Sequence[Line]) -> Vote | None:
    """How a changed case's first pair moved, over all gating checks of one reply."""
    old, new = screening.pairs[case.id][0]
    if not (old.reply and new.reply and case.id in screening.changed):
        return None
    # An accepted break is no damage. If it counted, the flaky cases beside it would be listed.
    waived = {line.result.name for line in lines if line.kind is LineKind.WAIVED}
    scores = [
        result.score or 0
        for result in screening.paired[case.id, 0]
        if all_checks()[result.name].head_to_head and result.name not in waived
        if result.severity.rank >= screening.level.rank
    ]
    worse, better = min(scores, default=0) < 0, max(scores, default=0) > 0
    for result in new.checks:
        before = old.result(result.name)
        if not before or before is result or result.name in (*waived, *screening.rated):
            continue
        if Status.ERROR not in (before.status, result.status):
            check = all_checks()[result.name]
            worse |= bool(await Probe(screening.engine, check, old).fails(new))
            better |= bool(await Probe(screening.engine, check, new).fails(old))
    keys = tuple(side.key(case) for side in screening.ledger.sides)
    return Vote(case.category, keys, Move.between(better, worse))


async def weigh_damage(screening: Screening) -> None:
    """Looks for broad damage among the cases that `confirm` did not prove broken."""
    voting = [
        line
        for line in screening.ledger.suspects
        if line.probe.check.head_to_head or not line.probe.check.paired
        if line.result.name not in screening.rated
    ]
    proven = {line.case.id for line in voting if line.regressed}
    await confirm_damage(screening, _as_ties(screening.votes, proven), voting)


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
    """Runs the sign test, and marks the broken cases of each damaged group as regressions.

    A group is cleared only if it passes the test without the cases that the baseline won by luck.
    """
    ledger, damage = screening.ledger, broad_damage(votes.values(), screening.share)
    standing: dict[str | None, list[Line]] = {}
    for group in damage.groups:
        own = broken_in(group, votes, lines)
        if ledger.is_live and not await _repeat(ledger, own):
            unlucky = _as_ties(votes, await _lucky(ledger, own))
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
    await check_nudged_reruns(ledger, rows)
    was_lucky = partial(excuses.baseline_was_lucky, ledger)
    lucky = await ledger.engine.each("confirming", lines, was_lucky)
    others = {line.case.id for line, is_lucky in zip(lines, lucky, strict=True) if not is_lucky}
    return {line.case.id for line in lines} - others
