"""Compares today's replies with a stored run, whose side cannot be drawn again.

The gate's bet needs new draws of both sides, so here a change must *persist* instead: none of
many new draws may behave as the stored reply did. The sign test needs no redraw, and stays.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from backslide.analysis.compare import ESTABLISH_ANEW, FIRST_RERUN
from backslide.analysis.comparison import Comparison
from backslide.analysis.conclusion import conclude
from backslide.analysis.drift import DRIFT
from backslide.analysis.entries import Seen, transcript
from backslide.analysis.gate import (
    CONFIRM_LEVEL,
    MAX_PAIRS,
    SUITE_LEVEL,
    Move,
    Standing,
    Suspect,
    sign_test,
    spread,
)
from backslide.analysis.history import stored
from backslide.analysis.policy import gates
from backslide.analysis.results import Tested, cases_hash, fallback_notes, tested
from backslide.analysis.run import CaseResult, RunResult
from backslide.analysis.trial import Trial
from backslide.core.errors import UsageError
from backslide.core.grades import Status
from backslide.core.types import Case, Reply
from backslide.engine.engine import Engine, Plan
from backslide.engine.outcome import Outcome, Pair
from backslide.store.runs import list_runs

_AT_A_TIME, _LONGER = 8, 3
_ODD_ONE_OUT = 10
"""Redraws that all side with the stored reply show that today's first one was a rarity."""
_READ_SIGNALS = ("complete", "refusal", "no_loop", "max_tokens")
"""The checks that read what a stored reply has lost: how it ended, and its count of tokens."""
_MASK = "****"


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


def plan_against_run(engine: Engine, name: str) -> Plan:
    then = _comparable(engine, stored_run(engine, name)[1])
    return engine.plan((engine.suite.version, c, 0) for c in engine.suite.cases if c.id in then)


async def compare_with_run(engine: Engine, name: str) -> Comparison:
    """Give it an engine that reuses no earlier reply."""
    number, run = stored_run(engine, name)
    suite, version = engine.suite, replace(engine.suite.version, label="today")
    engine.prepare([version], suite.cases)
    then = _comparable(engine, run)
    if not then:
        raise UsageError(f"run {number} has no reply to any of these cases, as they are now")
    trial = Trial(engine, [case for case in suite.cases if case.id in then], whole=False)

    async def draw(case: Case) -> list[Pair]:
        today = await engine.draw(version, case)
        return [(await _rechecked(engine, today.case, then[case.id]), today)]

    await trial.screen(draw)
    damage = trial.damage({case.id: engine.key(version, case) for case in trial.cases})
    for suspect, _ in trial.suspects:
        if suspect.standing is None and damage.covers(suspect):
            suspect.standing = Standing.SEEN_ONCE
    redraws = _Redraws(trial)
    await redraws.settle([s for s in trial.suspects if s[0].check != DRIFT])
    await redraws.settle([s for s in trial.suspects if s[0].check == DRIFT and not s[0].explained])
    old = replace(run.tested[-1], label=f"run {number} of {run.date[:10]}")
    new = tested(engine, version)
    left_out = tuple(case.id for case in suite.cases if case.id not in then)
    notes = [*_notes(old, new, left_out), *fallback_notes(engine, [version])]
    if not left_out and len(run.cases) == len(then) and run.cases_hash != cases_hash(suite.cases):
        notes.append(f"Some cases' inputs were edited after run {number}.")
    comparison = conclude(trial, None, notes)
    comparison = replace(comparison, tested=(old, new), damage=damage, not_compared=left_out)
    return engine.redactor().everything(comparison)


