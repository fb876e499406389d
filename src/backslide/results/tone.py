"""Tone as a trend: the result of `judge`, its series, and how well the judge agrees with people."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from backslide.core.redact import OwnText
from backslide.results.base import Result
from backslide.results.history import stored
from backslide.store.database import Store
from backslide.store.runs import list_runs

PEOPLE = "people"
"""The `judge` of a series that people scored."""


@dataclass(frozen=True, slots=True)
class Score:
    """One reply under one rubric. `person` is the mean of the scores that people gave it."""

    case: str
    category: str
    rubric: str
    query: str
    output: str
    reply_hash: str
    score: int | None = None
    reason: str = ""
    error: str | None = None
    person: float | None = None


@dataclass(frozen=True, slots=True)
class TonePoint:
    """One run's mean score, with its 95% interval. `category` is None for all cases together."""

    series: str
    """Changes with the rubric or the judge, since their scores are then not comparable."""
    rubric: str
    judge: str
    scale: tuple[int, int]
    category: str | None
    date: OwnText
    version: str
    """The hash of the version that replied; empty for recorded replies."""
    count: int
    mean: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Agreement:
    """The judge against people, on the replies that both scored."""

    rubric: str
    count: int
    exact: float
    within_one: float
    kappa: float | None
    """Quadratic weighted: 1 is full agreement and 0 is chance. None where no score varies."""
    bias: float
    """The judge's mean less the people's."""


@dataclass(frozen=True, slots=True)
class PassFail:
    """The judge's rulings against people's labels. Where people split evenly, none counts."""

    count: int
    exact: float
    kappa: float | None
    """Cohen's."""
    too_lenient: int
    """The judge passed, and people failed."""
    too_strict: int


@dataclass(frozen=True, kw_only=True)
class ToneResult(Result):
    """The result of `judge`. Its verdict is `pass` or `incomplete`: tone never blocks."""

    points: tuple[TonePoint, ...] = ()
    earlier: tuple[TonePoint, ...] = ()
    """The latest earlier points of the same series."""
    agreement: tuple[Agreement, ...] = ()
    scores: tuple[Score, ...] = ()
    pass_fail: PassFail | None = None
    rulings: tuple[Score, ...] = ()
    """Each `rubric` is a criterion, and each score 1 for a pass or 0."""


def tone_history(store: Store) -> list[TonePoint]:
    """Every stored point, oldest first. Of one day's runs of one version, the last stands."""
    runs = list_runs(store, ["judge"])
    return latest_a_day(point for run in runs for point in stored(store, run.id, ToneResult).points)


def latest_a_day(points: Iterable[TonePoint]) -> list[TonePoint]:
    latest = {(p.series, p.category, p.date[:10], p.version): p for p in points}
    return sorted(latest.values(), key=lambda point: point.date)


def agreement(scores: Iterable[Score]) -> tuple[Agreement, ...]:
    both: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for score in scores:
        if score.score is not None and score.person is not None:
            both[score.rubric].append((score.score, score.person))
    return tuple(_agreement(rubric, pairs) for rubric, pairs in both.items())


def pass_fail_agreement(rulings: Iterable[Score]) -> PassFail | None:
    pairs = [
        (ruling.score, round(ruling.person))
        for ruling in rulings
        if ruling.score is not None and ruling.person is not None and ruling.person != 0.5
    ]
    if not pairs:
        return None
    found = _agreement("", pairs)  # On two levels, the weighted kappa is Cohen's.
    return PassFail(found.count, found.exact, found.kappa, pairs.count((1, 0)), pairs.count((0, 1)))


def _agreement(rubric: str, pairs: Sequence[tuple[float, float]]) -> Agreement:
    judge, people = zip(*pairs, strict=True)
    gaps = [ours - theirs for ours, theirs in pairs]
    bias = statistics.fmean(gaps)
    by_chance = statistics.pvariance(judge) + statistics.pvariance(people) + bias**2
    return Agreement(
        rubric,
        len(pairs),
        exact=statistics.fmean(abs(gap) <= 0.5 for gap in gaps),
        within_one=statistics.fmean(abs(gap) <= 1 for gap in gaps),
        kappa=1 - statistics.fmean(gap**2 for gap in gaps) / by_chance if by_chance else None,
        bias=bias,
    )
