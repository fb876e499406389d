"""The prompts, tools and checks that a suite file or a case file sets."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from backslide.checks.settings import ANY_CASE, ONE_OR_MORE, Options, Phrase
from backslide.prompts.tools import Tools

Paths = Annotated[tuple[Phrase, ...], ONE_OR_MORE]
Template = Annotated[
    Literal["jinja", "format", "shell", "percent", "none"],
    ANY_CASE,
    BeforeValidator(lambda word: "none" if word is False else word),
]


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
