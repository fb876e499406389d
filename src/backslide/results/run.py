"""The result of `run` and `check`."""

from __future__ import annotations

from dataclasses import dataclass

from backslide.core.grades import Mode, Severity
from backslide.core.types import CheckResult, ToolCall
from backslide.results.base import Result


@dataclass(frozen=True, slots=True)
class Cluster:
    """Failures that are likely one bug."""

    mode: Mode
    checks: tuple[str, ...]
    cause: str
    severity: Severity
    cases: tuple[str, ...]
    files: tuple[str, ...]
    summary: str
    advice: str = ""


@dataclass(frozen=True, slots=True)
class CaseResult:
    """One case's reply and checks. Of several draws, this is the worst."""

    id: str
    category: str
    query: str
    output: str | None
    error: str | None
    checks: tuple[CheckResult, ...]
    tool_calls: tuple[ToolCall, ...] = ()
    model: str = ""
    file: str = ""
    line: int = 0


@dataclass(frozen=True, slots=True)
class Tally:
    """Of one category's cases, how many a mode's checks decided, and how many passed them all."""

    category: str
    mode: Mode
    passed: int
    checked: int


@dataclass(frozen=True, kw_only=True)
class RunResult(Result):
    """The result of `run`, `check` and `docs`."""

    gate_level: Severity = Severity.HIGH
    grid: tuple[Tally, ...] = ()
    never_tested: tuple[Mode, ...] = ()
    clusters: tuple[Cluster, ...] = ()
    cases: tuple[CaseResult, ...] = ()
