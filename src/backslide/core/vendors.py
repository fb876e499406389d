"""The one reader of replies: a vendor's response, or a message from a log or a framework."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from backslide.core.errors import EndpointError
from backslide.core.jsontext import text_or_json
from backslide.core.messages import (
    CALLS,
    TEXTS,
    THOUGHTS,
    is_part,
    kind_of,
    read_call,
    read_calls,
    read_messages,
)
from backslide.core.types import Message, Reply
from backslide.core.wire import REASON_KEYS, ended, error_in, message_of, read_usage

Format = Literal["chat", "responses", "messages", "converse", "gemini", "ollama"]

_SOURCES = {"citations", "search_results", "groundingMetadata", "grounding_metadata", "annotations"}
_REASONING = ("reasoning", "reasoning_content", "thinking")
_LANGCHAINS = ("ai", "AIMessageChunk")
"""Only LangChain names a message's speaker under `type`."""
_MCP = ("mcp_call", "mcp_tool_use")
_READ = {*TEXTS, *CALLS, *THOUGHTS}
"""A part of any other kind is something that the model drew on, such as a search."""


@dataclass(frozen=True, slots=True)
class Parsed:
    """What one response holds."""

    reply: Reply
    items: list[Any]
    """The model's messages or items, exactly as they must be sent back to it."""
    reason: Any
    """Why it ended, in its vendor's word."""
    searched: bool = False
    """The model drew on something that the response does not hold, such as a web search."""


def format_of(body: Any) -> Format | None:
    """The format of a vendor's whole response. None for any other value."""
    match body:
        case {"choices": [{"message": dict()}, *_]} | {"choices": [{"finish_reason": _}, *_]}:
            return "chat"
        case {"object": "chat.completion" | "chat.completion.chunk" | "text_completion"}:
            return "chat"
        case {"object": "response", "output": list()}:
            return "responses"
        case {"role": "assistant", "content": list(), "stop_reason": _}:
            return "messages"
        case {"output": {"message": {"role": "assistant", "content": list()}}}:
            return "converse"
        case {"candidates": [{"content": {"parts": _} | {"role": _}} | {"finishReason": _}, *_]}:
            return "gemini"
        case {"candidates": [{"finish_reason": _}, *_]} | {"promptFeedback": {"blockReason": _}}:
            return "gemini"
        case {"prompt_feedback": {"block_reason": str()}}:
            return "gemini"
        case {"done": bool(), "message": {"role": _}} | {"done": bool(), "model": _, "response": _}:
            return "ollama"
    return None


def parse_response(body: Any, form: Format | None = None, seconds: float | None = None) -> Parsed:
    """A response as it stands, however it ended. Raises a ValueError if it cannot be read."""
    if (form := form or format_of(body)) is None:
        raise ValueError("it is in no vendor's format")
    try:
        return _parsed(_camel(body) if form == "gemini" else body, form, seconds)
    except (AttributeError, LookupError, TypeError, OverflowError):
        raise ValueError(f'it holds no whole reply in the "{form}" format') from None


def read_response(body: Any, form: Format | None = None, seconds: float | None = None) -> Parsed:
    """A live response, with its reply's `finish` set.

    Raises an EndpointError if it reports an error or ended for an unknown reason, and a ValueError
    if it cannot be read or has not ended.
    """
    if error := error_in(body):
        raise EndpointError(f"it reported an error: {message_of(error) or text_or_json(error)}")
    parsed = parse_response(body, form, seconds)
    reply = ended(parsed.reply, parsed.reason)
    if reply is parsed.reply and not _is_whole(parsed, body, form or format_of(body)):
        raise ValueError("nothing shows that the model had finished")
    return parsed if reply is parsed.reply else replace(parsed, reply=reply)


def _names_sources(*holders: dict[str, Any]) -> bool:
    return any(holder[key] for holder in holders for key in holder.keys() & _SOURCES)


