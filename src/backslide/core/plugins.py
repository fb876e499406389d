"""How a package above the core adds to it, without the core naming that package.

A package of Backslide's that has a `plugin.py` sets `PLUGIN` there. That module imports nothing
heavy: it names its code as `module:name`, which is imported only when it is used.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True, slots=True)
class Command:
    summary: str
    """Its line in `backslide --help`."""
    function: str


@dataclass(frozen=True, slots=True)
class SuiteKind:
    """Another tool's suite file, which gives the prompts, the models and the cases."""

    key: str
    """The key by which a backslide.yaml names such a file. It also marks such a file's name."""
    names: tuple[str, ...]
    """What to look for where there is no backslide.yaml."""
    pattern: str
    """A regular expression that the text of such a file matches, whatever its name."""
    load: str
    """Takes a Suite with only our own settings, and the file's path. Returns the whole Suite."""


@dataclass(frozen=True, slots=True)
class Example:
    """A suite of fixtures that `init --NAME` copies from `templates/NAME`."""

    name: str
    """Also that of the command which checks such a suite."""
    summary: str
    steps: tuple[str, ...]
    """What `init` tells the user to do next."""
    key: str
    variables: tuple[str, ...]
    """The environment variables that a workflow must pass on, besides the `key`."""


@dataclass(frozen=True, slots=True)
class Plugin:
    commands: Mapping[str, Command] = field(default_factory=dict)
    sections: Mapping[str, str] = field(default_factory=dict)
    """Keys of the suite file, each with its type, annotated with a Field that has a default."""
    checks: tuple[str, ...] = ()
    """Modules that register checks."""
    providers: Mapping[str, str] = field(default_factory=dict)
    """Kinds of application that only this plugin names, each with what makes its client."""
    key_variables: tuple[str, ...] = ()
    """Environment variables that hold keys, which no report may show."""
    suite_kind: SuiteKind | None = None
    fixture: str = ""
    """A subclass of `Fixture`: a kind of case that is a folder."""
    example: Example | None = None
    case_fields: str = ""
    """Takes a case's Outcome, and returns fields to add to the case in the JSON result."""
    results: str = ""
    """A `ResultKind` for each of its commands that stores a run, by the command's name."""


@cache
def plugins() -> tuple[Plugin, ...]:
    found = sorted(Path(__file__).parents[1].glob("*/plugin.py"))
    return tuple(pkgutil.resolve_name(f"backslide.{p.parent.name}.plugin:PLUGIN") for p in found)


@cache
def provided(part: str) -> tuple[Any, ...]:
    """What the plugins name in this field of `Plugin`, imported."""
    names = (getattr(plugin, part) for plugin in plugins())
    return tuple(pkgutil.resolve_name(name) for name in names if name)


def suite_kinds() -> list[SuiteKind]:
    return [plugin.suite_kind for plugin in plugins() if plugin.suite_kind]
