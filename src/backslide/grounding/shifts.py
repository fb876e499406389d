"""The dates and times that follow from an input: a day later, next Friday, in another zone."""

from __future__ import annotations

import calendar
import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from backslide.text.figures import Day, Figure, Known, scan
from backslide.text.figures.units import DURATIONS

_DAY, _NO_YEAR = 86400, 2024
_MOST_DATES = 2000
_LONGEST = {"second": 400 * _DAY, "month": 1200}
_NEARBY, _CROWDED = timedelta(days=10), 10
"""Where more of the days around a date would follow too, that it follows says nothing."""
_NEXT_DAY = r"(?:next|following) (?:day|morning)|ma[ñn]ana|demain"
_DAY_AFTER = r"(?<!\d )day (?:after(?! tomorrow)|later)|(?<!after )tomorrow"
_IN_WORDS = {
    r"day after tomorrow": 2,
    rf"{_NEXT_DAY}|{_DAY_AFTER}|(?:by|back|forward|up) a day": 1,
    r"yesterday|previous day|(?<!\d )day (?:before|earlier)|(?:back|forward|up) a day": -1,
    r"next week|following week|a week (?:later|from|after)|(?:in|by) a week": 7,
    r"last week|a week (?:ago|earlier|before)": -7,
}
_EARLIER = re.compile(r"\b(?:earlier|before|ago|prior|sooner|in advance)\b", re.I)
_EITHER_WAY = re.compile(r"\b(?:back|forward|up|ahead)\b", re.I)
_WORKING = re.compile(r"[^.\n]{0,12}\b(?:business|working)", re.I)
_WEEKDAY = re.compile(r"\b(last )?(mon|tue|wed|thu|fri|sat|sun)(?:s|nes|rs|ur)?day", re.I)
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_ZONES = {
    "PT|PST|PDT|(?i:pacific|california|san francisco|seattle)": (-8, -7),
    "MT|MST|MDT|(?i:mountain)": (-7, -6),
    "CT|CST|CDT|(?i:central(?! europe))": (-6, -5),
    "ET|EST|EDT|NYC|(?i:eastern|boston)": (-5, -4),
    "UTC|GMT|(?<=\\d)Z": (0, 0),
    "BST|UK": (0, 1),
    "CET|CEST|(?i:central europe\\w*)": (1, 2),
    "IST|(?i:india|delhi|mumbai)": (5.5, 5.5),
    "JST|(?i:japan)": (9, 9),
    "AEST|AEDT": (11, 10),
}
"""Hours from UTC in January and July, for names that the time zone database lacks."""


class _Shift(NamedTuple):
    seconds: int = 0
    months: int = 0
    working: bool = False


