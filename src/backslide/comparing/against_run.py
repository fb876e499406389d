"""Compares today's replies with a stored run, whose side cannot be drawn again.

The gate's bet needs new draws of both sides, so here a change must *persist* instead: none of
many new draws may behave as the stored reply did. The sign test needs no redraw, and stays.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from backslide.comparing.compare import ESTABLISH_ANEW
from backslide.comparing.conclusion import conclude
from backslide.comparing.measures import untested_limits
from backslide.comparing.rates import weigh_rates
from backslide.comparing.sampling import shuffled
from backslide.comparing.screen import screen
from backslide.comparing.variety import quieten
from backslide.core.errors import UsageError
from backslide.core.grades import Status
from backslide.core.types import Case, Reply
from backslide.engine.draws import Draw
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger, Line
from backslide.engine.outcome import Outcome
from backslide.engine.plan import Plan, plan_of
from backslide.engine.probe import Probe
from backslide.engine.side import LiveSide, Side
from backslide.prompts.requests import as_given
from backslide.results.base import Tested
from backslide.results.comparison import Comparison
from backslide.results.history import stored
from backslide.results.publish import cases_hash, tested
from backslide.results.run import CaseResult, RunResult
from backslide.stats.bet import MAX_PAIRS, Move, Standing
from backslide.stats.levels import CONFIRM_LEVEL, SUITE_LEVEL
from backslide.stats.signs import sign_test
from backslide.store.runs import list_runs
from backslide.text.words import some_of

_AT_A_TIME, _LONGER = 8, 3
_ODD_ONE_OUT = 10
"""Redraws that all side with the stored reply show that today's first one was a rarity."""
_READ_SIGNALS = ("complete", "refusal", "no_loop", "max_tokens")
"""The checks that read what a stored reply has lost: how it ended, and its count of tokens."""
_SPENDING = ("max_cost", "max_latency")
"""Without its cost and time, these cannot decide at all."""


def stored_run(engine: Engine, name: str) -> tuple[int, RunResult]:
    """The run of this number, or for `last` the latest `backslide run` that is complete."""
    runs = {row.id: row for row in list_runs(engine.store, ("run", "docs"))}
    word = name.strip().lower().removeprefix("#")
    if word in ("last", "latest"):
        for row in reversed(runs.values()):
            if row.command == "run" and row.verdict != "incomplete":
                return row.id, stored(engine.store, row.id, RunResult)
    elif word.isdecimal() and int(word) in runs:
        return int(word), stored(engine.store, int(word), RunResult)
    known = ", ".join(f"{r.id} ({r.date[:10]}, {r.verdict})" for r in list(runs.values())[-5:])
    raise UsageError(
        f'--against-run: "{name}" names no stored `backslide run` to compare with. Only that '
        "command keeps every reply. "
        + (f'Give "last" or a number: {known}.' if runs else "Run it once to make the baseline.")
    )


class StoredSide(Side):
    """A stored run's replies, under today's checks."""

    def __init__(self, today: LiveSide, run: RunResult) -> None:
        super().__init__(today.engine)
        self._today, self._run = today, run
        self._cases = {case.id: case for case in run.cases}

    async def draw(self, case: Case, n: int = 0) -> Outcome:
        """A reply that was masked keeps the results that it had."""
        old, given = self._cases[case.id], as_given(case, self._today.request(case))
        if masked := self._run.was_masked(old, "output", "tool_calls"):
            self.engine.masked_cases.add(case.id)
        reply = Reply(old.output or "", old.tool_calls, model=old.model)
        outcome = await self.engine.check(given, reply)
        kept = {
            result.name: result
            for result in old.checks
            if masked
            or result.name in _SPENDING
            or (result.status is Status.FAIL and result.name in _READ_SIGNALS)
        }
        return replace(outcome, checks=tuple(kept.get(r.name, r) for r in outcome.checks))


def plan_against_run(engine: Engine, name: str) -> Plan:
    then = _comparable(engine, stored_run(engine, name)[1])
    today = LiveSide(engine, engine.suite.version)
    return plan_of((today, case, 0) for case in engine.suite.cases if case.id in then)


async def compare_with_run(engine: Engine, name: str) -> Comparison:
    """Give it an engine that reuses no earlier reply."""
    number, run = stored_run(engine, name)
    suite, today = engine.suite, LiveSide(engine, replace(engine.suite.version, label="today"))
    today.prepare(suite.cases)
    engine.prepare_pairs(suite.cases)
    then = _comparable(engine, run)
    if not then:
        raise UsageError(f"run {number} has no reply to any of these cases, as they are now")
    ledger = Ledger(engine, StoredSide(today, run), today)
    screening = await screen(ledger, [replace(c, draws=1) for c in suite.cases if c.id in then])
    await weigh_rates(screening)
    plain = [line for line in ledger.suspects if not line.probe.check.paired]
    for line in plain:
        if line.undecided and screening.damage.covers(line.case.category):
            line.bet.standing = Standing.SEEN_ONCE
    await _settle(ledger, plain)
    await _settle(ledger, [s for s in ledger.suspects if s.probe.check.paired and not s.explained])
    await quieten(screening)
    old, new = replace(run.tested[-1], label=f"run {number} of {run.date[:10]}"), tested(today)
    left_out = tuple(case.id for case in suite.cases if case.id not in then)
    notes = list(_notes(old, new, left_out))
    if not left_out and len(run.cases) == len(then) and run.cases_hash != cases_hash(suite.cases):
        notes.append(f"Some cases' inputs were edited after run {number}.")
    result = conclude(screening, None, [*notes, *untested_limits(screening)])
    return replace(result, tested=(old, new), not_compared=left_out, against_run=number)


