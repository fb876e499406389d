"""The checks that gate on their rate. Their cases are a sample, so one row's flip proves nothing.

The sign test on the rows that changed decides, for the whole set and for each label.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence, Set
from typing import NamedTuple

from backslide.checks.label import LABEL, spelling
from backslide.checks.registry import all_checks
from backslide.comparing import excuses
from backslide.comparing.confirm import broken_in, confirm_damage
from backslide.comparing.screening import Screening
from backslide.core.grades import Status
from backslide.engine.ledger import Line, LineKind
from backslide.engine.probe import Probe
from backslide.results.labels import label_names, label_of
from backslide.results.rates import Change, RateChange
from backslide.stats.bet import Move, Standing
from backslide.stats.intervals import paired_interval
from backslide.stats.levels import share_of_each
from backslide.stats.signs import Damage, Vote, visible_fall
from backslide.text.words import percent, set_percent


class _Row(NamedTuple):
    """One case that a rated check decided on both sides."""

    case: str
    vote: Vote
    passed: tuple[bool, bool]
    accepted: bool


def choose_rated(screening: Screening) -> None:
    """Find the checks that have enough changed rows to gate on their rate."""
    limits, checks = len(screening.settings.gate.rises), screening.engine.checker.by_rate
    olds = [screening.screened[case][0][0] for case in screening.changed]
    results = {name: [r for old in olds if (r := old.result(name))] for name in checks}
    least_share = share_of_each(1 + sum(map(bool, results.values())), limits)
    for name, own in results.items():
        right = sum(result.status is Status.PASS for result in own)
        if not own or excuses.rate_can_excuse(right, least_share):
            screening.rated.append(name)
        else:
            screening.notes.append(
                f"Too few cases with {name} changed for its rate to show a fall, so each is "
                "weighed by itself."
            )
    screening.share = share_of_each(1 + sum(bool(results[n]) for n in screening.rated), limits)


async def weigh_rates(screening: Screening) -> None:
    """Fills `screening.rates`. Broken rows that no rate can excuse become suspects."""
    for check in screening.rated:
        if not (rows := [row async for row in _rows(screening, check)]):
            continue
        changed = [row for row in rows if row.case in screening.changed]
        votes = {row.case: row.vote for row in changed if not row.accepted}
        lines = [s for s in screening.lines if s.kind is LineKind.RATED and s.result.name == check]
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
    screening: Screening, check: str, rows: Sequence[_Row], broken: Sequence[Line]
) -> None:
    """If the change takes the rate under `min_rate`, its broken rows regress, with no rerun.

    If the rate was under it already and fell further, each broken row becomes a suspect.
    """
    minimum = screening.settings.gate.min_rate.get(check, 0)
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


def new_failures(screening: Screening, added: Set[str], alone: Set[str]) -> tuple[str, ...]:
    """The failing cases among those that the change adds. They never passed, so have no excuse.

    But a set may gain hard rows while it meets its `min_rate`. The rows of a new prompt are
    `alone`: they have no old rate to fall from, so they must meet a minimum by themselves.
    """
    minimums, excused = screening.settings.gate.min_rate, set()
    for check in screening.engine.checker.by_rate:
        for rows, needed in ((screening.screened.keys() - alone, 0), (alone, 1)):
            results = (screening.screened[row][0][1].result(check) for row in rows)
            seen = Counter(result.status for result in results if result)
            rate = seen[Status.PASS] / max(1, seen[Status.PASS] + seen[Status.FAIL])
            if round(rate, 9) >= minimums.get(check, needed):
                excused |= {(row, check) for row in rows}
    failing = (s for s in screening.lines if s.kind is LineKind.ALREADY_FAILING)
    gating = ((line.case.id, line.result.name) for line in failing if line.probe.old_failure)
    return tuple(dict.fromkeys(key[0] for key in gating if key[0] in added and key not in excused))


async def _rows(screening: Screening, name: str) -> AsyncIterator[_Row]:
    own = (line for line in screening.lines if line.result.name == name)
    waived = {line.case.id for line in own if line.kind is LineKind.WAIVED}
    firsts = ((case, screening.first(case)) for case in screening.cases)
    checked = [(case, pair) for case, pair in firsts if all(side.result(name) for side in pair)]
    labels = label_names(pair[1] for _, pair in checked) if name == LABEL else {}
    for case, pair in checked:
        probe = Probe(screening.engine, all_checks()[name], pair[0])
        old, new = [await screening.read(probe, outcome) for outcome in pair]
        if not (old and new) or Status.SKIP in (old.status, new.status):
            continue
        passed = old.status is Status.PASS, new.status is Status.PASS
        group = labels[spelling(label_of(pair[1]).right)] if labels else case.category
        vote = Vote(group, screening.keys(case), Move.between(not passed[0], not passed[1]))
        yield _Row(case.id, vote, passed, case.id in waived)


def _change(check: str, rows: Sequence[_Row], damage: Damage, share: float) -> RateChange:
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
