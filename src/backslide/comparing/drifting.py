"""Drift's two steps in a comparison: before it reads any reply, and after the gate's bets."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import cycle

from backslide.checks.registry import Check, all_checks
from backslide.comparing import excuses
from backslide.comparing.screening import Screening, sample_order, shuffled
from backslide.core.errors import EndpointError
from backslide.core.grades import Mode, Severity
from backslide.core.policy import gates
from backslide.core.types import Case, Finding
from backslide.drift import READER, habits, variety
from backslide.drift.habits import BET_LEVEL, HabitProbe, ReplyPair, Trend
from backslide.drift.settings import DRIFT, focused
from backslide.drift.traits import FIELD
from backslide.engine.ledger import Line, LineKind
from backslide.engine.outcome import Draw, Outcome
from backslide.engine.probe import Probe
from backslide.stats.bet import Bet, Standing
from backslide.text.words import some_of


async def survey(screening: Screening, lines: Mapping[str, list[Line]]) -> None:
    """Find habits, and the fields and cases that vary too much for drift to compare."""
    changed = (case for case in screening.cases if case.id in screening.changed)
    cases = [c for c in changed if all_checks()[DRIFT] in screening.engine.checker.paired_of(c)]
    if screening.settings.drift.habits:
        await _find_habits(screening, {c.id: c for c in cases if c.expect[DRIFT].habits}, lines)
    if not screening.sides[-1].is_live:
        return
    cases.sort(key=sample_order)
    screening.leeway = await variety.varying_fields(
        screening, [(c, screening.first(c)) for c in cases]
    )

    async def look(attempt: int, case: Case) -> None:
        with suppress(EndpointError):  # The check itself reports an embedder that fails.
            if paths := await variety.blind_paths(screening, case, screening.first(case), attempt):
                screening.blind[case.id] = paths

    await screening.engine.each("comparing replies", cases, partial(look, 0))
    if screening.blind:  # Some cases vary, so the others may have looked steady by chance.
        others = [case for case in cases if case.id not in screening.blind]
        await screening.engine.each("comparing replies", others, partial(look, 1))


def paired_probe(screening: Screening, check: Check, reference: Outcome) -> Probe:
    """A paired check's probe. Drift's leaves out what the survey saw vary by itself."""
    if check.name == DRIFT:
        labels = {path for path, far in screening.leeway.items() if far == math.inf}
        blind = frozenset(labels | screening.blind.get(reference.case.id, set()))
        reference = focused(reference, blind=blind, leeway=tuple(screening.leeway.items()))
    return Probe(screening.engine, check, reference)


async def _find_habits(
    screening: Screening, cases: Mapping[str, Case], lines: Mapping[str, list[Line]]
) -> None:
    """Fill `screening.habits`, and add a line to `lines` for each case that shows a habit."""

    def probe_of(trend: Trend, case: Case, severity: Severity) -> HabitProbe:
        return HabitProbe(screening.engine, screening.first(case)[0], trend, severity)

    async def bet_on(trend: Trend, among: int) -> Bet:
        """Bet on new pairs of the cases that moved, in turn. `among` bets share the level."""
        bet, turns = Bet(), cycle(trend.cases)
        while bet.standing is None:
            case, n = cases[next(turns)], Draw.CONFIRM + len(bet.moves) // len(trend.cases)
            pair = await screening.pair(case, n, together=True)
            seen = await screening.move(probe_of(trend, case, trend.severity), pair)
            bet.add(seen, among / BET_LEVEL)
        return bet

    trends = habits.trends_in(list(_voters(screening, cases)))
    found, bets = list(habits.proven(trends)), {}
    known = {(trend.traits, case) for trend in found for case in trend.cases}
    unopposed = (trend for trend in trends if trend.is_unopposed)
    doubtful = habits.merged([one for one in unopposed if (one.traits, one.cases[0]) not in known])
    for trend in doubtful if screening.is_live else ():
        if (bet := await bet_on(trend, len(doubtful))).standing is Standing.CONFIRMED:
            found.append(trend)
            bets[trend.moved] = bet
    for trend in habits.merged(found, screening.waivers.habits):
        unexplained = (pair for pair in trend.moved if not _is_fix(trend, lines[pair.case]))
        kept = replace(trend, moved=tuple(unexplained))
        habit = replace(trend.habit(), severity=_severity(screening, kept))
        screening.habits.append(habit)
        bet = bets.get(trend.moved) or Bet(standing=Standing.SEEN_ONCE)
        listed, is_suspect = set(kept.cases), False
        for case in (cases[name] for name in trend.cases):
            screening.habit_probes[case.id].append(probe := probe_of(trend, case, habit.severity))
            if case.id in listed:
                line = await _habit_line(screening, case, probe, habit.summary, lines[case.id])
                if line.kind is LineKind.SUSPECT:
                    line.bet, is_suspect = bet, True
                lines[case.id].append(line)
        # Where one side was stored, the provider may have changed since.
        if is_suspect and not bet.moves and screening.drawn_apart:
            screening.unrepeated |= (await bet_on(trend, 1)).standing is not Standing.CONFIRMED


def _voters(screening: Screening, cases: Mapping[str, Case]) -> Iterator[ReplyPair]:
    """The cases' first pairs. Of cases that share a draw, only one may vote."""
    used: set[str] = set()
    for case in cases.values():
        if used.isdisjoint(keys := screening.keys(case)):
            used.update(keys)
            yield from habits.replies_of(screening.engine, *screening.first(case))


