"""The one way out: a result is stamped, masked once and saved. Nothing works on it after that."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from backslide.core.grades import Severity
from backslide.core.hashes import digest
from backslide.core.policy import verdict_of
from backslide.core.types import Case
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger
from backslide.engine.side import LiveSide, is_earlier
from backslide.results.base import Answered, Result, Tested
from backslide.results.history import record
from backslide.suite.git import checked_out

R = TypeVar("R", bound=Result)
T = TypeVar("T")
Work = Callable[[Engine], Awaitable[R]]
"""What a command does. It gives a result that is not yet masked."""


def stamp(
    ledger: Ledger,
    command: str,
    cases: Iterable[Case],
    *,
    gating: Iterable[Severity] = (),
    breaches: Sequence[str] = (),
    notes: Iterable[str] = (),
) -> dict[str, Any]:
    """The fields that all results share, as keywords for the result's class."""
    live = [side for side in ledger.sides if isinstance(side, LiveSide)]
    problems = (*ledger.gaps.problems, *_idle_swaps(ledger, live), *_lost_steps(ledger, live))
    notes = (*notes, *ledger.gaps.notes, *_fallback_notes(live), *_age_note(ledger, command))
    return {
        "command": command,
        "verdict": verdict_of(gating, problems, breaches),
        "tested": tuple(map(tested, live)),
        "cases_hash": cases_hash(cases),
        "problems": problems,
        "notes": (*ledger.engine.suite.notes, *notes),
        "texts": live[-1].version.prompts if live else {},
    }


def publish(engine: Engine, result: R, *, save: bool = True) -> R:
    """The result with its count of calls and its commit, and with all that it quotes masked."""
    suite = engine.suite
    commit, subject, branch = checked_out(suite.root)
    # The files that --cases names may or may not be all that there are.
    partial = None if suite.whole and suite.overrides.cases else not suite.whole
    arguments = result.arguments or suite.overrides.arguments
    result = replace(result, partial=partial, arguments=arguments, calls=engine.caller.calls)
    result = replace(result, commit=commit, commit_subject=subject, branch=branch)
    result = replace(result, notes=(*result.notes, *engine.notes))
    result = result.masked_by(engine.redactor())
    return replace(result, number=record(engine.store, result)) if save else result


async def driven(engine: Engine, work: Work[R], *, save: bool = True) -> R:
    """Do a command's work, publish its result and close the engine."""
    async with engine:
        return publish(engine, await work(engine), save=save)


def completed(work: Coroutine[Any, Any, T]) -> T:
    """Runs in a thread of its own, so that the caller's loop, running or not, is left as it was."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    def finish() -> T:
        with asyncio.Runner(loop_factory=lambda: loop):
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1, "backslide") as pool:
        try:
            return pool.submit(finish).result()
        finally:
            # After Ctrl-C, the work must stop too. After its own end, the loop is closed.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(task.cancel)


def tested(side: LiveSide) -> Tested:
    version = side.version
    model = version.model_of(version.shared)
    return Tested(
        label=version.label,
        hash=version.hash,
        endpoint=side.engine.caller.client(model).endpoint,
        model=model.label,
        answered=tuple(Answered(*who, count) for who, count in side.answered.most_common()),
        params=dict(model.params),
        prompts={path: digest(text)[:12] for path, text in version.prompts.items()},
    )


def cases_hash(cases: Iterable[Case]) -> str:
    """A hash of the cases' inputs, whatever their order."""

    def inputs(case: Case) -> str:
        later = filter(None, [case.attachments, [turn.query for turn in case.turns]])
        return digest(case.id, case.query, case.messages, case.context, case.variables, *later)

    return digest(sorted(map(inputs, cases)))[:12]


def _idle_swaps(ledger: Ledger, sides: Iterable[LiveSide]) -> Iterator[str]:
    """A swap that no step met has tested nothing."""
    for old in dict.fromkeys(old for side in sides for old in side.version.model.swaps):
        if old not in (asked := ledger.engine.applications.models):
            others = ", ".join(sorted(asked)) or "no model that the tap saw"
            yield f"--swap: no step asked {old}. The application asks {others}"


def _lost_steps(ledger: Ledger, sides: Sequence[LiveSide]) -> Iterator[str]:
    """An application that no longer calls any model gives replies that do not test its prompts."""
    engine, model = ledger.engine, sides[-1].version.model if sides else None
    is_silent = engine.suite.whole and not (ledger.has_steps or ledger.gaps.cases)
    if not (is_silent and model and model.is_tapped):
        return
    replies = (outcome.reply for own in ledger.outcomes.values() for outcome in own)
    earlier = (engine.applications.last_run(model, case) for case in ledger.outcomes)
    if any(reply and reply.steps for reply in replies) or any(earlier):
        yield (
            f"{model.name} called no model in any case, though it used to. It may answer from a "
            "cache of its own, or hide an error. If it needs no model now, set `tap: false`"
        )


def _age_note(ledger: Ledger, command: str) -> Iterator[str]:
    """Says so where every reply was stored, since the model may have changed or gone since."""
    drawn = [outcome for own in ledger.outcomes.values() for outcome in own]
    # Other commands may call the model for draws that this ledger does not hold.
    may_have_called = command != "run" and ledger.engine.caller.calls.made
    if drawn and not may_have_called and all(is_earlier(ledger.engine, one) for one in drawn):
        oldest = datetime.fromtimestamp(min(outcome.stored_at or 0 for outcome in drawn), UTC)
        yield (
            "The model was not called: every reply came from the store, the oldest from "
            f"{oldest:%Y-%m-%d %H:%M} UTC. To see how it answers now, add --fresh."
        )


def _fallback_notes(sides: Iterable[LiveSide]) -> Iterator[str]:
    """Says so where a fallback gave replies, so that they are not taken for the model's."""
    for side in sides:
        model = side.version.model
        if model.fallback and side.by_fallback:
            yield (
                f"{side.version.label}: the fallback {model.fallback.name} gave "
                f"{side.by_fallback} replies in place of {model.name}."
            )
