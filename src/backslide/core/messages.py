"""The one reader of messages as vendors write them.

It knows OpenAI's chat messages and Responses items, and the forms of Anthropic, Gemini, Bedrock,
LangChain and OpenTelemetry. Reasoning and bookkeeping keys are left out. Anything else that a
Message cannot hold is a ValueError, so that nothing is sent flattened.
"""

from __future__ import annotations

import mimetypes
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from backslide.core.jsontext import dump_json, first_of
from backslide.core.types import Attachment, Case, Message, ToolCall

_ROLES = {
    "system": "system",
    "developer": "developer",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
    "gpt": "assistant",
    "tool": "tool",
    "function": "tool",
}
TEXTS = ("text", "input_text", "output_text", "refusal")
THOUGHTS = ("thinking", "redacted_thinking", "reasoning", "reasoningContent", "cachePoint")
CALLS = (
    *("tool_use", "tool_call", "tool-call", "function_call", "custom_tool_call"),
    *("functionCall", "toolUse"),
)
_RESULTS = (
    *("tool_result", "tool-result", "tool_call_response", "function_call_output"),
    *("custom_tool_call_output", "function_response", "functionResponse", "toolResult"),
)
_IMAGES = ("image_url", "input_image", "image")
_FILES = (
    *("file", "input_file", "document", "blob", "uri"),
    *("inline_data", "inlineData", "file_data", "fileData"),
)
_KINDS = (*CALLS, *_RESULTS, *_IMAGES, *_FILES, *THOUGHTS, *TEXTS)
_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "toolCallId", "id")
_MEDIA_TYPES = ("media_type", "mediaType", "mime_type", "mimeType")
_URLS = ("url", "image_url", "file_url", "file_uri", "fileUri", "uri")
_DATA = ("data", "file_data", "base64", "bytes", "content", "image")
_FILE_NAMES = ("filename", "title", "name")
_WORDS = ("text", "content", "refusal")
_TOOL_NAMES = ("name", "toolName")
_ARGUMENTS = ("arguments", "input", "args")
_OUTPUTS = ("content", "output", "response", "result")
_KEYS_OF_PARTS = {
    TEXTS: (*_WORDS, "citations", "logprobs", "parsed"),
    CALLS: (*_TOOL_NAMES, *_ARGUMENTS, "parsed_arguments", "caller", "extra_content"),
    _RESULTS: (*_TOOL_NAMES, *_OUTPUTS, "is_error"),
    _IMAGES + _FILES: (*_URLS, *_DATA, *_MEDIA_TYPES, *_FILE_NAMES, "format", "detail", "modality"),
}
"""For each kind of part, the keys that are read, and those that it is safe to leave out."""
RECORD_KEEPING = re.compile(
    r"(^|_)(id|type|status|weight|index|model|usage|refusal|annotations|metadata|at)$"
    r"|(Id|At)$|^(time|date|created|finish|stop_|reasoning|thinking|thought)"
)
"""Keys that tell a model nothing."""
_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+)(?:;[^;,]+)*?;base64,")
UNSEEN = Attachment("application/octet-stream")
"""Stands in a logged message for what the model had and we cannot read, such as a web search."""

_Piece = str | Attachment | ToolCall | Message


def read_messages(
    raw: Sequence[Any], *, logged: bool = False, between: str = "\n"
) -> tuple[Message, ...]:
    """A conversation, with each tool result as a `tool` message that names its call.

    A `logged` one is only read: a part that could not be sent becomes UNSEEN, and what matters
    only in sending is left out. A message's texts are joined by `between`.
    """
    messages: list[Message] = []
    for number, item in enumerate(raw, 1):
        try:
            read = _messages(item, logged, between)
        except (AttributeError, LookupError, TypeError):
            raise ValueError(f"message {number} is not in a known format") from None
        except ValueError as error:
            raise ValueError(f"message {number} {error}") from None
        # The Responses API lists the calls of one turn as items of their own.
        if messages and messages[-1].role == "assistant" and item.get("type") in CALLS:
            calls = messages[-1].tool_calls + read[0].tool_calls
            messages[-1] = replace(messages[-1], tool_calls=calls)
        else:
            messages += read
    if any(message.tool_calls for message in messages):
        return tuple(_paired(messages))
    return tuple(messages)


