"""Spans of a model's calls as records: OpenTelemetry GenAI, OpenInference and Langfuse."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from backslide.core.cells import structure
from backslide.core.jsontext import JsonError, parse_json
from backslide.core.replies import open_reply
from backslide.monitor.logs import Bad
from backslide.monitor.times import week_or_none

Attributes = dict[str, Any]

OTHER_SPAN = Bad("a span that is no model's call")
_ATTRIBUTES = {
    "category": (
        *("category", "gen_ai.prompt.name", "langfuse.observation.prompt.name"),
        *("gen_ai.agent.name", "service.name"),
    ),
    "prompt_version": (
        *("prompt_version", "prompt.version", "gen_ai.prompt.version"),
        *("langfuse.observation.prompt.version", "llm.prompt_template.version"),
        *("vcs.ref.head.revision", "langfuse.release", "service.version"),
    ),
}
"""Where a field is looked for, in order, unless it is mapped."""
_NO_REPLY = ("execute_tool", "embeddings", "retrieval", "create_agent")
_AGENTS = ("invoke_agent", "invoke_workflow")
_MALFORMED = (AttributeError, TypeError, LookupError, ValueError)
_NO_TEXT = Bad("a span without text: have the instrumentation capture message content")
_FAILED = Bad("a span of a call that failed")


@dataclass(frozen=True, slots=True)
class Span:
    record: dict[str, Any]
    trace: str = ""
    of_agent: bool = False
    """It repeats the reply of the last call in its trace, if the log has that."""


def spans_in(value: Mapping[str, Any], fields: Mapping[str, str]) -> Iterator[Span | Bad] | None:
    """The spans of an OTLP document, or the one that an SDK printed. None for any other value."""
    if "resourceSpans" in value or "resource_spans" in value:
        return _in_document(value, fields)
    if isinstance(value.get("attributes"), dict) and isinstance(value.get("context"), dict):
        ids = value["context"]
        span = {
            "traceId": str(ids.get("trace_id", "")).removeprefix("0x"),
            "spanId": str(ids.get("span_id", "")).removeprefix("0x"),
            "startTimeUnixNano": value.get("start_time"),
            "attributes": value["attributes"],
        }
        resource = value.get("resource")
        return iter([_read(span, resource if isinstance(resource, dict) else {}, fields)])
    return None


def _in_document(document: Mapping[str, Any], fields: Mapping[str, str]) -> Iterator[Span | Bad]:
    agents, bare, traces = [], [], set()
    try:
        for resource in _get(document, "resourceSpans") or ():
            for scope in _get(resource, "scopeSpans") or ():
                for span in scope.get("spans") or ():
                    read = _read(span, resource.get("resource") or {}, fields)
                    if isinstance(read, Span) and read.of_agent:
                        agents.append(read)
                    elif isinstance(read, Bad) and read.reason == _NO_TEXT.reason:
                        bare.append((_get(span, "traceId"), read))
                    else:
                        traces.add(read.trace if isinstance(read, Span) else "")
                        yield read
    except _MALFORMED:
        yield Bad("a malformed OTLP document")
    # An SDK may add a span of its own, with no text, inside that of an instrumentation.
    yield from (OTHER_SPAN if trace and trace in traces else bad for trace, bad in bare)
    yield from agents  # After their calls, as an exporter writes them from batch to batch.


def _read(
    span: Mapping[str, Any], resource: Mapping[str, Any], fields: Mapping[str, str]
) -> Span | Bad:
    started = None
    try:
        started = _get(span, "startTimeUnixNano") or _get(span, "endTimeUnixNano")
        read = _span(span, started, _attributes(resource), fields)
    except JsonError:
        read = Bad("a span whose messages are cut off or not JSON")
    except _MALFORMED:
        read = Bad("a malformed span")
    if isinstance(read, Bad) and read is not OTHER_SPAN:
        return replace(read, week=week_or_none(started))
    return read


def _get(message: Mapping[str, Any], name: str) -> Any:
    """A field by its JSON name, or by its name in the protocol's definition."""
    if name in message:
        return message[name]
    return message.get(re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name))


def _attributes(holder: Mapping[str, Any], key: str = "attributes") -> Attributes:
    if isinstance(holder.get(key), dict):
        return dict(holder[key])
    return {pair["key"]: _plain(pair.get("value") or {}) for pair in holder.get(key) or ()}


def _plain(value: Mapping[str, Any]) -> Any:
    """An OTLP AnyValue."""
    for kind, held in value.items():
        if kind.startswith("array"):
            return [_plain(item) for item in held.get("values") or ()]
        if kind.startswith("kvlist"):
            return _attributes(held, "values")
        return int(held) if kind.startswith("int") else held
    return None


