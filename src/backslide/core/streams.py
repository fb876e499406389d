"""The one joiner of streams. It makes the body that the server would have sent unstreamed."""

from __future__ import annotations

import base64
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from backslide.core.jsontext import first_of, json_or, parse_json, value_at
from backslide.core.vendors import format_of
from backslide.core.wire import error_in

Body = dict[str, Any]

_DONE = "[DONE]"
_EVENTS = re.compile(r"\s*(?:(?:event|id|retry|):.*\s+)*data:")
_DATA_STREAM = re.compile(r'[0-9a-k]:["{\[]')
_DATA_PARTS = {"9": "tool-input-available", "a": "tool-output-available", "d": "finish"}
_SIGNALS = ("start", "ping", "heartbeat", "done", "end", "close", "complete")
"""Events whose text is no part of the reply."""
_NAMES = ("role", "id", "type", "name", "finish_reason")
"""Some servers repeat these in every chunk."""


class CutShort(ValueError):
    def __init__(self) -> None:
        super().__init__("its stream stopped before the end")


def join_stream(data: bytes, path: str | None = None) -> Body | None:
    """A stream's whole body, or None if this is no stream. See `join_chunks`."""
    if b":message-type" in data[:256] and data[0] == 0:
        return join_chunks(list(_bedrock_chunks(data)))
    text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    if _EVENTS.match(text):
        return join_chunks(list(_event_chunks(text)), path)
    lines = [line for line in text.split("\n") if line.strip()]
    if lines and _DATA_STREAM.match(lines[0]):
        return join_chunks([_data_part(line) for line in lines])
    if len(lines) > 1 and isinstance(_json_or_text(lines[0]), dict):
        return join_chunks([parse_json(line) for line in lines], path)
    # Without `alt=sse`, Gemini streams one JSON array.
    chunks = _json_or_text(text) if text.startswith("[") else None
    return join_chunks(chunks) if chunks and format_of(chunks[0]) == "gemini" else None


def join_chunks(chunks: list[Any], path: str | None = None) -> Body:
    """The vendor's whole response, or `{"error": ...}` if any chunk is an error.

    A stream in no vendor's format gives an application's answer, with its text under `output`.
    `path` says where a chunk of such a stream holds its text. Raises a ValueError.
    """
    if error := next(filter(None, map(_error_of, chunks)), None):
        return {"error": error}
    objects = [chunk for chunk in chunks if isinstance(chunk, dict)]
    kinds = {str(chunk.get("type")) for chunk in objects}
    try:
        if any("choices" in chunk for chunk in objects):
            return _chat(objects, done=_DONE in chunks)
        if any(kind.startswith("response.") for kind in kinds):
            return _responses(objects)
        if "message_start" in kinds:
            return _messages(objects)
        if any("messageStart" in chunk for chunk in objects):
            return _converse(objects)
        if any(format_of(chunk) == "gemini" for chunk in objects):
            return _gemini(objects)
        if any(format_of(chunk) == "ollama" for chunk in objects):
            return _ollama(objects)
        if kinds & {"text-delta", "tool-input-available"}:
            return _ai_sdk(objects)
    except (AttributeError, LookupError, TypeError):
        raise ValueError("its stream has a chunk that cannot be read") from None
    return _own_format([chunk for chunk in chunks if chunk != _DONE], path)


def _event_chunks(text: str) -> Iterator[Any]:
    """The data of each server-sent event."""
    for event in text.split("\n\n"):
        data = "\n".join(re.findall(r"(?m)^data: ?(.*)", event))
        name, chunk = "".join(re.findall(r"(?m)^event: ?(.*)", event)), _json_or_text(data)
        if name == "error":
            yield {"error": _error_of(chunk) or data or "an error event"}
        elif chunk and (name not in _SIGNALS or isinstance(chunk, dict)):
            yield chunk


def _bedrock_chunks(data: bytes) -> Iterator[Any]:
    """Each frame is its two lengths, a checksum, headers, JSON and another checksum."""
    start = 0
    while start < len(data):
        size, headers_size = struct.unpack(">II", data[start : start + 8].ljust(8))
        if size < 16 or start + size > len(data):
            raise CutShort
        headers = data[start + 12 : start + 12 + headers_size]
        payload = _json_or_text(data[start + 12 + headers_size : start + size - 4].decode())
        if not (event := re.search(rb"(?s):event-type\x07\x00(.)(.*)", headers)):
            yield {"error": payload or "an exception"}
        elif (name := event[2][: ord(event[1])].decode()) == "chunk":
            yield parse_json(base64.b64decode(payload["bytes"]).decode())
        else:
            yield {name: payload}
        start += size


def _data_part(line: str) -> Body:
    """A line of the AI SDK's older data stream, as a chunk of its UI stream."""
    code, value = line[0], parse_json(line[2:])
    if code in "03":
        return {"type": "text-delta", "delta": value} if code == "0" else {"error": value or line}
    return {**value, "type": _DATA_PARTS[code]} if code in _DATA_PARTS else {}


def _json_or_text(text: str) -> Any:
    value = json_or(text)
    return value if isinstance(value, dict | list) else text


def _error_of(chunk: Any) -> Any:
    if not isinstance(chunk, dict):
        return None
    is_error = first_of(chunk, "type", "event") in ("error", "abort")
    raised = next((chunk for key in chunk if key.endswith("Exception")), None)
    return error_in(chunk) or (is_error and (chunk.get("errorText") or chunk)) or raised


