"""What the wire formats share in sending. What one cannot carry is refused, never flattened."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.jsontext import json_or, parse_json, value_at
from backslide.core.types import Attachment, Message, Tool, ToolCall
from backslide.core.version import Request

PDF = "application/pdf"
WEB_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Unsendable(ValueError):
    """Its text names what a wire format cannot carry."""


def refuse_several_choices(model: str, params: Mapping[str, Any]) -> None:
    """Refuse `n: 2` and the like: every choice would be paid for, and only the first checked."""
    for path in ("n", "candidateCount", "generationConfig.candidateCount"):
        if params and value_at(dict(params), path) not in (None, 1):
            raise UsageError(f'{model}: "{path}" asks for several replies at once. Use `draws`.')


def attachments(request: Request) -> Iterator[Attachment]:
    for message in request.messages:
        yield from message.attachments


def parts_of(message: Message, *roles_with_files: str) -> list[str | Attachment]:
    """Its texts and files in order, without empty texts, which endpoints refuse."""
    parts = [part for part in message.parts or (message.content,) if part]
    for file in message.attachments:
        if message.role not in roles_with_files:
            raise Unsendable(f'a file in a message of the role "{message.role}"')
        if file.media_type != PDF and not file.media_type.startswith("image/"):
            raise Unsendable(f"a file of the type {file.media_type}")
    return parts


def with_cache_marks(blocks: list[dict[str, Any]], message: Message) -> list[dict[str, Any]]:
    """A message's blocks, each with the `cache_control` that its prompt gave it."""
    for after, mark in message.cache:
        if after < len(blocks):
            blocks[-1 - after] |= {"cache_control": parse_json(mark)}
    return blocks


def refuse_cache_marks(request: Request) -> None:
    if any(one.cache for one in request.messages) or any(t.cache_control for t in request.tools):
        raise Unsendable("`cache_control`, which its format does not have")


def system_and_turns(request: Request) -> tuple[list[dict[str, Any]], tuple[Message, ...]]:
    """The blocks of system text that open the conversation, and the rest of its messages."""
    leading = list(takewhile(lambda message: message.sets_rules, request.messages))
    blocks = [
        block
        for message in (Message("system", request.system), *leading)
        for block in with_cache_marks([{"text": part} for part in parts_of(message)], message)
        if block["text"].strip()
    ]
    return blocks, request.messages[len(leading) :]


def definition(tool: Tool, schema_key: str) -> dict[str, Any]:
    """A tool, with its schema under the key that the format wants."""
    defined = {"name": tool.name, "description": tool.description, schema_key: tool.parameters}
    return defined if tool.strict is None else defined | {"strict": tool.strict}


def cache_mark(tool: Tool) -> dict[str, Any]:
    return {"cache_control": tool.cache_control} if tool.cache_control else {}


def refuse_name(message: Message) -> None:
    """Refuse a speaker's name. That of a tool's result is allowed, as it repeats the call's."""
    if message.name and message.role != "tool":
        raise Unsendable(f'a speaker\'s name ("{message.name}")')


def answered_call(message: Message) -> str:
    if not message.tool_call_id:
        raise Unsendable("a tool result that answers no earlier tool call")
    return message.tool_call_id


def arguments_of(call: ToolCall) -> dict[str, Any]:
    if not isinstance(arguments := json_or(call.arguments), dict):
        raise Unsendable(f"a call of {call.name} whose arguments are not a JSON object")
    return arguments
