"""Models that the DOCS_ environment variables name, so that no suite file is needed."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from backslide.core.providers import OFFERED, model_of
from backslide.core.version import ModelSpec
from backslide.drafting.settings import DocsSettings
from backslide.suite.sections.model import renamed

_OWN_TEMPERATURE = re.compile(
    r"\b(gpt-(?![34]|oss)\d|o\d\b|gemini-(?![12])|claude-(?!3|\w+-4(-[0-6])?(-\d{8}|$)))"
)
"""Hosted models that refuse a temperature of 0, or whose makers advise against it."""


def with_provider(name: str) -> str:
    """A bare name, `llama3:8b` too, is a model behind an OpenAI-compatible endpoint."""
    provider, colon, _ = name.strip().partition(":")
    return name if colon and provider.lower() in OFFERED else f"openai:{name.strip()}"


def docs_model(usual: ModelSpec | None, name: str | None = None) -> ModelSpec | None:
    """The usual model, under DOCS_MODEL (or `name`), DOCS_BASE_URL and DOCS_API_KEY."""
    if name := name or _variable("DOCS_MODEL"):
        usual = renamed(usual, with_provider(name))
    return _addressed(usual, "DOCS") if usual else None


def with_fallback(model: ModelSpec) -> ModelSpec:
    """The model with the fallback that DOCS_FALLBACK_ names, if it names one."""
    name = _variable("DOCS_FALLBACK_MODEL")
    if not (name or _variable("DOCS_FALLBACK_BASE_URL")):
        return model
    stand_in = renamed(replace(model, fallback=None), with_provider(name or model.name))
    return replace(model, fallback=_addressed(stand_in, "DOCS_FALLBACK"))


def tempered(model: ModelSpec, docs: DocsSettings) -> ModelSpec:
    """The temperature is that of the `docs` section, else the model's own, else 0 if it may be."""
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
    fallback = model.fallback and tempered(model.fallback, docs)
    return replace(model, params=params, fallback=fallback)


def _addressed(model: ModelSpec, prefix: str) -> ModelSpec:
    if (url := _variable(f"{prefix}_BASE_URL")) and url != model.base_url:
        # A key or a header that was meant for another address must not follow the model here.
        model = replace(model, base_url=url, api_key_env="", headers={})
    key = f"{prefix}_API_KEY"
    return replace(model, api_key_env=key) if _variable(key) else model


def _variable(name: str) -> str:
    """CI leaves a secret that a fork may not see empty, which is as good as unset."""
    return os.environ.get(name, "").strip()
