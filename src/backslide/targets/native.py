"""Ollama's and Gemini's own formats, which take settings that their compatible ones do not.

A promptfoo config is sent in these, as promptfoo sends it. Its tools are among the parameters.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from backslide.core.types import Attachment, Message
from backslide.core.version import Request
from backslide.targets.client import Params
from backslide.targets.remote import RemoteClient
from backslide.targets.sending import Unsendable, parts_of, refuse_cache_marks, system_and_turns


class OllamaClient(RemoteClient):
    form, path = "ollama", "/api/{native}"

    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        refuse_cache_marks(request)
        body = {"model": self.spec.target, "stream": False, **params}
        if self.spec.options["native"] == "generate":
            return body | {"prompt": request.messages[-1].content}
        return body | {"messages": self.messages(request.messages)}

    def messages(self, messages: Sequence[Message]) -> list[Any]:
        return [_ollama_message(message) for message in messages]


class GeminiClient(RemoteClient):
    form, path = "gemini", "/v1beta/models/{model}:generateContent"

    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        refuse_cache_marks(request)
        system, turns = system_and_turns(request)
        body = {**params, "contents": self.messages(turns)}
        own: Any = params.get("systemInstruction") or []
        own = [{"text": own}] if isinstance(own, str) else own and own["parts"]
        return body | {"systemInstruction": {"parts": [*own, *system]}} if own or system else body

    def messages(self, messages: Sequence[Message]) -> list[Any]:
        return [
            {"role": "model" if one.role == "assistant" else "user", "parts": [*_gemini_parts(one)]}
            for one in messages
        ]


def _plain_parts(message: Message) -> list[str | Attachment]:
    parts = parts_of(message, "user")
    if message.tool_calls or message.role == "tool":
        raise Unsendable("earlier tool calls")
    if any(isinstance(part, Attachment) and part.url for part in parts):
        raise Unsendable("a file by its address")
    return parts


def _ollama_message(message: Message) -> dict[str, Any]:
    images = [part.data for part in _plain_parts(message) if isinstance(part, Attachment)]
    return {"role": message.role, "content": message.content} | (
        {"images": images} if images else {}
    )


def _gemini_parts(message: Message) -> Iterator[dict[str, Any]]:
    for part in _plain_parts(message):
        if isinstance(part, str):
            yield {"text": part}
        else:
            yield {"inlineData": {"mimeType": part.media_type, "data": part.data}}
