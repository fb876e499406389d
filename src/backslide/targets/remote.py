"""A chat model behind an HTTP endpoint. Tool results are fed back until it answers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

from backslide.core.errors import UsageError
from backslide.core.types import NO_RESULT, Message, Reply
from backslide.core.vendors import Format, Parsed, read_response
from backslide.core.version import ModelSpec, Request
from backslide.core.wire import BROKEN_CALL, without_reasoning
from backslide.targets.client import Client, Params, Spend, Turn, as_one
from backslide.targets.failures import ModelFailure, raise_if_truncated
from backslide.targets.http import Endpoint
from backslide.targets.sending import Unsendable, refuse_several_choices


class RemoteClient(Client):
    """A subclass is one wire format."""

    form: Format
    path: str
    """Where its calls go, after the endpoint's address. It may place the model or an option."""
    conversation = "messages"
    """The body's key for the list of messages."""

    def __init__(self, spec: ModelSpec, http: Endpoint) -> None:
        self.spec, self.http = spec, http
        self.endpoint = http.address
        self.path = self.path.format(model=quote(spec.target, safe=""), **spec.options)

    @abstractmethod
    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        """The body of the first call. Raises Unsendable."""

    @abstractmethod
    def messages(self, messages: Sequence[Message]) -> list[Any]:
        """Messages in this format. Raises Unsendable."""

    @property
    def secrets(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.http.secrets

    def identity(self, request: Request, params: Params) -> Any:
        refuse_several_choices(self.spec.name, params)
        try:
            self.opening(request, params)
        except Unsendable as what:
            raise UsageError(f"{self.spec.name} cannot be sent {what}") from None
        return request, params

    def prepare(self) -> None:
        self.http.prepare()

    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        self.http.raise_if_halted()
        body, stubs = self.opening(request, params), request.tool_results
        turns, said = list[Reply](), list[Any]()

        async def send() -> Reply:
            spend()
            reply, said[:] = await self.turn(body)
            return reply

        while True:
            reply = await (self.meter(body, send) if self.meter else send())
            calls = [replace(call, turn=len(turns)) for call in reply.tool_calls]
            answer = _without_reasoning(reply, request)
            turns.append(replace(answer, tool_calls=tuple(calls)) if calls else answer)
            if not (stubs and calls and reply.finish == "stop" and calls[-1].name != BROKEN_CALL):
                return as_one(turns)
            if len(turns) >= request.max_turns:
                return replace(as_one(turns), finish="turn_limit")
            calls = [replace(call, result=stubs.get(call.name, NO_RESULT)) for call in calls]
            turns[-1] = replace(turns[-1], tool_calls=tuple(calls))
            results = [Message("tool", c.result or "", tool_call_id=c.id or c.name) for c in calls]
            body[self.conversation] = [*body[self.conversation], *said, *self.messages(results)]

    async def turn(self, body: dict[str, Any]) -> Turn:
        """One call."""
        return await self.post(body, partial(self._read, body))

    def _read(self, body: dict[str, Any], response: Any) -> Parsed:
        parsed = read_response(response, self.form)
        if self.spec.provider == "ollama" or response.get("system_fingerprint") == "fp_ollama":
            raise_if_truncated(body, parsed.reply.input_tokens)
        return parsed

    async def post(self, body: Any, read: Callable[[Any], Parsed]) -> Turn:
        """One request, with the time that its successful attempt took."""
        try:
            parsed, seconds = await self.http.post(self.path, body, read)
        except ModelFailure as answered:
            return answered.reply, []
        return replace(parsed.reply, seconds=seconds), parsed.said

    async def close(self) -> None:
        await self.http.close()


def _without_reasoning(reply: Reply, request: Request) -> Reply:
    prompt = "\n".join([request.system, *(message.content for message in request.messages)])
    answer = without_reasoning(reply.text, prompt=prompt)
    if answer == reply.text:
        return reply
    counted_apart = reply.output_tokens != reply.billed_output_tokens
    return replace(reply, text=answer, output_tokens=reply.output_tokens if counted_apart else None)
