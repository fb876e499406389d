"""Times of day, on either clock."""

from __future__ import annotations

import re
from datetime import time

from backslide.text.figures.numbers import unit_after
from backslide.text.figures.types import LETTER, NO_CLAIM, Before, Figure, Form, Kind, Read, Sense
from backslide.text.words import word_set, word_table

_HALVES = word_table(
    {
        "a": "morning mañana matin midnight 上午 早上 午前 오전",
        "p": "afternoon evening night noon tarde noche soir 下午 晚上 午後 오후",
    }
)
_HOUR = r"(?P<hour>2[0-4]|[01]?\d)(?!\d)"
_MINUTE = r"(?P<minute>[0-5]\d|0)(?::(?P<second>[0-5]\d)(?:\.\d++)?)?+(?!\d)"
_CLOCK = rf"{_HOUR}(?:(?:[:.h]| h ){_MINUTE})?"
_TIMES = (
    rf"{_CLOCK}\**+ ?(?P<half>[AaPp])(?:\. ?[Mm]\.?|[Mm])(?!{LETTER})",
    rf"{_CLOCK} ?(?P<half>noon|midnight)\b",
    rf"{_CLOCK}(?: o'clock)? (?:in the|at|de la|du) (?P<half>{'|'.join(_HALVES)})\b",
    rf"{_CLOCK}\**+ ?(?:o'clock|Uhr|uur)(?!{LETTER})",
    rf"{_HOUR}(?P<sign>[時时시点點])(?![間间])(?: ?(?P<minute>[0-5]?\d)[分분]|(?P<past>半))?",
    rf"(?<=\dT){_HOUR}:{_MINUTE}(?:Z\b|[-+]\d\d:?\d\d(?![:\d]))?",
)
# `5:30` and `17h30`, but not the slice `a[10:20]` or the ratio `16:10`.
_UNMARKED = (
    rf"(?<!\w\[)(?<![\W\d]:){_HOUR}(?::|h| h ){_MINUTE}(?: ?h(?!{LETTER}))?+"
    r"(?![:.]\d| (?:ratio|scale|odds|aspect))"
)
_BEFORE_NO_TIME = word_set("ratio scale odds score verse line utc gmt")
_BEFORE_AN_HOUR = word_set("at until till by before after around las um")
_DATE_ENDING = re.compile(r"[-/]\d+[ T]\Z")
_EDGES_OF_A_DAY = (time(0), time(23, 59, 59))


def clocks(hour: int, minute: int = 0, half: str = "", second: int = 0) -> list[Sense]:
    """The times that an hour may mean: two, unless something says which `half` of the day."""
    hours = [hour, hour + 12] if 1 <= hour <= 12 else [hour]
    if half and hour <= 12:
        is_early = _HALVES.get(half, half) == "a" or (half == "night" and hour % 12 < 5)
        hours = [hour % 12 + (0 if is_early else 12)]
    return [Sense(Kind.TIME, time(each % 24, minute, second)) for each in hours]


def _time(found: re.Match[str], before: Before) -> Read:
    part = found.groupdict("").get
    half = part("half", "").lower() or _HALVES.get(before.gap.strip()[-2:], "")
    minute = "30" if part("past") else part("minute", "")
    if part("sign") in ("点", "點") and not (minute or half):
        return []  # Alone, that sign counts points.
    senses = clocks(int(found["hour"]), int(minute or 0), half, int(part("second") or 0))
    follows_a_date = _DATE_ENDING.search(found.string, max(found.start() - 6, 0), found.start())
    if found["hour"][0] == "0" or minute == "0" or part("second") or follows_a_date:
        senses = senses[:1]  # A program wrote it, on the 24-hour clock.
    if before.word == "t" and senses[0].value in _EDGES_OF_A_DAY:
        senses = [NO_CLAIM, *senses]  # This is how a program writes a date alone.
    return Figure.of(senses, *found.span())


def _unmarked(found: re.Match[str], before: Before) -> Read:
    return [] if before.word in _BEFORE_NO_TIME and len(before.gap) == 1 else _time(found, before)


def _bare_hour(found: re.Match[str], _: Before) -> Read:
    return clocks(int(found[0])) if unit_after(found.string, found.end()) in ("", "hour") else []


_HINT = r"(?<!\d)\d\d?(?:[:.]\d| ?[*AaPpoUunmhid時时시点點])"
FORMS = (
    *(Form(_HINT, pattern, _time) for pattern in _TIMES),
    Form(_HINT, _UNMARKED, _unmarked),
    Form(_HINT, rf"{_HOUR} ?h(?!{LETTER})", _time, ("à", "às", "dès", "vers")),  # Not `24h` alone.
    Form("", rf"{_HOUR}(?![.,/]\d)", _bare_hour, _BEFORE_AN_HOUR),
)
