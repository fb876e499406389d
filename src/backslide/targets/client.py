"""What every kind of model offers the engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from backslide.core.types import NO_RESULT, Reply, ToolCall
from backslide.core.version import Request
from backslide.core.wire import BROKEN_CALL, without_reasoning

Params = Mapping[str, Any]
Turn = tuple[Reply, list[Any]]
"""One call's reply, and what the model said exactly as it must be sent back."""
Spend = Callable[[], None]
"""Called before each call to the model. It raises an EndpointError to forbid the call."""
Meter = Callable[[dict[str, Any], Callable[[], Awaitable[Turn]]], Awaitable[Turn]]
"""Given a call's body and the function that sends it, makes the call within a budget."""


class Client(ABC):
    """One model at one address."""

    endpoint: str
    """The address as reports show it, without credentials."""
    secrets: tuple[str, ...] = ()
    meter: Meter | None = None

    def identity(self, request: Request, params: Params) -> Any:
        """All that the reply can depend on, besides the model's name and endpoint.

        Raises a UsageError for a request that cannot be sent as it is.
        """
        return request, params

    def takes(self, *fields: str) -> bool:
        """Whether an application may read any of these of the fields that it is offered."""
        return True

    def prepare(self) -> None:  # noqa: B027 (most have nothing to prepare)
        """Raise a UsageError, before any call is paid for, if no call could work."""

    @abstractmethod
    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply: ...

    async def close(self) -> None:  # noqa: B027
        """Release connections and processes."""


class ChatClient(Client):
    """A model that takes a conversation. Tool results are fed back until it answers."""

    conversation = "messages"
    """The body's key for the list of messages."""

    @abstractmethod
    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        """The body of the first call. Raises Unsendable."""

    @abstractmethod
    async def turn(self, body: dict[str, Any]) -> Turn:
        """One call."""

    @abstractmethod
    def results(self, calls: list[ToolCall]) -> list[Any]:
        """The messages that carry these calls' results."""

    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        body = self.opening(request, params)
        turns: list[Reply] = []
        while True:
            send = partial(self._counted_turn, body, spend)
            reply, said = await (self.meter(body, send) if self.meter else send())
            reply = _without_reasoning(reply, request)
            calls = [replace(call, turn=len(turns)) for call in reply.tool_calls]
            goes_on = calls and reply.finish == "stop" and calls[-1].name != BROKEN_CALL
            if not (goes_on and request.tool_results):
                if not turns:
                    return reply
                return as_one([*turns, replace(reply, tool_calls=tuple(calls))])
            if len(turns) + 1 >= request.max_turns:
                last = replace(reply, tool_calls=tuple(calls), finish="turn_limit")
                return as_one([*turns, last])
            calls = [replace(c, result=request.tool_results.get(c.name, NO_RESULT)) for c in calls]
            turns.append(replace(reply, tool_calls=tuple(calls)))
            body[self.conversation] = [*body[self.conversation], *said, *self.results(calls)]

    async def _counted_turn(self, body: dict[str, Any], spend: Spend) -> Turn:
        spend()
        return await self.turn(body)


def with_totals(reply: Reply, calls: list[Reply]) -> Reply:
    """The reply with what all these calls used."""
    if len(calls) == 1:
        return reply
    costs = [call.cost for call in calls if call.cost is not None]
    return replace(
        reply,
        input_tokens=sum(call.input_tokens or 0 for call in calls) or None,
        cached_input_tokens=sum(call.cached_input_tokens or 0 for call in calls) or None,
        billed_output_tokens=sum(call.billed_output_tokens or 0 for call in calls) or None,
        seconds=round(sum(call.seconds or 0 for call in calls), 4),
        usage=tuple(used for call in calls for used in call.usage),
        cost=sum(costs) if len(costs) == len(calls) else None,
    )


def as_one(turns: list[Reply]) -> Reply:
    """The last reply, with the earlier ones' text, calls and usage."""
    earlier = [text for turn in turns[:-1] for text in (*turn.interim, turn.text) if text.strip()]
    return replace(
        with_totals(turns[-1], turns),
        tool_calls=tuple(call for turn in turns for call in turn.tool_calls),
        steps=tuple(step for turn in turns for step in turn.steps),
        opaque=any(turn.opaque for turn in turns),
        interim=(*earlier, *turns[-1].interim),
    )


def _without_reasoning(reply: Reply, request: Request) -> Reply:
    prompt = "\n".join([request.system, *(message.content for message in request.messages)])
    answer = without_reasoning(reply.text, prompt=prompt)
    if answer == reply.text:
        return reply
    counted_apart = reply.output_tokens != reply.billed_output_tokens
    return replace(reply, text=answer, output_tokens=reply.output_tokens if counted_apart else None)
