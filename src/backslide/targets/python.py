"""The user's own function as the model, so that a whole application can be tested."""

from __future__ import annotations

import asyncio
import inspect
import json
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from backslide.core.errors import EndpointError, UsageError
from backslide.core.imports import import_object
from backslide.core.jsontext import scrub
from backslide.core.limits import MAX_REPLY_BYTES
from backslide.core.types import Reply
from backslide.core.version import ModelSpec, Request
from backslide.programs import worker
from backslide.programs.workers import Answer, Code, NotRun, Thrown, Worker, interpreter
from backslide.targets.answers import reply_of
from backslide.targets.application import Tappable, offered, refuse_real_tools, refuse_what_is_lost
from backslide.targets.client import Params
from backslide.targets.pool import Pool
from backslide.targets.tap.hooks import sitecustomize as hook

if TYPE_CHECKING:
    from backslide.targets.tap.server import Listener


class PythonClient(Tappable):
    """Calls a function with the arguments that it names, in a worker.

    A function that this process has already imported is called here, as it stands: the caller may
    have set it up, as a test does.
    """

    endpoint = "python"

    def __init__(self, spec: ModelSpec, root: Path) -> None:
        super().__init__(spec, root)
        python, module = spec.options.get("python"), spec.target.partition(":")[0]
        if not self.tree.setup:  # `setup` may create the interpreter, so it need not exist yet.
            interpreter("python", root, python)
        self._function = None
        if module in sys.modules and not (python or spec.code or self.tree.setup):
            self._function = import_object(spec.target, root)

        def new_worker() -> Worker:
            return Worker("python", self.tree, spec.timeout, self.tree.python(python), like_us=True)

        self._pool = Pool(new_worker, Code("python", target=spec.target))
        self._parameters: list[list[Any]] | None = None
        self._failure, self._starting = "", asyncio.Lock()

    async def start(self, listener: Listener | None) -> None:
        """Load the function. If that fails, today's side raises, and another fails each call."""
        async with self._starting:
            if self._parameters is not None or self._failure:
                return
            try:
                if self._function:
                    self._parameters = worker.parameters_of(self._function)
                else:
                    async with self.running():
                        self._parameters = await self._pool.start(listener)
            except (NotRun, TypeError, EndpointError) as error:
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

    async def run(self, request: Request, params: Params, listener: Listener | None) -> Reply:
        if self._failure:
            raise EndpointError(self._failure)
        call = self._call_here if self._function else self._pool.run
        try:
            async with self.running():
                value, seconds = await call(self._arguments(request, params), listener)
        except Thrown as error:
            raise EndpointError(f"{self.who} raised {error}") from None
        except NotRun as error:
            raise EndpointError(f"{self.who}: {error}") from None
        reply = reply_of(value, self.who)
        return replace(
            reply, model=reply.model or self.spec.target, seconds=seconds and round(seconds, 4)
        )

    async def close(self) -> None:
        self._pool.stop()
        await super().close()

    async def _call_here(self, arguments: dict[str, Any], listener: Listener | None) -> Answer:
        """Call the function in this process, on another thread, as this one serves the tap."""
        lane, started = listener and await listener.open(), time.monotonic()

        def call() -> Any:
            assert self._function
            if lane:
                hook.install()
                hook.TAP.set(lane.hook)
            value = worker.call(self._function, arguments)
            if inspect.isawaitable(value):
                value = asyncio.run_coroutine_threadsafe(worker.awaited(value), _loop()).result()
            return json.loads(worker.as_json(value, MAX_REPLY_BYTES))

        try:
            async with asyncio.timeout(self.spec.timeout):
                return Answer(await _in_thread(call), time.monotonic() - started)
        except TimeoutError:
            raise NotRun(f"timed out after {self.spec.timeout:g} s") from None
        except (Exception, SystemExit) as error:
            raise Thrown(scrub(f"{type(error).__name__}: {error}")) from None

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


def _in_thread(call: Callable[[], Any]) -> asyncio.Future[Any]:
    """Run in a daemon thread, so that a call that hangs cannot keep the process alive."""
    future: Future[Any] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error if isinstance(error, Exception) else RuntimeError(error))

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(future)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
