"""The one reader of vendors' responses, whether a client, the tap or a log received them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from backslide.core.errors import EndpointError
from backslide.core.jsontext import first_of, text_or_json
from backslide.core.messages import read_call, read_calls
from backslide.core.types import CallUsage, Reply
from backslide.core.wire import count, ended, error_in, message_of, stated_cost

Format = Literal["chat", "responses", "messages", "converse", "gemini", "ollama"]

_SOURCES = ("citations", "search_results", "groundingMetadata", "grounding_metadata", "annotations")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_RESPONSES_CALLS = ("function_call", "custom_tool_call")
_MESSAGES_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_CONVERSE_INPUT = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")


@dataclass(frozen=True, slots=True)
class Parsed:
    """What one response holds."""

    reply: Reply
    said: list[Any]
    """The model's messages or items, exactly as they must be sent back to it."""
    reason: Any
    """Why it ended, in its vendor's word."""
    searched: bool = False
    """The model drew on something that the response does not hold, such as a web search."""
    whole: bool = True
    """False where nothing shows that the model had finished."""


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


def parse_response(body: Any, form: Format | None = None) -> Parsed:
    """A response as it stands, however it ended. Raises a ValueError if it cannot be read."""
    if (form := form or format_of(body)) is None:
        raise ValueError("it is in no vendor's format")
    try:
        return _READERS[form](body)
    except (AttributeError, LookupError, TypeError, OverflowError):
        raise ValueError(f'it holds no whole reply in the "{form}" format') from None


def read_response(body: Any, form: Format | None = None) -> Parsed:
    """A live response, with its reply's `finish` set.

    Raises an EndpointError if it reports an error or ended for an unknown reason, and a ValueError
    if it cannot be read or has not ended.
    """
    if error := error_in(body):
        raise EndpointError(f"it reported an error: {message_of(error) or text_or_json(error)}")
    parsed = parse_response(body, form)
    reply = ended(parsed.reply, parsed.reason)
    if not parsed.whole and reply.finish == "stop" and reply.tool_calls == parsed.reply.tool_calls:
        raise ValueError("nothing shows that the model had finished")
    return parsed if reply is parsed.reply else replace(parsed, reply=reply)


def names_sources(*holders: dict[str, Any]) -> bool:
    return any(holder.get(key) for holder in holders for key in _SOURCES)


def _chat(body: Any) -> Parsed:
    choice, usage = body["choices"][0], body.get("usage")
    if "delta" in choice and "message" not in choice:
        raise ValueError("it is one chunk of a stream, and no whole reply")
    reason = first_of(choice, "finish_reason", "finishReason")
    message = choice.get("message") or ({"content": choice["text"]} if "text" in choice else {})
    content = message.get("content") or ""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else _listed(content)
    parts = [part for part in parts if part["type"] not in _THOUGHTS]
    refusals = (holder.get("refusal") for holder in (message, *parts))
    reasoned = bool(message.get("reasoning") or message.get("reasoning_content"))
    billed, answer = _chat_output_tokens(usage, reasoned=reasoned)
    cached = count(usage, "prompt_tokens_details", "cached_tokens")
    reply = Reply(
        text="".join(part["text"] for part in parts if part["type"] != "refusal"),
        tool_calls=read_calls(message),
        refusal="".join(map(str, filter(None, refusals))) or None,
        input_tokens=count(usage, "prompt_tokens") or None,
        output_tokens=answer,
        billed_output_tokens=billed or None,
        cached_input_tokens=cached or count(usage, "prompt_cache_hit_tokens") or None,
    )
    meant_empty = reason and message.keys() & {"role", "content"}
    return Parsed(
        _with_usage(reply, "chat", body, usage),
        [{key: value for key, value in message.items() if value is not None}],
        reason,
        searched=names_sources(body, choice, message),
        whole=bool(reply.text or reply.tool_calls or reply.refusal or meant_empty),
    )


