"""The chat completions format, as OpenAI and the servers that follow it speak it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from backslide.core.providers import PROVIDERS
from backslide.core.types import Attachment, Message, Tool, ToolCall
from backslide.core.version import Request, model_of
from backslide.targets.client import Params
from backslide.targets.remote import RemoteClient
from backslide.targets.sending import (
    PDF,
    Unsendable,
    cache_mark,
    definition,
    parts_of,
    with_cache_marks,
)

OPENAI = PROVIDERS["openai"]


class OpenAIClient(RemoteClient):
    form, path = "chat", "/chat/completions"

    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        body = {**params, "model": model_of(self.spec), "messages": chat_messages(request)}
        return body | {"tools": chat_tools(request.tools)} if request.tools else body

    def messages(self, messages: Sequence[Message]) -> list[Any]:
        return [_message(message) for message in messages]


def chat_messages(request: Request) -> list[dict[str, Any]]:
    """Raises Unsendable."""
    system = [{"role": "system", "content": request.system}] if request.system.strip() else []
    return system + [_message(message) for message in request.messages]


def chat_tools(tools: tuple[Tool, ...]) -> list[dict[str, Any]]:
    return [
        {"type": "function", "function": definition(tool, "parameters")} | cache_mark(tool)
        for tool in tools
    ]


def chat_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def _message(message: Message) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": message.content}
    parts = [_part(part) for part in parts_of(message, "user")]
    calls = [chat_call(call) for call in message.tool_calls]
    with_cache_marks([*parts, *calls], message)
    if parts and (message.parts or message.cache):
        sent["content"] = parts
    if calls:
        sent |= {"content": sent["content"] or None, "tool_calls": calls}
    if message.tool_call_id:
        sent["tool_call_id"] = message.tool_call_id
    if message.name:
        sent["name"] = message.name
    return sent


def _part(part: str | Attachment) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.media_type != PDF:
        detail = {"detail": part.detail} if part.detail else {}
        return {"type": "image_url", "image_url": {"url": part.address, **detail}}
    if part.url:
        raise Unsendable("a PDF by its address: attach the file itself")
    file = {"filename": part.name or "document.pdf", "file_data": part.address}
    return {"type": "file", "file": file}
