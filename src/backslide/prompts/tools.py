"""The tools that a suite or a prompt offers, validated."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from backslide.checks.schemas import compile_schema
from backslide.checks.settings import Options, Phrase
from backslide.core.jsontext import dump_json
from backslide.core.tools import definitions, unwrapped
from backslide.core.types import Tool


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