def _parsed(body: Any, form: Format, seconds: float | None) -> Parsed:
    """Each format is a list of parts, an ending and a usage. They differ in where those stand."""
    items, parts, ending = _opened(body, form)
    kinds = [_kind(part, form) for part in parts]
    holder = items[0] if form in ("chat", "ollama") else {"parts": parts}
    refusals = (one.get("refusal") for one in (ending, *items, *parts))
    asides = [part for part in parts if part.get("phase") == "commentary"]
    # In the Responses format, an item of reasoning may stand for no tokens at all.
    has_thoughts = form != "responses" and any(kind in THOUGHTS for kind in kinds)
    reasoned = has_thoughts or any(item.get(key) for item in items for key in _REASONING)
    queries = _camel(ending.get("groundingMetadata")).get("webSearchQueries", ())
    searches = kinds.count("web_search_call") + len(queries)
    used, answer_tokens = read_usage(body, form, searches, reasoned=reasoned)
    reply = Reply(
        text="".join(_text(part) for part in parts if part not in asides),
        tool_calls=read_calls(holder),
        refusal="".join(map(str, filter(None, refusals))) or None,
        interim=tuple(filter(None, map(_text, asides))),
        model=used.model,
        input_tokens=used.input_tokens,
        output_tokens=answer_tokens,
        billed_output_tokens=used.output_tokens,
        cached_input_tokens=used.cached_tokens or None,
        seconds=seconds,
        cost=used.cost,
        usage=(used,),
        hosted=tuple(read_call(part) for part in parts if kind_of(part) in _MCP),
    )
    searched = not _READ.issuperset(kinds) or _names_sources(body, ending, *items, *parts)
    return Parsed(reply, items, reason_in(ending), searched)


def _opened(body: Any, form: Format) -> tuple[list[Any], list[Any], dict[str, Any]]:
    """The model's messages or items, their parts, and the mapping that says how they ended."""
    match form:
        case "chat":
            choice = body["choices"][0]
            if "delta" in choice and "message" not in choice:
                raise ValueError("it is one chunk of a stream, and no whole reply")
            message = choice.get("message") or (
                {"content": choice["text"] or ""} if "text" in choice else {}
            )
            message = {key: value for key, value in message.items() if value is not None}
            content = message.get("content") or ""
            parts = (
                [{"type": "text", "text": content}]
                if isinstance(content, str)
                else _listed(content)
            )
            return [message], parts, choice
        case "responses":
            items, cause = _listed(body["output"]), body.get("incomplete_details") or {}
            ending = {"stop_reason": cause.get("reason") or body.get("status")}
            return items, [part for item in items for part in _parts_of_item(item)], ending
        case "messages":
            blocks, ending = _listed(body["content"]), {"stop_reason": body["stop_reason"]}
            if body["stop_reason"] == "refusal":
                ending["refusal"] = (body.get("stop_details") or {}).get("explanation")
            return [{"role": "assistant", "content": blocks}], blocks, ending
        case "converse":
            message = body["output"]["message"]
            return [message], _listed(message["content"]), body
        case "gemini":
            if blocked := _camel(body.get("promptFeedback")).get("blockReason"):
                return [{}], [], {"stop_reason": "content_filter", "refusal": blocked}
            candidate = _camel(body["candidates"][0])
            content = candidate.get("content", {})
            return [content], content.get("parts") or [], candidate
        case "ollama":
            message = body.get("message") or {"content": body["response"]}
            return [message], [{"text": message["content"] or ""}], body


def _parts_of_item(item: dict[str, Any]) -> list[Any]:
    """In the Responses format, a message's parts share its phase. Any other item is one part."""
    if item.get("type", "message") != "message":
        return [item]
    return [{**part, "phase": item.get("phase")} for part in _listed(item["content"])]


def _kind(part: dict[str, Any], form: Format) -> str:
    """A part of a new kind is passed over. A garbled one is an error, as it may be the answer."""
    if kind := kind_of(part):
        if form == "chat" and kind not in (*_READ, "refusal") and "text" not in part:
            raise TypeError("a chat message has no parts but its answer")
        return kind
    if form not in ("gemini", "converse") or any(part.get(key) is not None for key in _READ):
        raise TypeError("a part has no kind")
    return ""