def _merge(whole: Body, delta: Body) -> Body:
    """Add a delta: texts and lists grow, and list items with one `index` are one item."""
    for key, value in delta.items():
        had = whole.get(key)
        if isinstance(value, dict):
            whole[key] = _merge(had or {}, value)
        elif isinstance(value, list):
            items = whole[key] = had or []
            for item in value:
                index = item.get("index") if isinstance(item, dict) else None
                same = [one for one in items if index is not None and one.get("index") == index]
                if same and item.get("id") in (None, "", same[-1].get("id")):
                    _merge(same[-1], item)
                else:
                    items.append(item if index is None else _merge({}, item))
        elif isinstance(value, str) and had:
            whole[key] = had if key in _NAMES else had + value
        elif value is not None:
            whole[key] = value
    return whole


def _latest(chunks: list[Body]) -> Body:
    return {
        key: value for chunk in chunks for key, value in chunk.items() if value or value is False
    }


def _chat(chunks: list[Body], *, done: bool) -> Body:
    whole: Body = {}
    for chunk in chunks:
        _merge(whole, {"choices": [{"index": 0, **one} for one in chunk.get("choices") or ()]})
    for choice in whole["choices"]:
        if not (done or choice.get("finish_reason")):
            raise CutShort
        if "text" not in choice:
            choice["message"] = {"role": "assistant", **choice.pop("delta", {})}
            for call in choice["message"].get("tool_calls", ()):
                call.pop("index", None)
    return _latest(chunks) | whole | {"object": "chat.completion"}


def _responses(events: list[Body]) -> Body:
    ends = ("response.completed", "response.incomplete", "response.failed")
    if not (whole := [event["response"] for event in events if event.get("type") in ends]):
        raise CutShort
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    return {"object": "response", **whole[-1], "output": whole[-1].get("output") or items}


def _messages(events: list[Body]) -> Body:
    whole: Body = {}
    blocks: dict[int, Body] = {}
    for event in events:
        match event:
            case {"type": "message_start", "message": message}:
                whole = dict(message)
            case {"type": "content_block_start", "index": index, "content_block": block}:
                blocks[index] = dict(block)
            case {"type": "content_block_delta", "index": index, "delta": {"citation": citation}}:
                _merge(blocks[index], {"citations": [citation]})
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                _merge(blocks[index], delta)
            case {"type": "message_delta", "delta": delta}:
                usage = _latest([whole.get("usage") or {}, event.get("usage") or {}])
                whole |= {**delta, "usage": usage}
    if not whole.get("stop_reason"):
        raise CutShort
    for block in blocks.values():
        if arguments := block.pop("partial_json", None):
            block["input"] = _json_or_text(arguments)
    return {"role": "assistant", **whole, "content": list(blocks.values())}


def _converse(events: list[Body]) -> Body:
    blocks: dict[int, Body] = defaultdict(dict)
    for event in events:
        if piece := first_of(event, "contentBlockStart", "contentBlockDelta"):
            _merge(blocks[piece["contentBlockIndex"]], first_of(piece, "start", "delta") or {})
    for block in blocks.values():
        if call := block.get("toolUse"):
            call["input"] = _json_or_text(call.get("input") or "{}")
        if "text" in block.get("reasoningContent", ()):
            block["reasoningContent"] = {"reasoningText": block["reasoningContent"]}
    last = _latest(events)
    if "messageStop" not in last:
        raise CutShort
    message = {"role": "assistant", "content": list(blocks.values())}
    return {"output": {"message": message}, **last["messageStop"], **last.get("metadata", {})}


def _gemini(chunks: list[Body]) -> Body:
    firsts = [chunk["candidates"][0] for chunk in chunks if chunk.get("candidates")]
    parts = [part for first in firsts for part in first.get("content", {}).get("parts", ())]
    candidate = _latest(firsts) | {"content": {"role": "model", "parts": parts}}
    if firsts and "finishReason" not in candidate:
        raise CutShort
    return _latest(chunks) | {"candidates": [candidate]}


def _ollama(chunks: list[Body]) -> Body:
    if not chunks[-1].get("done"):
        raise CutShort
    said: Body = {}
    for chunk in chunks:
        _merge(said, {key: chunk.get(key) for key in ("message", "response", "thinking")})
    return chunks[-1] | said


def _ai_sdk(chunks: list[Body]) -> Body:
    by_type: dict[Any, list[Body]] = defaultdict(list)
    for chunk in chunks:
        by_type[chunk.get("type")].append(chunk)
    if not by_type["finish"]:
        raise CutShort
    outputs = [*by_type["tool-output-available"], *by_type["tool-output-error"]]
    results = {one["toolCallId"]: first_of(one, "output", "result", "errorText") for one in outputs}
    calls = [*by_type["tool-input-available"], *by_type["tool-input-error"]]
    return {
        "output": "".join(first_of(one, "delta", "textDelta") for one in by_type["text-delta"]),
        "tool_calls": [{**call, "result": results.get(call["toolCallId"])} for call in calls],
        "finish_reason": by_type["finish"][-1].get("finishReason"),
        "usage": by_type["finish"][-1].get("usage"),
    }


def _own_format(chunks: list[Any], path: str | None) -> Body:
    """Join a service's own stream: bare texts, or objects with their text at `path`."""
    objects = [chunk for chunk in chunks if isinstance(chunk, dict)]
    pieces = [value_at(chunk, path) for chunk in objects] if path and objects else chunks
    texts = [piece for piece in pieces if isinstance(piece, str)]
    if pieces is chunks and all(re.fullmatch(r'(?s)".*"', text) for text in texts):
        texts = [parse_json(text) for text in texts]
    if not texts or (not path and len(objects) > len(texts)):
        fields = ", ".join(_latest(objects)) or "no fields"
        raise ValueError(
            f"it is a stream whose chunks have {fields}. Name the field that holds each piece of "
            "text under the model's `output`"
        )
    beside = {key: value for key, value in _latest(objects).items() if key != path}
    return beside | {"output": "".join(texts)}
