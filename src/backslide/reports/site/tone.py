"""Tone over time: a chart for each series and category."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from backslide.reports.site.chart import Chart, Mark, Point
from backslide.reports.wording import count, models_of, stamp_words, when
from backslide.results.tone import PEOPLE, TonePoint, ToneResult, latest_a_day


@dataclass(frozen=True, slots=True)
class Series:
    """Scores that can be compared: those of one judge under one wording of one rubric."""

    last: TonePoint
    since: str
    current: bool
    charts: list[Chart]


def tone_series(results: Sequence[ToneResult]) -> list[Series]:
    """By rubric, the current series first."""
    sources = {point: result for result in results for point in result.points}
    points = latest_a_day(sources)
    members: dict[str, list[TonePoint]] = defaultdict(list)
    for point in points:
        members[point.series].append(point)
    current = {(point.rubric, point.judge == PEOPLE): point.series for point in points}.values()
    found = [
        Series(own[-1], own[0].date, name in current, list(_charts(own, sources)))
        for name, own in reversed(members.items())
    ]
    return sorted(found, key=lambda series: (series.last.rubric, not series.current))


def _charts(
    points: Sequence[TonePoint], sources: Mapping[TonePoint, ToneResult]
) -> Iterator[Chart]:
    categories = sorted({point.category for point in points if point.category is not None})
    for category in [None, *categories] if len(categories) > 1 else [None]:
        if own := [point for point in points if point.category == category]:
            yield Chart(
                title="All cases" if category is None else category,
                latest=_mean(own[-1]),
                lines=[[_point(point, sources[point]) for point in own]],
                marks=[
                    Mark(_place(point), "V", f"{when(point.date)}: the model or prompt changed")
                    for before, point in pairwise(own)
                    if before.version != point.version
                ],
                span=(_place(points[0]), _place(points[-1])),
                ends=(stamp_words(sources[points[0]]), stamp_words(sources[points[-1]])),
                models=models_of(sources[point] for point in own),
                scale=own[-1].scale,
                tick="{:g}".format,
            )


def _point(point: TonePoint, result: ToneResult) -> Point:
    words = f"{stamp_words(result)}: {_mean(point)} on {count(point.count, 'reply', 'replies')}"
    return Point(_place(point), point.mean, words, (point.low, point.high))


def _mean(point: TonePoint) -> str:
    return f"{point.mean:.2f} ({point.low:.2f} to {point.high:.2f})"


def _place(point: TonePoint) -> float:
    return datetime.fromisoformat(point.date).timestamp()
