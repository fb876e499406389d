"""What an application answers: text, or an envelope around it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from backslide.core.errors import EndpointError
from backslide.core.jsontext import first_of, scrub, text_or_json
from backslide.core.messages import read_call, read_messages
from backslide.core.replies import last_turn
from backslide.core.types import Passage, Reply, ToolCall
from backslide.core.vendors import format_of, read_response
from backslide.core.wire import REASON_KEYS, count, ended, stated_cost

_TEXTS = ("output", "text", "content")
_OURS = {*_TEXTS, "tool_calls", "finish_reason", "refusal", "role", "context", "usage", "error"}
_ABOUT_AN_ERROR = {"status", "code", "message", "detail", "reason", "ok", "type"}
_MUST_BE_READ = {"toolcall": "tool_calls", "finishreason": "finish_reason"}
"""Keys that can fail a reply, by their bare spelling."""
_CHAINS = ("answer", "result")
_RETRIEVED = ("context", "source_documents")


def is_envelope(value: Any) -> bool:
    """Whether this wraps a reply. Any other mapping is the reply itself, as JSON."""
    if not isinstance(value, dict) or not value:
        return False
    keys = value.keys()
    return (
        (keys <= _OURS and not keys <= {"context", "usage", "role"})
        or _error_of(value) is not None
        or _is_mcp_result(value)
        or ("output" in value and (isinstance(value["output"], str | None) or "steps" in value))
        or ("tool_calls" in map(_meant_by, keys) and not keys.isdisjoint(_TEXTS))
        or ("content" in value and value.get("role") == "assistant")
        or (not keys.isdisjoint(_CHAINS) and _are_documents(first_of(value, *_RETRIEVED)))
        or _is_conversation(value.get("messages"))
        or format_of(value) is not None
    )


def reply_of(value: Any, who: str) -> Reply:
    """Raises an EndpointError for an error that it reports, and for what is no reply."""
    try:
        if value is None:
            raise ValueError("it returned None; return the reply's whole text")
        reply = _opened(value, who) if is_envelope(value) else Reply(text_or_json(value))
        if isinstance(value, dict) and value.get("tool_calls") and not reply.tool_calls:
            reply = extras_of(value, reply)  # Read the calls even where the text's key is unknown.
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise EndpointError(scrub(f"{who} gave no usable reply: {error}")) from None
    says = isinstance(value, dict) and ("tool_calls" in value or _shows_its_turns(value))
    return replace(reply, text=scrub(reply.text), opaque=not (says or reply.tool_calls))


def _shows_its_turns(answer: Mapping[str, Any]) -> bool:
    return bool(format_of(answer)) or _is_conversation(first_of(answer, "steps", "messages"))


def raise_if_error(answer: Any, who: str) -> None:
    if isinstance(answer, dict) and (error := _error_of(answer)) is not None:
        others = answer.keys() - {*_OURS, *_ABOUT_AN_ERROR, "errors"}
        advice = " (if this object is the reply itself, return it under `output`)" if others else ""
        raise EndpointError(scrub(f"{who} reported an error: {text_or_json(error):.500}{advice}"))


def _error_of(answer: Mapping[str, Any]) -> Any:
    """What an answer says went wrong, in the forms that web frameworks, MCP and LangChain use."""
    for key, value in answer.items():
        match _bare(key), value:
            case "error" | "errormessage" | "exception" | "invalidtoolcall", _ if value:
                return value
            case ("success", False) | ("iserror", True):
                return answer
            case "statuscode", _ if re.fullmatch(r"[45]\d\d", str(value)):
                return answer
    status = str(first_of(answer, "status", "type", "code")).lower()
    failed = answer.get("ok") is False or re.fullmatch(r"error|fail(ed|ure)?|[45]\d\d", status)
    if failed and answer.keys() <= {*_OURS, *_ABOUT_AN_ERROR, *_CHAINS}:
        return answer
    last = answer["messages"][-1] if _is_conversation(answer.get("messages")) else {}
    return last.get("invalid_tool_calls") or None


def _is_mcp_result(value: Mapping[str, Any]) -> bool:
    return "iserror" in map(_bare, value) and isinstance(value.get("content"), list)


def extras_of(envelope: Mapping[str, Any], reply: Reply) -> Reply:
    """The reply with the calls, context, usage and finish that stand beside it."""
    for key, value in envelope.items():
        if value and (meant := _meant_by(key)) != key and meant not in envelope:
            raise ValueError(f'its "{key}" would not be read. Name it "{meant}"')
    listed = envelope.get("tool_calls") or []
    calls = tuple(_calls(listed if isinstance(listed, list) else [listed]))
    usage = first_of(envelope, "usage", "usage_metadata") or {}
    reply = replace(
        reply,
        tool_calls=reply.tool_calls + calls,
        opaque=reply.opaque and "tool_calls" not in envelope,
        context=reply.context + tuple(_passages(first_of(envelope, *_RETRIEVED))),
    )
    if isinstance(usage, dict) and usage:
        reply = replace(
            reply,
            input_tokens=_tokens(usage, "input", "prompt"),
            billed_output_tokens=_tokens(usage, "output", "completion"),
            cost=stated_cost(usage),
            model=str(usage.get("model") or ""),
        )
    about = {**(envelope.get("response_metadata") or {}), **envelope}
    return ended(reply, first_of(about, *REASON_KEYS))


def _meant_by(key: str) -> str:
    """`tool_calls` for `toolCalls`. A key that is no near miss is itself."""
    return _MUST_BE_READ.get(_bare(key), key)


def _bare(key: str) -> str:
    return re.sub(r"[_-]|(?<!s)s$", "", str(key).lower())


def _tokens(usage: Any, *names: str) -> int | None:
    spellings = (spelt for name in names for spelt in (f"{name}_tokens", f"{name}Tokens"))
    return max(count(usage, spelt) for spelt in spellings) or None


def _opened(envelope: dict[str, Any], who: str) -> Reply:
    raise_if_error(envelope, who)
    if format_of(envelope):
        return read_response(envelope).reply
    steps = envelope.get("steps") or envelope.get("messages") or []
    reply = last_turn(read_messages(steps, logged=True)) if _is_conversation(steps) else Reply()
    output = first_of(envelope, *_TEXTS, *_CHAINS)
    if _is_mcp_result(envelope):
        output = "".join(part["text"] for part in envelope["content"])
    elif envelope.get("role") == "assistant" or envelope.get("type") == "ai":
        output = "".join(message.content for message in read_messages([envelope], logged=True))
    text = reply.text if output is None else text_or_json(output)
    reply = extras_of(envelope, replace(reply, text=text, refusal=envelope.get("refusal")))
    if output is None and not (reply.text or reply.tool_calls or envelope.get("refusal")):
        raise ValueError("its output is missing")
    return reply


def _is_conversation(value: Any) -> bool:
    if not (isinstance(value, list) and value and isinstance(value[-1], dict)):
        return False
    return value[-1].get("role") == "assistant" or value[-1].get("type") in (
        "ai",
        "function_call_output",
    )


def _calls(listed: list[Any]) -> Iterator[ToolCall]:
    """Read reported tool calls. Each call that has a result ends its turn."""
    turn = 0
    for raw in listed:
        result = first_of(raw, "result", "output") if isinstance(raw, dict) else None
        call = ToolCall(raw) if isinstance(raw, str) else read_call(raw)
        yield replace(call, turn=turn, result=text_or_json(result))
        turn += result is not None


def _are_documents(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(v, dict) and "page_content" in v for v in value
    )


def _passages(value: Any) -> Iterator[Passage]:
    for item in value if isinstance(value, list) else [value] if value else []:
        own = item if isinstance(item, dict) else {}
        text, name = first_of(own, "text", "page_content", "pageContent", "content"), own.get("id")
        rest = own.get("metadata") if "page_content" in own or "pageContent" in own else None
        yield Passage(
            text_or_json(item if text is None else text), None if name is None else str(name)
        )
        if rest:
            yield Passage(text_or_json(rest))
