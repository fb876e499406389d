"""A reply recorded inside a vendor's envelope: a whole response, a message or its parts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from backslide.core.messages import is_part, read_messages
from backslide.core.types import Message, Reply
from backslide.core.vendors import Parsed, format_of, names_sources, parse_response
from backslide.core.wire import REASON_KEYS

_SPEAKERS = ("assistant", "model", "ai", "AIMessageChunk")


def open_reply(value: Any) -> Parsed | None:
    """None for any other value, which is then the model's own JSON. Raises a ValueError."""
    if format_of(value):
        parsed = parse_response(value)
        if parsed.said == [{}] and not parsed.reason:
            raise ValueError("the output is a completion that holds no reply")
        return parsed
    if (found := _said(value)) is None:
        return None
    items, about = found
    messages = read_messages(items, logged=True, between="")
    about = [one for one in about if isinstance(one, dict)]
    holders = [*about, *items, *(part for item in items for part in _parts(item))]
    refusal = next(filter(None, map(_refusal, holders)), None)
    unread = any(not isinstance(part, str) for message in messages for part in message.parts)
    return Parsed(
        reply=replace(last_turn(messages), refusal=refusal),
        said=items,
        reason=reason_in(*holders),
        searched=unread or names_sources(*holders),
    )


def is_conversation(value: Any) -> bool:
    """Whether this is a list of messages that ends with the model's, as an agent's state does."""
    return bool(isinstance(value, list) and value and (is_reply(value[-1]) or _is_step(value[-1])))


def reason_in(*holders: Any) -> Any:
    """Why a reply ended, by the first of these mappings that says. LangChain nests the reason."""
    places = (place for one in holders for place in (one, one.get("response_metadata") or {}))
    return next((one[key] for one in places for key in REASON_KEYS if one.get(key)), None)


def last_turn(messages: Sequence[Message]) -> Reply:
    """What a model or an agent did after the user last spoke."""
    start = max(
        (at + 1 for at, message in enumerate(messages) if message.role == "user"), default=0
    )
    results = {m.tool_call_id: m.content for m in messages[start:] if m.role == "tool"}
    said = [message for message in messages[start:] if message.role == "assistant"]
    calls = (
        replace(call, turn=turn, result=results.get(call.id))
        for turn, message in enumerate(said)
        for call in message.tool_calls
    )
    earlier = tuple(message.content for message in said[:-1] if message.content.strip())
    return Reply(said[-1].content if said else "", tuple(calls), interim=earlier)


def _said(value: Any) -> tuple[list[Any], list[Any]] | None:
    """The messages, and the mappings around them that may say how they ended."""
    match value:
        case {"message": message} if is_reply(message):
            return [message], [value]
        case {"generations": [[{"message": message}, *_], *_]} | {"lc": 1, "kwargs": message}:
            return _said(message)
        case dict() if is_reply(value):
            return [{"content": value.get("parts"), **value}], [value.get("response_metadata")]
        case {"type": "function_call", "call_id": _}:
            return [value], []
        case [_, *_] if all(is_reply(item) or _is_step(item) for item in value):
            return value, value[::-1]
        case [_, *_] if all(map(is_part, value)):
            return [{"role": "assistant", "content": value}], []
    return None


def is_reply(value: Any) -> bool:
    """Whether this is one message of a model's."""
    if not isinstance(value, dict) or not value.keys() & {"content", "parts", "tool_calls"}:
        return False
    return value.get("role", value.get("type")) in _SPEAKERS


def _is_step(item: Any) -> bool:
    """A tool's result, or an item of the Responses API that is no message."""
    if not isinstance(item, dict):
        return False
    is_item = str(item.get("type")).endswith(("reasoning", "_call", "_call_output", "list_tools"))
    return item.get("role") == "tool" or (is_item and bool(item.keys() & {"id", "call_id"}))


def _parts(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if isinstance(parts := message.get("content") or message.get("parts"), list):
        yield from (part for part in parts if isinstance(part, dict))


def _refusal(holder: dict[str, Any]) -> str:
    is_refusal = holder.get("type") == "refusal"
    return str(holder.get("refusal") or (is_refusal and holder.get("content")) or "")
