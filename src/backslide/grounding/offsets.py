"""The dates and times that follow from an input: a day later, next Friday, in 90 minutes."""

from __future__ import annotations

import calendar
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from backslide.text.figures import Day, Figure
from backslide.text.figures.units import DURATIONS

Placed = tuple[str, Figure]
"""A figure, with the text that it stands in."""

_NO_YEAR, _MOST_TRIED, _LONGEST = 1600, 2000, 1200
_CROWDED = 10
"""If the input leads to more days of a month, or more times, a match could be chance."""
_IN_WORDS = {
    r"day after tomorrow": 2,
    r"(?:next|following) day|(?<!after )tomorrow|\b(?:a|the) day (?:later|after(?! tom))": 1,
    r"yesterday|previous day|\b(?:a|the) day (?:before|earlier)": -1,
    r"(?:next|following|in a) week|\ba week (?:later|from|after)": 7,
}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def is_offset(
    value: object, given: Sequence[Placed], lengths: Sequence[Placed], asked: str
) -> bool:
    """Whether a given date or time is this one, once moved by one of `lengths` or as `asked`."""
    moments = (one.value for _, one in given if isinstance(one.value, Day | time))
    starts = {start for start in moments if type(start) is type(value)}
    lengths = [(text, one) for text, one in lengths if one.unit in DURATIONS]
    reached: set[datetime] = set()
    for start in starts if len(starts) * len(lengths) <= _MOST_TRIED else ():
        with suppress(OverflowError, ValueError):
            if isinstance(start, time):
                moment = datetime.combine(date(_NO_YEAR, 6, 1), start)
            else:
                moment = datetime(start.year or _NO_YEAR, start.month, start.day or 0)
                reached.update(_in_words(moment, asked.lower()))
            reached.update(_moved(moment, *length) for length in lengths)
    if not isinstance(value, Day):
        times = {end.time() for end in reached} - starts
        return value in times and len(times) <= _CROWDED
    dated = (end for end in reached if value.year in (None, end.year) or end.year < _NO_YEAR + 100)
    days = {end.day for end in dated if end.month == value.month}
    return value.day in days and len(days) <= _CROWDED


def _in_words(start: datetime, asked: str) -> Iterator[datetime]:
    yield from (start + timedelta(n) for words, n in _IN_WORDS.items() if re.search(words, asked))
    for number, name in enumerate(_WEEKDAYS):
        if name in asked and start.year != _NO_YEAR:
            weeks = (-7,) if f"last {name}" in asked else (0, 7)
            yield from (start + timedelta((number - start.weekday()) % 7 + n) for n in weeks)


def _moved(start: datetime, text: str, length: Figure) -> datetime:
    """`start` moved by a length of time: forward, unless a word such as "earlier" follows."""
    if not isinstance(length.value, Decimal) or not 0 < length.value <= _LONGEST:
        return start
    after = text[length.end : length.end + 30].partition(".")[0].lower()
    sign = -1 if re.search(r"\b(?:earlier|before|ago|prior)\b", after) else 1
    seconds = sign * int(length.value * DURATIONS[length.unit])
    if length.unit in ("month", "year"):
        months = start.year * 12 + start.month - 1 + int(seconds / DURATIONS["month"])
        year, month = divmod(months, 12)
        return datetime(year, month + 1, min(start.day, calendar.monthrange(year, month + 1)[1]))
    if not after.startswith((" business", " working")):
        return start + timedelta(seconds=seconds)
    for _ in range(int(length.value)):
        start += timedelta(sign)
        while start.weekday() >= calendar.SATURDAY:
            start += timedelta(sign)
    return start