def files_of(case: Case) -> list[Attachment]:
    """What is attached to a case's query, and to its earlier messages."""
    earlier = (file for message in case.messages for file in message.attachments)
    return [*case.attachments, *earlier]


def read_calls(message: Mapping[str, Any]) -> tuple[ToolCall, ...]:
    """The calls in an assistant's message, whatever else it holds."""
    parts = message.get("content") or message.get("parts")
    among_parts = (p for p in (parts if isinstance(parts, list) else ()) if kind_of(p) in CALLS)
    return tuple(map(read_call, _listed_calls(message) or among_parts))


def _listed_calls(message: Mapping[str, Any]) -> list[Any]:
    calls = message.get("tool_calls") or message.get("function_call") or []
    return calls if isinstance(calls, list) else [calls]


def read_call(raw: Mapping[str, Any]) -> ToolCall:
    """One call. Arguments that the model wrote as text stay as it wrote them."""
    call = _opened(raw, "function", "custom", *CALLS)
    if not (name := first_of(call, *_TOOL_NAMES)):
        raise ValueError("has a tool call with no name")
    arguments = first_of(call, *_ARGUMENTS) or "{}"
    return ToolCall(str(name), _text(arguments), str(first_of(call, *_CALL_IDS) or ""))


def is_part(value: Any) -> bool:
    """Whether this is a part of a message, with its `type` stated, and not just any JSON."""
    if not isinstance(value, dict) or not isinstance(kind := value.get("type"), str):
        return False
    if kind in TEXTS:
        return isinstance(value.get("text") or value.get("refusal"), str)
    is_call = kind.endswith(("tool_use", "tool_call")) and "name" in value
    return is_call or kind in THOUGHTS or kind.endswith("_tool_result")


def read_system(raw: Any) -> Any:
    """A system prompt's text, from blocks as Anthropic, Gemini and Bedrock take them."""
    if not isinstance(raw, list | dict):
        return raw
    content = raw.get("parts", [raw]) if isinstance(raw, dict) else raw
    (message,) = read_messages(
        [{"role": "system", "content": content}], logged=True, between="\n\n"
    )
    return message.content


def _messages(item: Any, logged: bool, between: str) -> list[Message]:
    if not isinstance(item, dict):
        raise ValueError('should be a mapping, such as {"role": "user", "content": "..."}')
    if "role" not in item:
        item = _with_role(item)
    if (role := _ROLES.get(str(item["role"]).strip().lower())) is None:
        raise ValueError(f'has the role "{item["role"]}". Use system, user, assistant or tool.')
    role = "system" if logged and role == "developer" else role
    content = first_of(item, "content", "parts", "refusal")
    calls = tuple(map(read_call, _listed_calls(item)))
    for call in () if logged else _listed_calls(item):
        _refuse_unread_keys(call, "tool_call")
    if content is None and not calls and not (role != "user" and "content" in item):
        raise ValueError('has no "content"')
    pieces = _result_pieces(content, logged) if role == "tool" else _pieces(content, logged)
    if logged and role == "user" and content == []:
        pieces.append(UNSEEN)  # Instrumentations leave out a message's parts if one is an image.
    if item.get("audio"):
        pieces.append(_unsendable("audio", logged))
    results = [piece for piece in pieces if isinstance(piece, Message)]
    if pieces and len(results) == len(pieces):
        return results
    if not pieces and not calls and isinstance(content, list) and role == "assistant":
        return []
    message = _message(
        role,
        pieces,
        between,
        tool_calls=calls or tuple(piece for piece in pieces if isinstance(piece, ToolCall)),
        tool_call_id=str(item.get("tool_call_id") or ""),
        name=str(item.get("name") or ""),
        phase="" if logged else str(item.get("phase") or ""),
        cache=() if logged else _cache_marks(item, content),
    )
    return [*results, message]


