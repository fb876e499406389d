"""Measures drift while the screen still waits for the endpoint. The result is found again later."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from backslide.drift.settings import DRIFT
from backslide.engine.engine import Engine
from backslide.engine.outcome import Pair
from backslide.engine.probe import Probe


@asynccontextmanager
async def reading_ahead(engine: Engine) -> AsyncIterator[Callable[[Pair], None]]:
    """Gives the function that offers a pair. What is still waiting at the end is left.

    An embedding endpoint is sent nothing yet: what must be masked is known only after the screen.
    """
    waiting: list[Pair] = []
    reader: asyncio.Task[None] | None = None

    async def read() -> None:
        while waiting:
            old, new = waiting.pop()
            for check in engine.checker.paired_of(old.case):
                if check.name == DRIFT:
                    await Probe(engine, check, old).read(new)

    def offer(pair: Pair) -> None:
        nonlocal reader
        if engine.suite.settings.drift.model.is_endpoint or pair[1].cached:
            return
        waiting.append(pair)
        if reader is None or reader.done():
            reader = asyncio.create_task(read())

    try:
        yield offer
        waiting.clear()
        if reader:
            await reader
    finally:
        if reader:
            reader.cancel()
