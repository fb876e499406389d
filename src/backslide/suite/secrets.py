"""The values that a suite says no output may show, whether or not a model is called."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream
from pydantic import BaseModel

from backslide.checks.registry import all_checks
from backslide.core.errors import UsageError
from backslide.core.keys import SHORTEST_KEY, is_credential, is_private, labelled_values
from backslide.core.plugins import plugins
from backslide.core.providers import PROVIDERS
from backslide.core.redact import Redactor
from backslide.suite.load import Suite, load_settings, load_suite
from backslide.suite.sections.drift import EmbedderSettings
from backslide.suite.sections.model import ModelSettings

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def keys_of(suite: Suite) -> set[str]:
    """The credentials in the environment, in `.env*` files, and in the suite's own settings."""
    names = {provider.key_env for provider in PROVIDERS.values()}
    names |= {name for plugin in plugins() for name in plugin.key_variables}
    addresses = [suite.model.name, suite.model.base_url] if suite.model else []
    for model in _models_in(suite.settings):
        addresses += [model.name, model.base_url]
        names.add(model.api_key_env or "")
        for header, value in model.headers.items():
            if is_private(header):
                names.update(_VARIABLE.findall(value))
    keys = {key for address in addresses for key in labelled_values(address or "")}
    for name, value in (*os.environ.items(), *_env_file_variables(suite.root)):
        if is_credential(name, value) or (name in names and len(value) >= SHORTEST_KEY):
            keys.add(value)
        elif "://" in value:
            keys |= labelled_values(value)
    return keys


def listed_secrets(expect: Mapping[str, Any]) -> list[str]:
    checks = all_checks()
    concealing = (name for name in expect if name in checks and checks[name].conceals)
    return [value for name in concealing for value in expect[name]]


def _env_file_variables(root: Path) -> Iterator[tuple[str, str]]:
    """The variables of `.env*` files beside the suite, one folder down, and up to git's top."""
    above = [root, *root.parents]
    top = next((at for at, folder in enumerate(above) if (folder / ".git").exists()), 0)
    files = [file for folder in above[: top + 1] for file in folder.glob(".env*")]
    for file in filter(os.path.isfile, [*files, *root.glob("*/.env*")]):
        with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as stream:
            yield from ((key, value) for key, value, *_ in parse_stream(stream) if key and value)


def _models_in(setting: object) -> Iterator[ModelSettings | EmbedderSettings]:
    if isinstance(setting, ModelSettings | EmbedderSettings):
        yield setting
    if isinstance(setting, BaseModel | tuple):  # A model's items are pairs of a key and a value.
        for inner in setting:
            yield from _models_in(inner)


def todays_redactor(named: Path | None) -> tuple[Redactor, str]:
    """A redactor of today's secrets, for older runs, and a warning if the suite cannot be read."""
    keys: set[str] = set()
    listed: set[str] = set()
    problem = ""
    try:
        suite = load_settings(named)
        keys, listed = keys_of(suite), set(listed_secrets(suite.scope.expect))
        if suite.settings.cases or suite.settings.kind:
            listed.update(*(listed_secrets(case.expect) for case in load_suite(named).cases))
    except UsageError as error:
        problem = f"the suite's secrets may not all be masked: {error}"
    return Redactor([*keys, *listed]), problem