class _Redraws:
    """Weighs suspects on today's side alone."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._version = replace(trial.engine.suite.version, label="today")

    async def settle(self, suspects: Sequence[tuple[Suspect, Seen]]) -> None:
        """A stored reply may have been a rarity, and then its absence today proves nothing.

        If the model is unchanged, today's first replies are rarities as often as the stored ones.
        So where any is, both are watched for longer, and lasting drift then gates only if no
        rarity is left, or if it is clearly the commoner of the two.
        """
        seen = dict(suspects)
        waiting = spread([suspect for suspect in seen if suspect.standing is None])
        weighed: list[Suspect] = []
        lasting: list[Suspect] = []
        while waiting and sign_test(len(lasting), len(weighed) - len(lasting)) > CONFIRM_LEVEL:
            batch, waiting = waiting[:_AT_A_TIME], waiting[_AT_A_TIME:]
            await self._trial.engine.each("confirming", batch, lambda s: self._weigh(s, seen[s]))
            weighed += batch
            lasting = [suspect for suspect in weighed if suspect.regressed]
        for suspect in waiting:
            suspect.standing = Standing.SEEN_ONCE
        if doubtful := _in_doubt(weighed, 1):
            for suspect in doubtful:
                suspect.standing = None
            await self._trial.engine.each(
                "confirming", doubtful, lambda s: self._weigh(s, seen[s], _LONGER)
            )
            for suspect in _in_doubt(doubtful, _LONGER):
                if suspect.regressed:
                    suspect.standing = Standing.UNRESOLVED

    async def _weigh(self, suspect: Suspect, seen: Seen, patience: int = 1) -> None:
        moves, trial = suspect.moves, self._trial
        while suspect.standing is None:
            n = FIRST_RERUN + len(moves)
            outcome = await trial.engine.draw(self._version, suspect.case, n)
            trial.gaps.see(outcome)
            if (move := await self._move(suspect, seen, outcome)) is None:
                suspect.standing = Standing.UNRESOLVED
                return
            moves.append(move)
            as_stored = moves.count(Move.BETTER)
            if suspect.check == DRIFT and as_stored == len(moves) < _ODD_ONE_OUT * patience:
                continue
            if as_stored or moves.count(Move.TIE) > moves.count(Move.WORSE) + 1:
                suspect.standing = Standing.NOISE
            elif len(moves) >= MAX_PAIRS * patience:
                suspect.standing = Standing.CONFIRMED

    async def _move(self, suspect: Suspect, seen: Seen, outcome: Outcome) -> Move | None:
        """BETTER: as the stored reply. WORSE: as today's first. TIE: like neither."""
        if outcome.reply is None:
            return None
        if suspect.check != DRIFT:
            result = outcome.result(suspect.check)
            if result is None or result.status is Status.ERROR:
                return None
            return Move.WORSE if gates(result, self._trial.level) else Move.BETTER
        for reference, move in ((seen.baseline, Move.BETTER), (seen.variant, Move.WORSE)):
            differs = await self._trial.differs(suspect.case, reference, transcript(outcome))
            if not differs:
                return None if differs is None else move
        return Move.TIE


def _in_doubt(weighed: Sequence[Suspect], patience: int) -> list[Suspect]:
    """The lasting changes and today's rarities, if the second could explain the first."""
    lasting = [suspect for suspect in weighed if suspect.regressed]
    rarities = [s for s in weighed if s.moves == [Move.BETTER] * (_ODD_ONE_OUT * patience)]
    explained = lasting and rarities and sign_test(len(lasting), len(rarities)) > SUITE_LEVEL
    return lasting + rarities if explained else []


def _comparable(engine: Engine, run: RunResult) -> dict[str, CaseResult]:
    """The stored replies to cases that still ask the same. A masked query cannot be told apart."""
    queries = {case.id: case.query for case in engine.suite.cases}
    return {
        old.id: old
        for old in run.cases
        if old.id in queries and old.output is not None
        if queries[old.id] in ("", old.query) or _MASK in old.query
    }


async def _rechecked(engine: Engine, case: Case, old: CaseResult) -> Outcome:
    """A stored reply under today's checks. One that was masked keeps the results that it had."""
    outcome = await engine.check(case, Reply(old.output or "", old.tool_calls, model=old.model))
    masked = _MASK in transcript(outcome)
    kept = {
        result.name: result
        for result in old.checks
        if masked or (result.status is Status.FAIL and result.name in _READ_SIGNALS)
    }
    return replace(outcome, checks=tuple(kept.get(r.name, r) for r in outcome.checks))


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
            f"compared: {', '.join(left_out[:5])}. `backslide run` stores a new baseline."
        )
