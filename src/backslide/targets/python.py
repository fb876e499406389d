"""The user's own function as the model, so that a whole application can be tested."""

from __future__ import annotations

import asyncio
import sys
import threading
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

from backslide.core.errors import EndpointError, UsageError
from backslide.core.imports import import_object
from backslide.core.types import Reply
from backslide.core.version import ModelSpec, Request
from backslide.programs import worker, workers
from backslide.programs.workers import Answer, Code, NotRun, Thrown
from backslide.targets.answers import reply_of
from backslide.targets.application import Tappable, offered, refuse_real_tools, refuse_what_is_lost
from backslide.targets.client import Params
from backslide.targets.pool import Pool
from backslide.targets.tap.hooks import sitecustomize as hook
from backslide.targets.tap.server import Lane, NewLane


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
        self._function: Pool | _Imported = Pool(code, self.tree, spec.timeout, python)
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
        named, listed = {*fields, "request"}, self._parameters or ()
        return any(name in named or kind == "VAR_KEYWORD" for name, kind, _ in listed)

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
