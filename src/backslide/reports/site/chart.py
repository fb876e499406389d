"""The geometry of a line chart. Places are percentages, so that a chart fits any width."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_MARGIN = 3
_LETTER_WIDTH = 5


class Point(NamedTuple):
    at: float
    value: float
    words: str
    interval: tuple[float, float] | None = None
    style: str = ""
    link: str = ""
    label: str = ""


class Mark(NamedTuple):
    """Something that changed at this place."""

    at: float
    letter: str
    words: str


@dataclass(frozen=True, kw_only=True)
class Chart:
    title: str
    latest: str = ""
    lines: Sequence[Sequence[Point]] = ()
    """Points are joined within a line, and never across two."""
    span: tuple[float, float]
    ends: tuple[str, str]
    """What the two ends of `span` are called."""
    scale: tuple[float, float]
    tick: Callable[[float], str]
    models: str = ""
    loose: Sequence[Point] = ()
    marks: Sequence[Mark] = ()
    threshold: float | None = None

    def x(self, at: float) -> float:
        first, last = self.span
        share = (at - first) / (last - first) if last > first else 0.5
        return round(_MARGIN + share * (100 - 2 * _MARGIN), 2)

    def y(self, value: float) -> float:
        low, high = self.scale
        return round(100 * (high - min(high, max(low, value))) / (high - low), 2)

    @property
    def points(self) -> list[Point]:
        return sorted([*(p for line in self.lines for p in line), *self.loose], key=lambda p: p.at)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        low, high = self.scale
        return [(self.y(value), self.tick(value)) for value in (low, (low + high) / 2, high)]

    @property
    def lettered(self) -> list[tuple[Mark, bool]]:
        """Each mark, and whether there is room for its letter."""
        last, result = -math.inf, []
        for mark in self.marks:
            if room := self.x(mark.at) - last >= _LETTER_WIDTH:
                last = self.x(mark.at)
            result.append((mark, room))
        return result


def round_up(rate: float) -> float:
    """A rate that holds this one, and whose half is round too."""
    return next((step for step in (0.02, 0.04, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8) if rate <= step), 1.0)
