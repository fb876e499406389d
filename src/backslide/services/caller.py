"""Gets replies: from the store where it has them, else from the model, within the budget."""

from __future__ import annotations

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from backslide.core.errors import EndpointError
from backslide.core.hashes import digest
from backslide.core.keys import labelled_values
from backslide.core.redact import Redactor
from backslide.core.types import Calls, Reply
from backslide.core.version import ModelSpec, Request
from backslide.services.prices import Budget, cost_of
from backslide.store.replies import Replies
from backslide.targets.client import Client, Params, connect


class Caller:
    """With no `replies` it stores nothing, as for replies that can repeat production's users."""

    def __init__(
        self,
        root: Path,
        replies: Callable[[], Replies] | None,
        concurrency: int,
        max_calls: int | None = None,
        max_cost: float | None = None,
    ) -> None:
        self.calls = Calls()
        self.max_calls, self.budget = max_calls, Budget(max_cost)
        self.out_of_budget = False
        self.pricing = False
        """Whether replies are given their cost."""
        self.keys: set[str] = set()
        """The credentials of endpoints other than the models'."""
        self.redactor: Callable[[], Redactor] = lambda: Redactor(self.secrets)
        """Masks what is sent to anyone but the model under test."""
        self._root, self._replies = root, replies
        self.slots = asyncio.Semaphore(concurrency)
        self.session = uuid.uuid4().hex
        self._clients: dict[tuple[object, ...], Client] = {}
        self._unsaved: dict[str, Reply] = {}
        self._in_flight: dict[str, asyncio.Event] = {}

    @property
    def secrets(self) -> list[str]:
        return [*self.keys, *(s for client in self._clients.values() for s in client.secrets)]

    def client(self, spec: ModelSpec) -> Client:
        """One client for each model, whatever its parameters, so that pacing is shared."""
        key = (spec.name, spec.base_url, spec.api_key_env, spec.version, *spec.headers.items())
        key += (digest(spec.options),) if spec.options else ()
        key += (spec.code.fingerprint,) if spec.code else ()
        if key not in self._clients:
            self.keys |= labelled_values(spec.name)
            self._clients[key] = connect(spec, self._root)
            self._clients[key].meter = partial(self.budget.metered, spec)
        return self._clients[key]

    def prepare(self, spec: ModelSpec) -> None:
        """Raise a UsageError for a missing key or price, before any call is paid for."""
        self.client(spec).prepare()
        self.budget.check(spec)

    def key(self, spec: ModelSpec, request: Request, n: int) -> str:
        """The store's key for draw `n`. Equal keys mean that the model is asked the same."""
        client = self.client(spec)
        if request.inputs and spec.is_application:  # This id is new for every draw.
            request = replace(request, inputs={**request.inputs, "conversation": ""})
        asked = client.identity(request, params_of(spec, n))
        if spec.is_application and not spec.version:
            asked = asked, self.session  # It may have changed since the last run.
        if spec.swaps or spec.rewrites:
            asked = asked, spec.swaps, spec.rewrites
        return digest(client.endpoint, spec.name, spec.version, spec.headers, asked, n)

    def stored(self, key: str) -> tuple[Reply, float] | None:
        """A reply, and when it was drawn."""
        return self._replies().get(key) if self._replies else None

    async def ask(
        self, spec: ModelSpec, request: Request, n: int = 0, *, anew: bool = False, about: str = ""
    ) -> tuple[Reply, float | None]:
        """Draw `n` of a request, and when it was drawn if it is from the store.

        Equal requests that are `about` different things share no draw. Raises EndpointError.
        """
        client, key = self.client(spec), self.key(spec, request, n)
        send = partial(client.reply, request, params_of(spec, n), self.spend)
        if spec.is_application:  # A model's client meters each of its calls itself.
            send = partial(self.budget.metered, spec, None, send)

        async def call() -> Reply:
            async with self.slots:
                started, reply = time.monotonic(), await send()
            seconds = round(time.monotonic() - started, 4)
            return replace(reply, seconds=seconds) if reply.seconds is None else reply

        reply, drawn = await self.reuse(digest(key, about) if about else key, call, anew=anew)
        self.budget.raise_if_overspent()
        return self.priced(spec, reply), drawn

    async def reuse(
        self, key: str, call: Callable[[], Awaitable[Reply]], *, anew: bool = False
    ) -> tuple[Reply, float | None]:
        """The reply under this key and when it was drawn, or else what `call` gives, and None."""
        while twin := self._in_flight.get(key):
            await twin.wait()
        if (stored := self.stored(key)) and not anew:
            self.calls.cached += 1
            return stored
        self._in_flight[key] = asyncio.Event()
        try:
            await self.save(key, reply := await call())
        finally:
            self._in_flight.pop(key).set()
        self.calls.count_tokens(reply)
        return reply, None

    def priced(self, spec: ModelSpec, reply: Reply) -> Reply:
        """Add a reply's cost. It is not stored, so that today's prices apply to both sides.

        The vendor's usage report is then dropped, as it takes more memory than most replies.
        """
        cost = cost_of(spec, reply) if self.pricing and not reply.steps else None
        return replace(reply, cost=reply.cost if cost is None else cost, usage=())

    def recall(self, key: str) -> str | None:
        """What a service has kept under this key."""
        stored = self.stored(key)
        return stored[0].text if stored else None

    def keep(self, answers: Mapping[str, str]) -> None:
        if self._replies:
            self._replies().put({key: Reply(text) for key, text in answers.items()})

    def spend(self) -> None:
        """Count one call, or refuse it."""
        if self.max_calls is not None and self.calls.made >= self.max_calls:
            self.out_of_budget = True
            raise EndpointError(f"the budget of {self.max_calls} calls (--max-calls) is spent")
        self.calls.made += 1

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()

    async def save(self, key: str, reply: Reply) -> None:
        """Store a reply. Commits are slow, so replies that arrive together share one."""
        self._unsaved[key] = reply
        try:
            await asyncio.sleep(0)
        finally:
            arrived, self._unsaved = self._unsaved, {}
            if arrived and self._replies:
                self._replies().put(arrived)


def params_of(spec: ModelSpec, n: int) -> Params:
    """The parameters for one draw. The seed is increased, or every rerun would be the same."""
    seed = spec.params.get("seed")
    return {**spec.params, "seed": seed + n} if isinstance(seed, int) and seed >= 0 else spec.params
