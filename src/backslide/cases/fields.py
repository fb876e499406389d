"""The fields that a case can have, and how a suite says which of its columns is which."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from backslide.checks.registry import all_checks
from backslide.checks.settings import ONE_OR_MORE, Options, Phrase, Text, as_list
from backslide.core.errors import unknown
from backslide.core.jsontext import as_text, dump_json, text_or_json
from backslide.core.messages import read_call, read_system
from backslide.core.names import field_name
from backslide.core.types import Passage, ToolCall
from backslide.prompts.settings import Tools

EVERYDAY_NAMES = frozenset(
    {"attach", "turns", "nudge", "label", "answers", "criteria", "agrees_with", "not_worse"}
    | {"max_cost", "max_latency", "verbatim"}
)
"""Names of fields and checks that datasets also use for other things. None counts as a typo."""
STRUCTURED = ("messages", "context", "tools", "tool_results", "tool_calls", "expect", "turns")


def _passage(raw: Any) -> Any:
    """A passage's other keys, such as its source, are sent after its text."""
    own = raw if isinstance(raw, dict) else {}
    text = text_or_json(own.get("text", raw))
    if "text" in own and (rest := {k: v for k, v in own.items() if k not in ("id", "text")}):
        text = f"{text}\n{dump_json(rest)}"
    return {"id": as_text(own.get("id")), "text": text}


def _call(raw: Any) -> Any:
    if not isinstance(raw, dict):
        return raw
    own = {"turn": raw.get("turn") or 0, "result": text_or_json(raw.get("result"))}
    return asdict(read_call(raw)) | own


AnyText = Annotated[str, BeforeValidator(text_or_json)]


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
    context: Annotated[tuple[Annotated[Passage, BeforeValidator(_passage)], ...], ONE_OR_MORE] = ()
    attach: Annotated[tuple[Phrase, ...], ONE_OR_MORE] = ()
    turns: tuple[_Turn, ...] = ()
    tools: Tools | None = None
    tool_results: dict[str, AnyText] | None = None
    expect: dict[str, Any] | None = None
    draws: Annotated[int, Field(ge=1, le=100)] = 1
    nudge: bool | None = None
    verbatim: bool = False
    output: AnyText | None = None
    tool_calls: Annotated[tuple[Annotated[ToolCall, BeforeValidator(_call)], ...], ONE_OR_MORE] = ()
    finish_reason: Text | None = None
    system: Annotated[Text, BeforeValidator(read_system)] = ""
    timestamp: Text | None = None
    prompt_version: Text | None = None


FIELDS = frozenset(CaseFields.model_fields)


class CaseSource(Options):
    """A case, or a `file` of them. Beside `file`, a field or a check names its column."""

    model_config = ConfigDict(extra="allow")
    shorthand = "file"

    file: Text = Field(default="", description="A case file, folder or glob.")
    sheet: Text = Field(default="", description="For a workbook, the sheet that holds the cases.")

    @model_validator(mode="after")
    def _names_columns(self) -> Self:
        for key, column in self._named.items() if self.file else ():
            if key not in (known := {*FIELDS, *all_checks(), "expected"}):
                raise ValueError(f"{unknown('field', key, known)} Write FIELD: YOUR_COLUMN.")
            if not isinstance(column, str | int):
                raise ValueError(f"{key} should be the name of a column")
        return self

    @property
    def columns(self) -> dict[str, str]:
        return {key: str(column) for key, column in self._named.items() if key in FIELDS}

    @property
    def checks(self) -> dict[str, str]:
        """`equals: answer` stands for `expect: {equals: "{{ answer }}"}`."""
        return {
            "answers" if key == "expected" else key: f"{{{{ {field_name(str(column))} }}}}"
            for key, column in self._named.items()
            if key not in FIELDS
        }

    @property
    def _named(self) -> dict[str, Any]:
        return {field_name(key): value for key, value in (self.model_extra or {}).items()}


def is_inline(item: Any) -> bool:
    """Whether an item of the suite's `cases` is a case itself."""
    return isinstance(item, dict) and {"file", "path", "files"}.isdisjoint(item)


def _names_files(written: Any) -> Any:
    for item in as_list(written):
        has_file = item.get("file") if isinstance(item, dict) else str(item).strip()
        if not (has_file or (is_inline(item) and item is not written)):
            raise ValueError('"file" is required. Cases that stand here are written as a list.')
    return written


CaseSources = Annotated[tuple[CaseSource, ...], ONE_OR_MORE, BeforeValidator(_names_files)]
