"""The user's own function as the model, so that a whole application can be tested."""

from __future__ import annotations

import asyncio
import inspect
import json
import sys
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from backslide.core.errors import EndpointError, UsageError
from backslide.core.hashes import digest
from backslide.core.imports import import_object
from backslide.core.jsontext import scrub
from backslide.core.types import Reply
from backslide.core.version import ModelSpec, Request
from backslide.programs import worker
from backslide.programs.listing import installed_packages
from backslide.programs.workers import (
    Answer,
    Code,
    CrashedInCompany,
    NotRun,
    Thrown,
    Worker,
    interpreter,
)
from backslide.targets.answers import reply_of
from backslide.targets.application import Program, offered, refuse_what_is_lost
from backslide.targets.client import Params, Spend

_TAKE_THE_PROMPT = {"system", "prompt", "system_prompt", "messages", "request"}
_SLOWEST_IMPORT = 30


class PythonClient(Program):
    """Calls a function with the arguments that it names, in a worker.

    A function that this process has already imported is called here, as it stands: the caller may
    have set it up, as a test does.
    """

    endpoint = "python"

    def __init__(self, spec: ModelSpec, root: Path) -> None:
        super().__init__(spec, root)
        python, module = spec.options.get("python"), spec.target.partition(":")[0]
        self._python = interpreter("python", root, python)
        self._function, self._code = None, Code("python", target=spec.target)
        if module in sys.modules and not (python or spec.code):
            self._function = import_object(spec.target, root)
        worker_for = partial(Worker, "python", self.tree, spec.timeout, python, like_us=True)
        self._worker = worker_for()
        self._alone, self._turn = worker_for(), asyncio.Lock()
        self._failure, self._session = "", uuid.uuid4().hex

    @cached_property
    def _parameters(self) -> list[list[Any]] | None:
        """None for a side that does not start. For the working tree, that is a UsageError."""
        try:
            if self._function:
                return worker.parameters_of(self._function)
            return list(
                self._worker.call(self._code, None, max(self.spec.timeout, _SLOWEST_IMPORT))
            )
        except (NotRun, TypeError, EndpointError) as error:
            if not self.spec.code:
                raise UsageError(f'cannot import "{self.spec.target}": {error}') from None
            said = str(error).replace(str(self.tree.folder()), ".")
            self._failure = f"{self.who} does not start: {said}{self.tree.advice}"
            return None

    @cached_property
    def _installed(self) -> str:
        return digest(self._python, installed_packages(Path(self._python).parents[1]))

    def identity(self, request: Request, params: Params) -> Any:
        # What the function does not take cannot change its reply, and must not pass for tested.
        code: Any = (self.code, self._installed) if self.tree.repository else self.code
        if self._function and not self.spec.version:
            code = self._session
        if self.tree.is_mix:  # Most mixes are only looked at, and need not be started.
            return code, offered(self.spec.name, request, params)
        return code, self._arguments(request, params)

    def nudges_query(self, request: Request, params: Params) -> bool:
        taken = self._arguments(request, params)
        return _TAKE_THE_PROMPT.isdisjoint(taken) or not request.system.strip()

    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        async with self.running():
            return await self._reply(request, params, spend)

    async def _reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        arguments = self._arguments(request, params)
        if self._failure:
            raise EndpointError(self._failure)
        spend()
        try:
            value, seconds = await self.attempts.run(partial(self._call, arguments))
        except Thrown as error:
            raise EndpointError(f"{self.who} raised {error}") from None
        except NotRun as error:
            raise EndpointError(f"{self.who}: {error}") from None
        reply = reply_of(value, self.who)
        return replace(
            reply, model=reply.model or self.spec.target, seconds=seconds and round(seconds, 4)
        )

    async def close(self) -> None:
        self._worker.stop()
        self._alone.stop()
        await super().close()

    async def _call(self, arguments: dict[str, Any]) -> Answer:
        if (function := self._function) is None:
            try:
                return await self._worker.run(self._code, arguments)
            except CrashedInCompany:
                async with self._turn:  # One case's crash must not be charged to the others.
                    return await self._alone.run(self._code, arguments)
        try:
            async with asyncio.timeout(self.spec.timeout):
                value = await _in_thread(partial(worker.call, function, arguments))
                value = await value if inspect.isawaitable(value) else value
            return Answer(json.loads(json.dumps(value, default=worker.plain)), None)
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
        if self._parameters is not None:
            refuse_what_is_lost(self.who, request, set(arguments), "turn" in fields)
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
