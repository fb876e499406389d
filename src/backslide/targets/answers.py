"""What an application answers: text, an error, or an envelope around its reply."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from backslide.core.errors import EndpointError
from backslide.core.jsontext import first_of, scrub, text_or_json
from backslide.core.messages import RECORD_KEEPING, read_call, read_messages
from backslide.core.types import Passage, Reply, ToolCall
from backslide.core.vendors import (
    format_of,
    is_conversation,
    is_reply,
    last_turn,
    read_response,
    reason_in,
)
from backslide.core.wire import ended, read_usage

_TEXTS = ("output", "text", "content")
_OURS = {*_TEXTS, "tool_calls", "finish_reason", "refusal", "role", "context", "usage", "error"}
_ABOUT_AN_ERROR = {"status", "code", "message", "detail", "reason", "ok", "type"}
_MUST_BE_READ = {"toolcall": "tool_calls", "finishreason": "finish_reason"}
"""Keys that can fail a reply, by their bare spelling."""
_CHAINS = ("answer", "result")
_RETRIEVED = ("context", "source_documents")
_OF_A_MESSAGE = {
    *_OURS,
    *_RETRIEVED,
    "parts",
    "name",
    "phase",
    "function_call",
    "additional_kwargs",
}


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
        or (not keys.isdisjoint(_CHAINS) and _are_documents(first_of(value, *_RETRIEVED)))
        or (is_reply(value) and all(_is_of_a_message(key) for key in keys if value[key]))
        or is_conversation(value.get("messages"))
        or format_of(value) is not None
    )


def reply_of(value: Any, who: str) -> Reply:
    """Raises an EndpointError for an error that it reports, and for what is no reply."""
    raise_if_error(value, who)
    try:
        if value is None:
            raise ValueError("it returned None; return the reply's whole text")
        fields = value if isinstance(value, dict) else {}
        whole = Reply(text_or_json(value), opaque="tool_calls" not in fields)
        reply = _opened(fields) if is_envelope(fields) else whole
        if fields.get("tool_calls") and not reply.tool_calls:  # The text's key may be unknown.
            reply = with_extras(reply, fields)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise EndpointError(scrub(f"{who} gave no usable reply: {error}")) from None
    return replace(reply, text=scrub(reply.text))


def raise_if_error(answer: Any, who: str) -> None:
    if isinstance(answer, dict) and (error := _error_of(answer)) is not None:
        others = answer.keys() - {*_OURS, *_ABOUT_AN_ERROR, "errors"}
        advice = " (if this object is the reply itself, return it under `output`)" if others else ""
        raise EndpointError(scrub(f"{who} reported an error: {text_or_json(error):.500}{advice}"))


def with_extras(reply: Reply, envelope: dict[str, Any]) -> Reply:
    """Add the calls, context, usage and ending that stand beside a reply."""
    for key, value in envelope.items():
        if value and (meant := _meant_by(key)) != key and meant not in envelope:
            raise ValueError(f'its "{key}" would not be read. Name it "{meant}"')
    used, _ = read_usage(envelope)
    reply = replace(
        reply,
        tool_calls=(*reply.tool_calls, *_calls(envelope.get("tool_calls"))),
        opaque=reply.opaque and "tool_calls" not in envelope,
        context=(*reply.context, *_passages(first_of(envelope, *_RETRIEVED))),
        input_tokens=used.input_tokens or reply.input_tokens,
        billed_output_tokens=used.output_tokens or reply.billed_output_tokens,
        cost=reply.cost if used.cost is None else used.cost,
        model=str(used.raw.get("model") or reply.model),
    )
    return ended(reply, reason_in(envelope, envelope.get("response_metadata")))


def _opened(envelope: dict[str, Any]) -> Reply:
    if format_of(envelope):
        return read_response(envelope).reply
    reply, output = Reply(opaque=True), first_of(envelope, *_TEXTS, *_CHAINS)
    if is_conversation(turns := envelope.get("steps") or envelope.get("messages") or []):
        reply = last_turn(read_messages(turns, logged=True))
    if _is_mcp_result(envelope):
        output = "".join(part["text"] for part in envelope["content"])
    elif is_reply(envelope):
        output = last_turn(read_messages([envelope], logged=True)).text
    text = reply.text if output is None else text_or_json(output)
    reply = with_extras(replace(reply, text=text, refusal=envelope.get("refusal")), envelope)
    if output is None and not (reply.text or reply.tool_calls or reply.refusal):
        raise ValueError("its output is missing")
    return reply


def _error_of(answer: dict[str, Any]) -> Any:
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
    last = answer["messages"][-1] if is_conversation(answer.get("messages")) else {}
    return last.get("invalid_tool_calls") or None


def _is_of_a_message(key: str) -> bool:
    """Any other key is the application's own, and would go unchecked."""
    return key in _OF_A_MESSAGE or RECORD_KEEPING.search(key) is not None


def _is_mcp_result(value: dict[str, Any]) -> bool:
    return "iserror" in map(_bare, value) and isinstance(value.get("content"), list)


def _meant_by(key: str) -> str:
    """`tool_calls` for `toolCalls`. A key that is no near miss is itself."""
    return _MUST_BE_READ.get(_bare(key), key)


def _bare(key: str) -> str:
    return re.sub(r"[_-]|(?<!s)s$", "", str(key).lower())


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _calls(reported: Any) -> Iterator[ToolCall]:
    """Read reported tool calls. Each call that has a result ends its turn."""
    turn = 0
    for raw in _listed(reported):
        result = first_of(raw, "result", "output") if isinstance(raw, dict) else None
        call = ToolCall(raw) if isinstance(raw, str) else read_call(raw)
        yield replace(call, turn=turn, result=text_or_json(result))
        turn += result is not None


def _are_documents(value: Any) -> bool:
    is_list = isinstance(value, list)
    return is_list and all(isinstance(item, dict) and "page_content" in item for item in value)


def _passages(retrieved: Any) -> Iterator[Passage]:
    for item in _listed(retrieved):
        own = item if isinstance(item, dict) else {}
        text = first_of(own, "text", "page_content", "pageContent", "content")
        name = None if own.get("id") is None else str(own["id"])
        yield Passage(text_or_json(item if text is None else text), name)
        if own.keys() & {"page_content", "pageContent"} and own.get("metadata"):
            yield Passage(text_or_json(own["metadata"]))