def _severity(screening: Screening, trend: Trend) -> Severity:
    """A habit's severity. The suite's setting for drift replaces high, and caps lower ones."""
    own = screening.settings.severity.get(DRIFT)
    replaced = own and trend.severity.rank >= min(own.rank, Severity.HIGH.rank)
    return own if own and replaced else trend.severity


def _is_fix(trend: Trend, lines: Sequence[Line]) -> bool:
    """Whether a fixed check explains the habit, as a fix of `json` explains parsing as JSON."""
    changes = [Finding(str(t), severity=trend.severity, about=t.about) for t in trend.traits]
    is_of_format = trend.kind == "shape" and trend.traits[0].verb != FIELD
    return any(
        fix.result.name == trend.kind
        or (is_of_format and fix.result.mode is Mode.FORMAT)
        or all(excuses.comes_with_fix(fix, change) for change in changes)
        for fix in lines
        if fix.kind is LineKind.FIX and not trend.step
    )


async def _habit_line(
    screening: Screening, case: Case, probe: HabitProbe, summary: str, others: Sequence[Line]
) -> Line:
    """A habit's line in one case. It is part of any bug that a check finds there."""
    pair, waivers = screening.first(case), screening.waivers
    result = await probe.read(pair[1])
    assert result
    checks = [s for s in others if s.kind is LineKind.SUSPECT and s.result.name != DRIFT]
    line = Line(case, probe, pair, replace(result, detail=summary), behind=checks)
    line.note = waivers.clearing(waivers.in_force(case, result), result)
    if line.note or not gates(result, screening.level):
        line.kind = LineKind.WAIVED if line.note else LineKind.FLAG
    return line


async def sift(screening: Screening) -> None:
    """Drop drift's lines that do not repeat or that add nothing, and fill `screening.drift`."""
    own = [s for s in screening.lines if s.result.name == DRIFT and type(s.probe) is Probe]
    for line in own:
        if await variety.was_blind(screening, line):
            screening.blind.setdefault(line.case.id, set())
    broken = {line.case.id for line in screening.lines if line.regressed}
    flags = shuffled(s for s in own if s.kind is LineKind.FLAG and s.case.id not in broken)
    await variety.weigh_flags(screening, flags if screening.sides[-1].is_live else [])
    gone = {line for line in own if not line.result.findings}
    hidden: dict[str, list[Finding]] = {}
    for line in (line for line in screening.lines if isinstance(line.probe, HabitProbe)):
        if line.explained or (line.kind is LineKind.FLAG and line.case.id in hidden):
            gone.add(line)
        is_hidden = line.explained and line.kind is LineKind.SUSPECT
        hidden.setdefault(line.case.id, []).extend(line.result.findings if is_hidden else ())
    screening.lines = [line for line in screening.lines if line not in gone]

    async def measure(line: Line) -> None:
        """Habits that a failed check explains go with it, so that accepting it accepts them."""
        (old, new), case = line.pair, line.case.id
        drift = screening.paired[case, new.draw].get(DRIFT)
        if drift and old.transcript != new.transcript:
            is_read = not (screening.blind.get(case) or isinstance(line.probe, HabitProbe))
            probe = paired_probe(screening, all_checks()[DRIFT], old)
            score = await variety.similarity_of(screening.engine, probe, new) if is_read else None
            findings = (*hidden.get(case, ()), *drift.findings)
            screening.drift[line] = replace(drift, score=score, findings=findings)

    await screening.engine.each("comparing replies", screening.lines, measure)


def drift_notes(screening: Screening) -> Iterator[str]:
    if screening.leeway:
        fields = some_of(list(screening.leeway))
        yield (
            f"These fields vary by themselves, so drift allowed for it: {fields}. "
            "List them in `drift.ignore` to save the calls that showed it."
        )
    if blind := [case.id for case in screening.cases if case.id in screening.blind]:
        count = "1 case is" if len(blind) == 1 else f"{len(blind)} cases are"
        yield (
            f"{count} unchecked for meaning, since one version's own replies differ too much: "
            f"{some_of(blind)}. Check what matters there with `must_claim`, `contains` or `equals`."
        )
    compared = (screening.first(c) for c in screening.cases if DRIFT in screening.paired[c.id, 0])
    if reworded := [new.reply for old, new in compared if old.transcript != new.transcript]:
        yield from screening.engine.services.get(READER).notes(reworded)
