"""Dates: in digits, with a month's name in eleven languages, and in East Asian scripts."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from decimal import Decimal

from backslide.text.figures.types import LETTER, Day, Figure, Kind, Sense, Spot
from backslide.text.figures.units import UNITS
from backslide.text.words import word_set

_NAMES = (
    "january jan enero ene janvier janv januar jänner janeiro gennaio januari января stycznia ocak",
    "february feb febrero février fevrier févr februar fevereiro fev febbraio februari февраля "
    "lutego şubat",
    "march mar marzo mars märz mär mrz março maart марта marca mart",
    "april apr abril abr avril avr aprile апреля kwietnia nisan",
    "may mayo mai maio maggio mei maj мая maja mayıs",
    "june jun junio juin juni junho giugno июня czerwca haziran",
    "july jul julio juillet juil juli julho luglio июля lipca temmuz",
    "august aug agosto ago août aout augustus augusti августа sierpnia ağustos",
    "september sep sept septiembre setiembre septembre setembro settembre сентября września eylül",
    "october oct octubre octobre oktober okt outubro ottobre октября października ekim",
    "november nov noviembre novembre novembro ноября listopada kasım",
    "december dec diciembre dic décembre decembre déc dezember dez dezembro dicembre декабря "
    "grudnia aralık",
)
MONTHS = {name: month for month, names in enumerate(_NAMES, 1) for name in names.split()}
_ALSO_WORDS = word_set("may mar ago mart")
_BEFORE_A_DATE = word_set("on by until till due since before after dated el le am")

YEAR = r"(?:1[5-9]|2[01])\d\d(?![.,:]?\d)"
_ORDINAL = r"(?i:st|nd|rd|th|er|\.?º|°)"
_SPACE = r"\**+\s{1,2}\**+"
_THEN_YEAR = (
    rf"(?:\.?,?{_SPACE}(?:del? |of )?(?P<year>{YEAR})|,(?P<close>{YEAR})| ['’](?P<short>\d\d)\b)?"
)
_IN_DIGITS = re.compile(
    r"(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})(?!\d|\2\d{1,3}(?!\d))"
    r"|(?P<year>\d{4})(?:[年년] ?|-(?=0[1-9](?![-\d])))(?P<month>\d\d?)[月월]?"
    r"(?: ?(?P<day>\d\d?)[日号일])?"
    rf"|(?P<m>\d\d?)(?:[月월] ?(?P<d>\d\d?)[日号일]|/(?P<y>{YEAR}))"
)
_SEPARATED = re.compile(r"\d++[-/.年년月월]")
_SHORT = re.compile(r"(\d\d?)/(\d\d?)(?![/\d])|(\d\d)\.(\d\d)\.(?!\d)")
_AS_A_NUMBER = re.compile(r"(\d\d?)/(\d\d?)|(?:19|20)\d{6}|(?P<unix>[12]\d{9})(?:\d{3})?")
_DAY_OF_ITS_OWN = re.compile(r"\.? \d\d?(?:st|nd|rd|th)?(?![\w:.]| ?[ap]m| Uhr)")
_DAY_FIRST = re.compile(
    rf"(?P<day>\d\d?)(?P<ordinal>{_ORDINAL}|\.)?(?:{_SPACE}(?:of |de |day of )?|[-/])?"
    rf"(?P<month>{LETTER}{{3,12}}+)(?:[-/]?(?P<joined>{YEAR}|\d\d\b(?!:))|{_THEN_YEAR})"
)
_AFTER_MONTH = re.compile(
    rf"(?P<alone>{YEAR})|(?P<day>\d\d?)(?P<ordinal>{_ORDINAL})?(?![.,:]\d\d?\b|\w|%| ?[ap]\.?m\b)"
    rf"(?:[-/](?P<joined>{YEAR})|{_THEN_YEAR})"
)
_NEXT_WORD = re.compile(rf"[ -]({LETTER}+)")


def read_date(spot: Spot) -> Figure | None:
    found = _in_digits(spot) if _SEPARATED.match(spot.text, spot.start) else None
    return found or _day_first(spot) or _month_first(spot)


def months_named(text: str) -> set[int]:
    """The months whose names stand in a text, with or without a day."""
    words = {word.lower() for word in re.findall(rf"{LETTER}{{4,}}|May", text)}
    return {MONTHS[word] for word in words & MONTHS.keys()}


def or_date(number: Figure, written: str) -> Figure:
    """A number that may also be a date: `3/4`, `20260304`, or a Unix time."""
    if not (found := _AS_A_NUMBER.fullmatch(written)):
        return number
    if found["unix"]:
        moment = datetime.fromtimestamp(int(found["unix"]), UTC)
        day = Day(moment.year, moment.month, moment.day)
        return number.also(Sense(Kind.DATE, day), Sense(Kind.TIME, moment.time()))
    if found[1]:
        days = _either_way(None, int(found[1]), int(found[2]))
    else:
        days = [Day(int(written[:4]), int(written[4:6]), int(written[6:]))]
    return number.also(*(Sense(Kind.DATE, day) for day in days))


def _in_digits(spot: Spot) -> Figure | None:
    if not (found := _IN_DIGITS.match(spot.text, spot.start)):
        return _without_year(spot)
    first, mark, middle, last = found.group(1, 2, 3, 4)
    if not mark:
        year, day = found["year"] or found["y"], found["day"] or found["d"]
        month = int(found["month"] or found["m"])
        if "-" in found[0] and month == int(year) % 100 + 1:
            return None  # The season 2007-08.
        days = [Day(int(year) if year else None, month, int(day) if day else None)]
    elif len(first) == 4 and len(last) <= 2:
        days = [Day(int(first), int(middle), int(last))]
    elif len(first) <= 2 and (len(last) == 4 or (len(last) == 2 and _is_short_date(spot, found))):
        days = _either_way(_year(last), int(first), int(middle))
        days = days[-1:] if mark == "." else days
    else:
        return None
    return _figure(days, *found.span())


def _is_short_date(spot: Spot, found: re.Match[str]) -> bool:
    """`3/4/26` is a date, but `3.4.26` may be a version and `5-10-15` a list."""
    padded = len(found[0]) == 8 and "0" in (found[1][0], found[3][0])
    return found[2] == "/" or padded or spot.word in _BEFORE_A_DATE


def _without_year(spot: Spot) -> Figure | None:
    """`03/13` and `on 3/4` are dates; `3/4` alone, `on 1/2 of them` and `by 1/2 cup` are not."""
    if not (found := _SHORT.match(spot.text, spot.start)):
        return None
    if found[3]:
        if spot.word not in ("am", "bis", "vom"):
            return None
        return _figure([Day(None, int(found[4]), int(found[3]))], *found.span())
    padded = len(found[0]) == 5 and "0" in (found[1][0], found[2][0])
    is_a_share = spot.text.startswith(" of ", found.end()) or _measures(spot, found.end())
    is_date = padded or (spot.word in _BEFORE_A_DATE and found[0] != "24/7" and not is_a_share)
    return _figure(_either_way(None, int(found[1]), int(found[2])) * is_date, *found.span())


def _day_first(spot: Spot) -> Figure | None:
    found = _DAY_FIRST.match(spot.text, spot.start)
    if not found or found["month"].lower() not in MONTHS:
        return None
    # In "1. March 4" and "5 March 4", the month belongs to the number after it.
    if _DAY_OF_ITS_OWN.match(spot.text, found.end("month")):
        return None
    if found["ordinal"] == "." and found["month"].lower() in ("may", "march", "june", "july"):
        return None
    opens_a_line = (
        not spot.text[max(spot.start - 8, 0) : spot.start].rpartition("\n")[2].strip(" *#>")
    )
    if found["ordinal"] == "." and opens_a_line and found.end() == found.end("month"):
        return None  # The fourth item of a list, as in "4. Mars".
    return _named(found, found["month"], spot.start, certain=True)


def _month_first(spot: Spot) -> Figure | None:
    month = spot.earlier() if spot.word in ("the", "of", "de", "del") else spot
    if month.word not in MONTHS or not (found := _AFTER_MONTH.match(spot.text, spot.start)):
        return None
    gap = month.gap.replace("*", "")
    abbreviated = (
        gap in (".", ". ") and len(month.word) <= 4 and month.word not in ("may", "june", "july")
    )
    if not (
        abbreviated or gap in ("", "-", "/") or gap.isspace() or (gap == ", " and found["alone"])
    ):
        return None
    if gap.count("\n") > 1 or ("\n" in gap and spot.text.startswith((". ", ") "), found.end())):
        return None
    name = spot.text[month.word_start : month.start - len(month.gap)]
    if found["alone"]:
        return _figure(
            [Day(int(found[0]), MONTHS[month.word], None)], month.word_start, found.end()
        )
    certain = not _measures(spot, found.end()) and month.earlier().word != "in"
    return _named(found, name, month.word_start, certain=certain)


def _named(found: re.Match[str], name: str, start: int, *, certain: bool) -> Figure | None:
    """A date with a month's name. In "3 may be late" it is only a reading of the number."""
    year = found["joined"] or found["year"] or found["close"] or found["short"]
    day = Day(_year(year) if year else None, MONTHS[name.lower()], int(found["day"]))
    if year or found["ordinal"] or (certain and name not in _ALSO_WORDS):
        return _figure([day], start, found.end())
    sense = Sense(Kind.DATE, day)
    return Figure(Kind.NUMBER, Decimal(found["day"]), *found.span("day"), senses=(sense,))


def _measures(spot: Spot, end: int) -> bool:
    return bool((after := _NEXT_WORD.match(spot.text, end)) and after[1].lower() in UNITS)


def _year(written: str) -> int:
    year = int(written)
    return year if len(written) > 2 else year + (2000 if year < 70 else 1900)


def _either_way(year: int | None, first: int, second: int) -> list[Day]:
    return list(filter(_is_possible, [Day(year, first, second), Day(year, second, first)]))


def _is_possible(day: Day) -> bool:
    in_history = day.year is None or 1500 <= day.year < 2200
    return in_history and 1 <= day.month <= 12 and (day.day is None or 1 <= day.day <= 31)


def _figure(days: list[Day], start: int, end: int) -> Figure | None:
    if not (days := list(filter(_is_possible, days))):
        return None
    others = tuple(Sense(Kind.DATE, day) for day in days[1:])
    return Figure(Kind.DATE, days[0], start, end, senses=others)
