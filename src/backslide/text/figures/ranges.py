"""Ranges and pairs, whose ends share what only one of them says: `9-5 pm`, `4 to 6 March`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import time
from decimal import Decimal

from backslide.text.figures.dates import YEAR
from backslide.text.figures.times import on_either_clock
from backslide.text.figures.types import Day, Figure, Kind, Money, Reading
from backslide.text.figures.units import MEASURES, ORDINAL, SCALES

_JOINER = re.compile(
    r"(?:st|nd|rd|th|\.)?(?: ?[-–—~〜] ?| (?:to|through|thru|until|till|bis|al?|au|à|(?P<pair>and|or|&|y|et|und)) )"
)
_THEN_YEAR = re.compile(rf"(?:st|nd|rd|th)?,? ({YEAR})")


def joined(text: str, found: Iterable[Figure]) -> Iterator[Figure]:
    left = None
    for right in found:
        if left:
            if right.start < left.end:
                continue
            if right.start - left.end < 12 and (
                by := _JOINER.fullmatch(text, left.end, right.start)
            ):
                left, right = _shared(text, left, right, is_range=not by["pair"])
            yield left
        left = right
    if left:
        yield left


def _shared(text: str, left: Figure, right: Figure, *, is_range: bool) -> tuple[Figure, Figure]:
    first, second = _bare(left), _bare(right)
    opens_with_digit = text[right.start].isdigit()
    match left.value, right.value:
        case Decimal(), Money(amount, currency) if (
            first is not None and opens_with_digit and first < amount
        ):
            left = Figure(Kind.MONEY, Money(first, currency), left.start, left.end, right.unit)
        case Money(amount, currency), Decimal() if second and is_range and second > amount:
            scaled = _scaled(text, left, right)
            right = Figure(Kind.MONEY, Money(second, currency), right.start, right.end, left.unit)
            left = scaled
        case Decimal(), time() if (hour := _whole(first, 24)) is not None:
            left = _hour(left, hour)
        case time(), Decimal() if is_range and (hour := _whole(second, 24)) is not None:
            right = _hour(right, hour)
        case Decimal(), Day(year, month, int(last)) if opens_with_digit and (
            day := _whole(first, last - 1)
        ):
            left = Figure(Kind.DATE, Day(year, month, day), left.start, left.end)
        case Day(None, month, int(first_day)), Decimal() if (
            day := _whole(second, 31)
        ) and day > first_day:
            after = _THEN_YEAR.match(text, right.end)
            year, end = (int(after[1]), after.end()) if after else (None, right.end)
            left = replace(left, value=Day(year, month, first_day))
            right = Figure(Kind.DATE, Day(year, month, day), right.start, end)
        case Day(None, month, day), Day(int(year), last_month, _) if month <= last_month:
            left = _also(left, Reading(Kind.DATE, Day(year, month, day)))
        case time(), time() if (
            left.readings and not right.readings and _is_on_24_hours(text, right)
        ):
            left = replace(left, readings=())
        case Decimal(), Decimal() if first is not None:
            left, right = _numbers(text, left, right, first, second if is_range else None)
    return left, right


def _numbers(
    text: str, left: Figure, right: Figure, first: Decimal, second: Decimal | None
) -> tuple[Figure, Figure]:
    hours = _whole(first, 24), _whole(second, 24)
    if right.unit in MEASURES:
        left = replace(left, unit=right.unit)
    elif hours[0] and hours[1]:
        left, right = or_hour(left, hours[0]), or_hour(right, hours[1])
    elif 1500 < first < 2200 and (year := _whole(second, 99)) and year > first % 100:
        right = _also(right, Reading(Kind.NUMBER, first - first % 100 + year))
    return _scaled(text, left, right), right


def or_hour(number: Figure, hour: int) -> Figure:
    """A number that may also be a time, as in "at 5" and "open 9-5"."""
    return _also(number, *(Reading(Kind.TIME, clock) for clock in on_either_clock(hour)))


def _scaled(text: str, left: Figure, right: Figure) -> Figure:
    """The first end of `2 to 3 million`."""
    if not (scale := SCALES.get(text[right.start : right.end].rpartition(" ")[2].lower())):
        return left
    value = left.value
    if isinstance(value, Money):
        return _also(
            left, Reading(left.kind, value._replace(amount=value.amount * scale), left.unit)
        )
    assert isinstance(value, Decimal)
    return _also(left, Reading(left.kind, value * scale, left.unit))


def _is_on_24_hours(text: str, clock: Figure) -> bool:
    return text[clock.end - 1].isdigit()


def _bare(figure: Figure) -> Decimal | None:
    is_bare = figure.unit in ("", ORDINAL) and isinstance(figure.value, Decimal)
    return figure.value if is_bare and isinstance(figure.value, Decimal) else None


def _whole(value: Decimal | None, most: int) -> int | None:
    return int(value) if value is not None and 0 <= value <= most and value % 1 == 0 else None


def _hour(number: Figure, hour: int) -> Figure:
    clock, *others = on_either_clock(hour)
    readings = (
        *(Reading(Kind.TIME, other) for other in others),
        Reading(Kind.NUMBER, number.value),
    )
    return Figure(Kind.TIME, clock, number.start, number.end, readings=readings)


def _also(figure: Figure, *readings: Reading) -> Figure:
    return replace(figure, readings=(*figure.readings, *readings))
