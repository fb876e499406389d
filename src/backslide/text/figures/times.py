"""Times of day, on either clock."""

from __future__ import annotations

import re
from datetime import time
from decimal import Decimal

from backslide.text.figures.types import LETTER, Figure, Kind, Sense, Spot
from backslide.text.figures.units import COUNT
from backslide.text.words import word_set, word_table

_HALVES = word_table(
    {
        "a": "morning mañana matin midnight 上午 早上 午前 오전",
        "p": "afternoon evening night noon tarde noche soir 下午 晚上 午後 오후",
    }
)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?+)(?:(?P<mark>[:.h]| h )(?P<minute>\d\d?)(?::(?P<second>\d\d)(?:\.\d++)?)?)?"
    r"(?!\d)(?:\**+ ?(?:(?P<half>[AaPp](?:\. ?[Mm]\.?|[Mm]))"
    rf"|(?P<word>o['’]clock|Uhr|uur|noon|midnight|h))(?!{LETTER})"
    r"|(?P<sign>[時点點时시])(?![間间])(?: ?(?P<minutes>\d\d?)[分분]|(?P<past>半))?)?"
    rf"(?: (?:in the|at|de la|du) (?P<part>{'|'.join(filter(str.islower, _HALVES))}))?"
)
_OFFSET = re.compile(r"Z\b|[-+]\d\d:?\d\d(?![:\d])")
_NO_TIME = re.compile(r":\d|\.\d| (?:ratio|scale|odds|aspect)")
_BEFORE_NO_TIME = word_set("ratio scale odds score verse line utc gmt")
_BEFORE_AN_HOUR = word_set("à às dès vers")
_EDGES_OF_A_DAY = (time(0), time(23, 59, 59))


def read_time(spot: Spot, after_date: bool) -> Figure | None:
    if not (found := _CLOCK.match(spot.text, spot.start)):
        return None
    part = found["part"] or found["word"] or spot.gap.strip()[-2:]
    half = (found["half"] or "")[:1].lower() or _HALVES.get(part)
    if found.lastgroup == "hour" or not (half or _is_time(spot, found)):
        return None
    hour, second, end = int(found["hour"]), int(found["second"] or 0), found.end()
    minute = 30 if found["past"] else int(found["minute"] or found["minutes"] or 0)
    if hour > 24 or minute > 59 or second > 59:
        return None
    by_a_program = found["second"] or after_date or len(found["minute"] or "") == 1
    if half and hour <= 12:
        small_hours = part == "night" and hour % 12 < 5
        after_noon = 12 if half == "p" and not small_hours else 0
        clocks = [time(hour % 12 + after_noon, minute, second)]
    elif found["hour"][0] == "0" or by_a_program:
        clocks = [time(hour % 24, minute, second)]
    else:
        clocks = on_either_clock(hour, minute)
    if spot.word == "t":
        end = offset.end() if (offset := _OFFSET.match(spot.text, end)) else end
        if clocks[0] in _EDGES_OF_A_DAY:  # This is how a program writes a date alone.
            return Figure(Kind.TERM, "", spot.start, end, "", (Sense(Kind.TIME, clocks[0]),))
    return clock_figure(clocks, spot.start, end)


def clock_figure(clocks: list[time], start: int, end: int) -> Figure:
    others = tuple(Sense(Kind.TIME, clock) for clock in clocks[1:])
    return Figure(Kind.TIME, clocks[0], start, end, "", others)


def on_either_clock(hour: int, minute: int = 0) -> list[time]:
    """The times that an hour may mean when nothing says which half of the day it is in."""
    hours = (hour, (hour + 12) % 24) if 1 <= hour <= 12 else (hour % 24,)
    return [time(each, minute) for each in hours]


def or_hour(number: Figure) -> Figure:
    """A number that may also be a time, as in "at 5" and "open 9-5"."""
    return number.also(*(Sense(Kind.TIME, clock) for clock in _clocks_of(number)))


def as_hour(number: Figure) -> Figure:
    """A number that is most likely a time, as the 9 in "9-5 pm" is."""
    if not (clocks := _clocks_of(number)):
        return number
    return clock_figure(clocks, number.start, number.end).also(Sense(Kind.NUMBER, number.value))


def _clocks_of(number: Figure) -> list[time]:
    value, is_bare = number.value, number.unit in ("", COUNT, "hour")
    is_hour = is_bare and isinstance(value, Decimal) and 0 <= value <= 24 and not value % 1
    return on_either_clock(int(value)) if is_hour and isinstance(value, Decimal) else []


def _is_time(spot: Spot, found: re.Match[str]) -> bool:
    """Tells `5:30` and `17h` from the ratio `16:9`, the slice `a[10:20]` and the duration `24h`."""
    word, minute = found["word"], found["minute"] or "00"
    if found["sign"]:
        return found["sign"] not in "点點" or bool(found["minutes"] or found["past"])
    if found["mark"] in (None, "."):
        return bool(word) and len(minute) == 2 and (word != "h" or spot.word in _BEFORE_AN_HOUR)
    if len(minute) == 1 and minute != "0":
        return False
    in_code = spot.gap == "[" and bool(spot.word)
    in_a_chain = spot.gap == ":" and not spot.word
    no_time = spot.word in _BEFORE_NO_TIME and len(spot.gap) == 1
    return not (in_code or in_a_chain or no_time or _NO_TIME.match(spot.text, found.end()))
