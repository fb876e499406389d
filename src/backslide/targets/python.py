"""The user's own function as the model, so that a whole application can be tested."""

from __future__ import annotations

import asyncio
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from backslide.core.errors import EndpointError, UsageError
from backslide.core.imports import import_object
from backslide.core.types import Reply
from backslide.core.version import ModelSpec, Request
from backslide.programs import worker, workers
from backslide.programs.processes import Launch
from backslide.programs.workdir import Workdir
from backslide.programs.workers import Answer, Code, NotRun, Thrown, Worker
from backslide.targets.answers import reply_of
from backslide.targets.application import Tappable, offered, refuse_real_tools, refuse_what_is_lost
from backslide.targets.client import Params
from backslide.targets.tap.hooks import sitecustomize as hook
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


class _Pool:
    """The workers that run one function.

    Each takes one case at a time, so its steps and its crashes are that case's alone. An import can
    take seconds, so a worker is added only once the work has taken as long.
    """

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


class _Imported:
    """Calls a function that this process has already imported, and that a test may have set up."""

    def __init__(self, code: Code, root: Path, seconds: float) -> None:
        self._code, self._function, self._seconds = code, import_object(code.target, root), seconds

    async def start(self, new_lane: NewLane | None) -> Any:
        return (await self.run(None, None)).value

    async def run(self, arguments: dict[str, Any] | None, lane: Lane | None) -> Answer:
        """On a daemon thread, since this one serves the tap, and the call may hang."""
        job, done = workers.job_of(self._code, arguments), Future[str]()
        complete = worker.from_thread(workers.background_loop("functions"))

        def call() -> None:
            if lane:
                hook.install()
                hook.TAP.set(lane.hook)
            if done.set_running_or_notify_cancel():
                done.set_result(worker.answer(job, complete, self._function))

        threading.Thread(target=call, daemon=True).start()
        try:
            line = await asyncio.wait_for(asyncio.wrap_future(done), self._seconds)
        except TimeoutError:
            raise NotRun(f"timed out after {self._seconds:g} s") from None
        return workers.answer_in(line)

    def stop(self) -> None:
        """There is no process to end."""


class PythonClient(Tappable):
    """Calls a function with the arguments that it names."""

    endpoint = "python"

    def __init__(self, spec: ModelSpec, root: Path) -> None:
        super().__init__(spec, root)
        python, code = spec.options.get("python"), Code("python", target=spec.target)
        if not self.tree.setup:  # `setup` may create the interpreter, so it need not exist yet.
            workers.interpreter("python", root, python)
        self._function: _Pool | _Imported = _Pool(code, self.tree, spec.timeout, python)
        is_imported = spec.target.partition(":")[0] in sys.modules
        if is_imported and not (python or spec.code or self.tree.setup):
            self._function = _Imported(code, root, spec.timeout)
        self._parameters: list[list[Any]] | None = None
        self._failure, self._starting = "", asyncio.Lock()

    async def start(self, new_lane: NewLane | None) -> None:
        """If today's function cannot be loaded, this raises. Another side's fails each call."""
        async with self._starting:
            if self._parameters is not None or self._failure:
                return
            try:
                async with self.running():
                    self._parameters = await self._function.start(new_lane)
            except (NotRun, EndpointError) as error:
                if not self.spec.code:
                    raise UsageError(f'cannot import "{self.spec.target}": {error}') from None
                said = str(error).replace(str(self.tree.folder()), ".")
                self._failure = f"{self.who} does not start: {said}{self.tree.advice}"

    def identity(self, request: Request, params: Params) -> Any:
        """The code and the arguments that it takes. Other inputs cannot change its reply."""
        if self.tree.is_mix or self._parameters is None:  # Most mixes are never started.
            return self.code, offered(self.spec.name, request, params)
        return self.code, self._arguments(request, params)

    def takes(self, *fields: str) -> bool:
        if self._parameters is None:  # It has not been loaded.
            return True
        named = {*fields, "request"}
        return any(name in named or kind == "VAR_KEYWORD" for name, kind, _ in self._parameters)

    def names(self, variable: str) -> bool:
        return self._parameters is None or any(name == variable for name, *_ in self._parameters)

    async def run(self, request: Request, params: Params, lane: Lane | None) -> Reply:
        if self._failure:
            raise EndpointError(self._failure)
        try:
            async with self.running():
                value, seconds = await self._function.run(self._arguments(request, params), lane)
        except Thrown as error:
            raise EndpointError(f"{self.who} raised {error}") from None
        except NotRun as error:
            raise EndpointError(f"{self.who}: {error}") from None
        reply = reply_of(value, self.who)
        return replace(
            reply, model=reply.model or self.spec.target, seconds=seconds and round(seconds, 4)
        )

    async def close(self) -> None:
        self._function.stop()
        await super().close()

    def _arguments(self, request: Request, params: Params) -> dict[str, Any]:
        fields = offered(self.spec.name, request, params)
        aliases = {"prompt": request.system, "system_prompt": request.system, "request": fields}
        known = {"attachments": [], **params, **fields.get("variables", {}), **aliases, **fields}
        arguments: dict[str, Any] = {}
        for position, (name, kind, has_default) in enumerate(self._parameters or ()):
            if kind == "VAR_KEYWORD":
                arguments |= fields
            elif name in known:
                arguments[name] = known[name]
            elif kind == "VAR_POSITIONAL" or has_default:
                continue
            elif position == 0:
                arguments[name] = fields["user"]
            elif not self.spec.code:  # Another side fails when it is called, and says why.
                raise UsageError(
                    f'{self.spec.name} takes "{name}", which is neither a variable of the case '
                    f"nor one of: {', '.join(fields)}"
                )
        refuse_what_is_lost(self.who, request, set(arguments), "turn" in fields)
        if request.tool_results and not (self.spec.is_tapped or self.takes("tool_results")):
            refuse_real_tools(self.who, "its tap is off")
        if list(arguments) == ["prompt"]:
            return {"prompt": f"{request.system}\n\n{fields['user']}".lstrip()}
        return arguments
