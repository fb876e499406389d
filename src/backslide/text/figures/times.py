"""Times of day, on either clock."""

from __future__ import annotations

import re
from datetime import time

from backslide.text.figures.types import LETTER, Figure, Kind, Reading, Spot, word_set

_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:(?P<mark>[:.h]| h )(?P<minute>\d\d?)(?::(?P<second>\d\d)(?:\.\d{1,9})?)?)?(?!\d)"
    rf"(?:\**+ ?(?:(?P<half>(?i:[ap](?:\. ?m\.?|m)))|(?P<word>(?i:o['’]clock|uhr|uur|noon|midnight|h)))"
    rf"(?!{LETTER})|(?P<sign>[時点點时시])(?![間间])(?: ?(?P<minutes>\d\d?)[分분]|(?P<past>半))?)?"
    r"(?: (?:in the|at|de la|du|de l['’]) ?(?P<part>morning|afternoon|evening|night|mañana|tarde|noche|matin|soir))?"
)
_OFFSET = re.compile(r"Z\b|[-+]\d\d:?\d\d(?![:\d])")
_NO_TIME = re.compile(r":\d|\.\d| (?:ratio|scale|odds|aspect)")
_BEFORE_NO_TIME = word_set("ratio scale odds score verse line utc gmt")
_BEFORE_AN_HOUR = word_set("à às dès vers")
_PARTS_OF_DAY = {
    "a": ("morning", "mañana", "matin", "midnight", "上午", "早上", "午前", "오전"),
    "p": (
        "afternoon",
        "evening",
        "night",
        "noon",
        "tarde",
        "noche",
        "soir",
        "下午",
        "晚上",
        "午後",
        "오후",
    ),
}
_HALVES = {part: half for half, parts in _PARTS_OF_DAY.items() for part in parts}


def read_time(spot: Spot, *, after_date: bool = False) -> Figure | None:
    text = spot.text
    if not (found := _CLOCK.match(text, spot.start)) or found.lastgroup == "hour":
        return None
    word, end = (found["word"] or "").lower(), found.end()
    hour, minute = int(found["hour"]), int(found["minute"] or found["minutes"] or 0)
    minute, second = minute + 30 * bool(found["past"]), int(found["second"] or 0)
    half = (found["half"] or "")[:1].lower() or _HALVES.get(
        found["part"] or word or spot.gap.strip()[-2:]
    )
    if hour > 24 or minute > 59 or second > 59 or not (half or _is_time(spot, found, word)):
        return None
    if half and hour <= 12:
        night = found["part"] == "night" and hour in (12, 1, 2, 3, 4)
        clocks = [time(hour % 12 + 12 * (half == "p" and not night), minute, second)]
    elif (
        found["hour"][0] == "0" or found["second"] or after_date or len(found["minute"] or "") == 1
    ):
        clocks = [time(hour % 24, minute, second)]
    else:
        clocks = on_either_clock(hour, minute)
    if (found["second"] or spot.word == "t") and (offset := _OFFSET.match(text, end)):
        end = offset.end() if after_date else end
    if spot.word == "t" and clocks[0] in (time(0), time(23, 59, 59)):
        # A timestamp at the edge of a day is how a program writes a date.
        return Figure(Kind.TERM, "", spot.start, end, readings=(Reading(Kind.TIME, clocks[0]),))
    others = tuple(Reading(Kind.TIME, clock) for clock in clocks[1:])
    return Figure(Kind.TIME, clocks[0], spot.start, end, readings=others)


def on_either_clock(hour: int, minute: int = 0) -> list[time]:
    """The times that an hour may mean when nothing says which half of the day it is in."""
    hours = (hour, (hour + 12) % 24) if 1 <= hour <= 12 else (hour % 24,)
    return [time(each, minute) for each in hours]


def _is_time(spot: Spot, found: re.Match[str], word: str) -> bool:
    """Tells `5:30` and `17h` from the ratio `16:9`, the slice `a[10:20]` and the duration `24h`."""
    if found["sign"]:
        return found["sign"] not in "点點" or bool(found["minutes"] or found["past"])
    if found["mark"] in (None, "."):
        whole = found["mark"] is None or len(found["minute"]) == 2
        return whole and bool(word) and (word != "h" or spot.word in _BEFORE_AN_HOUR)
    if len(found["minute"]) == 1 and found["minute"] != "0":
        return False
    in_code = spot.gap == "[" and bool(spot.word)
    in_a_chain = spot.gap == ":" and not spot.word
    no_time = spot.word in _BEFORE_NO_TIME and len(spot.gap) == 1
    return not (in_code or in_a_chain or no_time or _NO_TIME.match(spot.text, found.end()))
