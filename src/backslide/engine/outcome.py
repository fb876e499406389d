"""One draw: its number, and its checked reply."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from backslide.core.types import Case, CheckResult, Reply


@dataclass(frozen=True, slots=True)
class Outcome:
    """A reply with its checks, or else the error that stands in its place."""

    case: Case
    """With the prompt, message and tools that the model was given."""
    reply: Reply | None = None
    checks: tuple[CheckResult, ...] = ()
    error: str | None = None
    stored_at: float | None = None
    """When the reply was drawn, if it came from the store."""
    by_fallback: bool = False
    draw: int = 0

    @property
    def text(self) -> str:
        return self.reply.text if self.reply else ""

    @property
    def cached(self) -> bool:
        return self.stored_at is not None

    @property
    def transcript(self) -> str:
        return self.reply.transcript if self.reply else ""

    def result(self, check: str) -> CheckResult | None:
        return next((result for result in self.checks if result.name == check), None)


Pair = tuple[Outcome, Outcome]
"""The baseline's outcome and the variant's."""


class Draw(IntEnum):
    """The first draw number of each stage. Stages share none, so each tests on new replies.

    A case's screening draws count from 0.
    """

    EXACT_AGAIN = 500
    CONFIRM = 1000
    VARIETY = 50_000
    REPEAT = 70_000
    MEASURE = 90_000
    SEARCH = 100_000
    VERIFY = 200_000
    SWEEP = 300_000
    ADAPT = 400_000
    REPLAY = 1_000_000


def is_nudged(n: int) -> bool:
    """Whether draw `n` is nudged. Only the reruns that test a flip are."""
    return Draw.CONFIRM <= n < Draw.REPEAT or Draw.SEARCH <= n < Draw.REPLAY
