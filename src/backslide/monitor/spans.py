"""Spans of a model's calls as records: OpenTelemetry GenAI, OpenInference and Langfuse."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from backslide.core.cells import structure
from backslide.core.jsontext import JsonError, parse_json
from backslide.core.vendors import open_reply
from backslide.monitor.logs import Unscored
from backslide.monitor.records import OTHER_SPAN, Logged, Record
from backslide.monitor.times import week_or_none

_OTLP_KEYS = {"resourceSpans", "resource_spans", "resourceLogs", "resource_logs"}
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
_MESSAGE_EVENT = re.compile(r"gen_ai\.(?:(\w+)\.message|choice)")
_NO_REPLY = ("execute_tool", "embeddings", "retrieval", "create_agent")
_AGENTS = ("invoke_agent", "invoke_workflow")
_MALFORMED = (AttributeError, TypeError, LookupError, ValueError)
_NO_TEXT = "a span without text: have the instrumentation capture message content"


def spans_in(value: Record, fields: Mapping[str, str]) -> Iterator[Logged | Unscored] | None:
    """The spans of an OTLP document, or the one that an SDK printed. None for any other value."""
    match value:
        case {"attributes": dict(own), "context": dict(ids)}:
            span: Record = {name: str(one).removeprefix("0x") for name, one in ids.items()}
            span |= {"start_time_unix_nano": value.get("start_time"), "attributes": own}
            return iter([_read(span | {"status": value.get("status")}, value, fields)])
    return _in_document(value, fields) if value.keys() & _OTLP_KEYS else None


def _in_document(document: Record, fields: Mapping[str, str]) -> Iterator[Logged | Unscored]:
    try:
        for source in (*_all(document, "resourceSpans"), *_all(document, "resourceLogs")):
            spans = _all(source, "scopeSpans", "spans")
            for span in (*spans, *_of_events(_all(source, "scopeLogs", "logRecords"))):
                yield _read(span, source, fields)
    except _MALFORMED:
        yield Unscored("a malformed OTLP document")


def _all(message: Record, name: str, *deeper: str) -> list[Any]:
    """The items of a repeated field, or of such a field of each of them."""
    items = _get(message, name) or []
    return [one for item in items for one in _all(item, *deeper)] if deeper else items


def _of_events(records: list[Any]) -> list[Record]:
    """GenAI events as spans. An event holds a whole call, or one message of its span's call."""
    spans: dict[object, Record] = {}
    for number, event in enumerate(records):
        own, body = _attributes(event), _plain(event.get("body") or {})
        name = _MESSAGE_EVENT.fullmatch(str(_get(event, "eventName") or own.get("event.name")))
        time = _get(event, "timeUnixNano") or _get(event, "observedTimeUnixNano")
        span = {**event, "startTimeUnixNano": time, "attributes": {}}
        span = spans.setdefault(_get(event, "spanId") or "" if name else number, span)
        body = _listed(body)[0] if name and body else body if isinstance(body, dict) else {}
        span["attributes"] |= own if name else body | own
        if name and body:
            message = {"role": name[1] or "assistant", **body, **body.get("message", {})}
            if message.keys() & {"content", "tool_calls"}:
                key = f"gen_ai.{'input' if name[1] else 'output'}.messages"
                span["attributes"].setdefault(key, []).append(message)
    return list(spans.values())


def _read(span: Record, source: Record, fields: Mapping[str, str]) -> Logged | Unscored:
    """One span. `source` holds the resource, whose attributes all of its spans share."""
    started = _get(span, "startTimeUnixNano") or _get(span, "endTimeUnixNano")
    try:
        own: Record = {}
        for holder in (*(span.get("events") or ()), span):
            own |= _attributes(holder)
        if not _is_call(own, fields):
            return OTHER_SPAN
        read = _call(span, started, _attributes(source.get("resource") or {}) | own, fields)
    except JsonError:
        read = Unscored("a span whose messages are cut off or not JSON")
    except _MALFORMED:
        read = Unscored("a malformed span")
    return replace(read, week=week_or_none(started)) if isinstance(read, Unscored) else read


def _get(message: Record, name: str) -> Any:
    """A field by its JSON name, or by its name in the protocol's definition."""
    if name in message:
        return message[name]
    return message.get(re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name))


def _attributes(holder: Record, key: str = "attributes") -> Record:
    if isinstance(holder.get(key), dict):
        return dict(holder[key])
    return {pair["key"]: _plain(pair.get("value") or {}) for pair in holder.get(key) or ()}


