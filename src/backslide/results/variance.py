"""The result of `variance`."""

from __future__ import annotations

from dataclasses import dataclass

from backslide.core.grades import Severity
from backslide.results.base import Result


@dataclass(frozen=True, slots=True)
class FlakyCheck:
    check: str
    passed: int
    failed: int


@dataclass(frozen=True, slots=True, kw_only=True)
class CaseVariance:
    """One case's repeats. `disagreements` counts the pairs of replies whose drift would gate."""

    id: str
    category: str
    replies: int
    distinct: int
    flaky: bool
    flaky_checks: tuple[FlakyCheck, ...]
    always_failing: tuple[str, ...]
    pairs: int
    disagreements: int
    mean_similarity: float | None
    min_similarity: float | None
    reason: str = ""
    """How the least alike of the disagreeing replies differ."""


@dataclass(frozen=True, kw_only=True)
class Variance(Result):
    """The result of `variance`."""

    repeats: int
    mean_similarity: float | None
    min_similarity: float | None
    suggested_bands: dict[Severity, float] | None
    cases: tuple[CaseVariance, ...]
