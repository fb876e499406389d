"""`model`: which model answers, and how to reach it."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat

from backslide.checks.settings import Options, Text
from backslide.core.errors import UsageError, unknown
from backslide.core.version import ModelSpec

PROVIDERS = ("openai", "anthropic", "local", "python")


def _model_name(name: str) -> str:
    provider, colon, target = (part.strip() for part in name.partition(":"))
    if not colon or not target:
        raise ValueError(
            f'"{name}" needs a provider and a name, as in openai:gpt-4.1-mini, anthropic:NAME, '
            "local:PATH_OR_REPOSITORY or python:package.module:function"
        )
    if provider.lower() not in PROVIDERS:
        raise ValueError(unknown("provider", provider, PROVIDERS))
    return f"{provider.lower()}:{target}"


class ModelSettings(Options):
    """A model. A bare `provider:name` stands for `{name: provider:name}`."""

    shorthand = "name"

    name: Annotated[str, AfterValidator(_model_name)] = Field(
        description="openai:NAME, anthropic:NAME, local:PATH or python:module:function."
    )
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

    @property
    def spec(self) -> ModelSpec:
        fallback = self.fallback.spec if self.fallback else None
        if fallback and fallback.base_url and fallback.api_key_env is None:
            # The vendor's key must not go to a stand-in that was given none.
            fallback = replace(fallback, api_key_env="")
        return ModelSpec(**{**dict(self), "fallback": fallback})


def renamed(spec: ModelSpec | None, name: str) -> ModelSpec:
    """`spec` with another model in it. The address and key stay only with the same provider."""
    try:
        other = ModelSpec(_model_name(name))
    except ValueError as error:
        raise UsageError(f"model: {error}") from None
    if spec is None:
        return other
    if spec.provider == other.provider:
        return replace(spec, name=other.name)
    return replace(other, params=spec.params, timeout=spec.timeout, retries=spec.retries)