def _chat_output_tokens(usage: Any, *, reasoned: bool) -> tuple[int, int | None]:
    """Those that are billed, and those of the answer alone."""
    completion, prompt = count(usage, "completion_tokens"), count(usage, "prompt_tokens")
    thought = count(usage, "completion_tokens_details", "reasoning_tokens")
    # xAI and Gemini leave reasoning out of the completion's tokens.
    if prompt and (billed := count(usage, "total_tokens") - prompt) > completion:
        return billed, completion or None
    if thought > completion:
        return completion + thought, completion or None
    return completion, _answer_tokens(completion, thought, reasoned=reasoned)


def _responses(body: Any) -> Parsed:
    status, items, usage = body.get("status"), _listed(body["output"]), body.get("usage")
    kinds = [item.get("type", "message") for item in items]
    messages = [item for item in items if item.get("type", "message") == "message"]
    answers = [message for message in messages if message.get("phase") != "commentary"]
    asides = [_joined([message], "text") for message in messages if message not in answers]
    billed = count(usage, "output_tokens")
    thought = count(usage, "output_tokens_details", "reasoning_tokens")
    reply = Reply(
        text=_joined(answers, "text"),
        tool_calls=tuple(read_call(item) for item in items if item.get("type") in _RESPONSES_CALLS),
        refusal=_joined(messages, "refusal") or None,
        interim=tuple(filter(None, asides)),
        input_tokens=count(usage, "input_tokens") or None,
        output_tokens=_answer_tokens(billed, thought, reasoned=False),
        billed_output_tokens=billed or None,
        cached_input_tokens=count(usage, "input_tokens_details", "cached_tokens") or None,
    )
    hosted = set(kinds) - {"message", "reasoning", *_RESPONSES_CALLS}
    unfinished = any(m.get("status") in ("incomplete", "in_progress") for m in messages)
    return Parsed(
        _with_usage(reply, "responses", body, usage, kinds.count("web_search_call")),
        items,
        (body.get("incomplete_details") or {}).get("reason") or status,
        searched=bool(hosted) or names_sources(*(p for m in messages for p in m["content"])),
        whole=status == "completed" and bool(items) and not unfinished,
    )


def _joined(messages: list[Any], key: str) -> str:
    """The text, or the refusals, of messages in the Responses format."""
    kind = "output_text" if key == "text" else "refusal"
    parts = [part for message in messages for part in _listed(message["content"])]
    return "".join(part[key] for part in parts if part["type"] == kind)


def _messages(body: Any) -> Parsed:
    blocks, reason, usage = _listed(body["content"]), body["stop_reason"], body.get("usage")
    kinds = {block["type"] for block in blocks}
    billed = count(usage, "output_tokens")
    thought = count(usage, "output_tokens_details", "thinking_tokens")
    explanation = (body.get("stop_details") or {}).get("explanation")
    reply = Reply(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        tool_calls=tuple(read_call(block) for block in blocks if block["type"] == "tool_use"),
        refusal=str(explanation) if explanation and reason == "refusal" else None,
        input_tokens=sum(count(usage, name) for name in _MESSAGES_INPUT) or None,
        output_tokens=_answer_tokens(billed, thought, reasoned=not kinds.isdisjoint(_THOUGHTS)),
        billed_output_tokens=billed or None,
        cached_input_tokens=count(usage, "cache_read_input_tokens") or None,
    )
    return Parsed(
        _with_usage(reply, "messages", body, usage),
        [{"role": "assistant", "content": blocks}],
        reason,
        searched=bool(kinds - {"text", "tool_use", *_THOUGHTS}) or names_sources(*blocks),
        whole=bool(reason),
    )


