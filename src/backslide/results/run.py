"""The result of `run` and `check`."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

from pydantic import model_validator

from backslide.core.grades import Mode, Severity
from backslide.core.jsontext import dump_json, shown_fields
from backslide.core.redact import Redactor
from backslide.core.types import CheckResult, ToolCall
from backslide.results.base import Input, Result
from backslide.results.rates import LabelScores, Rate
from backslide.results.steps import StepResult

_SAID = ("query", "output", "tool_calls", "redraws")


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
class Redraw:
    """One more reply to a case, which tells `--against-run` how the case varies."""

    output: str
    tool_calls: tuple[ToolCall, ...] = ()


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
    steps: tuple[StepResult, ...] = ()
    """An application's calls to models. They have their texts where a check failed."""
    model: str = ""
    file: str = ""
    line: int = 0
    redraws: tuple[Redraw, ...] = ()
    given: tuple[Input, ...] = ()
    """What else the model was given, where a check failed."""
    extra: dict[str, Any] = field(default_factory=dict, hash=False)
    """Fields that plugins add. In the JSON they stand beside the others."""

    @model_validator(mode="before")
    @classmethod
    def _with_extra(cls, written: dict[str, Any]) -> dict[str, Any]:
        own = cls.__dataclass_fields__
        return {**written, "extra": {key: written[key] for key in written if key not in own}}

    def as_json(self) -> str:
        """The same few passes and skips are most of a large result, so each is written once."""
        others = shown_fields(self)
        others |= others.pop("extra")
        checks = (dump_json(c) if c.findings else _dump_once(c) for c in others.pop("checks"))
        return f'{dump_json(others).removesuffix("}")}, "checks": [{", ".join(checks)}]}}'


_dump_once = lru_cache(maxsize=256)(dump_json)


@dataclass(frozen=True, slots=True)
class Tally:
    """Of one category's cases, how many a mode's checks decided, and how many passed them all."""

    category: str
    mode: Mode
    passed: int
    checked: int


@dataclass(frozen=True, kw_only=True)
class RunResult(Result):
    """The result of `run` and `check`."""

    gate_level: Severity = Severity.HIGH
    grid: tuple[Tally, ...] = ()
    rates: tuple[Rate, ...] = ()
    """The checks that are held to a rate. While it is met, their failures are of low severity."""
    labels: LabelScores | None = None
    never_tested: tuple[Mode, ...] = ()
    clusters: tuple[Cluster, ...] = ()
    cases: tuple[CaseResult, ...] = ()
    masked: dict[str, tuple[str, ...]] | None = None
    """By case id, which of its query, output and calls were masked. Older runs do not say."""

    def masked_by(self, redactor: Redactor) -> Self:
        result, masked = redactor.everything(self), {}
        for old, new in zip(self.cases, result.cases, strict=True):
            if changed := [name for name in _SAID if getattr(old, name) != getattr(new, name)]:
                masked[new.id] = tuple(changed)
        return replace(result, masked=masked)

    def was_masked(self, case: CaseResult, *names: str) -> bool:
        if self.masked is None:
            return any("****" in str(getattr(case, name)) for name in names)
        return any(name in self.masked.get(case.id, ()) for name in names)
