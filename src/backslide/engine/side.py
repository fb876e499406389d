"""A side: a source of checked replies. This is the one seam, `side.draw(case, n)`.

Draws with different numbers are independent, and the same one is free.
"""

from __future__ import annotations

import asyncio
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from backslide.cases.records import unchecked_answer
from backslide.core.errors import EndpointError, UsageError
from backslide.core.hashes import digest
from backslide.core.providers import RUN_FROM_FILES
from backslide.core.steps import never_answered
from backslide.core.types import Case, Reply
from backslide.core.version import ModelSpec, Request, Version
from backslide.engine.engine import Engine
from backslide.engine.nudge import nudged_request
from backslide.engine.outcome import Outcome, Pair, is_nudged
from backslide.engine.steps import as_seen, cause_of_crash, rules_for, unexcused, whole_conversation
from backslide.prompts.requests import as_given, next_request, request_for
from backslide.suite.recorded import as_recorded

_TOGETHER = 300
"""Seconds. Two stored replies that are further apart may have met different models."""


class Side(ABC):
    """An endpoint's failure is an Outcome's error, and raises nothing."""

    is_live = False
    """Whether it gives a new reply for each draw."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @abstractmethod
    async def draw(self, case: Case, n: int = 0) -> Outcome: ...

    def was_nudged(self, case: Case, outcome: Outcome) -> bool:
        """Whether a model read a nudged prompt on the way to this outcome."""
        return False

    def key(self, case: Case) -> str:
        """Equal for two cases or sides exactly when they share their draws."""
        return f"recorded {case.id}"


class RecordedSide(Side):
    """The replies that came with the cases. Every draw is the same."""

    async def draw(self, case: Case, n: int = 0) -> Outcome:
        assert case.recorded
        return await self.engine.check(as_recorded(case, self.engine.suite), case.recorded)


@dataclass(slots=True)
class _Asked:
    case: Case
    model: ModelSpec
    request: Request
    given: Case
    key: str = ""


class LiveSide(Side):
    """A version, whose model is asked. Each case's request is built once."""

    is_live = True

    def __init__(self, engine: Engine, version: Version) -> None:
        super().__init__(engine)
        self.version = version
        self.answered: Counter[tuple[str, str]] = Counter()
        """Its replies, by endpoint and exact model string."""
        self.by_fallback = 0
        self.unknown_models: set[str] = set()
        """The models that it asked for, and that their provider does not know."""
        self._asked: dict[str, _Asked] = {}
        self._models: dict[str, ModelSpec] = {}
        self._unstarted: list[Case] = []

    def model(self, case: Case) -> ModelSpec:
        return self._ask(case).model

    def request(self, case: Case, n: int = 0) -> Request:
        request = self._ask(case).request
        return nudged_request(request, case, n) if self._nudges(case, n) else request

    def _nudges(self, case: Case, n: int) -> bool:
        """Whether to nudge the request. For an application, only its steps are ever nudged."""
        return is_nudged(n) and self.engine.nudges(case) and not self.model(case).is_application

    def was_nudged(self, case: Case, outcome: Outcome) -> bool:
        steps = outcome.reply.steps if outcome.reply else ()
        return self._nudges(case, outcome.draw) or any(step.nudged for step in steps)

    def key(self, case: Case) -> str:
        asked = self._ask(case)
        if not asked.key:
            asked.key = self.engine.caller.key(asked.model, asked.request, 0)
            if later := [turn.query for turn in case.turns[1:]]:
                asked.key = digest(asked.key, later)
        return asked.key

    def prepare(self, cases: Sequence[Case]) -> None:
        """Raise a UsageError for anything that would go wrong later, before a call is paid for."""
        for model in {id(model): model for model in map(self.model, cases)}.values():
            for spec in filter(None, (model, model.fallback)):
                self.engine.caller.prepare(spec)
        self._refuse_unsendable(cases)
        self._unstarted = [case for case in cases if self.model(case).provider in RUN_FROM_FILES]
        self.engine.prepare(cases)

    async def start(self) -> None:
        """The rest of `prepare`: what a function takes is known only once it has been imported."""
        if not self._unstarted:
            return
        for model in {id(model): model for model in map(self.model, self._unstarted)}.values():
            await self.engine.applications.start(model)
        cases, self._unstarted = self._unstarted, []
        self._refuse_unsendable(cases)
        for case in cases:
            self._ask(case).key = ""

    def _refuse_unsendable(self, cases: Sequence[Case]) -> None:
        for case in cases:
            model, request = self.model(case), self.request(case)
            for turn in case.turns[1:2]:
                request = next_request(self.version, case, request, Reply("..."), turn.query)
            client = self.engine.caller.client(model)
            for name in case.unread:
                todays = self.engine.suite.version.model_for(case)
                if model.name == todays.name and not (model.code or client.names(name)):
                    raise UsageError(f"{case.where}: {unchecked_answer(name)}")
            try:
                client.identity(request, model.params)
            except UsageError as error:
                raise UsageError(f"{case.where}: {error}") from None

    async def draw(self, case: Case, n: int = 0) -> Outcome:
        model = self.model(case)
        return self.credited(await self.answer(case, n, model, model.fallback))

    async def answer(
        self, case: Case, n: int, *models: ModelSpec | None, anew: bool = False
    ) -> Outcome:
        """Draw `n` from the first of these models that is available, or else the case's own."""
        return await self.checked(case, await self.turns(case, n, *models, anew=anew))

    async def turns(
        self, case: Case, n: int, *models: ModelSpec | None, anew: bool = False, again: bool = False
    ) -> list[Outcome]:
        """The first half of `answer`: each turn, unchecked. The last may be an error.

        Their cases are as they would have been sent without a nudge.
        """
        await self.start()
        asked = self._ask(case)
        spec, *fallbacks = filter(None, models or [asked.model])
        sent, exact, about = self.request(case, n), asked.request, ""
        if spec.is_application:
            name = self.key(case), case.id, n, spec.name, time.time() if anew or again else None
            conversation = digest(self.engine.caller.session, *name)
            sent = replace(sent, inputs={**(sent.inputs or {}), "conversation": conversation})
            # An application that keeps state must get every turn, so reuse no reply.
            if case.turns and self.engine.caller.client(spec).takes("conversation"):
                about = conversation
        turns: list[Outcome] = []
        said, hidden, by_fallback = None, list[Any](), spec is not asked.model
        try:
            for turn in case.turns or (None,):
                given = asked.given
                if turn and said:
                    sent = next_request(self.version, case, sent, said, turn.query)
                    exact = next_request(self.version, case, exact, said, turn.query)
                    given = as_given(replace(self.version.own(case), query=turn.query), exact)
                given = replace(given, expect=turn.expect) if turn else given
                if spec.provider in RUN_FROM_FILES:
                    rules = rules_for(self.engine, case, sent, n, len(turns))
                    rules.anew, rules.again, rules.hidden = anew, again, hidden
                    said, stored_at = await self.engine.applications.ask(spec, sent, rules, about)
                else:
                    asking = self.engine.caller.ask(spec, sent, n, anew=anew, about=about)
                    said, stored_at = await asking
                seen = as_seen(given, said)
                turns.append(Outcome(*seen, stored_at=stored_at, by_fallback=by_fallback, draw=n))
                self.unknown_models |= {step.model for step in said.steps if step.unknown_model}
                if said.crash:
                    break
        except EndpointError as error:
            if error.unknown_model:
                self.unknown_models.add(spec.name)
            if not (fallbacks and error.unavailable):
                return [*turns, Outcome(asked.given, error=str(error))]
            turns = await self.turns(case, n, *fallbacks)
            if also := turns[-1].error:
                turns[-1] = Outcome(asked.given, error=f"{error}; and the fallback: {also}")
        return turns

    async def checked(self, case: Case, turns: Sequence[Outcome]) -> Outcome:
        """The second half of `answer`. Turns before an error are checked too, for their leaks."""
        check = self.engine.check
        outcomes = [await check(t.case, t.reply, t.draw, t.stored_at) for t in turns if t.reply]
        if not (last := turns[-1]).reply:
            return last
        outcome = whole_conversation(self.engine, case, outcomes) if case.turns else outcomes[0]
        outcome = cause_of_crash(outcome) if last.reply.crash else outcome
        return replace(outcome, by_fallback=True) if last.by_fallback else outcome

    def model_of(self, outcome: Outcome) -> ModelSpec:
        model = self._models[outcome.case.id]
        return model.fallback if outcome.by_fallback and model.fallback else model

    def credited(self, outcome: Outcome) -> Outcome:
        """Count an outcome as one of this side's."""
        if outcome.reply:
            spec = self.model_of(outcome)
            endpoint = self.engine.caller.client(spec).endpoint
            self.answered[endpoint, outcome.reply.model or spec.target] += 1
            self.by_fallback += outcome.by_fallback
        return outcome

    def forget(self, case: Case) -> None:
        """Free a case's request, which is built again if it is needed."""
        self._asked.pop(case.id, None)

    def _ask(self, case: Case) -> _Asked:
        asked = self._asked.get(case.id)
        if asked is None or asked.case is not case:
            request = request_for(self.version, case, self.engine.suite.settings.max_turns)
            model = self._models[case.id] = self.version.model_for(case)
            asked = self._asked[case.id] = _Asked(
                case, model, request, as_given(self.version.own(case), request)
            )
        return asked


