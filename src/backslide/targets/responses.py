"""OpenAI's Responses format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from backslide.core.types import Attachment, Message
from backslide.core.version import Request, model_of
from backslide.targets.client import Params
from backslide.targets.remote import RemoteClient
from backslide.targets.sending import (
    PDF,
    answered_call,
    definition,
    parts_of,
    refuse_cache_marks,
    refuse_name,
)


class ResponsesClient(RemoteClient):
    form, path, conversation = "responses", "/responses", "input"

    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        refuse_cache_marks(request)
        body = {"store": False, **_params(params), "model": model_of(self.spec)}
        body["input"] = self.messages(request.messages)
        if request.system.strip():
            body["instructions"] = request.system
        if request.tools:
            # Left unsaid, `strict` would be on here and off in every other format.
            functions = [
                {"type": "function", **definition(tool, "parameters"), "strict": bool(tool.strict)}
                for tool in request.tools
            ]
            body["tools"] = [*body.get("tools", ()), *functions]
        return body

    def messages(self, messages: Sequence[Message]) -> list[Any]:
        return [item for message in messages for item in _items(message)]


def _params(params: Params) -> dict[str, Any]:
    """With this format's names for those of chat completions, so that one suite serves both."""
    sent: dict[str, Any] = {}
    nested: list[tuple[str, str, Any]] = []
    for name, value in params.items():
        match name, value:
            case "max_tokens" | "max_completion_tokens", _:
                sent["max_output_tokens"] = value
            case "reasoning_effort", _:
                nested.append(("reasoning", "effort", value))
            case "verbosity", _:
                nested.append(("text", "verbosity", value))
            case "response_format", {"json_schema": dict(schema)}:
                nested.append(("text", "format", {"type": "json_schema", **schema}))
            case "response_format", _:
                nested.append(("text", "format", value))
            case "tool_choice", {"function": dict(function)}:
                sent[name] = {"type": "function", **function}
            case _:
                sent[name] = value
    for outer, inner, value in nested:
        sent[outer] = {**sent.get(outer, {}), inner: value}
    return sent


def _items(message: Message) -> Iterator[dict[str, Any]]:
    refuse_name(message)
    content: Any = message.content
    if message.parts:
        parts = [_part(part) for part in parts_of(message, "user", "tool", "system", "developer")]
        content = message.content if message.role == "assistant" else parts
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": answered_call(message), "output": content}
    elif content or not message.tool_calls:
        phase = {"phase": message.phase} if message.phase else {}
        yield {"role": message.role, "content": content, **phase}
    for c in message.tool_calls:
        yield {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments}


def _part(part: str | Attachment) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.media_type != PDF:
        return {"type": "input_image", "image_url": part.address, "detail": part.detail or "auto"}
    file = {"type": "input_file"} | ({"detail": part.detail} if part.detail else {})
    if part.url:
        return file | {"file_url": part.url}
    return file | {"filename": part.name or "document.pdf", "file_data": part.address}