def _cache_marks(holder: Mapping[str, Any], content: Any) -> tuple[tuple[int, str], ...]:
    """Each `cache_control`, or Bedrock's `cachePoint`, with how many of the blocks follow it."""
    marks: list[Any] = []
    for part in content if isinstance(content, list) else [content]:
        if (kind := kind_of(part)) == "cachePoint":
            marks[-1:] = [{**part[kind], "type": "ephemeral"}]
        elif kind not in (*THOUGHTS, *_RESULTS):
            marks.append(part.get("cache_control") if kind else None)
    marks += [call.get("cache_control") for call in _listed_calls(holder)]
    if own := holder.get("cache_control"):
        marks[-1:] = [own]
    return tuple((after, dump_json(mark)) for after, mark in enumerate(marks[::-1]) if mark)


def _with_role(item: dict[str, Any]) -> dict[str, Any]:
    """A LangChain or ShareGPT message, or a Responses item, as a chat message."""
    item = _opened(item, "kwargs", "data")
    kind = item.get("type")
    if "from" in item:
        return {"role": item["from"], "content": item.get("value")}
    if kind == "AIMessageChunk":
        return {**item, "role": "assistant"}
    if kind in _ROLES:
        return {**item, "role": kind}
    if kind is None and "parts" in item:
        return {**item, "role": "user"}
    if kind is None:
        raise ValueError('has no "role"')
    return {"role": "assistant", "content": [item]}


def _message(role: str, pieces: list[_Piece], between: str = "\n", **rest: Any) -> Message:
    parts = [piece for piece in pieces if isinstance(piece, str | Attachment)]
    if len(parts) == 1 and isinstance(parts[0], str):
        return Message(role, parts[0], **rest)
    return Message(role, "", **rest).with_parts(parts, between)


def _pieces(content: Any, logged: bool) -> list[_Piece]:
    if isinstance(content, str):
        return [content]
    if content is None or content == []:
        return []
    parts = content if isinstance(content, list) else [content]
    if not any(map(kind_of, parts)) and not all(isinstance(part, str) for part in parts):
        return [_text(content)]
    if isinstance(content, dict) and kind_of(content) not in _KINDS:
        return [_text(content)]
    return [piece for part in parts if (piece := _piece(part, logged)) is not None]


def _result_pieces(content: Any, logged: bool) -> list[_Piece]:
    """Read a tool's output. It is sent as JSON, unless it is a list of message parts."""
    if isinstance(content, list) and content and all(kind_of(part) in _KINDS for part in content):
        return _pieces(content, logged)
    return [] if content is None else [_text(content)]


def kind_of(part: Any) -> str:
    """A part's `type` or, for Gemini and Bedrock, the key that it is under."""
    if not isinstance(part, dict):
        return ""
    if part.get("thought") is True:
        return "thinking"
    if isinstance(part.get("type"), str):
        return str(part["type"])
    nested = (key for key, value in part.items() if key in _KINDS and isinstance(value, dict))
    return next(nested, "text" if isinstance(part.get("text"), str) else "")


def _piece(part: Any, logged: bool) -> _Piece | None:
    if isinstance(part, str):
        return part
    if (kind := kind_of(part)) in THOUGHTS:
        return None
    if not logged:
        _refuse_unread_keys(part, kind)
    if kind in TEXTS:
        if (text := first_of(part, *_WORDS)) is None:
            raise ValueError('has a text part with no "text"')
        return _text(text)
    if kind in CALLS:
        return read_call(part)
    if kind in _RESULTS:
        return _result(_opened(part, kind), logged)
    if kind in _IMAGES or kind in _FILES:
        return _attachment(part, kind, logged)
    return _unsendable(f'a part of the type "{kind or next(iter(part), "")}"', logged)


def _refuse_unread_keys(part: Mapping[str, Any], kind: str) -> None:
    """Refuse a key of a part that would not be sent, such as a misspelt `arguments`."""
    known = next((keys for kinds, keys in _KEYS_OF_PARTS.items() if kind in kinds), None)
    wrappers = ("function", "custom", *CALLS) if kind in CALLS else (kind,)
    for key, value in _opened(_opened(part, *wrappers), "source").items():
        is_read = not known or key in (*known, "cache_control") or RECORD_KEEPING.search(str(key))
        if not is_read and value not in (None, "", [], {}):
            raise ValueError(f'has "{key}" in its {kind}, which cannot be sent. Mend or remove it.')


