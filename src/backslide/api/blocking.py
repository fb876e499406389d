"""Runs the engine from ordinary code, whether or not an event loop is running there."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from backslide.analysis.history import record
from backslide.analysis.results import Result
from backslide.engine.engine import Engine

T = TypeVar("T")
R = TypeVar("R", bound=Result)


def completed(engine: Engine, work: Callable[[Engine], Awaitable[R]], *, store: bool = True) -> R:
    """Do `work`, record its result in the store, and close the engine."""

    async def main() -> R:
        async with engine:
            result = await work(engine)
            if store:
                record(engine.store, result)
            return result

    return _on_own_loop(main())


def _on_own_loop(work: Coroutine[Any, Any, T]) -> T:
    """In a thread of its own, so that the caller's loop, running or not, is left as it was."""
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