async def _settle(ledger: Ledger, suspects: Sequence[Line]) -> None:
    """A stored reply may have been a rarity, and then its absence today proves nothing.

    If the model is unchanged, today's first replies are rarities as often as the stored ones.
    So where any is, both are watched for longer, and lasting drift then gates only if no
    rarity is left, or if it is clearly the commoner of the two.
    """
    waiting = shuffled(line for line in suspects if line.undecided)
    weighed: list[Line] = []
    lasting = 0
    while waiting and sign_test(lasting, len(weighed) - lasting) > CONFIRM_LEVEL:
        batch, waiting = waiting[:_AT_A_TIME], waiting[_AT_A_TIME:]
        await ledger.engine.each("confirming", batch, partial(_watch, ledger, 1))
        weighed += batch
        lasting = sum(line.regressed for line in weighed)
    for line in waiting:
        line.bet.standing = Standing.SEEN_ONCE
    doubtful = _in_doubt(weighed, 1)
    for line in doubtful:
        line.bet.standing = None
    await ledger.engine.each("confirming", doubtful, partial(_watch, ledger, _LONGER))
    for line in _in_doubt(doubtful, _LONGER):
        if line.regressed:
            line.bet.standing = Standing.UNRESOLVED


async def _watch(ledger: Ledger, patience: int, line: Line) -> None:
    """Weigh a suspect on today's side alone."""
    bet, paired = line.bet, line.probe.check.paired
    today = replace(line.pair[1], case=line.probe.reference.case)
    like_today = Probe(ledger.engine, line.probe.check, today) if paired else None
    while bet.standing is None:
        outcome = await ledger.draw(line.case, Draw.CONFIRM + len(bet.moves))
        if (move := await _move(ledger, line.probe, like_today, outcome)) is None:
            bet.standing = Standing.UNRESOLVED
            return
        bet.moves.append(move)
        if paired and bet.reversals == len(bet.moves) < _ODD_ONE_OUT * patience:
            continue
        if bet.reversals or bet.moves.count(Move.TIE) > bet.repeats + 1:
            bet.standing = Standing.NOISE
        elif len(bet.moves) >= MAX_PAIRS * patience:
            bet.standing = Standing.CONFIRMED


async def _move(
    ledger: Ledger, like_stored: Probe, like_today: Probe | None, outcome: Outcome
) -> Move | None:
    """BETTER: as the stored reply. WORSE: as today's first. TIE: like neither."""
    for probe, move in ((like_stored, Move.BETTER), (like_today, Move.WORSE)):
        if probe and await ledger.read(probe, outcome) is None:
            return None
        if probe is None or not await probe.fails(outcome):
            return move
    return Move.TIE


def _in_doubt(weighed: Sequence[Line], patience: int) -> list[Line]:
    """The lasting changes and today's rarities, if the second could explain the first."""
    lasting = [line for line in weighed if line.regressed]
    rarities = [s for s in weighed if s.bet.moves == [Move.BETTER] * (_ODD_ONE_OUT * patience)]
    explained = lasting and rarities and sign_test(len(lasting), len(rarities)) > SUITE_LEVEL
    return lasting + rarities if explained else []


def _comparable(engine: Engine, run: RunResult) -> dict[str, CaseResult]:
    """The stored replies to cases that still ask the same. A masked query cannot be told apart."""
    queries = {case.id: case.query for case in engine.suite.cases}
    return {
        old.id: old
        for old in run.cases
        if old.id in queries and old.output is not None
        if queries[old.id] in ("", old.query) or run.was_masked(old, "query")
    }


def _notes(old: Tested, new: Tested, left_out: Sequence[str]) -> Iterator[str]:
    yield (
        f"The old side is {old.label} and cannot be redrawn, so a change counts only if it lasts "
        "through today's reruns, and the 5% bound on false alarms does not hold."
    )
    before, after = (", ".join(sorted({a.model for a in side.answered})) for side in (old, new))
    if old.model != new.model:
        yield f"The model changed from {old.model} to {new.model}. {ESTABLISH_ANEW}"
    elif before and after and before != after:
        yield f"The model behind {new.model} changed from {before} to {after}. {ESTABLISH_ANEW}"
    elif old.hash != new.hash:
        yield "The prompts, parameters or tools have changed since, so it may not be the model."
    if left_out:
        yield (
            f"{len(left_out)} of the cases are new, edited or had no reply then, and were not "
            f"compared: {some_of(left_out)}. `backslide run` stores a new baseline."
        )
