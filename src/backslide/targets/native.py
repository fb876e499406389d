"""Ollama's and Gemini's own formats, which take settings that their compatible ones do not.

A promptfoo config is sent in these, as promptfoo sends it. Its tools are among the parameters.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from backslide.core.providers import PROVIDERS
from backslide.core.types import Attachment, Message, ToolCall
from backslide.core.version import ModelSpec, Request
from backslide.targets.client import Params, Turn
from backslide.targets.http import Endpoint
from backslide.targets.remote import RemoteClient
from backslide.targets.sending import Unsendable, parts_of, system_and_turns


def connect_native(spec: ModelSpec) -> RemoteClient:
    provider = replace(PROVIDERS[spec.provider], url_env="")
    if spec.provider == "ollama":
        return OllamaClient(spec, Endpoint(spec, provider))
    return GeminiClient(spec, Endpoint(spec, replace(provider, key_header="x-goog-api-key")))


class _OneTurn(RemoteClient):
    def results(self, calls: list[ToolCall]) -> list[Any]:
        raise Unsendable("a tool's result")


class OllamaClient(_OneTurn):
    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        body = {"model": self.spec.target, "stream": False, **params}
        if self.spec.options["native"] == "generate":
            return body | {"prompt": request.messages[-1].content}
        return body | {"messages": [_ollama_message(message) for message in request.messages]}

    async def turn(self, body: dict[str, Any]) -> Turn:
        return await self.post(f"/api/{self.spec.options['native']}", body, "ollama")


class GeminiClient(_OneTurn):
    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        system, turns = system_and_turns(request)
        contents = [
            {
                "role": "model" if turn.role == "assistant" else "user",
                "parts": [*_gemini_parts(turn)],
            }
            for turn in turns
        ]
        body = {**params, "contents": contents}
        own: Any = params.get("systemInstruction") or []
        own = [{"text": own}] if isinstance(own, str) else own and own["parts"]
        if parts := [*own, *({"text": text} for text in system)]:
            body["systemInstruction"] = {"parts": parts}
        return body

    async def turn(self, body: dict[str, Any]) -> Turn:
        path = f"/v1beta/models/{quote(self.spec.target)}:generateContent"
        return await self.post(path, body, "gemini")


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
