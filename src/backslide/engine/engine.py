"""The one seam: draw number n of this version on this case, checked."""

from __future__ import annotations

import asyncio
import importlib
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

from backslide.core.errors import EndpointError
from backslide.core.redact import Redactor
from backslide.core.types import Case, Reply
from backslide.core.version import ModelSpec, Request, Version
from backslide.engine.caller import Caller
from backslide.engine.checker import Checker
from backslide.engine.outcome import Outcome, Pair
from backslide.store.database import Store
from backslide.store.replies import Replies
from backslide.suite.load import Suite
from backslide.suite.requests import as_given, request_for

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[str, int, int], None]
"""Told the stage, how much of it is done, and its total."""


@dataclass(frozen=True, slots=True)
class Plan:
    """The draws that a command starts with, for `--dry-run`."""

    to_make: int
    cached: int


class Engine:
    """Use as `async with Engine(suite) as engine`. An endpoint's failure is an Outcome's error."""

    def __init__(
        self,
        suite: Suite,
        *,
        fresh: bool = False,
        max_calls: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.suite = suite
        self.checker = Checker(suite)
        self.caller = Caller(
            suite.root, lambda: self.replies, suite.settings.concurrency, max_calls
        )
        self.answered: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        """For each version's label, the replies by endpoint and exact model string."""
        self.by_fallback: Counter[str] = Counter()
        self.progress = progress
        self._fresh = fresh
        self._services: dict[str, Any] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for service in self._services.values():
            if hasattr(service, "close"):
                await service.close()
        await self.caller.close()
        if "store" in self.__dict__:
            self.store.close()

    @cached_property
    def store(self) -> Store:
        return Store(self.suite.root)

    @cached_property
    def replies(self) -> Replies:
        return Replies(self.store, self.suite.settings.cache_days, fresh=self._fresh)

    def service(self, name: str) -> Any:
        if name not in self._services:
            module = importlib.import_module(f"backslide.engine.services.{name}")
            self._services[name] = module.create(self)
        return self._services[name]

    def redactor(self) -> Redactor:
        """Masks the keys in use, the suite's named secrets and all that has leaked so far."""
        return Redactor([*self.caller.secrets, *self.checker.leaked])

    def request(self, version: Version, case: Case) -> Request:
        return request_for(version, case, self.suite.settings.max_turns)

    def key(self, version: Version, case: Case, n: int = 0) -> str:
        """Equal for two versions exactly when the model is asked the same."""
        return self.caller.key(version.model, self.request(version, case), n)

    def prepare(self, versions: Iterable[Version], cases: Sequence[Case]) -> None:
        """Raise a UsageError for anything that would go wrong later, before a call is paid for."""
        for version in versions:
            for spec in filter(None, (version.model, version.model.fallback)):
                self.caller.client(spec).prepare()
            client = self.caller.client(version.model)
            for case in cases:
                client.identity(self.request(version, case), version.model.params)
        for case in cases:
            self.checker.conceal(case)
            for check, _ in self.checker.checks_of(case):
                if check.service:
                    self.service(check.service)

    def plan(self, draws: Iterable[tuple[Version, Case, int]]) -> Plan:
        keys = {self.key(version, case, n) for version, case, n in draws}
        cached = sum(map(self.caller.has, keys))
        return Plan(len(keys) - cached, cached)

    async def check(self, case: Case, reply: Reply) -> Outcome:
        """The outcome of a reply that is already in hand."""
        return Outcome(case, reply, await self.checker.check(case, reply, self.service))

    async def draw(self, version: Version, case: Case, n: int = 0) -> Outcome:
        """Draw `n`. Draws with different numbers are independent; the same one is free."""
        outcome = await self._draw(version, case, n, version.model, version.model.fallback)
        return self._credited(version, outcome)

    async def pair(self, baseline: Version, variant: Version, case: Case, n: int = 0) -> Pair:
        """Draw `n` of both sides. Where they name one model, one model answers both."""
        sides = (baseline, variant)
        if self.key(baseline, case, n) == self.key(variant, case, n):
            outcome = await self.draw(variant, case, n)
            return self._credited(baseline, outcome), outcome
        # A stand-in for two different models or settings would hide the very change under test.
        fallback = variant.model.fallback if baseline.model == variant.model else None
        pair = await asyncio.gather(*(self._draw(s, case, n, s.model, fallback) for s in sides))
        if fallback and pair[0].by_fallback != pair[1].by_fallback:
            side = int(pair[0].by_fallback)
            pair[side] = await self._draw(sides[side], case, n, fallback)
        if _same_model(baseline.model, variant.model) and _answered_differently(pair):
            for side, outcome in enumerate(pair):
                if outcome.cached:
                    spec = fallback if fallback and outcome.by_fallback else sides[side].model
                    pair[side] = await self._draw(sides[side], case, n, spec, anew=True)
            if problem := _answered_differently(pair):
                return Outcome(pair[0].case, error=problem), Outcome(pair[1].case, error=problem)
        return self._credited(baseline, pair[0]), self._credited(variant, pair[1])

    async def each(
        self, stage: str, items: Sequence[T], work: Callable[[T], Awaitable[R]]
    ) -> list[R]:
        """`work` on every item, a bounded number at a time. Results keep the items' order."""
        results: list[Any] = [None] * len(items)
        queue, done = iter(enumerate(items)), 0

        async def worker() -> None:
            nonlocal done
            for index, item in queue:
                results[index] = await work(item)
                done += 1
                if self.progress:
                    self.progress(stage, done, len(items))
                if done % 64 == 0:
                    await asyncio.sleep(0)  # Cached work never waits, and Ctrl-C must get through.

        if self.progress and items:
            self.progress(stage, 0, len(items))
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(self.suite.settings.concurrency, len(items))):
                    group.create_task(worker())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return results

    async def _draw(
        self,
        version: Version,
        case: Case,
        n: int,
        spec: ModelSpec,
        fallback: ModelSpec | None = None,
        *,
        anew: bool = False,
    ) -> Outcome:
        request = self.request(version, case)
        given = as_given(case, request)
        try:
            reply, cached = await self.caller.ask(spec, request, n, anew=anew)
        except EndpointError as error:
            if not (fallback and error.unavailable):
                return Outcome(given, error=str(error))
            outcome = await self._draw(version, case, n, fallback)
            if outcome.error:
                return Outcome(given, error=f"{error}; and the fallback: {outcome.error}")
            return outcome
        checks = await self.checker.check(given, reply, self.service)
        return Outcome(given, reply, checks, cached=cached, by_fallback=spec is not version.model)

    def _credited(self, version: Version, outcome: Outcome) -> Outcome:
        if outcome.reply:
            spec = (outcome.by_fallback and version.model.fallback) or version.model
            endpoint = self.caller.client(spec).endpoint
            self.answered[version.label][endpoint, outcome.reply.model or spec.target] += 1
            self.by_fallback[version.label] += outcome.by_fallback
        return outcome


def _same_model(left: ModelSpec, right: ModelSpec) -> bool:
    return replace(left, params=right.params) == right


def _answered_differently(pair: Sequence[Outcome]) -> str | None:
    old, new = (outcome.reply.model if outcome.reply else "" for outcome in pair)
    if old and new and old != new:
        return f"the two sides were answered by different models: {old} and {new}"
    return None
