"""The prompts, tools and checks that a suite file or a case file sets."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from backslide.checks.schemas import compile_schema
from backslide.checks.settings import ONE_OR_MORE, Options, Phrase
from backslide.core.jsontext import dump_json
from backslide.core.types import Tool

Paths = Annotated[tuple[Phrase, ...], ONE_OR_MORE]


def _unwrapped(raw: Any) -> Any:
    """OpenAI's `{type, function}` and Anthropic's `input_schema`, as our own form."""
    if not isinstance(raw, dict):
        return raw
    raw = raw["function"] if isinstance(raw.get("function"), dict) else raw
    return {"parameters" if k == "input_schema" else k: v for k, v in raw.items() if k != "type"}


def _is_schema(parameters: dict[str, Any]) -> dict[str, Any]:
    compile_schema(dump_json(parameters))
    return parameters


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


Tools = Annotated[tuple[Annotated[ToolSettings, BeforeValidator(_unwrapped)], ...], ONE_OR_MORE]


def as_tools(settings: Tools) -> tuple[Tool, ...]:
    return tuple(Tool(**dict(tool)) for tool in settings)


class FeatureSettings(Options):
    """What is left out of a case file is taken from the suite file."""

    prompt: Paths | None = Field(
        default=None, description="The system prompt's file, or a list of files joined in order."
    )
    user_prompt: Phrase | None = Field(
        default=None, description="A template file for the user's message. Default: the query."
    )
    tools: Tools | None = Field(default=None, description="The functions that the model may call.")
    tool_results: dict[str, Any] | None = Field(
        default=None, description="Canned results by tool name."
    )
    expect: dict[str, Any] = Field(
        default_factory=dict,
        description="The checks that every case inherits. `false` turns one off.",
    )
