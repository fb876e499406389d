"""A reply recorded inside a vendor's envelope: a whole response, a message or its parts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from backslide.core.messages import is_part, read_messages
from backslide.core.types import Message, Reply

_SPEAKERS = ("assistant", "model", "ai", "AIMessageChunk")
_REASONS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
_SOURCES = ("citations", "search_results", "groundingMetadata", "grounding_metadata", "annotations")


@dataclass(frozen=True, slots=True)
class Opened:
    """What an envelope held."""

    reply: Reply
    reason: Any
    """Why it ended, in its vendor's word."""
    searched: bool
    """The model drew on something that the record does not hold, such as a web search."""


def open_reply(value: Any) -> Opened | None:
    """None for any other value, which is then the model's own JSON. Raises a ValueError."""
    if (found := _said(value)) is None:
        return None
    items, about = found
    messages = read_messages(items, logged=True, between="")
    about = [one for one in about if isinstance(one, dict)]
    holders = [*about, *items, *(part for item in items for part in _parts(item))]
    refusal = next(filter(None, map(_refusal, holders)), None)
    unread = any(not isinstance(part, str) for message in messages for part in message.parts)
    return Opened(
        reply=replace(last_turn(messages), refusal=refusal),
        reason=next((one[key] for one in holders for key in _REASONS if one.get(key)), None),
        searched=unread or any(one.get(key) for one in holders for key in _SOURCES),
    )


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
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            if not message.keys() & {"role", "content", "tool_calls"}:
                raise ValueError("the output is a completion that holds no reply")
            return [{"role": "assistant", "content": None, **message}], [choice, value]
        case {"object": "text_completion", "choices": [{"text": text} as choice, *_]}:
            return [{"role": "assistant", "content": text}], [choice]
        case {"object": "chat.completion" | "chat.completion.chunk"}:
            raise ValueError("the output is a completion that holds no whole reply")
        case {"object": "response", "output": list(items)}:
            details = value.get("incomplete_details")
            cut = details.get("reason") if isinstance(details, dict) else None
            return items, [{"finish_reason": cut or value.get("status")}]
        case {"candidates": [{"content": {"parts": list(parts)}} as candidate, *_]}:
            return [{"role": "assistant", "parts": parts}], [candidate]
        case {"output": {"message": message}} | {"message": message} if _is_reply(message):
            return [message], [value]
        case {"generations": [[{"message": message}, *_], *_]} | {"lc": 1, "kwargs": message}:
            return _said(message)
        case dict() if _is_reply(value):
            return [{"content": value.get("parts"), **value}], [value.get("response_metadata")]
        case {"type": "function_call", "call_id": _}:
            return [value], []
        case [_, *_] if all(_is_reply(item) or _is_step(item) for item in value):
            return value, value[::-1]
        case [_, *_] if all(map(is_part, value)):
            return [{"role": "assistant", "content": value}], []
    return None


def _is_reply(value: Any) -> bool:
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
