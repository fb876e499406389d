"""The suite file."""

from __future__ import annotations

import pkgutil
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from pydantic import Field, NonNegativeFloat, PositiveInt, create_model

from backslide.cases.fields import CaseSources
from backslide.checks.registry import all_checks
from backslide.checks.settings import ANY_CASE, ONE_OR_MORE, Phrase
from backslide.checks.tone import NEVER_GATES
from backslide.core.errors import UsageError, unknown
from backslide.core.files import Data, read_text
from backslide.core.grades import Mode, Severity
from backslide.core.names import SUITE_NAMES
from backslide.core.plugins import SuiteKind, plugins, suite_kinds
from backslide.core.validation import validating
from backslide.prompts.settings import FeatureSettings, Paths
from backslide.suite.sections.drift import DriftSettings
from backslide.suite.sections.gate import GateSettings
from backslide.suite.sections.model import JudgeSettings, ModelSettings

S = TypeVar("S")

SECTIONS = {key: name for plugin in plugins() for key, name in plugin.sections.items()}
"""The keys that plugins add."""

if TYPE_CHECKING:
    _WithSections = FeatureSettings
else:
    _types = {key: pkgutil.resolve_name(name) for key, name in SECTIONS.items()}
    _WithSections = create_model("_WithSections", __base__=FeatureSettings, **_types)


class SuiteSettings(_WithSections):
    """A Backslide suite. Paths are relative to this file."""

    version: Literal[1] = Field(default=1, description="This file's format.")
    model: ModelSettings | None = Field(
        default=None, description="The model to test: `provider:name`, or a mapping."
    )
    cases: CaseSources = Field(
        default=(),
        description="A file, folder, glob or `{file, query: COLUMN}`, or a list of them.",
    )
    python: Phrase | None = Field(
        default=None, description="The interpreter for a `python:` model. Default: Backslide's own."
    )
    share: Paths = Field(
        default=(), description="As a model's `share`, for the code that a promptfoo config runs."
    )
    checks: Paths = Field(default=(), description="Modules that define checks of your own.")
    concurrency: PositiveInt = Field(default=8, description="Calls in flight at once.")
    max_turns: PositiveInt = Field(default=6, description="Calls in one tool loop.")
    cache_days: NonNegativeFloat = Field(
        default=7, description="How long a stored reply is reused."
    )
    nudge: bool = Field(
        default=True,
        description="Confirm a flip with meaningless white space added to both sides' prompts.",
    )
    severity: dict[str, Annotated[Severity, ANY_CASE]] = Field(
        default_factory=dict, description="A severity by check or mode, in place of its own."
    )
    not_applicable: Annotated[tuple[Annotated[Mode, ANY_CASE], ...], ONE_OR_MORE] = Field(
        default=(), description='Modes that are not to be shown as "never tested".'
    )
    gate: GateSettings = Field(
        default_factory=GateSettings,
        description="What stops a build: the lowest severity, and limits.",
    )
    judge: JudgeSettings = Field(
        default_factory=JudgeSettings,
        description="The model that decides criteria and scores tone.",
    )
    writer: ModelSettings | None = Field(
        default=None,
        description="The model that proposes tests and lines. Default: the judge, or else `model`.",
    )
    drift: DriftSettings = Field(
        default_factory=DriftSettings, description="Whether `compare` looks for changes of meaning."
    )

    @property
    def case_patterns(self) -> list[str]:
        return [source.file for source in self.cases if source.file]

    @property
    def kind(self) -> SuiteKind | None:
        """Which other tool's suite file this one points to, such as a promptfoo config, if any."""
        return next((kind for kind in suite_kinds() if getattr(self, kind.key)), None)

    def section(self, kind: type[S]) -> S:
        """A plugin's section, by its type."""
        return next(value for value in vars(self).values() if isinstance(value, kind))


@dataclass(frozen=True, slots=True)
class Overrides:
    """What stands in for parts of the suite file. Paths are relative to the current folder."""

    prompt: Sequence[Path] = ()
    model: str | None = None
    base_url: str | None = None
    cases: Sequence[Path] = ()
    concurrency: int | None = None
    arguments: tuple[str, ...] = ()
    """The command's flags as they were typed, for a report to repeat."""
    swap: Sequence[str] = ()
    """Each is `OLD=NEW`."""


def find_suite(named: Path | None = None) -> Path | None:
    """The suite file that was named (or its folder), else the one in this folder or above."""
    if named and not named.is_dir():
        return named.resolve()
    folders = [named.resolve()] if named else [Path.cwd(), *Path.cwd().parents]
    paths = (
        folder / name
        for names in (SUITE_NAMES, *(kind.names for kind in suite_kinds()))
        for folder in folders
        for name in names
    )
    found = next((path for path in paths if path.is_file()), None)
    if named and not found:
        raise UsageError(f"{named}: there is no {SUITE_NAMES[0]} in this folder")
    return found


def kind_of(path: Path) -> SuiteKind | None:
    """The kind of a suite file that is another tool's. None for one of ours."""
    for kind in suite_kinds() if path.name not in SUITE_NAMES else ():
        if kind.key in path.name.lower() or re.search(kind.pattern, read_text(path)):
            return kind
    return None


def parse_settings(data: Data) -> SuiteSettings:
    if isinstance(data.value, dict) and str(data.value.get("version") or 1) not in ("1", "1.0"):
        raise data.error(["version"], "version: should be 1. A later one needs a newer Backslide.")
    with validating(data):
        return SuiteSettings.model_validate(data.value)


def check_severities(settings: SuiteSettings, data: Data) -> None:
    """Validate the check names under `gate` and `severity`, once the user's checks are imported."""
    checks = all_checks()
    for key, names in (("by_rate", settings.gate.by_rate), ("min_rate", settings.gate.min_rate)):
        for name in names:
            if name not in checks:
                raise data.error(["gate", key], f"gate.{key}: {unknown('check', name, checks)}")
            if checks[name].paired or checks[name].conceals or not checks[name].mode.gates:
                raise data.error(["gate", key], f"gate.{key}: {name} cannot gate on a rate")
    known = {*checks, *map(str, Mode)}
    for name in settings.severity:
        if name not in known:
            raise data.error(["severity", name], unknown("check or mode", name, known))
        if (checks[name].mode if name in checks else name) == Mode.TONE:
            raise data.error(["severity", name], NEVER_GATES)
