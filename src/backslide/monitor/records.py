"""A record as SDKs, gateways and tracing tools log it, in the names of a case.

Messages and replies stay in their vendor's form, for core/messages.py and core/vendors.py to read.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

from backslide.checks.settings import as_list
from backslide.core.cells import structure
from backslide.core.jsontext import steps_of, value_at
from backslide.core.messages import read_messages
from backslide.core.names import field_name
from backslide.core.streams import join_chunks, join_stream
from backslide.core.tools import definitions, unwrapped
from backslide.core.vendors import format_of, open_reply
from backslide.monitor.logs import Unscored
from backslide.monitor.settings import MAPPED_FIELDS

Record = dict[str, Any]

OTHER_SPAN = Unscored("a span that is not a model call")
_OTHER_OBSERVATIONS = re.compile(
    "SPAN|EVENT|AGENT|TOOL|CHAIN|RETRIEVER|EVALUATOR|EMBEDDING|GUARDRAIL"
)
_REDACTED = re.compile(
    r"(?i)[\W_]*redacted(?:[-_ ]by[-_ ]\w+)?[\W_]*|\*{3,}"
    r"|[\[<][^\[\]<>\"]*\b(?:redacted|masked|scrubbed|filtered|omitted|elided)\b[^\[\]<>\"]*[\]>]"
)
_FIRST_EVENTS = ("message_start", "response.created", "chat.completion.chunk")
_TIMES = ("start_time", "starttime", "created_at", "createdat", "created", "time", "ts")
_ASKED = ("input", "request", "inputs", "contents")
_ANSWERED = ("response", "completion", "outputs", "result", "message")
_STRUCTURED = ("messages", "context", "tools", "tool_calls", "tool_results")
_SYSTEM = ("system", "instructions", "system_instruction", "systemInstruction")
_ANY_ARGUMENTS = {"type": "object", "additionalProperties": True}


class Logged(NamedTuple):
    """One call of a model: as it was `logged`, and as a `record` with the user's mapping."""

    record: Record
    logged: Record
    failed: bool
    trace: str = ""
    repeats: str = ""
    """An agent's span has its trace here. It is ignored if the log has a call of that trace."""


def call_of(logged: Record, fields: Mapping[str, str]) -> Logged | Unscored:
    """A record that is no span. Langfuse, Bedrock and gateways each mark a failure their way."""
    of_langfuse = logged.keys() & {"traceId", "trace_id"}
    if of_langfuse and _OTHER_OBSERVATIONS.fullmatch(str(logged.get("type"))):
        return OTHER_SPAN
    failed = logged.get("errorCode") or (of_langfuse and logged.get("level") == "ERROR")
    if logged.keys() & {"request", "call_type"}:
        status = str(logged.get("status")).lower()
        failed = logged.get("error") or re.fullmatch(r"failure|error|[45]\d\d", status)
    return Logged(_mapped(logged, fields) if fields else logged, logged, bool(failed))


def _mapped(record: Record, fields: Mapping[str, str]) -> Record:
    """Rename a record's fields. The originals are dropped, or the reply would count as input."""
    found, used = {}, set()
    for field, path in fields.items():
        *steps, last = map(str, steps_of(path, record))
        holder = reduce(lambda value, step: _parsed(value_at(value, step)), steps, record)
        value = value_at(holder, last)
        if value is not None or (isinstance(holder, dict) and last in holder):
            found[field] = value
            used.add(steps[0] if steps else last)
    return {k: v for k, v in record.items() if k not in used and field_name(k) not in found} | found


def is_redacted(text: str) -> bool:
    """Whether a logger put its stand-in in place of the whole text."""
    return len(text) < 100 and bool(_REDACTED.fullmatch(text.strip()))


def as_cases(logged: Record, placed: Collection[str]) -> list[Record]:
    """A case for each reply that the call gave. Raises a ValueError.

    `placed` are the names that the suite's prompts use. Where the model was given something that
    the log lacks, the helpers name it under `unseen`, and then no figure is called invented.
    """
    record = {field_name(key): value for key, value in logged.items()}
    if len(record) < len(logged):
        record |= {name: logged[name] for name in MAPPED_FIELDS if name in logged}
    for name in _STRUCTURED:
        if isinstance(text := record.get(name), str):
            record[name] = structure(text) if text.strip() else None
    if not record.get("timestamp"):
        record["timestamp"] = next((record[name] for name in _TIMES if record.get(name)), None)
    others = record.pop("other_outputs", ())
    record = _with_reply(_unwrapped(record), logged)
    _find_request(record, placed)
    if "input" in record and not any(map(record.get, ("query", "messages", *placed))):
        record["unseen"] = "input"
    if isinstance(record.get("messages"), list):
        _split_conversation(record)
    if record.get("tools"):
        _read_tools(record)
    if "observations" in record and record.get("query"):
        record["unseen"] = "agent_steps"  # A trace of Langfuse's only names what was retrieved.
    if unseen := record.pop("unseen", None):
        note = {"role": "system", "content": [{"type": str(unseen)}]}
        record["messages"] = [note, *(record.get("messages") or ())]
    case = {name: value for name, value in record.items() if value is not None or name == "output"}
    body = case["output"] if format_of(case.get("output")) else {}
    for key in ("choices", "candidates"):
        if len(body.get(key) or ()) > 1:
            case["output"], *others = [body | {key: [one]} for one in body[key]]
    return [case, *(case | {"output": other, "finish_reason": None} for other in others)]


