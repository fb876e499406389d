"""Ranges and pairs, whose ends share what only one of them says: `9-5 pm`, `4 to 6 March`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import time
from decimal import Decimal

from backslide.text.figures.dates import YEAR
from backslide.text.figures.times import clocks
from backslide.text.figures.types import Day, Figure, Kind, Sense
from backslide.text.figures.units import MEASURES, ORDINAL, SCALES

_JOINER = re.compile(
    r"(?:st|nd|rd|th|\.)?(?: ?[-–—~〜] ?| (?:to|through|thru|until|till|bis|al?|au|à) "
    r"| (?P<pair>and|or|&|y|et|und) )"
)
_THEN_YEAR = re.compile(rf"(?:st|nd|rd|th)?,? {YEAR}")


def joined(text: str, found: Iterable[Figure]) -> Iterator[Figure]:
    """The figures, with each end of a range complete. Of two that overlap, the first stays."""
    left = None
    for right in found:
        if left:
            if right.start < left.end:
                continue
            if joiner := _JOINER.fullmatch(text, left.end, right.start):
                last = _last(text, left, right, is_range=not joiner["pair"])
                left, right = _first(text, left, last, is_range=not joiner["pair"]), last
            yield left
        left = right
    if left:
        yield left


def _first(text: str, left: Figure, right: Figure, *, is_range: bool) -> Figure:
    """The first end, with what only the last one says."""
    is_bare, says_it_last = _is_bare(left), text[right.start].isdigit()
    scale = SCALES.get(text[right.start : right.end].rpartition(" ")[2].lower())
    match left.value, right.value:
        case Decimal() as first, Decimal() if (
            scale and says_it_last and left.amount < scale
        ):  # 2 to 3 million
            return left.also(Sense(right.kind, first * scale, right.unit))
        case Decimal() as first, Decimal() as last if is_bare and first < last:
            if right.unit in MEASURES or (right.kind is Kind.MONEY and says_it_last):
                return left._replace(kind=right.kind, unit=right.unit, others=())
        case Decimal() as first, Day(year, month, int(last)) if is_bare and says_it_last:
            if first in range(1, last):
                return Figure(Kind.DATE, Day(year, month, int(first)), left.start, left.end)
        case Decimal(), time() if hours := _hours(left):
            return Figure.of([*hours, left.senses[0]], left.start, left.end)
        case Day(None, month, day), Day(int(year), last_month, _) if month <= last_month:
            return left.also(Sense(Kind.DATE, Day(year, month, day)))
        case time(), time() if text[right.end - 1].isdigit() and not right.others:
            return left._replace(others=())  # "10:00-21:00" is all on the 24-hour clock.
    return left.also(*_hours(left)) if is_range and right.value and _hours(right) else left


def _last(text: str, left: Figure, right: Figure, *, is_range: bool) -> Figure:
    """The last end, with what only the first one says."""
    last = right.amount
    match left.value if _is_bare(right) else None:
        case Day(None, month, int(day)) if last in range(day + 1, 32):
            after = _THEN_YEAR.match(text, right.end)
            year, end = (int(after["year"]), after.end()) if after else (None, right.end)
            return Figure(Kind.DATE, Day(year, month, int(last)), right.start, end)
        case time() if is_range and (hours := _hours(right)):
            return Figure.of([*hours, right.senses[0]], right.start, right.end)
        case Decimal() as first if is_range and left.kind is Kind.MONEY and first < last:
            return Figure(Kind.MONEY, last, right.start, right.end, left.unit)
        case Decimal() as year if is_range and 1500 < year < 2200 and year % 100 < last < 100:
            return right.also(Sense(Kind.NUMBER, year - year % 100 + last))  # 2019-20
    return right.also(*_hours(right)) if is_range and last and _hours(left) else right


def _is_bare(figure: Figure) -> bool:
    return figure.kind is Kind.NUMBER and figure.unit in ("", ORDINAL)


def _hours(figure: Figure) -> list[Sense]:
    """The times that a bare number may be, as in "open 9-5"."""
    is_bare = figure.kind is Kind.NUMBER and not figure.unit
    is_hour = is_bare and figure.amount <= 24 and figure.value == int(figure.amount)
    return clocks(int(figure.amount)) if is_hour else []
