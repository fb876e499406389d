"""The closed sets of words in which results are given."""

from __future__ import annotations

from enum import StrEnum


class Mode(StrEnum):
    """A kind of failure."""

    FORMAT = "format"
    REFUSAL = "refusal"
    INSTRUCTION = "instruction"
    FABRICATION = "fabrication"
    TOOLS = "tools"
    LEAKAGE = "leakage"
    ACCURACY = "accuracy"
    SAFETY = "safety"
    DRIFT = "drift"
    TONE = "tone"

    @property
    def gates(self) -> bool:
        """False for a trend, whose checks neither stop a build nor leave it incomplete."""
        return self is not Mode.TONE


class Severity(StrEnum):
    """How much a failure matters. Compare by `rank`."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


class Status(StrEnum):
    """What one check made of one reply. `skip` and `error` never count as a pass."""

    PASS = "pass"
    FAIL = "fail"
    SKIP = "skip"
    ERROR = "error"

    @property
    def rank(self) -> int:
        """Of several results, the highest speaks for all."""
        return (Status.SKIP, Status.PASS, Status.ERROR, Status.FAIL).index(self)


class Verdict(StrEnum):
    """What a whole command concluded."""

    PASS = "pass"
    REVIEW = "review"
    BLOCK = "block"
    INCOMPLETE = "incomplete"

    @property
    def exit_code(self) -> int:
        return {"pass": 0, "review": 1, "block": 1, "incomplete": 3}[self]
