"""The model that drafts. DOCS_ variables can name it, so that no suite file is needed."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from backslide.core.errors import UsageError
from backslide.core.providers import OFFERED
from backslide.core.version import ModelSpec, model_of
from backslide.drafting.settings import DocsSettings
from backslide.suite.load import Suite
from backslide.suite.sections.model import renamed
from backslide.suite.settings import SuiteSettings

_OWN_TEMPERATURE = re.compile(
    r"\b(gpt-(?![34]|oss)\d|o\d\b|gemini-(?![12])|claude-(?!3|\w+-4(-[0-6])?(-\d{8}|$)))"
)
"""Hosted models that refuse a temperature of 0, or whose makers advise against it."""


def _with_provider(name: str) -> str:
    """A bare name, `llama3:8b` too, is a model behind an OpenAI-compatible endpoint."""
    provider, colon, _ = name.strip().partition(":")
    return name if colon and provider.lower() in OFFERED else f"openai:{name.strip()}"


def drafting_model(
    settings: SuiteSettings, name: str | None, base_url: str | None
) -> ModelSpec | None:
    """The model that the flags name, or else the DOCS_ variables, or else the suite file."""
    model = settings.model.spec if settings.model else None
    if name := name or _variable("DOCS_MODEL"):
        model = renamed(model, _with_provider(name))
    if model is None:
        return None
    model = _addressed(model, "DOCS")
    model = replace(model, base_url=base_url or model.base_url)
    if (other := _variable("DOCS_FALLBACK_MODEL")) or _variable("DOCS_FALLBACK_BASE_URL"):
        fallback = renamed(replace(model, fallback=None), _with_provider(other or model.name))
        model = replace(model, fallback=_addressed(fallback, "DOCS_FALLBACK"))
    return _with_temperature(model, settings.section(DocsSettings))


def candidates(suite: Suite, names: Sequence[str]) -> list[ModelSpec]:
    """The models of these names, or else those of `docs.candidates`, or else the suite's one."""
    docs, listed = suite.settings.section(DocsSettings), dict[str, ModelSpec | None]()
    for settings in docs.candidates:
        if settings.name in listed:
            raise UsageError(f"docs.candidates: {settings.name} is listed twice")
        # A bare name is reached as --model would reach it.
        bare = settings.model_fields_set == {"name"}
        listed[settings.name] = None if bare else _with_temperature(settings.spec, docs)
    models = [
        listed.get(name) or drafting_model(suite.settings, name, suite.overrides.base_url)
        for name in dict.fromkeys(map(_with_provider, names)) or listed
    ]
    return [model for model in models or [suite.model] if model]


def _with_temperature(model: ModelSpec, docs: DocsSettings) -> ModelSpec:
    """The `docs` section's temperature, or else the model's own, or else 0 if it takes that."""
    params = dict(model.params)
    if docs.temperature == "off":
        params.pop("temperature", None)
    elif docs.temperature is None:
        # An Azure deployment's name does not tell which model it is.
        if model.provider != "azure" and not _OWN_TEMPERATURE.search(model_of(model).lower()):
            params.setdefault("temperature", 0)
    else:
        # A whole number, so that `0` here and in a suite file share their stored replies.
        params["temperature"] = docs.temperature if docs.temperature % 1 else int(docs.temperature)
    fallback = model.fallback and _with_temperature(model.fallback, docs)
    return replace(model, params=params, fallback=fallback)


def _addressed(model: ModelSpec, prefix: str) -> ModelSpec:
    """The model at the address, and with the key, that the variables of this prefix give."""
    if (url := _variable(f"{prefix}_BASE_URL")) and url != model.base_url:
        # A key or a header that was meant for another address must not follow the model here.
        model = replace(model, base_url=url, api_key_env="", headers={})
    key = f"{prefix}_API_KEY"
    return replace(model, api_key_env=key) if _variable(key) else model


def _variable(name: str) -> str:
    """A variable's value. An empty one counts as unset, as CI leaves a fork's secrets empty."""
    return os.environ.get(name, "").strip()
