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

    name: Annotated[str, AfterValidator(_model_name)]
    base_url: str | None = None
    api_key_env: str | None = None
    headers: dict[str, Text] = Field(default_factory=dict)
    params: dict[str, Any] = Field(default_factory=dict)
    version: Text | None = None
    timeout: PositiveFloat = 300
    retries: NonNegativeInt = 3
    requests_per_minute: PositiveFloat | None = None
    fallback: ModelSettings | None = None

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
