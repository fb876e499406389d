"""What replies cost: tokens, dollars, seconds and words."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from backslide.core.types import Reply
from backslide.stats.intervals import percentile
from backslide.text.content import content
from backslide.text.words import count_words


@dataclass(frozen=True, slots=True)
class Usage:
    """One reply to each case. What any of them lacks is None, and never zero."""

    tokens_in: int | None = None
    tokens_out: int | None = None
    cost: float | None = None
    """Dollars. It and the tokens are totals."""
    latency_p50: float | None = None
    latency_p95: float | None = None
    """Seconds."""
    words: float | None = None
    """The mean of a reply."""
    replies: int = 0
    calls: int | None = None
    """The total of an application's steps."""


@dataclass(frozen=True, slots=True)
class Moved:
    """A measure that moved: calls, tokens_in, tokens_out, cost, latency or words."""

    measure: str
    change: float
    """0.25 is a quarter more."""


@dataclass(frozen=True, slots=True)
class Measures:
    """Both sides, on the cases that both answered."""

    baseline: Usage
    variant: Usage
    moved: tuple[Moved, ...] = ()
    over_limit: tuple[str, ...] = ()
    """Of cost and latency, those that exceed the suite's gate. `breaches` has them in words."""


def word_count(reply: Reply) -> int:
    return count_words(content(reply.text).text)


def usage_of(replies: Sequence[Reply], timed: Sequence[Reply]) -> Usage:
    """Latency is of the `timed` replies alone."""
    seconds = [reply.seconds for reply in timed if reply.seconds is not None]
    sent = _total([reply.input_tokens for reply in replies])
    received = _total([reply.tokens_out for reply in replies])
    return Usage(
        tokens_in=None if sent is None else round(sent),
        tokens_out=None if received is None else round(received),
        cost=_total([reply.cost for reply in replies]),
        latency_p50=percentile(seconds, 0.5) if seconds else None,
        latency_p95=percentile(seconds, 0.95) if seconds else None,
        words=statistics.fmean(map(word_count, replies)) if replies else None,
        replies=len(replies),
        calls=sum(len(reply.steps) for reply in replies) or None,
    )


def _total(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(sum(known), 10) if known and len(known) == len(values) else None
