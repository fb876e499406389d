"""The workers that run one Python function. Each takes one case at a time.

So a worker's steps are that case's, a crash is that case's alone, and the function runs on the
thread that imported it.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from backslide.programs.workers import Answer, Code, NotRun, Worker

if TYPE_CHECKING:
    from backslide.targets.tap.server import Lane, Listener

_SLOWEST_IMPORT = 30


@dataclass(slots=True, eq=False)
class _Member:
    worker: Worker
    lane: Lane | None = None
    is_warm: bool = False
    busy_since: float | None = None


class Pool:
    """An import can take seconds, so a worker is added only once the work has taken as long."""

    def __init__(self, new_worker: Callable[[], Worker], code: Code) -> None:
        self._new_worker, self._code = new_worker, code
        self._members: list[_Member] = []
        self._homes: dict[str, _Member] = {}
        """The worker that was sent each conversation's earlier turns, and may remember them."""
        self._freed = asyncio.Event()
        self._import_seconds = self._worked = 0.0

    async def start(self, listener: Listener | None) -> Any:
        """The function's parameters. Raises NotRun."""
        started = time.monotonic()
        member, parameters = await self._added(listener)
        self._import_seconds, member.busy_since = time.monotonic() - started, None
        return parameters

    async def run(self, arguments: dict[str, Any], listener: Listener | None) -> Answer:
        """A worker's first call loads what its imports put off, so that one is not timed."""
        conversation = arguments.get("request", arguments).get("conversation")
        while (home := self._homes.get(conversation)) and home.busy_since is not None:
            self._freed.clear()
            await self._freed.wait()
        member = home if home and home in self._members else await self._free(listener)
        if conversation:
            self._homes[conversation] = member
        member.busy_since = started = time.monotonic()
        if listener and member.lane:
            member.lane.handler = listener.handler
        try:
            value, seconds = await member.worker.run(self._code, arguments)
            return Answer(value, seconds if member.is_warm else None)
        except NotRun:
            self._members.remove(member)
            raise
        finally:
            self._worked += time.monotonic() - started if member.is_warm else 0
            member.is_warm, member.busy_since = True, None
            self._freed.set()

    def stop(self) -> None:
        while self._members:
            self._members.pop().worker.stop()

    async def _free(self, listener: Listener | None) -> _Member:
        while not (free := [one for one in self._members if one.busy_since is None]):
            running = sum(time.monotonic() - (one.busy_since or 0) for one in self._members)
            if (early := self._import_seconds * len(self._members) - self._worked - running) <= 0:
                return (await self._added(listener))[0]
            self._freed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._freed.wait(), early / len(self._members))
        return free[0]

    async def _added(self, listener: Listener | None) -> tuple[_Member, Any]:
        self._members.append(member := _Member(self._new_worker(), busy_since=time.monotonic()))
        try:
            if listener:
                member.lane = await listener.open(at_import=True)
                member.worker.environment = member.lane.environment
            loaded = await member.worker.run(self._code, None, seconds=_SLOWEST_IMPORT)
        except BaseException:
            self._members.remove(member)
            member.worker.stop()
            raise
        return member, loaded.value