def _unwrapped(record: Record) -> Record:
    """With a vendor's whole response in place of its stream, or of a logger's wrapper around it."""
    for name in record.keys() & {"output", *_ANSWERED}:
        inner = [value := record[name]]
        if isinstance(value, dict) and not format_of(value):
            holds_prose = any(isinstance(one, str) and " " in one for one in value.values())
            inner = [] if holds_prose else list(value.values())
        record[name] = next(filter(None, map(_whole_response, inner)), value)
    if isinstance(asked := record.get("input"), dict) and "inputContentType" in asked:
        record["input"] = asked.get("inputBodyJson")
        record.setdefault("id", record.get("requestid") or record.get("request_id"))
        if isinstance(record.get("output"), dict) and not format_of(record["output"]):
            raise ValueError("Bedrock's log holds no reply that is known: map it with --field")
    return record


def _whole_response(value: Any) -> Any:
    """None for anything but a vendor's response or stream. Raises a ValueError for a broken one."""
    match value:
        case str() if value.startswith(("data: {", "event: ")) and "\ndata: " in value:
            value = join_stream(value.encode())
        case [dict(first), *_] if (
            first.get("type", first.get("object")) in _FIRST_EVENTS
            or "messageStart" in first
            or format_of(first)
        ):
            value = join_chunks(value)
        case _:
            return value if format_of(value) else None
    if not format_of(value):
        raise ValueError("its stream ends in an error")
    return value


def _parsed(value: Any) -> Any:
    return structure(value) if isinstance(value, str) else value


def _with_reply(record: Record, logged: Record) -> Record:
    """With a vendor's reply under `output`, wherever it stood and though it was written as text."""
    is_response = logged.get("object") == "response"  # Its `output` key is not our field.
    places = ["output"] if "output" in record else _ANSWERED
    for name in () if is_response else places:
        if open_reply(value := _parsed(record.get(name))):
            return {k: v for k, v in record.items() if k != name} | {"output": value}
    if (is_response or "output" not in record) and open_reply(logged):
        asked = {k: v for k, v in record.items() if k in (*MAPPED_FIELDS, *_ASKED, *_SYSTEM)}
        return asked | {"output": logged, "tool_calls": None}
    return record


def _find_request(record: Record, placed: Collection[str]) -> None:
    """Opens a request's body, or a conversation, that stands where the query would."""
    name = next((one for one in ("messages", "query", *_ASKED) if record.get(one)), None)
    if name and name != "messages":
        body = _parsed(record[name])
        if isinstance(body, dict) and isinstance(body.get("kwargs"), dict):
            body = body["kwargs"]  # The arguments of a function that Langfuse observed.
        body = body if isinstance(body, dict) else {"messages": body}
        found = _request(body) or {"query": record[name]}
        if name not in placed or name == "query":
            del record[name]
        record |= {key: value for key, value in found.items() if value and not record.get(key)}
    if not record.get("system") and "instructions" not in placed:
        record["system"] = record.pop("instructions", None)


def _request(body: Record) -> Record | None:
    settings = {**body["config"], **body} if isinstance(body.get("config"), dict) else body
    asked = {
        "system": next(filter(None, map(settings.get, _SYSTEM)), None),
        "tools": settings.get("tools") or settings.get("toolConfig"),
    }
    match body:
        case (
            {"messages": [[*messages]] | [*messages]}
            | {"input": [*messages]}
            | {"contents": [*messages]}
        ):
            with suppress(ValueError):
                read_messages(messages, logged=True)
                return asked | {"messages": messages}
        case {"model": _, "input": str(query)} | {"model": _, "contents": str(query)}:
            return asked | {"query": query}
        case {"role": "user", "content": _}:
            return {"messages": [body]}
    return None


def _split_conversation(record: Record) -> None:
    """Lifts out the system prompt and, where the log does not, the reply and the tools' results.

    What is left ends in the user's message, so that it can be asked again.
    """
    items = record["messages"]
    read = [read_messages([item], logged=True) for item in items]
    roles = [messages[-1].role if messages else "assistant" for messages in read]
    start = next((at for at, role in enumerate(roles) if role != "system"), len(roles))
    if start:
        prompts = (message.content for messages in read[:start] for message in messages)
        record["system"] = [*as_list(record.get("system") or []), *prompts]
    end = len(items)
    if not record.get("query") and "user" in roles:
        end -= roles[::-1].index("user")
    if "output" not in record and not record.get("tool_calls") and roles[-1:] == ["assistant"]:
        record["output"] = items[end:] or None
    elif later := [message for messages in read[end:] for message in messages]:
        results = [{"text": m.content} for m in later if m.role == "tool" and m.content]
        record["context"] = [*as_list(record.get("context") or []), *results]
        if any(not isinstance(part, str) for message in later for part in message.parts):
            record["unseen"] = "tool_output"
    record["messages"] = items[start:end]


def _read_tools(record: Record) -> None:
    """Normalise a record's tools. A log may omit their parameters, or list the vendor's own."""
    tools = []
    for raw in definitions(record["tools"]):
        if not isinstance(raw, dict):
            raise ValueError("tools: each should be a mapping")
        if raw.get("type") not in (None, "function", "custom") and "function" not in raw:
            record["unseen"] = raw["type"]
        tool = unwrapped({**raw, "type": None})
        if name := tool.get("name"):
            schema = tool.get("parameters") or _ANY_ARGUMENTS
            tools.append(
                {"name": name, "description": tool.get("description", ""), "parameters": schema}
            )
        else:
            record.setdefault("unseen", next(iter(raw), "tool"))
    record["tools"] = tools or None
