"""The workers that run one Python function. Each takes one case at a time.

So a worker's steps are that case's, a crash is that case's alone, and the function runs on the
thread that imported it.
"""

from __future__ import annotations

import asyncio
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from backslide.programs.processes import Launch
from backslide.programs.workdir import Workdir
from backslide.programs.workers import Answer, Code, NotRun, Worker
from backslide.targets.tap.server import Lane, NewLane

_SLOWEST_IMPORT = 30


class _Member(Worker):
    lane: Lane | None = None
    is_warm = False
    busy_since: float | None = None

    def launch(self) -> Launch:
        """It runs where this process does and, on the same interpreter, has its import paths."""
        words, suite, variables = super().launch()
        paths = (str(Path(path).absolute()) for path in sys.path if words[0] == sys.executable)
        here = Path.cwd().resolve()
        own = Path(self._tree.moved(str(here)))
        folder = own if here.is_relative_to(self._tree.top) and own.is_dir() else suite
        variables = self.lane.environment(variables, folder) if self.lane else variables
        return Launch([*words, str(suite), *map(self._tree.moved, paths)], folder, variables)


class Pool:
    """An import can take seconds, so a worker is added only once the work has taken as long."""

    def __init__(self, code: Code, tree: Workdir, seconds: float, python: str | None) -> None:
        self._code, self._tree, self._seconds, self._python = code, tree, seconds, python
        self._members: list[_Member] = []
        self._homes: dict[str, _Member] = {}
        """The worker that was sent each conversation's earlier turns, and may remember them."""
        self._freed = asyncio.Event()
        self._import_seconds = self._worked = 0.0

    async def start(self, new_lane: NewLane | None) -> Any:
        """Load the function, and give its parameters. Raises NotRun."""
        self._new_lane, started = new_lane, time.monotonic()
        member, parameters = await self._added()
        self._import_seconds, member.busy_since = time.monotonic() - started, None
        return parameters

    async def run(self, arguments: dict[str, Any], lane: Lane | None) -> Answer:
        """A worker's first call is not timed, since it loads what its imports put off."""
        conversation = arguments.get("request", arguments).get("conversation")
        while (home := self._homes.get(conversation)) and home.busy_since is not None:
            self._freed.clear()
            await self._freed.wait()
        member = home if home and home in self._members else await self._free()
        if conversation:
            self._homes[conversation] = member
        member.busy_since = started = time.monotonic()
        if lane and member.lane:
            member.lane.handler = lane.handler
        try:
            value, seconds = await member.run(self._code, arguments)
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
            self._members.pop().stop()

    async def _free(self) -> _Member:
        while not (free := [one for one in self._members if one.busy_since is None]):
            running = sum(time.monotonic() - (one.busy_since or 0) for one in self._members)
            if (early := self._import_seconds * len(self._members) - self._worked - running) <= 0:
                return (await self._added())[0]
            self._freed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._freed.wait(), early / len(self._members))
        return free[0]

    async def _added(self) -> tuple[_Member, Any]:
        member = _Member("python", self._tree, self._seconds, self._tree.python(self._python))
        self._members.append(member)
        member.busy_since = time.monotonic()
        try:
            member.lane = await self._new_lane() if self._new_lane else None
            return member, (await member.run(self._code, None, seconds=_SLOWEST_IMPORT)).value
        except BaseException:
            self._members.remove(member)
            member.stop()
            raise
