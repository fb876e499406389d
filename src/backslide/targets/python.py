"""The user's own function as the model, so that a whole application can be tested."""

from __future__ import annotations

import asyncio
import inspect
import threading
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from backslide.core.errors import EndpointError, UsageError
from backslide.core.imports import import_object
from backslide.core.jsontext import dump_json, scrub
from backslide.core.types import Reply
from backslide.core.version import ModelSpec, Request
from backslide.core.wire import finish_of, without_reasoning
from backslide.targets.client import Client, Params, Spend
from backslide.targets.openai import chat_messages, chat_tools, read_calls

_TEXT_KEYS = ("output", "text", "content")
_REPLY_KEYS = {*_TEXT_KEYS, "tool_calls", "finish_reason", "refusal", "role"}


class PythonClient(Client):
    """Calls a function with the arguments that it names, and takes text or a mapping back."""

    endpoint = "python"

    def __init__(self, spec: ModelSpec, root: Path) -> None:
        self._spec = spec
        self._function = import_object(spec.target, root)
        if not callable(self._function):
            raise UsageError(f"{spec.name} is not a function; write python:package.module:function")
        self._parameters = list(inspect.signature(self._function).parameters.values())
        # The code can change while the request does not, so only a version makes replies reusable.
        self._code = spec.version or uuid.uuid4().hex

    def identity(self, request: Request, params: Params) -> Any:
        # What the function does not take cannot change its reply, and must not pass for tested.
        return self._code, self._arguments(request, params)

    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        arguments = self._arguments(request, params)
        by_place = [arguments.pop(p.name) for p in self._parameters if p.kind is p.POSITIONAL_ONLY]
        spend()
        try:
            async with asyncio.timeout(self._spec.timeout):
                answer = await _in_thread(lambda: self._function(*by_place, **arguments))
                return self._read(await answer if inspect.isawaitable(answer) else answer)
        except TimeoutError:
            raise EndpointError(f"{self._spec.name} timed out") from None
        except (Exception, SystemExit) as error:
            problem = f"{self._spec.name} raised {type(error).__name__}: {error}"
            raise EndpointError(scrub(problem)) from None

    def _arguments(self, request: Request, params: Params) -> dict[str, Any]:
        inputs = request.inputs or {}
        user = request.messages[-1].content
        offered = {
            "query": user,
            **inputs,
            "system": request.system,
            "user": user,
            "messages": chat_messages(request),
            "tools": chat_tools(request.tools),
            "tool_results": request.tool_results,
            "params": dict(params),
        }
        aliases = {"prompt": request.system, "system_prompt": request.system, "request": offered}
        known = {**params, **inputs.get("variables", {}), **aliases, **offered}
        arguments: dict[str, Any] = {}
        for position, parameter in enumerate(self._parameters):
            if parameter.kind is parameter.VAR_KEYWORD:
                arguments |= offered
            elif parameter.name in known:
                arguments[parameter.name] = known[parameter.name]
            elif parameter.kind is parameter.VAR_POSITIONAL:
                continue
            elif parameter.default is not parameter.empty:
                if parameter.kind is parameter.POSITIONAL_ONLY:
                    arguments[parameter.name] = parameter.default
            elif position == 0:
                arguments[parameter.name] = user
            else:
                raise UsageError(
                    f'{self._spec.name} takes "{parameter.name}", which is neither a variable of '
                    f"the case nor one of: {', '.join(offered)}"
                )
        if list(arguments) == ["prompt"]:
            return {"prompt": f"{request.system}\n\n{user}".lstrip()}
        return arguments

    def _read(self, answer: Any) -> Reply:
        if answer is None or isinstance(answer, bytes | Iterator | AsyncIterator):
            kind = "None" if answer is None else type(answer).__name__
            raise TypeError(f"it returned {kind}; return the reply's whole text")
        answer = answer.model_dump(mode="json") if hasattr(answer, "model_dump") else answer
        keys = set(answer) if isinstance(answer, dict) else set()
        with_extras = "tool_calls" in keys and not keys.isdisjoint(_TEXT_KEYS)
        if not (keys and (keys <= _REPLY_KEYS or with_extras)):
            answer = {"output": answer}
        output = next((answer[key] for key in _TEXT_KEYS if answer.get(key) is not None), "")
        return Reply(
            text=without_reasoning(scrub(output if isinstance(output, str) else dump_json(output))),
            tool_calls=read_calls(answer),
            finish=finish_of(answer.get("finish_reason")),
            refusal=answer.get("refusal"),
            model=self._spec.target,
        )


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
