"""The checks that gate on their rate. Their cases are a sample, so one row's flip proves nothing.

The sign test on the rows that changed decides, for the whole set and for each label.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from dataclasses import dataclass

from backslide.checks.label import LABEL, spelling
from backslide.checks.registry import all_checks
from backslide.comparing import excuses
from backslide.comparing.damage import broken_in, confirm_damage
from backslide.comparing.screening import Screening
from backslide.core.grades import Status
from backslide.engine.ledger import Line, LineKind
from backslide.engine.probe import Probe
from backslide.results.labels import label_names, label_of
from backslide.results.rates import Change, RateChange
from backslide.stats.bet import Move, Standing
from backslide.stats.intervals import paired_interval
from backslide.stats.signs import Damage, Vote, visible_fall
from backslide.suite.baseline import Sides
from backslide.text.words import percent, set_percent


@dataclass(frozen=True, slots=True)
class _Counted:
    case: str
    vote: Vote
    passed: tuple[bool, bool]
    accepted: bool


async def weigh_rates(screening: Screening) -> None:
    """Fills `screening.rates`. Broken rows that no rate can excuse become suspects."""
    for check in screening.rated:
        if not (rows := [row async for row in _rows(screening, check)]):
            continue
        changed = [row for row in rows if row.case in screening.changed]
        votes = {row.case: row.vote for row in changed if not row.accepted}
        lines = [
            line
            for line in screening.ledger.lines
            if line.kind is LineKind.RATED and line.result.name == check
        ]
        damage = await confirm_damage(screening, votes, lines)
        lines = [line for line in lines if not line.regressed]
        right = [row.vote for row in changed if row.passed[0] and not row.accepted]
        for line in (s for group in _mostly_lost(right) for s in broken_in(group, votes, lines)):
            line.reopen()
        _hold_to_minimum(screening, check, rows, lines)
        screening.rates.append(_change(check, changed or rows, damage, screening.share))


def _mostly_lost(votes: Collection[Vote]) -> set[str | None]:
    """The labels in which most right rows broke. None stands for the whole set."""
    sizes = Counter(group for vote in votes for group in (None, vote.category))
    broken = Counter(g for vote in votes if vote.move is Move.WORSE for g in (None, vote.category))
    return {group for group, size in sizes.items() if excuses.is_mostly_lost(size, broken[group])}


def _hold_to_minimum(
    screening: Screening, check: str, rows: Sequence[_Counted], broken: Sequence[Line]
) -> None:
    """If the change takes the rate under `min_rate`, its broken rows regress, with no rerun.

    If the rate was under it already and fell further, each broken row becomes a suspect.
    """
    minimum = screening.engine.suite.settings.gate.min_rate.get(check, 0)
    passed = ([row.passed[side] or row.accepted for row in rows] for side in (0, 1))
    old, new = (round(sum(side) / len(rows), 9) for side in passed)
    if new >= min(old, minimum):
        return
    for line in broken:
        line.reopen()
        if old >= minimum:
            line.bet.standing, screening.unrepeated = Standing.SEEN_ONCE, True
    screening.notes.append(
        f"The rate of {check} fell to {percent(new)}, under its minimum of {set_percent(minimum)}."
    )


def excused_new_rows(screening: Screening, sides: Sides) -> Iterator[tuple[str, str]]:
    """The added cases whose failure of a check is left to its rate, each with that check.

    A set may gain hard rows while it meets its `min_rate`. A new prompt has no old rate to fall
    from, so its own rows must meet one.
    """
    alone = {case.id for case in sides.not_compared}
    minimums = screening.engine.suite.settings.gate.min_rate
    for check in screening.engine.checker.by_rate:
        for rows, needed in ((screening.pairs.keys() - alone, 0), (alone, 1)):
            results = (screening.pairs[row][0][1].result(check) for row in rows)
            seen = Counter(result.status for result in results if result)
            rate = seen[Status.PASS] / max(1, seen[Status.PASS] + seen[Status.FAIL])
            if round(rate, 9) >= minimums.get(check, needed):
                yield from ((row, check) for row in rows)


async def _rows(screening: Screening, name: str) -> AsyncIterator[_Counted]:
    ledger, check = screening.ledger, all_checks()[name]
    own = (line for line in ledger.lines if line.result.name == name)
    waived = {line.case.id for line in own if line.kind is LineKind.WAIVED}
    firsts = [(case, screening.pairs[case.id][0]) for case in screening.cases]
    firsts = [(case, pair) for case, pair in firsts if all(side.result(name) for side in pair)]
    labels = label_names(pair[1] for _, pair in firsts) if name == LABEL else {}
    for case, pair in firsts:
        probe = Probe(screening.engine, check, pair[0])
        old, new = [await ledger.read(probe, outcome) for outcome in pair]
        if not (old and new) or Status.SKIP in (old.status, new.status):
            continue
        passed = old.status is Status.PASS, new.status is Status.PASS
        group = labels[spelling(label_of(pair[1]).right)] if labels else case.category
        keys = tuple(side.key(case) for side in ledger.sides)
        vote = Vote(group, keys, Move.between(not passed[0], not passed[1]))
        yield _Counted(case.id, vote, passed, case.id in waived)


def _change(check: str, rows: Sequence[_Counted], damage: Damage, share: float) -> RateChange:
    total = len(rows)
    old, new = (sum(row.passed[side] for row in rows) for side in (0, 1))
    worse = sum(row.vote.move is Move.WORSE for row in rows)
    better = new - old + worse
    visible = visible_fall(min(worse, better), total, share)
    return RateChange(
        check=check,
        checked=total,
        baseline=old / total,
        variant=new / total,
        change=Change((new - old) / total, *paired_interval(worse, better, total)),
        worse=worse,
        better=better,
        p_value=damage.p_value,
        fell=damage.suite,
        fell_in=damage.categories,
        visible_fall=None if visible is None else visible / total,
    )