def _plain(value: Record) -> Any:
    """An OTLP AnyValue."""
    for kind, held in value.items():
        if kind.startswith("array"):
            return [_plain(item) for item in held.get("values") or ()]
        if kind.startswith("kvlist"):
            return _attributes(held, "values")
        return int(held) if kind.startswith("int") else held
    return None


def _call(
    span: Record, started: Any, found: Record, fields: Mapping[str, str]
) -> Logged | Unscored:
    trace = str(_get(span, "traceId") or "")
    record = {"id": "-".join(filter(None, (trace, _get(span, "spanId")))), "timestamp": started}
    langfuse = {name: found.get(f"langfuse.observation.{name}") for name in ("input", "output")}
    for form in (langfuse, _openinference(found), _gen_ai(found)):
        record |= {name: value for name, value in form.items() if value not in (None, [])}
    for field, names in _ATTRIBUTES.items():
        record[field] = next((found[name] for name in names if name in found), None)
    record |= {field: found[name] for field, name in fields.items() if name in found}
    signs = [*(span.get("status") or {}).values(), found.get("langfuse.observation.level")]
    failed = "error.type" in found or any(s in (2, "STATUS_CODE_ERROR", "ERROR") for s in signs)
    if failed and "output" not in record:
        return Unscored("a call that failed")
    # Without its input, all that the reply took from there would seem invented.
    if "output" not in record or not record.keys() & {"query", "messages", "input"}:
        return Unscored(_NO_TEXT, repeats=trace)
    if found.get("gen_ai.operation.name") in _AGENTS:
        return Logged(record | {"unseen": "agent_steps"}, record, failed, repeats=trace)
    return Logged(record, record, failed, trace)


def _is_call(own: Record, fields: Mapping[str, str]) -> bool:
    if fields.get("output") in own:
        return own.get("gen_ai.operation.name") not in _NO_REPLY
    if kind := own.get("openinference.span.kind") or own.get("langfuse.observation.type"):
        return str(kind).lower() in ("llm", "generation")
    if own.get("gen_ai.operation.name") in _NO_REPLY:
        return False
    return any(key.startswith("gen_ai.") for key in own)


def _openinference(found: Record) -> Record:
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
        record["output"], *others = (_spelled_out(message, "assistant") for message in said)
        record["other_outputs"] = others
    return record


def _spelled_out(flat: Record, role: str = "") -> Record:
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


def _gen_ai(found: Record) -> Record:
    """Messages as the conventions have them, or as numbered attributes, which came before."""
    asked = _listed(found.get("gen_ai.input.messages")) or _older(found, "prompt", "user")
    said = _listed(found.get("gen_ai.output.messages")) or _older(found, "completion", "assistant")
    system = found.get("gen_ai.system_instructions")
    reasons = found.get("gen_ai.response.finish_reasons")
    reason = reasons[0] if isinstance(reasons, list) and reasons else None
    outputs: list[Any] = [{"content": None, "role": "assistant", **one} for one in said]
    if found.get("gen_ai.operation.name") in _AGENTS and len(said) > 1:
        outputs, said = [outputs], said[-1:]  # These are an agent's steps, not rival replies.
    return {
        "system": structure(system) if isinstance(system, str) else system,
        "messages": asked,
        "tools": _listed(found.get("gen_ai.tool.definitions")),
        "output": outputs[0] if outputs else None,
        "other_outputs": outputs[1:],
        "finish_reason": (said and said[0].get("finish_reason")) or reason,
    }


def _older(found: Record, name: str, role: str) -> list[Record]:
    return [
        {"role": role, "content": "", **flat, "tool_calls": _numbered(flat, "tool_calls")}
        for flat in _numbered(found, f"gen_ai.{name}")
        if any(key.startswith(("content", "tool_calls")) for key in flat)
    ]


def _listed(value: Any) -> list[Any]:
    value = parse_json(value) if isinstance(value, str) else value
    return value if isinstance(value, list) else [value] if value else []


def _numbered(found: Record, prefix: str) -> list[Record]:
    """A list that was flattened to `prefix.0.key`, `prefix.1.key` and so on."""
    items: dict[int, Record] = {}
    for key, value in found.items():
        if key.startswith(f"{prefix}."):
            number, _, rest = key.removeprefix(f"{prefix}.").partition(".")
            if number.isdigit():
                items.setdefault(int(number), {})[rest] = value
    return [items[number] for number in sorted(items)]
