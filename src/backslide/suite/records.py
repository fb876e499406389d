"""One record of a case file or a log, as a Case."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from backslide.checks.registry import all_checks
from backslide.checks.settings import ANY_CASE, ONE_OR_MORE, Options, Text, as_text
from backslide.core.errors import nearest
from backslide.core.files import Data, Steps
from backslide.core.hashes import digest
from backslide.core.jsontext import dump_json
from backslide.core.types import Case, Message, Passage, Reply, ToolCall
from backslide.core.wire import finish_of, without_reasoning
from backslide.suite.expect import Expect, field_name, merged
from backslide.suite.tools import Tools, as_tools
from backslide.suite.validation import validating

_BESIDE_CONTENT = ("name", "tool_call_id", "tool_calls", "function_call", "refusal", "annotations")


def text_or_json(value: Any) -> Any:
    """Structured data as JSON text, where text is wanted."""
    return dump_json(value) if isinstance(value, dict | list) else as_text(value)


def _passage(raw: Any) -> Any:
    if isinstance(raw, dict) and "text" in raw:
        rest = {key: value for key, value in raw.items() if key not in ("id", "text")}
        text = f"{text_or_json(raw['text'])}\n{dump_json(rest)}" if rest else raw["text"]
        return {"id": raw.get("id"), "text": text}
    return {"id": raw.get("id") if isinstance(raw, dict) else None, "text": raw}


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and "text" in part


def _message(raw: Any) -> Any:
    """A message as the vendors' clients write it, as a role and its text."""
    if not isinstance(raw, dict):
        return raw
    message = {key: value for key, value in raw.items() if key not in _BESIDE_CONTENT}
    if message.get("role") == "developer":
        message["role"] = "system"
    parts = raw.get("content")
    if not parts and (other := raw.get("tool_calls") or raw.get("refusal")):
        message["content"] = other
    elif isinstance(parts, list) and all(map(_is_text_part, parts)):
        message["content"] = "\n".join(str(part["text"]) for part in parts)
    return message


def _call(raw: Any) -> Any:
    if not isinstance(raw, dict):
        return raw
    call = {**raw, **raw["function"]} if isinstance(raw.get("function"), dict) else raw
    call = {"arguments" if key == "input" else key: value for key, value in call.items()}
    return {key: value for key, value in call.items() if key not in ("type", "function", "index")}


AnyText = Annotated[str, BeforeValidator(text_or_json)]


class _Message(Options):
    role: Annotated[str, ANY_CASE, Field(pattern="^(system|user|assistant|tool)$")]
    content: AnyText


class _Passage(Options):
    text: AnyText
    id: Text | None = None


class _Call(Options):
    name: Text
    arguments: AnyText = "{}"
    id: Text = ""
    turn: int = 0
    result: AnyText | None = None


class CaseFields(Options):
    """The fields of a case. Any other is a template variable."""

    id: Text = ""
    query: AnyText = ""
    category: Text = ""
    messages: tuple[Annotated[_Message, BeforeValidator(_message)], ...] = ()
    context: Annotated[tuple[Annotated[_Passage, BeforeValidator(_passage)], ...], ONE_OR_MORE] = ()
    tools: Tools | None = None
    tool_results: dict[str, AnyText] | None = None
    expect: dict[str, Any] | None = None
    draws: Annotated[int, Field(ge=1, le=100)] = 1
    nudge: bool | None = None
    output: AnyText | None = None
    tool_calls: Annotated[tuple[Annotated[_Call, BeforeValidator(_call)], ...], ONE_OR_MORE] = ()
    finish_reason: Text | None = None
    system: Text = ""
    timestamp: Text | None = None
    prompt_version: Text | None = None


FIELDS = frozenset(CaseFields.model_fields)


@dataclass(frozen=True, slots=True)
class Scope:
    """What the cases of one file inherit."""

    root: Path
    expect: Expect
    tool_results: Mapping[str, Any] | None = None
    placed: Collection[str] = ()
    """The variables that the file's templates use, which are never taken for slips."""
    strict: bool = True
    """False for a production log, whose other fields are not ours to judge."""


def case_from(record: Any, data: Data, at: Steps, scope: Scope, line: int = 0) -> Case:
    """The case for `record`, which stands at `at` in `data`. A bare string is a query."""
    if isinstance(record, str):
        record = {"query": record}
    if not isinstance(record, dict):
        raise data.error(at, 'a case is a mapping, such as {"query": "..."}')
    known, variables = _sorted_out(record, data, at, scope)
    with validating(data, at):
        fields = CaseFields.model_validate(known)
    query, messages = fields.query, tuple(Message(m.role, m.content) for m in fields.messages)
    if not query and messages and messages[-1].role == "user":
        query, messages = messages[-1].content, messages[:-1]
    context = tuple(Passage(p.text, p.id) for p in fields.context if p.text.strip())
    stem = _stem(data.name)
    category = fields.category.strip() or stem
    inherited = scope.tool_results and {k: text_or_json(v) for k, v in scope.tool_results.items()}
    return Case(
        id=fields.id.strip()
        or f"{stem}-{digest(query, messages, context, category, sorted(variables.items()))[:8]}",
        query=query,
        category=category,
        messages=messages,
        context=context,
        variables=variables,
        tools=None if fields.tools is None else as_tools(fields.tools),
        tool_results={**(inherited or {}), **(fields.tool_results or {})} or None,
        expect=merged(scope.expect, fields.expect or {}, data, [*at, "expect"], scope.root),
        draws=fields.draws,
        nudge=fields.nudge,
        file=data.name,
        line=line,
        system=fields.system,
        recorded=_recorded(fields) if "output" in known or fields.tool_calls else None,
        timestamp=fields.timestamp,
        prompt_version=fields.prompt_version,
        named=bool(fields.id.strip()),
    )


def _sorted_out(
    record: dict[str, Any], data: Data, at: Steps, scope: Scope
) -> tuple[dict[str, Any], dict[str, Any]]:
    known: dict[str, Any] = {}
    variables: dict[str, Any] = {}
    for written, value in record.items():
        name = written if written in FIELDS else field_name(written)
        if name in known or name in variables:
            raise data.error([*at, written], f'"{name}" is given twice')
        if name in FIELDS:
            known[name] = value
            continue
        doubtful = scope.strict and value is not None and name not in scope.placed
        if doubtful and (problem := _slip(name)):
            raise data.error([*at, written], problem)
        variables[name] = value
    return known, variables


@lru_cache(maxsize=1024)
def _slip(name: str) -> str | None:
    """Why this is more likely a mistake than a variable, if it is."""
    if name in all_checks() and name != "language":
        return f'"{name}" is a check, and belongs under "expect"'
    if likely := near_miss(name, FIELDS):
        return f'unknown field "{name}". Did you mean "{likely}"?'
    return None


def near_miss(name: str, known: Collection[str]) -> str | None:
    """The known name that is a letter or two away."""
    alike = [word for word in known if len(word) > 3 and abs(len(word) - len(name)) <= 2]
    return nearest(name, alike, 0.75)


@lru_cache(maxsize=1024)
def _stem(name: str) -> str:
    return PurePath(name.removesuffix(".gz")).stem


def _recorded(fields: CaseFields) -> Reply:
    finish = finish_of(fields.finish_reason)
    return Reply(
        text=without_reasoning(fields.output or "", keep_offsets=True),
        tool_calls=tuple(ToolCall(**dict(call)) for call in fields.tool_calls),
        finish=finish,
        refusal=fields.finish_reason if finish == "filtered" else None,
    )
