"""Finds the habits of a screen, and gives each of their cases a line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle

from backslide.comparing import excuses
from backslide.comparing.screening import Screening
from backslide.core.grades import Mode, Severity
from backslide.core.policy import gates
from backslide.core.types import Case, Finding
from backslide.drift.habit_probe import HabitProbe, replies_of
from backslide.drift.habits import BET_LEVEL, ReplyPair, Trend, merged, moves_in, proven
from backslide.drift.settings import DRIFT
from backslide.drift.traits import FIELD
from backslide.engine.draws import Draw
from backslide.engine.ledger import Line, LineKind
from backslide.stats.bet import Bet, Standing


async def find_habits(
    screening: Screening, cases: Sequence[Case], lines: Mapping[str, list[Line]]
) -> None:
    """Fill `screening.habits`, and add a line to `lines` for each case that shows a habit."""
    by_id = {case.id: case for case in cases}
    moves = moves_in(_sample(screening, cases))
    found, bets = list(proven(moves)), {}
    known = {(move.traits, case) for move in found for case in move.cases}
    doubtful = merged([m for m in moves if m.is_unopposed and (m.traits, m.cases[0]) not in known])
    for move in doubtful if screening.ledger.is_live else ():
        bet = await _bet(screening, by_id, move, len(doubtful))
        if bet.standing is Standing.CONFIRMED:
            found.append(move)
            bets[move.moved] = bet
    for move in merged(found, screening.waivers.habits):
        kept = tuple(p for p in move.moved if not _comes_with_fix(move, lines[p.case]))
        habit = replace(move.habit(), severity=_severity(screening, replace(move, moved=kept)))
        screening.habits.append(habit)
        for case in habit.cases:
            probe = HabitProbe(screening.engine, screening.pairs[case][0][0], move, habit.severity)
            screening.habit_probes[case].append(probe)
        own = [await _line(screening, by_id[pair.case], lines[pair.case]) for pair in kept]
        for line in own:
            line.result = replace(line.result, detail=habit.summary)
            if line.kind is LineKind.SUSPECT:
                line.bet = bets.get(move.moved) or Bet(standing=Standing.SEEN_ONCE)
            lines[line.case.id].append(line)
        if any(line.bet.standing is Standing.SEEN_ONCE for line in own) and screening.drawn_apart:
            # One side was stored, so the provider may have changed since.
            bet = await _bet(screening, by_id, move, 1)
            screening.unrepeated |= bet.standing is not Standing.CONFIRMED


def _sample(screening: Screening, cases: Sequence[Case]) -> list[ReplyPair]:
    """The first pairs of the changed cases. Of cases that share a draw, only one may vote."""
    used: set[str] = set()
    sample: list[ReplyPair] = []
    for case in cases if screening.engine.suite.settings.drift.habits else ():
        keys = {side.key(case) for side in screening.ledger.sides}
        if case.id in screening.changed and case.expect[DRIFT].habits and used.isdisjoint(keys):
            used |= keys
            sample += replies_of(screening.engine, *screening.pairs[case.id][0])
    return sample


async def _bet(screening: Screening, cases: Mapping[str, Case], move: Trend, among: int) -> Bet:
    """Bets on new pairs of the cases that moved, in turn. `among` bets share the level."""
    ledger, bet, turns = screening.ledger, Bet(), cycle(move.cases)
    while bet.standing is None:
        case, number = next(turns), Draw.CONFIRM + len(bet.moves) // len(move.cases)
        probe = HabitProbe(screening.engine, screening.pairs[case][0][0], move, move.severity)
        pair = await ledger.pair(cases[case], number, together=True)
        bet.add(await ledger.move(probe, pair), among / BET_LEVEL)
    return bet


def _severity(screening: Screening, move: Trend) -> Severity:
    """A habit's severity. The suite's setting for drift replaces high, and caps lower ones."""
    own = screening.engine.suite.settings.severity.get(DRIFT)
    replaced = own and move.severity.rank >= min(own.rank, Severity.HIGH.rank)
    return own if own and replaced else move.severity


def _comes_with_fix(move: Trend, lines: Sequence[Line]) -> bool:
    """Whether a fixed check explains the habit, as a fix of `json` explains parsing as JSON."""
    changes = [Finding(str(t), severity=move.severity, about=t.about) for t in move.traits]
    return any(
        fix.result.name == move.kind
        or (
            fix.result.mode is Mode.FORMAT and move.kind == "shape" and move.traits[0].verb != FIELD
        )
        or all(excuses.comes_with_fix(fix, change) for change in changes)
        for fix in lines
        if fix.kind is LineKind.FIX and not move.step
    )


async def _line(screening: Screening, case: Case, others: Sequence[Line]) -> Line:
    """The line of the case's latest habit. It is part of any bug that a check finds there."""
    pair, probe = screening.pairs[case.id][0], screening.habit_probes[case.id][-1]
    result = await probe.read(pair[1])
    assert result
    checks = [
        line for line in others if line.kind is LineKind.SUSPECT and line.result.name != DRIFT
    ]
    line = Line(case, probe, pair, result, behind=checks)
    line.note = screening.waivers.clearing(screening.waivers.in_force(case, result), result)
    if line.note or not gates(result, screening.level):
        line.kind = LineKind.WAIVED if line.note else LineKind.FLAG
    return line
