"""OpenTelemetry GenAI spans, in OTLP JSON, as recorded exchanges."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from backslide.core.jsontext import JsonError, parse_json
from backslide.monitor.logs import Bad

_ATTRIBUTES = {
    "category": ("category", "gen_ai.prompt.name", "gen_ai.agent.name", "service.name"),
    "prompt_version": (
        *("prompt_version", "prompt.version", "gen_ai.prompt.version"),
        *("vcs.ref.head.revision", "service.version"),
    ),
}
"""Where a field is looked for, in order, unless it is mapped."""
_NO_REPLY = ("execute_tool", "embeddings", "retrieval", "create_agent")
_NUMBERED = re.compile(r"gen_ai\.(prompt|completion)\.([0-9]{1,6})\.(role|content|finish_reason)")
_MALFORMED = (AttributeError, TypeError, LookupError, ValueError)
_NO_TEXT = Bad("a span without text: have the instrumentation capture message content")

Attributes = dict[str, Any]


def is_otlp(value: Mapping[str, Any]) -> bool:
    return "resourceSpans" in value or "resource_spans" in value


def exchanges_in(document: Mapping[str, Any], fields: Mapping[str, str]) -> Iterator[Any]:
    """A record or a Bad for each span of a model's reply. Other spans are no exchanges."""
    try:
        for resource in _get(document, "resourceSpans") or ():
            shared = _attributes(resource.get("resource") or {})
            for scope in _get(resource, "scopeSpans") or ():
                for span in scope.get("spans") or ():
                    try:
                        if (record := _exchange(span, shared, fields)) is not None:
                            yield record
                    except JsonError:
                        yield Bad("a span whose messages are cut off or not JSON")
                    except _MALFORMED:
                        yield Bad("a malformed span")
    except _MALFORMED:
        yield Bad("a malformed OTLP document")


def _get(message: Mapping[str, Any], name: str) -> Any:
    """A field by its JSON name, or by its name in the protocol's definition."""
    if name in message:
        return message[name]
    return message.get(re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name))


def _attributes(holder: Mapping[str, Any], key: str = "attributes") -> Attributes:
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


def _exchange(span: Mapping[str, Any], shared: Attributes, fields: Mapping[str, str]) -> Any:
    own: Attributes = {}
    for holder in (*(span.get("events") or ()), span):
        own |= _attributes(holder)
    of_model = any(key.startswith("gen_ai.") or key == fields.get("output") for key in own)
    if not of_model or own.get("gen_ai.operation.name") in _NO_REPLY:
        return None
    found = shared | own
    record = {
        "id": "-".join(filter(None, (_get(span, "traceId"), _get(span, "spanId")))),
        "timestamp": _get(span, "startTimeUnixNano") or _get(span, "endTimeUnixNano"),
        **_asked(found),
        **_answered(found),
    }
    for field, names in _ATTRIBUTES.items():
        record[field] = next((found[name] for name in names if name in found), None)
    record |= {field: found[name] for field, name in fields.items() if name in found}
    if "output" not in record:
        return Bad("a span of a call that failed") if "error.type" in own else _NO_TEXT
    # Without its input, all that the reply took from there would seem invented.
    return record if "query" in record or "messages" in record else _NO_TEXT


def _structured(value: Any) -> list[Any]:
    value = parse_json(value) if isinstance(value, str) else value
    return value if isinstance(value, list) else [value] if value else []


def _messages(found: Attributes, name: str, old_name: str) -> list[Any]:
    """Messages as the conventions have them, or as numbered attributes, which came before."""
    if name in found:
        return _structured(found[name])
    numbered: dict[int, Attributes] = {}
    for key, value in found.items():
        if (match := _NUMBERED.fullmatch(key)) and match[1] == old_name:
            numbered.setdefault(int(match[2]), {})[match[3]] = value
    return [numbered[index] for index in sorted(numbered) if "content" in numbered[index]]


def _parts(message: Mapping[str, Any], kind: str) -> list[Any]:
    parts = message.get("parts") or [{"type": "text", "content": message.get("content")}]
    return [part for part in parts if part.get("type") == kind]


def _text(message: Mapping[str, Any], between: str = "\n") -> str:
    return between.join(filter(None, (part.get("content") for part in _parts(message, "text"))))


def _asked(found: Attributes) -> Attributes:
    instructions = found.get("gen_ai.system_instructions") or []
    if isinstance(instructions, str) and not instructions.lstrip().startswith("["):
        instructions = [{"type": "text", "content": instructions}]
    system, turns, results = [_text({"parts": _structured(instructions)})], [], []
    for message in _messages(found, "gen_ai.input.messages", "prompt"):
        role, text = message.get("role", "user"), _text(message)
        results += [
            p.get("response", p.get("result")) for p in _parts(message, "tool_call_response")
        ]
        if role in ("system", "developer"):
            system.append(text)
        elif role == "tool":
            results.append(text)
        elif text:
            turns.append({"role": "user" if role == "user" else "assistant", "content": text})
    asked: Attributes = {
        "system": "\n\n".join(filter(None, system)),
        "context": [{"text": result} for result in results if result not in (None, "")],
        "tools": _tools(_structured(found.get("gen_ai.tool.definitions"))),
    }
    if users := [index for index, turn in enumerate(turns) if turn["role"] == "user"]:
        asked |= {"query": turns[users[-1]]["content"], "messages": turns[: users[-1]]}
    return asked


def _tools(definitions: list[Any]) -> list[Attributes] | None:
    """Instrumentations may leave a tool's parameters out, and then any arguments must do."""
    tools = [definition.get("function", definition) for definition in definitions]
    return [
        {
            "name": tool.get("name") or tool.get("type"),
            "description": tool.get("description"),
            "parameters": tool.get("parameters")
            or tool.get("input_schema")
            or {"type": "object", "additionalProperties": True},
        }
        for tool in tools
    ] or None


def _answered(found: Attributes) -> Attributes:
    if not (choices := _messages(found, "gen_ai.output.messages", "completion")):
        return {}
    message, reasons = choices[0], found.get("gen_ai.response.finish_reasons")
    return {
        "output": _text(message, ""),
        "tool_calls": [
            {key: call.get(key) for key in ("name", "arguments", "id")}
            for call in _parts(message, "tool_call")
        ],
        "finish_reason": message.get("finish_reason")
        or (reasons[0] if isinstance(reasons, list) and reasons else None),
    }
