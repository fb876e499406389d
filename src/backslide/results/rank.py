"""The result of `rank`."""

from __future__ import annotations

from dataclasses import dataclass

from backslide.results.base import Result


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    """One model on one prompt. `low` and `high` are the 95% interval of its pass rate."""

    model: str
    prompt: str
    passed: int
    checked: int
    cost: float | None = None
    """Dollars for one reply to each case. None is unknown."""
    latency_p50: float | None = None
    low: float = 0.0
    high: float = 1.0
    unchecked: int = 0
    """Cases that lack a reply or a decision."""
    like_best: bool = False
    """It is the best, or these cases cannot tell it from the best."""
    cheapest: bool = False
    """Of those, it costs the least."""

    @property
    def rate(self) -> float:
        return self.passed / max(1, self.checked)


@dataclass(frozen=True, slots=True)
class RankedReply:
    """`passed` is None where nothing was decided. `reasons` are its failures and errors."""

    output: str | None
    passed: bool | None
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class RankedCase:
    """A case, and each candidate's reply in the order of `candidates`."""

    id: str
    category: str
    query: str
    replies: tuple[RankedReply, ...]


@dataclass(frozen=True, kw_only=True)
class Ranking(Result):
    """The result of `rank`. Its verdict is `pass` or `incomplete`: a ranking never blocks."""

    candidates: tuple[Candidate, ...] = ()
    """The best first."""
    cases: tuple[RankedCase, ...] = ()
