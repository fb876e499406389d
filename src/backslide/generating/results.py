"""The result of `generate`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from backslide.results.base import Result
from backslide.results.coverage import Instruction


@dataclass(frozen=True, slots=True)
class PossibleBug:
    """A proposed test that today's prompt fails. Either the prompt or the test is wrong."""

    instruction: str
    test: dict[str, Any]
    finding: str
    reply: str


@dataclass(frozen=True, kw_only=True)
class Generated(Result):
    total_tests: int
    """With the new cases, as are `guarded`, `coverage` and `instructions`."""
    guarded_before: int
    guarded: int
    coverage: float
    instructions: tuple[Instruction, ...]
    added: dict[str, list[str]]
    """The ids of the new cases, by the file that they were written to."""
    possible_bugs: tuple[PossibleBug, ...]
    idle: int
    """How many tests were not shown to fail without their instruction."""
    unreadable: int
    """How many answers and tests were dropped as malformed or not allowed."""
