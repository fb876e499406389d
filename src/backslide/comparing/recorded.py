"""Compares with replies that were saved: those of a stored run, or a file of recorded outputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from backslide.comparing.compare import ESTABLISH_ANEW
from backslide.comparing.conclusion import conclude
from backslide.comparing.stored import weigh_against_stored
from backslide.core.errors import UsageError
from backslide.core.grades import Status
from backslide.core.hashes import digest
from backslide.core.types import Case, Reply
from backslide.engine.engine import Engine
from backslide.engine.outcome import Outcome
from backslide.engine.plan import Plan, plan_of
from backslide.engine.side import LiveSide, RecordedSide, Side
from backslide.prompts.requests import as_given
from backslide.results.base import Tested
from backslide.results.comparison import Comparison
from backslide.results.history import stored
from backslide.results.publish import cases_hash, tested
from backslide.results.run import CaseResult, Redraw, RunResult
from backslide.store.runs import list_runs
from backslide.text.words import some_of

_READ_SIGNALS = ("complete", "refusal", "no_loop", "max_tokens")
"""The checks that read what a stored reply has lost: how it ended, and its count of tokens."""
_SPENDING = ("max_cost", "max_latency")
"""Without its cost and time, these cannot decide at all."""
_NOT_REDRAWN = (
    "These outputs are recorded and cannot be redrawn. Each flip counts as it was seen, so noise "
    "is not told from a regression, and the 5% bound on false alarms does not hold."
)


def _stored_run(engine: Engine, name: str) -> tuple[int, RunResult]:
    """The run of this number, or for `last` the latest `backslide run` that is complete."""
    runs, word = list_runs(engine.store, ["run"]), name.strip().lower().removeprefix("#")
    if word in ("last", "latest"):
        word = next((str(row.id) for row in reversed(runs) if row.verdict != "incomplete"), "")
    if word.isdecimal() and int(word) in {row.id for row in list_runs(engine.store)}:
        with suppress(UsageError):  # Any command's result will do, if it kept a model's replies.
            if (run := stored(engine.store, int(word), RunResult)).cases and run.tested:
                return int(word), run
    known = ", ".join(f"{row.id} ({row.date[:10]}, {row.verdict})" for row in runs[-5:])
    raise UsageError(
        f'--against-run: "{name}" names no stored `backslide run` to compare with. Only that '
        "command keeps every reply. "
        + (f'Give "last" or a number: {known}.' if runs else "Run it once to make the baseline.")
    )


class _OldRun(Side):
    """A stored run's replies, under today's checks."""

    def __init__(self, today: LiveSide, run: RunResult) -> None:
        super().__init__(today.engine)
        self._today, self._run = today, run
        self._cases = {case.id: case for case in run.cases}

    async def draw(self, case: Case, n: int = 0) -> Outcome:
        """A reply that was masked keeps the results that it had."""
        old, given = self._cases[case.id], as_given(case, self._today.request(case))
        if masked := self._run.was_masked(old, "output", "tool_calls", "redraws"):
            self.engine.masked_cases.add(case.id)
        said = [Redraw(old.output or "", old.tool_calls), *old.redraws][n % (1 + len(old.redraws))]
        reply = Reply(said.output, said.tool_calls, model=old.model)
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
    then = _comparable(engine, _stored_run(engine, name)[1])
    today = LiveSide(engine, engine.suite.version)
    return plan_of((today, case, 0) for case in engine.suite.cases if case.id in then)


async def compare_with_run(engine: Engine, name: str) -> Comparison:
    """Give it an engine that reuses no earlier reply."""
    number, run = _stored_run(engine, name)
    suite, today = engine.suite, LiveSide(engine, replace(engine.suite.version, label="today"))
    today.prepare(suite.cases)
    engine.prepare_pairs(suite.cases)
    then = _comparable(engine, run)
    if not then:
        raise UsageError(f"run {number} has no reply to any of these cases, as they are now")
    draws = {name: 1 + len(case.redraws) for name, case in then.items()}
    cases = [case for case in suite.cases if case.id in then]
    screening = await weigh_against_stored(_OldRun(today, run), today, cases, draws)
    old, new = replace(run.tested[-1], label=f"run {number} of {run.date[:10]}"), tested(today)
    left_out = tuple(case.id for case in suite.cases if case.id not in then)
    notes = list(_notes(old, new, left_out))
    if not left_out and len(run.cases) == len(then) and run.cases_hash != cases_hash(suite.cases):
        notes.append(f"Some cases' inputs were edited after run {number}.")
    result = conclude(screening, None, notes)
    return replace(result, tested=(old, new), not_compared=left_out, against_run=number)


def _comparable(engine: Engine, run: RunResult) -> dict[str, CaseResult]:
    """The stored replies whose case still has the same query. A masked query counts as the same."""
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
        "through today's reruns. Cases that were stored with `draws: 3` need fewer of them."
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


class _OldFile(RecordedSide):
    """The old outputs, under the checks of today's cases."""

    def __init__(self, engine: Engine, twins: Mapping[str, Case]) -> None:
        super().__init__(engine)
        self._twins = twins

    async def draw(self, case: Case, n: int = 0) -> Outcome:
        return await super().draw(replace(self._twins[case.id], id=case.id, expect=case.expect))


async def compare_recorded(engine: Engine, old: Sequence[Case]) -> Comparison:
    """The engine's suite holds the new outputs. Cases are matched by id, or else by their input."""
    new = engine.suite.cases
    if bare := next((case for case in (*old, *new) if case.recorded is None), None):
        raise UsageError(f'{bare.where}: case "{bare.id}" has no "output" to compare')
    waiting: dict[str, list[Case]] = {}
    for case in old:
        waiting.setdefault(_name(case), []).append(case)
    twins = {case.id: waiting[_name(case)].pop(0) for case in new if waiting.get(_name(case))}
    if not twins:
        raise UsageError("no case is in both files. Give each the same id, or the same query.")
    engine.prepare(new)
    cases = [case for case in new if case.id in twins]
    sides = _OldFile(engine, twins), RecordedSide(engine)
    screening = await weigh_against_stored(*sides, cases, dict.fromkeys(twins, 1))
    gone = (case.id for left in waiting.values() for case in left)
    return replace(
        conclude(screening, None, [_NOT_REDRAWN]),
        not_compared=tuple(case.id for case in new if case.id not in twins),
        removed=tuple(gone) if engine.suite.whole else (),
    )


def _name(case: Case) -> str:
    return case.id if case.named else digest(case.query, case.messages, case.context)
