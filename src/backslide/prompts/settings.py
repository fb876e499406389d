"""The prompts, tools and checks that a suite file or a case file sets."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter

from backslide.checks.schemas import compile_schema
from backslide.checks.settings import ANY_CASE, ONE_OR_MORE, Options, Phrase
from backslide.core.files import Data
from backslide.core.jsontext import dump_json
from backslide.core.tools import definitions, unwrapped
from backslide.core.types import Tool
from backslide.core.validation import validating

Paths = Annotated[tuple[Phrase, ...], ONE_OR_MORE]
Template = Annotated[
    Literal["jinja", "format", "shell", "percent", "none"],
    ANY_CASE,
    BeforeValidator(lambda word: "none" if word is False else word),
]


def _is_schema(parameters: dict[str, Any]) -> dict[str, Any]:
    compile_schema(dump_json(parameters))
    return parameters


def _function(raw: Any) -> Any:
    """Unwrap a tool's definition, keeping unknown keys and types for validation to refuse."""
    if isinstance(raw, dict) and raw.get("type") not in (None, "function", "custom"):
        return unwrapped({"type": raw["type"]})
    is_wrapped = isinstance(raw, dict) and isinstance(raw.get("function"), dict)
    return unwrapped({**raw, "function": None, **raw["function"]} if is_wrapped else raw)


class ToolSettings(Options):
    """A function that the model may call."""

    name: Phrase = Field(description="The name that the model calls.")
    description: str = Field(default="", description="What the model is told of it.")
    parameters: Annotated[dict[str, Any], AfterValidator(_is_schema)] = Field(
        default_factory=lambda: {"type": "object", "properties": {}},
        description="A JSON Schema for its arguments.",
    )
    strict: bool | None = Field(
        default=None, description="Asks the endpoint to hold arguments to the schema."
    )
    cache_control: dict[str, str] | None = Field(
        default=None, description="Asks the endpoint to cache the prompt up to this tool."
    )


Tools = Annotated[
    tuple[Annotated[ToolSettings, BeforeValidator(_function)], ...], BeforeValidator(definitions)
]


def as_tools(settings: Tools) -> tuple[Tool, ...]:
    return tuple(Tool(**dict(tool)) for tool in settings)


def read_tools(data: Data) -> tuple[Tool, ...]:
    with validating(data):
        return as_tools(TypeAdapter(Tools).validate_python(data.value))


class FeatureSettings(Options):
    """What is left out of a case file is taken from the suite file."""

    prompt: Paths | None = Field(
        default=None,
        description="The prompt: a text file, a chat file, or FILE::NAME for a string in source. "
        "A list of them is joined in order.",
    )
    template: Template | None = Field(
        default=None, description="How placeholders are written: {{ x }}, {x}, $x, %(x)s or not."
    )
    user_prompt: Phrase | None = Field(
        default=None, description="A template file for the user's message. Default: the query."
    )
    tools: Annotated[str, Field(pattern=r"\.(json|ya?ml)$")] | Tools | None = Field(
        default=None,
        description="The functions that the model may call, or a file that lists them.",
    )
    tool_results: dict[str, Any] | None = Field(
        default=None, description="Canned results by tool name."
    )
    variables: dict[str, Any] = Field(
        default_factory=dict, description="Values that every case has, unless it gives its own."
    )
    expect: dict[str, Any] = Field(
        default_factory=dict,
        description="The checks that every case inherits. `false` turns one off.",
    )
