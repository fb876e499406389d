"""A request to a model as an application wrote it: what it asks, and how to reword it."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import quote, unquote

from backslide.core.jsontext import JsonError, dump_json, first_of, parse_json
from backslide.core.messages import read_messages, read_system
from backslide.core.tools import definitions, unwrapped
from backslide.core.types import Message, Step, Tool

_PATHS = {
    "chat": "/chat/completions",
    "responses": "/responses",
    "messages": "/messages",
    "converse": "/converse(-stream)?",
    "gemini": ":(streamG|g)enerateContent",
    "ollama": "/api/chat",
    "embeddings": "/embeddings|/api/embed|:(batchE|e)mbedContents?",
    "unread": "/completions|/api/generate|/model/[^/]+/invoke[-a-z]*|:(streamR|r)awPredict",
}
"""How the path of a call ends, in each format."""
_FORMAT = re.compile("|".join(f"(?P<{name}>{path})$" for name, path in _PATHS.items()))
HOOKED_PATHS = f"({'|'.join(_PATHS.values())})$".replace("/messages", "/v1/messages")
"""Many services other than models have a `/messages`."""
_MODEL_IN_PATH = re.compile(r"(?:(?<=/model/)|(?<=/models/)|(?<=/deployments/))[^?]+?(?=/|:\w+$)")
RULE_ROLES = ("system", "developer")
_SYSTEMS = ("instructions", "system", "systemInstruction", "system_instruction")
_HISTORIES = ("messages", "input", "contents")
_NO_PARAMS = {*_SYSTEMS, *_HISTORIES, "model", "tools", "functions", "stream", "stream_options"}


@dataclass(frozen=True)
class ModelCall:
    """A request to a model."""

    format: str
    url: str
    body: dict[str, Any]
    data: bytes
    """The body as it is sent. It keeps the application's own bytes until something is changed."""

    @cached_property
    def model(self) -> str:
        in_path = _MODEL_IN_PATH.search(self.url.partition("?")[0])
        return str(self.body.get("model") or (unquote(in_path[0]) if in_path else ""))

    @property
    def history(self) -> list[Any]:
        """Its messages or items, as it wrote them."""
        items = first_of(self.body, *_HISTORIES) or []
        return [{"role": "user", "content": items}] if isinstance(items, str) else list(items)

    @property
    def choices(self) -> int:
        """How many replies it asks for. Only the first is read."""
        config = self.body.get("generationConfig") or {}
        return int(self.body.get("n") or config.get("candidateCount") or 1)

    def changed(self, **fields: Any) -> ModelCall:
        body = self.body | fields
        if body == self.body:
            return self
        return replace(self, body=body, data=dump_json(body).encode())

    def with_history(self, items: list[Any]) -> ModelCall:
        key = next((key for key in _HISTORIES if key in self.body), "input")
        return self if items == self.history else self.changed(**{key: items})

    def with_model(self, model: str) -> ModelCall:
        path, mark, query = self.url.partition("?")
        path = _MODEL_IN_PATH.sub(lambda _: quote(model, safe=""), path)
        call = replace(self, url=path + mark + query)
        return call.changed(model=model) if "model" in self.body else call

    def with_texts(self, change: Callable[[str], str], *roles: str) -> ModelCall:
        """With `change` made to its system prompts, and to the messages of these other roles."""
        roles += RULE_ROLES
        systems = {key: _changed(self.body[key], change) for key in _SYSTEMS if key in self.body}
        history = [_changed(m, change) if m.get("role") in roles else m for m in self.history]
        return self.changed(**systems).with_history(history)

    @cached_property
    def step(self) -> Step | None:
        """What it asks, if that can be read."""
        if self.format == "embeddings":
            return Step(self.model)
        if self.format == "unread" or not self.body:
            return None
        try:
            system = read_system(first_of(self.body, *_SYSTEMS))
            first = [Message("system", system)] if system else []
            messages = tuple(map(_shared, [*first, *read_messages(self.history, logged=True)]))
        except (TypeError, ValueError):
            return None
        params = {key: value for key, value in self.body.items() if key not in _NO_PARAMS}
        tools = first_of(self.body, "tools", "functions") or []
        if "tools" in params.get("toolConfig", ()):  # Converse nests its tools in `toolConfig`.
            params["toolConfig"] = dict(params["toolConfig"])
            tools = params["toolConfig"].pop("tools")
        return Step(self.model, messages=messages, tools=_tools(dump_json(tools)), params=params)


def model_call(method: str, url: str, data: bytes) -> ModelCall | None:
    """None for a request that is no call to a model."""
    if method != "POST" or not (path := _FORMAT.search(url.partition("?")[0])):
        return None
    body = None
    with suppress(JsonError, UnicodeDecodeError):
        body = parse_json(data.decode())
    call = ModelCall(str(path.lastgroup), url, body if isinstance(body, dict) else {}, data)
    return call if call.model or call.format == "chat" else None


def _changed(value: Any, change: Callable[[str], str]) -> Any:
    """A text, a message or a list of parts, with each of its texts changed."""
    if isinstance(value, list):
        return [_changed(item, change) for item in value]
    if isinstance(value, dict) and value.get("type") != "tool_result":
        texts = value.keys() & {"content", "parts", "text"}
        return value | {key: _changed(value[key], change) for key in texts}
    return change(value) if isinstance(value, str) else value


@lru_cache(maxsize=4096)
def _shared(message: Message) -> Message:
    """One object for equal messages, to save memory: agents resend their history in each step."""
    return message


@lru_cache(maxsize=64)
def _tools(listed: str) -> tuple[Tool, ...]:
    """The functions among a request's tools. The provider runs the others itself."""
    tools = []
    for raw in definitions(parse_json(listed)):
        with suppress(ValueError, KeyError):
            tool = unwrapped(raw)
            tools.append(
                Tool(tool["name"], tool.get("description", ""), tool.get("parameters", {}))
            )
    return tuple(tools)
