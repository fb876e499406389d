"""Anthropic's Messages format."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from backslide.core.errors import EndpointError
from backslide.core.types import Attachment, Finish, Message, Reply
from backslide.core.vendors import Parsed, parse_response, read_response
from backslide.core.version import Request
from backslide.core.wire import count
from backslide.targets.client import Params, Spend, Turn, with_totals
from backslide.targets.remote import RemoteClient
from backslide.targets.sending import (
    PDF,
    WEB_IMAGES,
    Unsendable,
    answered_call,
    arguments_of,
    cache_mark,
    definition,
    parts_of,
    refuse_name,
    system_and_turns,
    with_cache_marks,
)

_OUR_LIMITS = (4096, 20_000)
"""The API demands `max_tokens`. Every model takes the first, and thinking may need the second."""
_MAX_PAUSES = 5
_PAUSED: Finish = "turn_limit"
"""Marks a turn that is to be resumed. It never leaves this module."""


class AnthropicClient(RemoteClient):
    form, path = "messages", "/v1/messages"

    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        """Ask the model. If our default `max_tokens` cuts the reply off, ask again with more."""
        if "max_tokens" in params:
            return await super().reply(request, params, spend)
        for room in _OUR_LIMITS:
            limit = room + count(dict(params), "thinking", "budget_tokens")
            reply = await super().reply(request, {"max_tokens": limit, **params}, spend)
            used_up = not reply.text or (reply.billed_output_tokens or 0) >= limit
            if not (reply.finish == "length" and used_up):
                return reply
        raise EndpointError(
            f"the reply needs more than {limit:,} tokens: set `max_tokens` in the model's `params`"
        )

    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        system, turns = system_and_turns(request)
        body = {**params, "model": self.spec.target, "messages": self.messages(turns)}
        if any("cache_control" in block for block in system):
            body["system"] = [{"type": "text", **block} for block in system]
        elif system:
            body["system"] = "\n\n".join(block["text"] for block in system)
        if request.tools:
            body["tools"] = [definition(t, "input_schema") | cache_mark(t) for t in request.tools]
        return body

    async def turn(self, body: dict[str, Any]) -> Turn:
        replies: list[Reply] = []
        said: list[Any] = []
        for _ in range(_MAX_PAUSES):
            sent = body | {"messages": [*body["messages"], *said]}
            earlier = said[0]["content"] if said else []
            reply, said = await self.post(sent, partial(_read, earlier))
            replies.append(reply)
            if reply.finish != _PAUSED:
                return with_totals(reply, replies), said
        raise EndpointError(f"the model paused its turn {_MAX_PAUSES} times and never ended it")

    def messages(self, messages: Sequence[Message]) -> list[Any]:
        """The results of one turn's calls go in one message."""
        sent: list[dict[str, Any]] = []
        for role, run in groupby(messages, lambda one: "system" if one.sets_rules else one.role):
            if role == "tool":
                sent.append({"role": "user", "content": [_result(message) for message in run]})
            else:
                sent += [{"role": role, "content": _content(message)} for message in run]
        return sent


def _result(message: Message) -> dict[str, Any]:
    content = _content(replace(message, cache=()))
    block = {"type": "tool_result", "tool_use_id": answered_call(message), "content": content}
    return with_cache_marks([block], message)[0]


def _content(message: Message) -> str | list[dict[str, Any]]:
    refuse_name(message)
    if not (message.parts or message.tool_calls or message.cache):
        return message.content
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)}
        for call in message.tool_calls
    ]
    return with_cache_marks([*map(_block, parts_of(message, "user", "tool")), *calls], message)


def _block(part: str | Attachment) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.media_type not in (PDF, *WEB_IMAGES):
        raise Unsendable(f"a file of the type {part.media_type}")
    source = {"type": "base64", "media_type": part.media_type, "data": part.data}
    return {
        "type": "document" if part.media_type == PDF else "image",
        "source": {"type": "url", "url": part.url} if part.url else source,
    }


def _read(earlier: list[Any], body: Any) -> Parsed:
    """The whole turn so far. `earlier` are the blocks that the model wrote before it paused."""
    if earlier:
        body = body | {"content": earlier + body["content"]}
    if body["stop_reason"] == "pause_turn":
        parsed = parse_response(body, "messages")
        return replace(parsed, reply=replace(parsed.reply, finish=_PAUSED))
    parsed = read_response(body, "messages")
    return replace(parsed, reply=replace(parsed.reply, output_tokens=None)) if earlier else parsed
