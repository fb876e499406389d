"""The wire formats that Backslide sends. What one cannot carry is refused, never flattened."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from backslide.core.errors import UsageError
from backslide.core.jsontext import json_or, value_at
from backslide.core.messages import can_attach
from backslide.core.types import Attachment, Message
from backslide.core.vendors import Format
from backslide.core.version import Request
from backslide.targets import bodies
from backslide.targets.bodies import PDF, Json

_COMMON_FILES = (PDF, "image/png", "image/jpeg", "image/gif", "image/webp")
_SEVERAL_REPLIES = ("n", "candidateCount", "generationConfig.candidateCount")


class Wire(NamedTuple):
    """How to send one format."""

    form: Format
    path: str
    """Where its calls go, after the endpoint's address."""
    body: Callable[[str, Request, Json], Json]
    """Takes the model's name, the request and the parameters."""
    lacks: tuple[str, ...]
    """What it cannot carry, by the keys that `_needs` gives."""
    files_in: tuple[str, ...] = ("user",)
    """The roles whose messages can hold a file."""
    messages: Callable[[Sequence[Message]], list[Json]] = bodies.chat_messages
    """Writes tools' results, which are added to the body's list under `history`."""
    history: str = "messages"


_NATIVE_LACKS = ("cache", "calls", "addresses", "S3")
_BLOCKS_LACK = ("names", "lone results", "free arguments", "rare images")

CHAT = Wire("chat", "/chat/completions", bodies.chat, lacks=("PDF addresses",))
RESPONSES = Wire(
    "responses",
    "/responses",
    bodies.responses,
    lacks=("cache", "names", "lone results"),
    files_in=("user", "tool", "system", "developer"),
    messages=bodies.responses_messages,
    history="input",
)
MESSAGES = Wire(
    "messages",
    "/v1/messages",
    bodies.anthropic,
    lacks=_BLOCKS_LACK,
    files_in=("user", "tool"),
    messages=bodies.anthropic_messages,
)
CONVERSE = Wire(
    "converse",
    "/model/{model}/converse",
    bodies.converse,
    lacks=(*_BLOCKS_LACK, "lone calls", "addresses"),
    files_in=("user", "tool"),
    messages=bodies.converse_messages,
)
# These three take settings that the vendors' chat completions do not. promptfoo configs use them.
GEMINI = Wire("gemini", "/v1beta/models/{model}:generateContent", bodies.gemini, _NATIVE_LACKS)
OLLAMA_CHAT = Wire("ollama", "/api/chat", bodies.ollama, _NATIVE_LACKS)
OLLAMA_GENERATE = Wire("ollama", "/api/generate", bodies.ollama_generate, _NATIVE_LACKS)


def refuse_unsendable(who: str, wire: Wire, request: Request, params: Mapping[str, Any]) -> None:
    """Raise a UsageError unless the format can carry all of the request."""
    refused = [words for need, words in _needs(request, params) if need in wire.lacks]
    for message in request.messages:
        for file in message.attachments:
            if message.role not in wire.files_in:
                refused.append(f'a file in a message of the role "{message.role}"')
            if not can_attach(file.media_type):
                refused.append(f"a file of the type {file.media_type}")
    if refused:
        raise UsageError(f"{who} cannot be sent {refused[0]}")
    for path in _SEVERAL_REPLIES if params else ():  # Only the first would be checked.
        if value_at(dict(params), path) not in (None, 1):
            raise UsageError(f'{who}: "{path}" asks for several replies at once. Use `draws`.')


def _needs(request: Request, params: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """What a request holds that some format lacks, each as a key and in words."""
    if any(m.cache for m in request.messages) or any(tool.cache_control for tool in request.tools):
        yield "cache", "`cache_control`, which its format does not have"
    for message in request.messages:
        if message.name and message.role != "tool":  # A result's name only repeats its call's.
            yield "names", f'a speaker\'s name ("{message.name}")'
        if message.role == "tool" and not message.tool_call_id:
            yield "lone results", "a tool result that answers no earlier tool call"
        if message.tool_calls or message.role == "tool":
            yield "calls", "earlier tool calls"
        if message.tool_calls and not (request.tools or "toolConfig" in params):
            yield "lone calls", "earlier tool calls without `tools` that define them"
        for call in message.tool_calls:
            if not isinstance(json_or(call.arguments), dict):
                yield "free arguments", f"a call of {call.name} whose arguments are no JSON object"
    for file in attachments(request):
        if file.media_type not in _COMMON_FILES:
            yield "rare images", f"a file of the type {file.media_type}"
        if file.url:
            words = "a file by its address: attach the file itself"
            yield "S3" if file.url.startswith("s3://") else "addresses", words
            if file.media_type == PDF:
                yield "PDF addresses", words


def attachments(request: Request) -> list[Attachment]:
    return [file for message in request.messages for file in message.attachments]
