"""The suite file."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from backslide.cases.source import CaseSource
from backslide.checks.registry import all_checks
from backslide.checks.settings import ANY_CASE, ONE_OR_MORE, Phrase
from backslide.checks.tone import NEVER_GATES
from backslide.core.errors import UsageError, unknown
from backslide.core.files import Data, read_text
from backslide.core.grades import Mode, Severity
from backslide.core.names import SUITE_NAMES
from backslide.core.validation import validating
from backslide.prompts.settings import FeatureSettings, Paths
from backslide.suite.sections.docs import DocsSettings
from backslide.suite.sections.drift import DriftSettings
from backslide.suite.sections.gate import GateSettings
from backslide.suite.sections.judge import JudgeSettings
from backslide.suite.sections.model import ModelSettings
from backslide.suite.sections.monitor import MonitorSettings

PROMPTFOO_NAMES = ("promptfooconfig.yaml", "promptfooconfig.yml", "promptfooconfig.json")
_PROMPTFOO_KEY = re.compile(r'(?m)^(?:\{?\s*")?(providers|targets|tests|prompts|defaultTest)"?\s*:')


class SuiteSettings(FeatureSettings):
    """A Backslide suite. Paths are relative to this file."""

    version: Literal[1] = Field(default=1, description="This file's format.")
    model: ModelSettings | None = Field(
        default=None, description="The model to test: `provider:name`, or a mapping."
    )
    cases: Annotated[tuple[CaseSource, ...], ONE_OR_MORE] = Field(
        default=(), description="A case file, folder or glob, `{file, query: COLUMN}`, or a list."
    )
    promptfoo: Phrase | None = Field(
        default=None, description="A promptfoo config, which gives the prompts, models and cases."
    )
    python: Phrase | None = Field(
        default=None, description="The interpreter for a `python:` model. Default: Backslide's own."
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
    monitor: MonitorSettings = Field(
        default_factory=MonitorSettings, description="How production logs are read and alerted on."
    )
    judge: JudgeSettings = Field(
        default_factory=JudgeSettings,
        description="The model that decides criteria and scores tone.",
    )
    docs: DocsSettings = Field(
        default_factory=DocsSettings, description="Drafting, the sandbox and admission."
    )
    drift: DriftSettings = Field(
        default_factory=DriftSettings, description="Whether `compare` looks for changes of meaning."
    )

    @property
    def case_patterns(self) -> list[str]:
        return [source.file for source in self.cases]


def find_suite(named: Path | None = None) -> Path | None:
    """The suite file that was named (or its folder), else the one in this folder or above."""
    if named and not named.is_dir():
        return named.resolve()
    folders = [named.resolve()] if named else [Path.cwd(), *Path.cwd().parents]
    paths = (
        folder / name
        for names in (SUITE_NAMES, PROMPTFOO_NAMES)
        for folder in folders
        for name in names
    )
    found = next((path for path in paths if path.is_file()), None)
    if named and not found:
        raise UsageError(f"{named}: there is no {SUITE_NAMES[0]} in this folder")
    return found


def is_promptfoo(path: Path) -> bool:
    """Whether a suite file is promptfoo's config, and not ours."""
    if path.name in SUITE_NAMES:
        return False
    return "promptfoo" in path.name.lower() or bool(_PROMPTFOO_KEY.search(read_text(path)))


def parse_settings(data: Data) -> SuiteSettings:
    if isinstance(data.value, dict) and str(data.value.get("version") or 1) not in ("1", "1.0"):
        raise data.error(["version"], "version: should be 1. A later one needs a newer Backslide.")
    with validating(data):
        return SuiteSettings.model_validate(data.value)


def check_severities(settings: SuiteSettings, data: Data) -> None:
    """Only once the user's own checks are imported can their names be known."""
    checks = all_checks()
    for key, names in (("by_rate", settings.gate.by_rate), ("min_rate", settings.gate.min_rate)):
        for name in names:
            if name not in checks:
                raise data.error(["gate", key], f"gate.{key}: {unknown('check', name, checks)}")
            if checks[name].paired or checks[name].on_sight or not checks[name].mode.gates:
                raise data.error(["gate", key], f"gate.{key}: {name} cannot gate on a rate")
    known = {*checks, *map(str, Mode)}
    for name in settings.severity:
        if name not in known:
            raise data.error(["severity", name], unknown("check or mode", name, known))
        if (checks[name].mode if name in checks else name) == Mode.TONE:
            raise data.error(["severity", name], NEVER_GATES)