async def draw_pair(baseline: Side, variant: Side, case: Case, n: int, *, together: bool) -> Pair:
    """Draw `n` of both sides. If they name the same model, a fallback answers both or neither.

    With `together`, both are drawn in one run, so a provider's change is not blamed on the variant.
    """
    if not (isinstance(baseline, LiveSide) and isinstance(variant, LiveSide)):
        new = await variant.draw(case, n)
        return await baseline.draw(case, n), new
    await variant.start()
    await baseline.start()
    if baseline.key(case) == variant.key(case):
        outcome = unexcused(await variant.draw(case, n))
        return baseline.credited(outcome), outcome
    sides, models = (baseline, variant), (baseline.model(case), variant.model(case))
    # A stand-in for two different models or settings would hide the very change under test.
    fallback = models[1].fallback if models[0] == models[1] and not models[0].code else None
    # When latency is gated, pick at random which side is sent first, since the second may wait in
    # the server's queue.
    timed = variant.engine.suite.settings.gate.latency is not None
    order = -1 if timed and int(digest(case.id, n)[0], 16) % 2 else 1
    asked = (side.answer(case, n, side.model(case), fallback) for side in sides[::order])
    pair = (await asyncio.gather(*asked))[::order]
    if fallback and pair[0].by_fallback != pair[1].by_fallback:
        index = int(pair[0].by_fallback)
        pair[index] = await sides[index].answer(case, n, fallback)
    one_model = replace(models[0], params=models[1].params) == models[1]
    one_model = one_model and not models[1].is_application
    mismatched = one_model and _answered_differently(pair)
    if mismatched or (together and drawn_apart(variant.engine, pair)):
        for index, (side, old) in enumerate(zip(sides, pair, strict=True)):
            if old.cached and (mismatched or is_earlier(variant.engine, old)):
                pair[index] = await side.answer(case, n, side.model_of(old), anew=True)
    if problem := (one_model and _answered_differently(pair)) or _both_unanswered(pair):
        return Outcome(pair[0].case, error=problem), Outcome(pair[1].case, error=problem)
    return baseline.credited(unexcused(pair[0])), variant.credited(pair[1])


def drawn_apart(engine: Engine, pair: Sequence[Outcome]) -> bool:
    """Whether the two replies were drawn by different runs."""
    old, new = pair
    if not (old.reply and new.reply):
        return False
    if is_earlier(engine, old) and is_earlier(engine, new):
        return abs((old.stored_at or 0) - (new.stored_at or 0)) > _TOGETHER
    return is_earlier(engine, old) or is_earlier(engine, new)


def is_earlier(engine: Engine, outcome: Outcome) -> bool:
    """Whether its reply was drawn by an earlier run."""
    return outcome.stored_at is not None and outcome.stored_at < engine.started


def _both_unanswered(pair: Sequence[Outcome]) -> str | None:
    """A step that is refused on both sides hides any change to it, and to what it leads to."""
    old, new = (one.reply and never_answered(one.reply.steps) for one in pair)
    return f"on both sides, a step was refused: {new.error}" if old and new else None


def _answered_differently(pair: Sequence[Outcome]) -> str | None:
    old, new = (outcome.reply.model if outcome.reply else "" for outcome in pair)
    if old and new and old != new:
        return f"the two sides were answered by different models: {old} and {new}"
    return None
