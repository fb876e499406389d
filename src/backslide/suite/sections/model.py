"""`model` and `judge`: which model answers or judges, and how to reach it."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    model_validator,
)

from backslide.checks.settings import Options, Phrase, Text, as_list
from backslide.core.errors import UsageError, unknown
from backslide.core.providers import DEFAULT_MODEL, FORMS, OFFERED, PROVIDERS
from backslide.core.version import ModelSpec, is_service
from backslide.prompts.settings import Paths

_OPTIONS = ("python", "tap", "setup", "share", "body", "output")


def model_name(name: str) -> str:
    provider, colon, target = (part.strip() for part in name.partition(":"))
    if not colon or not target:
        raise ValueError(
            f'"{name}" needs a provider and a name, as in {DEFAULT_MODEL}. The forms are {FORMS}'
        )
    if provider.lower() not in OFFERED:
        raise ValueError(unknown("provider", provider, OFFERED))
    return f"{provider.lower()}:{target}"


class Price(Options):
    """Dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat


class ModelSettings(Options):
    """A model. A bare `provider:name` stands for `{name: provider:name}`."""

    shorthand = "name"

    name: Annotated[str, AfterValidator(model_name)] = Field(description=f"One of {FORMS}.")
    base_url: str | None = Field(
        default=None,
        description="The endpoint. OpenAI's form ends in /v1, and Anthropic's does not.",
    )
    api_key_env: str | None = Field(
        default=None, description="The name of the environment variable that holds the key."
    )
    headers: dict[str, Text] = Field(
        default_factory=dict, description="Extra headers. ${NAME} takes an environment variable."
    )
    params: dict[str, Any] = Field(
        default_factory=dict, description="Sent with each request, such as `temperature`."
    )
    version: Text | None = Field(
        default=None, description="Any text. Changing it stops stored replies from being reused."
    )
    timeout: PositiveFloat = Field(default=300, description="Seconds for one attempt.")
    retries: NonNegativeInt = Field(
        default=3, description="Further attempts after a passing fault."
    )
    requests_per_minute: PositiveFloat | None = Field(
        default=None, description="Spaces requests evenly. Default: no limit."
    )
    fallback: ModelSettings | None = Field(
        default=None, description="The model that answers when this one is down or out of quota."
    )
    price: Price | None = Field(
        default=None, description="Dollars for a million tokens, where the price table has none."
    )
    python: Phrase | None = Field(
        default=None, description="For `python:`, the interpreter that runs the function."
    )
    tap: bool | None = Field(
        default=None,
        description="For `python:` and `command:`. `false` keeps its model calls out of the tap.",
    )
    setup: Phrase | None = Field(
        default=None,
        description="For `python:` and `command:`, a shell command that builds each side.",
    )
    share: Annotated[tuple[Phrase, ...], BeforeValidator(as_list)] | None = Field(
        default=None, description="Paths that git ignores, which both sides may use as they are."
    )
    body: Any = Field(
        default=None, description="For a service, the JSON to post. Its texts are templates."
    )
    output: Phrase | None = Field(
        default=None, description="For a service, the field of its answer that holds the reply."
    )

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        taken = PROVIDERS[ModelSpec(self.name).provider].options
        for key in _OPTIONS:
            if getattr(self, key) is not None and key not in taken:
                forms = " or ".join(p.form for p in PROVIDERS.values() if key in p.options)
                raise ValueError(f"`{key}` is only for a model named {forms}")
        return self

    @property
    def spec(self) -> ModelSpec:
        fallback = self.fallback.spec if self.fallback else None
        if fallback and fallback.base_url and fallback.api_key_env is None:
            # The vendor's key must not go to a stand-in that was given none.
            fallback = replace(fallback, api_key_env="")
        fields = dict(self)
        options = {key: value for key in _OPTIONS if (value := fields.pop(key)) is not None}
        price = self.price.model_dump() if self.price else None
        return ModelSpec(**{**fields, "fallback": fallback, "options": options, "price": price})


def renamed(spec: ModelSpec | None, name: str) -> ModelSpec:
    """`spec` with another model in it. The address and key stay only with the same provider."""
    try:
        other = ModelSpec(model_name(name))
    except ValueError as error:
        raise UsageError(f"model: {error}") from None
    if spec is None:
        return other
    if spec.provider == other.provider or (is_service(spec) and is_service(other)):
        same_price = other.name == spec.name or PROVIDERS[other.provider].application
        price = spec.price if same_price else None
        return replace(spec, name=other.name, price=price, from_prompt=False)
    return replace(other, params=spec.params, timeout=spec.timeout, retries=spec.retries)


class JudgeSettings(Options):
    """A bare `provider:name` stands for `{model: provider:name}`."""

    shorthand = "model"

    model: ModelSettings | None = Field(default=None, description="The model that judges replies.")
    scores: Paths = Field(
        default=(), description="CSV or JSON Lines files of people's scores and pass/fail labels."
    )