class Shifts:
    """`asked` is what the user wrote, and `known` all that the model was given."""

    def __init__(self, text: str, asked: str, known: Known) -> None:
        self._text, self._asked, self._known = text, asked, known

    def follows(self, figure: Figure) -> bool:
        values = [figure.value, *(reading.value for reading in figure.readings)]
        days = any(self._has_day(value) for value in values if isinstance(value, Day))
        return days or (isinstance(figure.value, time) and _seconds(figure.value) in self._times)

    def _has_day(self, day: Day) -> bool:
        for dates in self._dates:
            for found, has_year in dates:
                same_year = day.year in (None, found.year) or not has_year
                if same_year and (found.month, found.day) == (day.month, day.day):
                    return sum(abs(other - found) <= _NEARBY for other, _ in dates) <= _CROWDED
        return False

    @cached_property
    def _times(self) -> set[int]:
        """In seconds from midnight."""
        given = {_seconds(f.value) for _, f in self._known.figures if isinstance(f.value, time)}
        asked = {_seconds(f.value) for f in scan(self._asked) if isinstance(f.value, time)}
        zones = set(_zones(f"{self._asked}\n{self._text}")) if given else set()
        apart = {round(3600 * (a[n] - b[n])) for a in zones for b in zones for n in (0, 1)}
        moves = {s.seconds for s in (*self._requested, *self._stated) if s.seconds % _DAY}
        found: set[int] = set()
        for starts in (asked, given):
            reached = {(start + move) % _DAY for start in starts for move in apart | moves}
            found |= reached if len(reached - starts) <= _CROWDED else set()
        return found

    @cached_property
    def _dates(self) -> list[set[tuple[date, bool]]]:
        """What the user's own words lead to, and then what the rest of the input does."""
        days = {figure.value for _, figure in self._known.figures if isinstance(figure.value, Day)}
        starts = [(start, bool(day.year)) for day in days if (start := _date(day))]
        requested, stated = (
            {(_moved(start, shift), has_year) for start, has_year in starts for shift in shifts}
            if len(starts) * len(shifts) <= _MOST_DATES
            else set()
            for shifts in (self._requested, self._stated)
        )
        named = {(bool(last), name.lower()) for last, name in _WEEKDAY.findall(self._asked)}
        for (start, has_year), (last, name) in ((s, n) for s in starts if s[1] for n in named):
            ahead = (_WEEKDAYS.index(name) - start.weekday()) % 7
            for week in (-7,) if last else (0, 7):
                requested.add((start + timedelta(ahead + week), has_year))
        return [requested, stated]

    @cached_property
    def _requested(self) -> set[_Shift]:
        asked = self._asked
        worded = (n for words, n in _IN_WORDS.items() if re.search(rf"\b(?:{words})", asked, re.I))
        counted = (shift for f in scan(asked, spelled=True) for shift in _shifts(asked, f))
        return {*(_Shift(days * _DAY) for days in worded), *counted}

    @cached_property
    def _stated(self) -> set[_Shift]:
        return {shift for text, figure in self._known.figures for shift in _shifts(text, figure)}


def _shifts(text: str, figure: Figure) -> Iterator[_Shift]:
    """A length of time goes forward, unless the words around it say otherwise."""
    if not (isinstance(figure.value, Decimal) and figure.unit in DURATIONS):
        return
    base, size = DURATIONS[figure.unit]
    if not 0 < figure.value * size <= _LONGEST[base]:
        return
    length, after = int(figure.value * size), text[figure.end : figure.end + 30]
    either_way = _EITHER_WAY.search(text[max(figure.start - 20, 0) : figure.end + 20])
    for sign in (1, -1) if either_way else (-1,) if _EARLIER.search(after) else (1,):
        if base == "month":
            yield _Shift(months=sign * length)
        else:
            yield _Shift(sign * length, working=bool(_WORKING.match(after)))


def _moved(start: date, shift: _Shift) -> date:
    if shift.months:
        year, month = divmod(start.year * 12 + start.month - 1 + shift.months, 12)
        return date(year, month + 1, min(start.day, calendar.monthrange(year, month + 1)[1]))
    days = int(shift.seconds / _DAY)
    if not shift.working:
        return start + timedelta(days)
    step = timedelta(1 if days > 0 else -1)
    for _ in range(abs(days)):
        start += step
        while start.weekday() >= calendar.SATURDAY:
            start += step
    return start


def _date(day: Day) -> date | None:
    try:
        return date(day.year or _NO_YEAR, day.month, day.day) if day.day else None
    except ValueError:
        return None


def _seconds(moment: time) -> int:
    return 3600 * moment.hour + 60 * moment.minute


def _zones(text: str) -> Iterator[tuple[float, ...]]:
    yield from (
        hours for names, hours in _ZONES.items() if re.search(rf"(?<![A-Za-z])(?:{names})\b", text)
    )
    lower = text.lower()
    for city, name in _cities().items():
        if city in lower and re.search(rf"\b{re.escape(city)}\b", lower):
            offsets = (ZoneInfo(name).utcoffset(datetime(2025, month, 15)) for month in (1, 7))
            yield tuple(offset.total_seconds() / 3600 if offset else 0 for offset in offsets)


@cache
def _cities() -> dict[str, str]:
    continents = ("Africa/", "America/", "Asia/", "Australia/", "Europe/", "Pacific/")
    names = sorted(name for name in available_timezones() if name.startswith(continents))
    return {name.rpartition("/")[2].replace("_", " ").lower(): name for name in names}
