"""Ranges and pairs, whose ends share what only one of them says: `9-5 pm`, `4 to 6 March`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import time
from decimal import Decimal

from backslide.text.figures.dates import YEAR
from backslide.text.figures.times import as_hour, or_hour
from backslide.text.figures.types import Day, Figure, Kind, Money, Sense
from backslide.text.figures.units import MEASURES, ORDINAL, SCALES

Ends = tuple[Figure, Figure]

_JOINER = re.compile(
    r"(?:st|nd|rd|th|\.)?(?: ?[-–—~〜] ?| (?:to|through|thru|until|till|bis|al?|au|à) "
    r"| (?P<pair>and|or|&|y|et|und) )"
)
_THEN_YEAR = re.compile(rf"(?:st|nd|rd|th)?,? ({YEAR})")


def joined(text: str, found: Iterable[Figure]) -> Iterator[Figure]:
    """The figures, with each end of a range complete. Of two that overlap, the first stays."""
    left = None
    for right in found:
        if left:
            if right.start < left.end:
                continue
            if joiner := _JOINER.fullmatch(text, left.end, right.start):
                left, right = _shared(text, left, right, is_range=not joiner["pair"])
            yield left
        left = right
    if left:
        yield left


def _shared(text: str, left: Figure, right: Figure, *, is_range: bool) -> Ends:
    first, second = _bare(left), _bare(right)
    if first is not None and right.kind is Kind.NUMBER:
        return _numbers(text, left, right, first, second if is_range else None)
    if first is not None:
        return _first_end(text, left, right, first), right
    if second is not None:
        return _second_end(text, left, right, second, is_range)
    match left.value, right.value:
        case Day(None, month, day), Day(int(year), last_month, _) if month <= last_month:
            left = left.also(Sense(Kind.DATE, Day(year, month, day)))
        case time(), time() if text[right.end - 1].isdigit() and not right.senses:
            left = replace(left, senses=())  # "10:00-21:00" is all on the 24-hour clock.
    return left, right


def _first_end(text: str, left: Figure, right: Figure, first: Decimal) -> Figure:
    says_it_last = text[right.start].isdigit()
    match right.value:
        case Money(amount, currency) if says_it_last and first < amount:
            return Figure(Kind.MONEY, Money(first, currency), left.start, left.end, right.unit)
        case Day(year, month, int(last)) if says_it_last and first in range(1, last):
            return Figure(Kind.DATE, Day(year, month, int(first)), left.start, left.end)
        case time():
            return as_hour(left)
    return left


def _second_end(text: str, left: Figure, right: Figure, second: Decimal, is_range: bool) -> Ends:
    match left.value:
        case Money(amount, currency) if is_range and second > amount:
            if scale := _scale(text, right):
                left = left.also(Sense(Kind.MONEY, Money(amount * scale, currency), left.unit))
            right = Figure(Kind.MONEY, Money(second, currency), right.start, right.end, left.unit)
        case Day(None, month, int(day)) if second in range(day + 1, 32):
            after = _THEN_YEAR.match(text, right.end)
            year, end = (int(after[1]), after.end()) if after else (None, right.end)
            left = replace(left, value=Day(year, month, day))
            right = Figure(Kind.DATE, Day(year, month, int(second)), right.start, end)
        case time() if is_range:
            right = as_hour(right)
    return left, right


def _numbers(
    text: str, left: Figure, right: Figure, first: Decimal, second: Decimal | None
) -> Ends:
    if scale := _scale(text, right):
        left = left.also(Sense(Kind.NUMBER, first * scale))
    elif right.unit in MEASURES and isinstance(right.value, Decimal) and first < right.value:
        left = replace(left, unit=right.unit)
    elif second and first <= 24 and second <= 24:
        left, right = or_hour(left), or_hour(right)
    elif second and 1500 < first < 2200 and first % 100 < second < 100:
        right = right.also(Sense(Kind.NUMBER, first - first % 100 + second))
    return left, right


def _scale(text: str, figure: Figure) -> int | None:
    """The million in `2 to 3 million`."""
    return SCALES.get(text[figure.start : figure.end].rpartition(" ")[2].lower())


def _bare(figure: Figure) -> Decimal | None:
    value = figure.value
    return value if isinstance(value, Decimal) and figure.unit in ("", ORDINAL) else None
