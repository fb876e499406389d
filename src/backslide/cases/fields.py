"""The fields that a case can have."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from backslide.checks.settings import ONE_OR_MORE, Options, Phrase, Text
from backslide.core.jsontext import dump_json, text_or_json
from backslide.core.messages import read_call, read_system
from backslide.prompts.tools import Tools

EVERYDAY_NAMES = frozenset(
    {"attach", "turns", "nudge", "label", "answers", "criteria", "agrees_with", "not_worse"}
    | {"max_cost", "max_latency", "verbatim"}
)
"""Fields and checks whose names datasets also use for their own ends, so that none is a slip."""
STRUCTURED = ("messages", "context", "tools", "tool_results", "tool_calls", "expect", "turns")


def _passage(raw: Any) -> Any:
    if isinstance(raw, dict) and "text" in raw:
        rest = {key: value for key, value in raw.items() if key not in ("id", "text")}
        text = f"{text_or_json(raw['text'])}\n{dump_json(rest)}" if rest else raw["text"]
        return {"id": raw.get("id"), "text": text}
    return {"id": raw.get("id") if isinstance(raw, dict) else None, "text": raw}


def _call(raw: Any) -> Any:
    if not isinstance(raw, dict):
        return raw
    call = read_call(raw)
    own = {key: raw[key] for key in ("turn", "result") if key in raw}
    return {"name": call.name, "arguments": call.arguments, "id": call.id, **own}


AnyText = Annotated[str, BeforeValidator(text_or_json)]


class _Passage(Options):
    text: AnyText
    id: Text | None = None


class _Call(Options):
    name: Text
    arguments: AnyText = "{}"
    id: Text = ""
    turn: int = 0
    result: AnyText | None = None


class _Turn(Options):
    shorthand = "query"

    query: Phrase
    expect: dict[str, Any] = Field(default_factory=dict)


class CaseFields(Options):
    """The fields of a case. Any other is a template variable."""

    id: Text = ""
    query: AnyText = ""
    category: Text = ""
    messages: tuple[Any, ...] = ()
    context: Annotated[tuple[Annotated[_Passage, BeforeValidator(_passage)], ...], ONE_OR_MORE] = ()
    attach: Annotated[tuple[Phrase, ...], ONE_OR_MORE] = ()
    turns: tuple[_Turn, ...] = ()
    tools: Tools | None = None
    tool_results: dict[str, AnyText] | None = None
    expect: dict[str, Any] | None = None
    draws: Annotated[int, Field(ge=1, le=100)] = 1
    nudge: bool | None = None
    verbatim: bool = False
    output: AnyText | None = None
    tool_calls: Annotated[tuple[Annotated[_Call, BeforeValidator(_call)], ...], ONE_OR_MORE] = ()
    finish_reason: Text | None = None
    system: Annotated[Text, BeforeValidator(read_system)] = ""
    timestamp: Text | None = None
    prompt_version: Text | None = None


FIELDS = frozenset(CaseFields.model_fields)
