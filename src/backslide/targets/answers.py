"""What an application answers: text, or an envelope around it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from backslide.core.errors import EndpointError
from backslide.core.jsontext import first_of, scrub, text_or_json
from backslide.core.messages import read_call, read_messages
from backslide.core.replies import last_turn
from backslide.core.types import Passage, Reply, ToolCall
from backslide.core.wire import without_reasoning
from backslide.targets import anthropic, openai, responses
from backslide.targets.client import Turn
from backslide.targets.reading import count, ended, stated_cost

_TEXTS = ("output", "text", "content")
_OURS = {*_TEXTS, "tool_calls", "finish_reason", "refusal", "role", "context", "usage", "error"}
_ABOUT_AN_ERROR = {
    "status",
    "status_code",
    "statusCode",
    "code",
    "message",
    "detail",
    "ok",
    "success",
}
_MUST_BE_READ = {"toolcall": "tool_calls", "finishreason": "finish_reason", "error": "error"}
"""Keys that can fail a reply, by their bare spelling."""
_CHAINS = ("answer", "result")
_RETRIEVED = ("context", "source_documents")


def is_envelope(value: Any) -> bool:
    """Any other mapping is the reply itself, as JSON."""
    if not isinstance(value, dict) or not value:
        return False
    keys = value.keys()
    return (
        (keys <= _OURS and not keys <= {"context", "usage", "role"})
        or (bool(value.get("error")) and keys <= {*_OURS, *_CHAINS, *_ABOUT_AN_ERROR})
        or ("output" in value and (isinstance(value["output"], str | None) or "steps" in value))
        or ("tool_calls" in map(_meant_by, keys) and not keys.isdisjoint(_TEXTS))
        or ("content" in value and value.get("role") == "assistant")
        or (not keys.isdisjoint(_CHAINS) and _are_documents(first_of(value, *_RETRIEVED)))
        or _is_conversation(value.get("messages"))
        or _vendors_reader(value) is not None
    )


def reply_of(value: Any, who: str) -> Reply:
    """Raises an EndpointError for an error that it reports, and for what is no reply."""
    try:
        if value is None:
            raise ValueError("it returned None; return the reply's whole text")
        reply = _opened(value, who) if is_envelope(value) else Reply(text_or_json(value))
        if isinstance(value, dict) and value.get("tool_calls") and not reply.tool_calls:
            reply = extras_of(value, reply)  # Calls count, whatever its text is called.
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise EndpointError(scrub(f"{who} gave no usable reply: {error}")) from None
    return replace(reply, text=without_reasoning(scrub(reply.text)))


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
        context=tuple(_passages(first_of(envelope, *_RETRIEVED))),
        input_tokens=_tokens(usage, "input", "prompt"),
        billed_output_tokens=_tokens(usage, "output", "completion"),
        cost=stated_cost(usage),
        model=str(usage.get("model") or "") if isinstance(usage, dict) else "",
    )
    about = {**(envelope.get("response_metadata") or {}), **envelope}
    return ended(reply, first_of(about, "finish_reason", "stop_reason"))


def _meant_by(key: str) -> str:
    """`tool_calls` for `toolCalls`, and `error` for `errors`. Any other key is itself."""
    bare = str(key).lower().replace("_", "").replace("-", "").removesuffix("s")
    return _MUST_BE_READ.get(bare, key)


def _tokens(usage: Any, *names: str) -> int | None:
    spellings = (spelt for name in names for spelt in (f"{name}_tokens", f"{name}Tokens"))
    return max(count(usage, spelt) for spelt in spellings) or None


def _opened(envelope: dict[str, Any], who: str) -> Reply:
    if error := envelope.get("error"):
        raise EndpointError(scrub(f"{who} reported an error: {text_or_json(error)}"))
    if read := _vendors_reader(envelope):
        return read(envelope)[0]
    steps = envelope.get("steps") or envelope.get("messages") or []
    reply = last_turn(read_messages(steps, logged=True)) if _is_conversation(steps) else Reply()
    output = first_of(envelope, *_TEXTS, *_CHAINS)
    if envelope.get("role") == "assistant" or envelope.get("type") == "ai":
        output = "".join(message.content for message in read_messages([envelope], logged=True))
    text = reply.text if output is None else text_or_json(output)
    reply = extras_of(envelope, replace(reply, text=text, refusal=envelope.get("refusal")))
    if output is None and not (reply.text or reply.tool_calls or envelope.get("refusal")):
        raise ValueError("its output is missing")
    return reply


def _vendors_reader(value: Mapping[str, Any]) -> Callable[[Any], Turn] | None:
    """For an SDK's whole response."""
    match value:
        case {"choices": [{"message": _}, *_]}:
            return openai.read_body
        case {"object": "response", "output": list()}:
            return responses.read_body
        case {"type": "message", "content": list(), "stop_reason": _}:
            return anthropic.read_body
    return None


def _is_conversation(value: Any) -> bool:
    if not (isinstance(value, list) and value and isinstance(value[-1], dict)):
        return False
    return value[-1].get("role") == "assistant" or value[-1].get("type") in (
        "ai",
        "function_call_output",
    )


def _calls(listed: list[Any]) -> Iterator[ToolCall]:
    """A call that has its result was over before the next began."""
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
