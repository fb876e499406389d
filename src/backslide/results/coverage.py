"""The result of `coverage`."""

from __future__ import annotations

from dataclasses import dataclass

from backslide.core.grades import Mode
from backslide.results.base import Result
from backslide.results.comparison import Evidence


@dataclass(frozen=True, slots=True, kw_only=True)
class Instruction:
    """One instruction, with the check and case that guard it."""

    file: str
    line: int
    text: str
    guarded: bool | None
    """None where errors or the budget left it open."""
    check: str | None = None
    case: str | None = None
    evidence: Evidence | None = None
    cases: int = 0
    """How many cases send the instruction."""
    cases_tried: int = 0
    suggestions: tuple[str, ...] = ()
    """Lines for `expect` that would check it, and that not every one of its cases has."""
    note: str = ""


@dataclass(frozen=True, slots=True)
class FileTally:
    """Of one case file's cases, how many a mode's checks decided, and how many passed them all."""

    file: str
    mode: Mode
    passed: int
    checked: int


@dataclass(frozen=True, kw_only=True)
class Coverage(Result):
    """The result of `coverage`."""

    total_tests: int = 0
    guarded: int = 0
    coverage: float = 0.0
    """The share of the instructions that are guarded."""
    minimum: float | None = None
    instructions: tuple[Instruction, ...] = ()
    grid: tuple[FileTally, ...] = ()
    """Every case file and every mode that applies, tested or not."""
    never_tested: tuple[Mode, ...] = ()