def _result(result: dict[str, Any], logged: bool) -> Message:
    if (result.get("is_error") or result.get("status") == "error") and not logged:
        raise ValueError(
            "marks a tool result as an error, which cannot be sent: say so in its text"
        )
    content = first_of(result, *_OUTPUTS)
    return _message(
        "tool",
        _result_pieces(content, logged),
        cache=() if logged else _cache_marks(result, content),
        tool_call_id=str(first_of(result, *_CALL_IDS) or ""),
        name=str(first_of(result, *_TOOL_NAMES) or ""),
    )


def _attachment(part: dict[str, Any], kind: str, logged: bool) -> Attachment:
    found = _opened(_opened(part, kind), "source")
    url = first_of(found, *_URLS) or ""
    data = first_of(found, *_DATA) or ""
    if not isinstance(url, str) or not isinstance(data, str) or found.get("type") == "text":
        return _unsendable("a document that is no image or PDF", logged)
    if data.startswith(("data:", "http:", "https:")):
        url, data = data, ""
    name = str(first_of(found, *_FILE_NAMES) or "")
    media_type = first_of(found, *_MEDIA_TYPES)
    if header := _DATA_URL.match(url):
        media_type, data, url = header[1], url[header.end() :], ""
    if not data and not url:
        return _unsendable("a file that only its vendor holds", logged)
    if not media_type:
        path = f"file.{found['format']}" if "format" in found else url.partition("?")[0] or name
        usual = "image/jpeg" if kind in _IMAGES else "application/pdf"
        media_type = mimetypes.guess_type(path)[0] or usual
    if not can_attach(media_type):
        return _unsendable(f"a file of the type {media_type}", logged)
    return Attachment(media_type, data, url, name, str(found.get("detail") or ""))


def attachment_at(url: str, like: Attachment) -> Attachment:
    """The file at a `data:` or web address. Raises a ValueError for any other."""
    if not url.startswith(("data:", "http://", "https://", "s3://", "gs://")):
        raise ValueError(f'attaches "{url[:60]}", which is neither a URL nor a file:// value')
    kind = "image" if like.media_type.startswith("image/") else "file"
    return _attachment({"url": url, "detail": like.detail, "name": like.name}, kind, False)


def can_attach(media_type: str) -> bool:
    return media_type.startswith("image/") or media_type == "application/pdf"


def _unsendable(what: str, logged: bool) -> Attachment:
    if logged:
        return UNSEEN
    raise ValueError(
        f"holds {what}, which cannot be sent. Text, images, PDFs, tool calls and their results can."
    )


def _paired(messages: list[Message]) -> Iterator[Message]:
    """Gives an id to the calls and results that their vendor matches by name and order."""
    waiting: list[ToolCall] = []
    for index, message in enumerate(messages):
        if message.tool_calls:
            waiting = [
                call if call.id else replace(call, id=f"call_{index}_{position}")
                for position, call in enumerate(message.tool_calls)
            ]
            yield replace(message, tool_calls=tuple(waiting))
        elif message.role == "tool" and (call := _answered(message, waiting)):
            waiting.remove(call)
            yield replace(message, tool_call_id=call.id)
        else:
            yield message


def _answered(result: Message, waiting: list[ToolCall]) -> ToolCall | None:
    if result.tool_call_id:
        return next((call for call in waiting if call.id == result.tool_call_id), None)
    return next((call for call in waiting if result.name in ("", call.name)), None)


def _opened(holder: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """The mapping with what it nests under one of these keys brought to its top."""
    for key in keys:
        if isinstance(holder.get(key), dict):
            return {**{k: v for k, v in holder.items() if k != key}, **holder[key]}
    return dict(holder)


def _text(value: Any) -> str:
    if isinstance(value, bool | dict | list):
        return dump_json(value)
    return str(value)