def _span(
    span: Mapping[str, Any], started: Any, shared: Attributes, fields: Mapping[str, str]
) -> Span | Bad:
    own: Attributes = {}
    for holder in (*(span.get("events") or ()), span):
        own |= _attributes(holder)
    if not _is_call(own, fields):
        return OTHER_SPAN
    found, trace = shared | own, _get(span, "traceId")
    record = {"id": "-".join(filter(None, (trace, _get(span, "spanId")))), "timestamp": started}
    for form in (_langfuse, _openinference, _gen_ai):
        record |= {name: value for name, value in form(found).items() if value not in (None, [])}
    for field, names in _ATTRIBUTES.items():
        record[field] = next((found[name] for name in names if name in found), None)
    record |= {field: found[name] for field, name in fields.items() if name in found}
    if "output" not in record:
        failed = (span.get("status") or {}).get("code") in (2, "STATUS_CODE_ERROR")
        return _FAILED if failed or "error.type" in own else _NO_TEXT
    if not record.keys() & {"query", "messages", "input"}:
        # Without its input, all that the reply took from there would seem invented.
        return _NO_TEXT
    if of_agent := own.get("gen_ai.operation.name") in _AGENTS:
        record["unseen"] = "agent_steps"
    return Span(record, str(trace or ""), of_agent)


def _is_call(own: Attributes, fields: Mapping[str, str]) -> bool:
    if fields.get("output") in own:
        return own.get("gen_ai.operation.name") not in _NO_REPLY
    if kind := own.get("openinference.span.kind") or own.get("langfuse.observation.type"):
        return str(kind).lower() in ("llm", "generation")
    if own.get("gen_ai.operation.name") in _NO_REPLY:
        return False
    return any(key.startswith("gen_ai.") for key in own)


def _langfuse(found: Attributes) -> Attributes:
    return {name: found.get(f"langfuse.observation.{name}") for name in ("input", "output")}


def _openinference(found: Attributes) -> Attributes:
    """The request and the response as they were sent, or else the messages spelled out."""
    record = {
        "input": found.get("input.value"),
        "output": found.get("output.value"),
        "finish_reason": found.get("llm.finish_reason"),
        "tools": [structure(t["tool.json_schema"]) for t in _numbered(found, "llm.tools")],
    }
    if asked := _numbered(found, "llm.input_messages"):
        record |= {"input": None, "messages": [_spelled_out(message) for message in asked]}
    said = _numbered(found, "llm.output_messages")
    if said and not open_reply(structure(str(record["output"]))):
        record["output"] = _spelled_out(said[0], "assistant")
    return record


def _spelled_out(flat: Attributes, role: str = "") -> Attributes:
    parts = [
        {
            "type": part.get("message_content.type", "text"),
            "text": part.get("message_content.text"),
            "url": part.get("message_content.image.image.url"),
        }
        for part in _numbered(flat, "message.contents")
        if not any(key.startswith("tool_call.") for key in part)
    ]
    calls = [
        {key.rpartition(".")[2]: value for key, value in call.items()}
        for call in _numbered(flat, "message.tool_calls")
    ]
    return {
        "role": role or flat.get("message.role", "user"),
        "content": parts or flat.get("message.content", ""),
        "tool_calls": calls,
        "tool_call_id": flat.get("message.tool_call_id"),
    }


def _gen_ai(found: Attributes) -> Attributes:
    """Messages as the conventions have them, or as numbered attributes, which came before."""
    asked = _listed(found.get("gen_ai.input.messages")) or _older(found, "prompt", "user")
    said = _listed(found.get("gen_ai.output.messages")) or _older(found, "completion", "assistant")
    system, reasons = (
        found.get("gen_ai.system_instructions"),
        found.get("gen_ai.response.finish_reasons"),
    )
    reason = reasons[0] if isinstance(reasons, list) and reasons else None
    if found.get("gen_ai.operation.name") in _AGENTS:
        said = said[-1:]
    return {
        "system": structure(system) if isinstance(system, str) else system,
        "messages": asked,
        "tools": _listed(found.get("gen_ai.tool.definitions")),
        "output": {"content": None, **said[0], "role": "assistant"} if said else None,
        "finish_reason": (said and said[0].get("finish_reason")) or reason,
    }


def _older(found: Attributes, name: str, role: str) -> list[Attributes]:
    return [
        {"role": role, "content": "", **flat, "tool_calls": _numbered(flat, "tool_calls")}
        for flat in _numbered(found, f"gen_ai.{name}")
        if any(key.startswith(("content", "tool_calls")) for key in flat)
    ]


def _listed(value: Any) -> list[Any]:
    value = parse_json(value) if isinstance(value, str) else value
    return value if isinstance(value, list) else [value] if value else []


def _numbered(found: Attributes, prefix: str) -> list[Attributes]:
    """A list that was flattened to `prefix.0.key`, `prefix.1.key` and so on."""
    items: dict[int, Attributes] = {}
    for key, value in found.items():
        if key.startswith(f"{prefix}."):
            number, _, rest = key.removeprefix(f"{prefix}.").partition(".")
            if number.isdigit():
                items.setdefault(int(number), {})[rest] = value
    return [items[number] for number in sorted(items)]