def _converse(body: Any) -> Parsed:
    message, reason, usage = body["output"]["message"], body.get("stopReason"), body.get("usage")
    blocks, billed = _listed(message["content"]), count(usage, "outputTokens")
    kinds = {key for block in blocks for key in block}
    texts = (p for b in blocks for p in b.get("citationsContent", {}).get("content", [b]))
    reply = Reply(
        text="".join(part.get("text", "") for part in texts),
        tool_calls=tuple(read_call(block) for block in blocks if "toolUse" in block),
        input_tokens=sum(count(usage, name) for name in _CONVERSE_INPUT) or None,
        output_tokens=_answer_tokens(billed, 0, reasoned="reasoningContent" in kinds),
        billed_output_tokens=billed or None,
        cached_input_tokens=count(usage, "cacheReadInputTokens") or None,
    )
    searched = bool(kinds - {"text", "toolUse", "reasoningContent"})
    reply = _with_usage(reply, "converse", body, usage)
    return Parsed(reply, [message], reason, searched, whole=bool(reason))


def _gemini(body: Any) -> Parsed:
    """Google's Python SDK gives the same keys in snake case."""
    body = _camel(body)
    usage, blocked = _camel(body.get("usageMetadata")), _camel(body.get("promptFeedback"))
    candidate = {} if "blockReason" in blocked else _camel(body["candidates"][0])
    content = candidate.get("content", {})
    parts = [_camel(part) for part in content.get("parts") or () if not part.get("thought")]
    written = count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount")
    reply = Reply(
        text="".join(part.get("text", "") for part in parts),
        tool_calls=tuple(read_call(part) for part in parts if "functionCall" in part),
        refusal=blocked.get("blockReason"),
        input_tokens=count(usage, "promptTokenCount") or None,
        billed_output_tokens=written or None,
        cached_input_tokens=count(usage, "cachedContentTokenCount") or None,
    )
    reason = "content_filter" if reply.refusal else candidate.get("finishReason")
    searches = len(_camel(candidate.get("groundingMetadata")).get("webSearchQueries", ()))
    unread = any(part.keys().isdisjoint({"text", "functionCall"}) for part in parts)
    reply = _with_usage(reply, "gemini", body, usage, searches)
    return Parsed(reply, [content], reason, unread or names_sources(candidate), bool(reason))


def _camel(holder: Any) -> dict[str, Any]:
    """A mapping's set values, with `finish_reason` as `finishReason`."""
    return {
        key[:1] + key.title().replace("_", "")[1:] if "_" in key else key: value
        for key, value in (holder or {}).items()
        if value is not None
    }


def _ollama(body: Any) -> Parsed:
    message = body.get("message") or {"content": body["response"]}
    reply = Reply(
        text=message["content"] or "",
        tool_calls=read_calls(message),
        input_tokens=count(body, "prompt_eval_count") or None,
        billed_output_tokens=count(body, "eval_count") or None,
    )
    reply = _with_usage(reply, "ollama", body, None)
    return Parsed(reply, [message], body.get("done_reason"), whole=body["done"] is True)


def _with_usage(reply: Reply, form: Format, body: Any, usage: Any, searches: int = 0) -> Reply:
    """The reply with its model, and with all that its price depends on."""
    raw = usage if isinstance(usage, dict) else {}
    tier = (
        first_of(body, "service_tier", "serviceTier")
        or first_of(raw, "service_tier", "serviceTier")
        or ""
    )
    used = CallUsage(
        model=sys.intern(str(first_of(body, "model", "modelVersion") or "")),
        input_tokens=reply.input_tokens,
        output_tokens=reply.billed_output_tokens,
        cached_tokens=reply.cached_input_tokens or 0,
        web_searches=searches,
        tier=str(tier.get("type") if isinstance(tier, dict) else tier).lower(),
        cost=stated_cost(raw),
        format=form,
        raw=raw,
    )
    return replace(reply, model=used.model, cost=used.cost, usage=(used,))


def _answer_tokens(billed: int, thought: int, *, reasoned: bool) -> int | None:
    """The tokens of the answer alone, where the endpoint tells them apart from reasoning."""
    if not billed or thought > billed or (reasoned and not thought):
        return None
    return billed - thought


def _listed(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError("a list was expected")
    return value


_READERS: dict[Format, Callable[[Any], Parsed]] = {
    "chat": _chat,
    "responses": _responses,
    "messages": _messages,
    "converse": _converse,
    "gemini": _gemini,
    "ollama": _ollama,
}