def _text(part: dict[str, Any]) -> Any:
    """What a part adds to the answer. Bedrock nests a text that has citations."""
    if cited := part.get("citationsContent"):
        return "".join(map(_text, cited.get("content", ())))
    if (kind := kind_of(part)) in THOUGHTS or kind == "refusal":
        return ""
    return part["text"] if kind in TEXTS else part.get("text") or ""


def _is_whole(parsed: Parsed, body: Any, form: Format | None) -> bool:
    """Whether anything shows that the model had finished. Many chat servers give no reason."""
    reply, items = parsed.reply, parsed.items
    if form == "chat":
        is_meant_empty = parsed.reason and items[0].keys() & {"role", "content"}
        return bool(reply.text or reply.tool_calls or reply.refusal or is_meant_empty)
    if form == "responses":
        states = [item.get("status") for item in items if item.get("type", "message") == "message"]
        is_open = "incomplete" in states or "in_progress" in states
        return body.get("status") == "completed" and bool(items) and not is_open
    return body.get("done") is True if form == "ollama" else bool(parsed.reason)


def _camel(holder: Any) -> dict[str, Any]:
    """A mapping's set values, with `finish_reason` as `finishReason`. Google's SDK writes both."""
    return {
        key[:1] + key.title().replace("_", "")[1:] if "_" in key else key: value
        for key, value in (holder or {}).items()
        if value is not None
    }


def _listed(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError("a list was expected")
    return value


def open_reply(value: Any) -> Parsed | None:
    """A logged response, message or list of parts. Raises a ValueError.

    None for any other value, which is then the model's own JSON.
    """
    if format_of(value):
        parsed = parse_response(value)
        if parsed.items == [{}] and not parsed.reason:
            raise ValueError("the output is a completion that holds no reply")
        return parsed
    if (items := _logged_items(value)) is None:
        return None
    messages = read_messages(items, logged=True, between="")
    contents = (item.get("content") or item.get("parts") for item in items)
    parts = (part for content in contents if isinstance(content, list) for part in content)
    around = (value, *items[::-1], *(item.get("response_metadata") for item in items[::-1]), *parts)
    holders = [one for one in around if isinstance(one, dict)]
    refusals = (
        h.get("refusal") or (h.get("type") == "refusal" and h.get("content")) for h in holders
    )
    reply = replace(last_turn(messages), refusal=next(map(str, filter(None, refusals)), None))
    has_files = any(message.attachments for message in messages)
    return Parsed(reply, items, reason_in(*holders), has_files or _names_sources(*holders))


def is_conversation(value: Any) -> bool:
    """Whether this is a list of messages that ends with the model's, as an agent's state does."""
    return bool(isinstance(value, list) and value and (is_reply(value[-1]) or _is_step(value[-1])))


def reason_in(*holders: Any) -> Any:
    """Why a reply ended, by the first of these mappings that says."""
    places = (one for one in holders if isinstance(one, dict))
    return next((one[key] for one in places for key in REASON_KEYS if one.get(key)), None)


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


def _logged_items(value: Any) -> list[Any] | None:
    match value:
        case {"message": message} if is_reply(message):
            return [message]
        case {"generations": [[{"message": message}, *_], *_]} | {"lc": 1, "kwargs": message}:
            return _logged_items(message)
        case dict() if is_reply(value):
            return [{"content": value.get("parts"), **value}]
        case {"type": "function_call", "call_id": _}:
            return [value]
        case [_, *_] if all(is_reply(item) or _is_step(item) for item in value):
            return list(value)
        case [_, *_] if all(map(is_part, value)):
            return [{"role": "assistant", "content": value}]
    return None


def is_reply(value: Any) -> bool:
    """Whether this is one message of a model's."""
    if not isinstance(value, dict) or not value.keys() & {"content", "parts", "tool_calls"}:
        return False
    speakers = ("assistant", "model", *_LANGCHAINS) if "role" in value else _LANGCHAINS
    return value.get("role", value.get("type")) in speakers


def _is_step(item: Any) -> bool:
    """A tool's result, or an item of the Responses API that is no message."""
    if not isinstance(item, dict):
        return False
    is_item = str(item.get("type")).endswith(("reasoning", "_call", "_call_output", "list_tools"))
    return item.get("role") == "tool" or (is_item and bool(item.keys() & {"id", "call_id"}))
