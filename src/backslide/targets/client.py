"""What every kind of model offers the engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from backslide.core.types import Reply, ToolCall
from backslide.core.version import Request

Params = Mapping[str, Any]
Spend = Callable[[], None]
"""Called before each call to the model. It raises an EndpointError to forbid the call."""


class Client(ABC):
    """One model at one address."""

    endpoint: str
    """The address as reports show it, without credentials."""
    secrets: tuple[str, ...] = ()

    def identity(self, request: Request, params: Params) -> Any:
        """All that the reply can depend on, besides the model's name and endpoint."""
        return request, params

    def prepare(self) -> None:  # noqa: B027 (most have nothing to prepare)
        """Raise a UsageError, before any call is paid for, if no call could work."""

    @abstractmethod
    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply: ...

    async def close(self) -> None:  # noqa: B027
        """Release connections and processes."""


class ChatClient(Client):
    """A model that takes a conversation. Tool results are fed back until it answers."""

    @abstractmethod
    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        """The body of the first call, with a list of `messages`."""

    @abstractmethod
    async def turn(self, body: dict[str, Any]) -> tuple[Reply, Any]:
        """One call: the reply, and the assistant's message exactly as it must be sent back."""

    @abstractmethod
    def results(self, calls: list[ToolCall]) -> list[Any]:
        """The messages that carry these calls' results."""

    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        body = self.opening(request, params)
        turns: list[Reply] = []
        while True:
            spend()
            reply, message = await self.turn(body)
            calls = [replace(call, turn=len(turns)) for call in reply.tool_calls]
            if not (calls and request.tool_results and reply.finish == "stop"):
                return (
                    _joined([*turns, replace(reply, tool_calls=tuple(calls))]) if turns else reply
                )
            if len(turns) + 1 >= request.max_turns:
                last = replace(reply, tool_calls=tuple(calls), finish="turn_limit")
                return _joined([*turns, last])
            missing = '{"error": "this tool gave no result"}'
            calls = [replace(c, result=request.tool_results.get(c.name, missing)) for c in calls]
            turns.append(replace(reply, tool_calls=tuple(calls)))
            body["messages"] = [*body["messages"], message, *self.results(calls)]


def _joined(turns: list[Reply]) -> Reply:
    return replace(
        turns[-1],
        tool_calls=tuple(call for turn in turns for call in turn.tool_calls),
        interim=tuple(turn.text for turn in turns[:-1] if turn.text.strip()),
        input_tokens=sum(turn.input_tokens or 0 for turn in turns) or None,
        billed_output_tokens=sum(turn.billed_output_tokens or 0 for turn in turns) or None,
    )
