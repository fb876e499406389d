"""The checks that gate on their rate. Their cases are a sample, so one row's flip proves nothing.

The sign test on the screen's pairs decides. A few of the broken rows are then drawn again, to see
that the fall is not made of borderline rows, which any byte would have tipped.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from backslide.checks.label import LABEL, spelling
from backslide.checks.registry import all_checks
from backslide.comparing.confirm import mark_if_borderline
from backslide.comparing.lots import shuffled
from backslide.comparing.screen import Screening
from backslide.core.grades import Status
from backslide.engine.draws import Draw
from backslide.engine.ledger import Kind, Ledger, Line
from backslide.engine.probe import Probe
from backslide.engine.side import LiveSide
from backslide.results.labels import label_names, label_of
from backslide.results.rates import Change, RateChange
from backslide.stats.bet import Move, Standing
from backslide.stats.intervals import paired_interval
from backslide.stats.signs import Vote, fall_in_rate, sign_test, visible_fall

_AT_A_TIME = 10
_ROWS_FOR_A_RERUN = 15
"""A row's reruns take up to six calls, and so all of them at most a fifth of the screen's."""
_REPEATED = 0.05
"""The sign test's level at which the reruns show a fall to be real. It only ever saves calls."""


@dataclass(frozen=True, slots=True)
class _Row:
    case: str
    vote: Vote
    passed: tuple[bool, bool]
    counts: bool
    """False where its change was accepted, or its request is the same on both sides."""


async def weigh_rates(screening: Screening) -> bool:
    """Fills `screening.rates`. True if a fall stands on the screen's own draws alone."""
    unrepeated = False
    for check in screening.rated:
        if not (rows := [row async for row in _rows(screening, check)]):
            continue
        damage = fall_in_rate([row.vote for row in rows if row.counts], screening.share)
        fallen = {row.case for row in rows if damage.covers(row.vote.category)}
        lines = [
            line
            for line in screening.ledger.lines
            if line.kind is Kind.RATED and line.result.name == check and line.case.id in fallen
        ]
        repeated = await _rerun(screening.ledger, shuffled(lines), len(rows))
        if repeated or not await _is_borderline(screening.ledger, lines):
            _convict(lines)
            unrepeated |= bool(lines) and not repeated
        else:
            damage = replace(damage, suite=False, categories=())
        change = _change(check, rows, damage.p_value, screening.share)
        screening.rates.append(replace(change, fell=damage.suite, fell_in=damage.categories))
    return unrepeated


async def _rows(screening: Screening, name: str) -> AsyncIterator[_Row]:
    ledger, check = screening.ledger, all_checks()[name]
    waived = {w.case.id for w in ledger.lines if w.kind is Kind.WAIVED and w.result.name == name}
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
        yield _Row(case.id, vote, passed, screening.differs(case) and case.id not in waived)


async def _rerun(ledger: Ledger, lines: Sequence[Line], rows: int) -> bool:
    """Whether a sample of the broken rows breaks again, in new and nudged pairs."""
    if not isinstance(ledger.sides[0], LiveSide):
        return False
    sample = lines[: max(_AT_A_TIME, rows // _ROWS_FOR_A_RERUN)]
    for start in range(0, len(sample), _AT_A_TIME):
        batch = sample[start : start + _AT_A_TIME]
        await ledger.engine.each("confirming", batch, partial(_again, ledger))
        repeats = sum(line.bet.repeats for line in sample)
        if sign_test(repeats, sum(line.bet.reversals for line in sample)) <= _REPEATED:
            return True
    return False


async def _again(ledger: Ledger, line: Line) -> None:
    pair = await ledger.pair(line.case, Draw.CONFIRM + len(line.bet.moves), together=True)
    if move := await ledger.move(line.probe, pair):
        line.bet.moves.append(move)


async def _is_borderline(ledger: Ledger, lines: Sequence[Line]) -> bool:
    """Whether most of the rows that were drawn again flip on the exact request alone."""
    rerun = [line for line in lines if line.bet.moves]
    once = [line for line in rerun if line.bet.repeats]  # A borderline row often repeats once.
    await ledger.engine.each("confirming", once, partial(_again, ledger))
    faded = [line for line in rerun if line.bet.repeats < len(line.bet.moves)]
    await ledger.engine.each("confirming", faded, partial(mark_if_borderline, ledger))
    return 2 * sum(line.bet.standing is Standing.BORDERLINE for line in rerun) > len(rerun)


def _convict(lines: Sequence[Line]) -> None:
    """A row that was drawn again and did not break is left out, so long as any is left in."""
    standing = [line for line in lines if line.bet.repeats or not line.bet.moves]
    for line in standing or lines:
        line.bet.standing, line.note = Standing.SEEN_ONCE, ""


def _change(check: str, rows: Sequence[_Row], p_value: float, share: float) -> RateChange:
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
        p_value=p_value,
        visible_fall=None if visible is None else visible / total,
    )
