"""The values that a suite says no output may show, whether or not a model is called."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from backslide.checks.registry import all_checks
from backslide.core.errors import UsageError
from backslide.core.keys import SHORTEST_KEY, is_private
from backslide.core.plugins import plugins
from backslide.core.providers import PROVIDERS
from backslide.core.redact import Redactor
from backslide.suite.load import Suite, load_settings, load_suite
from backslide.suite.sections.drift import EmbedderSettings
from backslide.suite.sections.model import ModelSettings

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def keys_of(suite: Suite) -> set[str]:
    """The providers' keys, and what the variables that the suite names hold."""
    names = {provider.key_env for provider in PROVIDERS.values()}
    names |= {name for plugin in plugins() for name in plugin.key_variables}
    for model in _models_in(suite.settings):
        names.add(model.api_key_env or "")
        for header, value in model.headers.items():
            if is_private(header):
                names.update(_VARIABLE.findall(value))
    values = (os.environ.get(name, "").strip() for name in names if name)
    return {value for value in values if len(value) >= SHORTEST_KEY}


def _models_in(setting: object) -> Iterator[ModelSettings | EmbedderSettings]:
    if isinstance(setting, ModelSettings | EmbedderSettings):
        yield setting
    if isinstance(setting, BaseModel | tuple):  # A model's items are pairs of a key and a value.
        for inner in setting:
            yield from _models_in(inner)


def todays_redactor(named: Path | None) -> tuple[Redactor, str]:
    """For stored runs, which may be older than a secret's listing. Also what could not be read."""
    values: set[str] = set()
    concealing = [name for name, check in all_checks().items() if check.conceals]
    try:
        suite = load_settings(named)
        values |= keys_of(suite)
        values.update(v for name in concealing for v in suite.scope.expect.get(name, ()))
        if suite.settings.cases or suite.settings.kind:
            for case in load_suite(named).cases:
                values.update(v for name in concealing for v in case.expect.get(name, ()))
    except UsageError as error:
        return Redactor(values), f"the suite's secrets may not all be masked: {error}"
    return Redactor(values), ""
