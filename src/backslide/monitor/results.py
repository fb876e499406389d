"""What `monitor` finds. Its fields are the fields of the JSON result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Self

from backslide.core.redact import OwnText
from backslide.monitor.times import week_of
from backslide.results.base import Result
from backslide.results.comparison import Habit

ENOUGH_EXCHANGES = 100


@dataclass(frozen=True, slots=True)
class Rate:
    """One category, mode or prompt version in one week."""

    name: str
    total: int
    regressions: int
    rate: float | None
    """None where there is no data."""
    minor: int = 0
    """Exchanges whose only failures are below the level that gates."""
    replayed: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Week:
    """An ISO week in UTC, over every log that the store has seen."""

    week: OwnText
    total: int
    regressions: int
    """Where only a sample was replayed, this is an estimate."""
    rate: float
    alert: bool
    prompt_version: str | None
    """In a week that alerts, the version behind the rise. In another, the most used."""
    interval: tuple[float, float] = (0.0, 1.0)
    threshold: float = 0.1
    change: float | None = None
    """The rate, less that of the last earlier week with data."""
    new_versions: tuple[str, ...] = ()
    """Prompt versions first seen this week, other than the one that the history starts with."""
    summary: str = ""
    replayed: int = 0
    drifted: int = 0
    baseline_drifted: int = 0
    """How many of those the baseline's own variety accounts for. The rate leaves them out."""
    similarity: float | None = None
    """The mean, over the replayed exchanges."""
    categories: tuple[Rate, ...] = ()
    modes: tuple[Rate, ...] = ()
    versions: tuple[Rate, ...] = ()


@dataclass(frozen=True, slots=True)
class Skipped:
    """Records that could not be scored for one reason, and where the first few stand."""

    reason: str
    count: int
    examples: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Replayed:
    """One exchange against the baseline."""

    id: str
    category: str
    similarity: float | None
    drift: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Flag:
    """An exchange that regressed or is promoted. Its text is masked."""

    flag: str
    """Names it for `mark` and `promote`, as its id does where that is unique."""
    id: str
    timestamp: OwnText
    category: str
    prompt_version: str | None
    checks: tuple[str, ...]
    reason: str
    query: str
    output: str
    baseline: str | None = None
    similarity: float | None = None
    false_positive: bool = False
    record: dict[str, Any] = field(default_factory=dict, repr=False)
    """The whole exchange, in the form of a recorded case. It is no part of the JSON."""
    leaked: Sequence[str] = field(default=(), repr=False)
    """The stand-ins of what the reply gave away."""


@dataclass(frozen=True, kw_only=True)
class MonitorResult(Result):
    """The result of `monitor`. `read` is `scored` + `duplicates` + `skipped`."""

    command: OwnText = "monitor"
    read: int = 0
    scored: int = 0
    duplicates: int = 0
    skipped: int = 0
    seen_before: int = 0
    """Of those scored, how many an earlier run had counted already."""
    skips: tuple[Skipped, ...] = ()
    latest_week: OwnText | None = None
    """The week that the verdict is about."""
    weeks: tuple[Week, ...] = ()
    habits: tuple[Habit, ...] = ()
    """What changed in the replies of this run's logs with their newest prompt version."""
    replays: tuple[Replayed, ...] = ()
    """Those of this run."""
    flags: tuple[Flag, ...] = ()
    """The newest. A stored run holds none, so that pruning leaves no text behind."""

    @property
    def kept(self) -> Self:
        """The flags' text is in a table of its own, from which it can be pruned."""
        return replace(self, flags=())


def latest(weeks: Sequence[Week]) -> Week | None:
    """The last week. A few exchanges dated in the future must not hide this week's alert."""
    now = week_of(datetime.now(UTC))
    real = [week for week in weeks if week.week <= now or week.total >= ENOUGH_EXCHANGES / 5]
    return (real or weeks)[-1] if weeks else None
