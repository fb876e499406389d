"""The suite file."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from backslide.checks.settings import ANY_CASE, ONE_OR_MORE
from backslide.core.errors import UsageError
from backslide.core.grades import Mode, Severity
from backslide.suite.sections.docs import DocsSettings
from backslide.suite.sections.drift import DriftSettings
from backslide.suite.sections.feature import FeatureSettings, Paths
from backslide.suite.sections.gate import GateSettings
from backslide.suite.sections.judge import JudgeSettings
from backslide.suite.sections.model import ModelSettings
from backslide.suite.sections.monitor import MonitorSettings

SUITE_NAMES = ("backslide.yaml", "backslide.yml")


class SuiteSettings(FeatureSettings):
    """A Backslide suite. Paths are relative to this file."""

    version: Literal[1] = 1
    model: ModelSettings | None = None
    cases: Paths = ()
    checks: Paths = ()
    concurrency: PositiveInt = 8
    max_turns: PositiveInt = 6
    cache_days: NonNegativeFloat = 7
    severity: dict[str, Annotated[Severity, ANY_CASE]] = Field(default_factory=dict)
    not_applicable: Annotated[tuple[Annotated[Mode, ANY_CASE], ...], ONE_OR_MORE] = ()
    gate: GateSettings = Field(default_factory=GateSettings)
    monitor: MonitorSettings = Field(default_factory=MonitorSettings)
    judge: JudgeSettings = Field(default_factory=JudgeSettings)
    docs: DocsSettings = Field(default_factory=DocsSettings)
    drift: DriftSettings = Field(default_factory=DriftSettings)


def find_suite(named: Path | None = None) -> Path | None:
    """The suite file that was named (or its folder), else the one in this folder or above."""
    if named and not named.is_dir():
        return named.resolve()
    folders = [named.resolve()] if named else [Path.cwd(), *Path.cwd().parents]
    paths = (folder / name for folder in folders for name in SUITE_NAMES)
    found = next((path for path in paths if path.is_file()), None)
    if named and not found:
        raise UsageError(f"{named}: there is no {SUITE_NAMES[0]} in this folder")
    return found
