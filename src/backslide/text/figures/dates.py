"""Dates: in digits, with a month's name in eleven languages, and in East Asian scripts."""

from __future__ import annotations

import re
from datetime import UTC, datetime

from backslide.text.figures.numbers import unit_after
from backslide.text.figures.types import LETTER, Before, Day, Figure, Form, Kind, Read, Sense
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
_ALSO_WORDS, _NEVER_CUT = word_set("may mar ago mart"), word_set("may march june july")
_BEFORE_A_DATE = word_set("on by until till due since before after dated el le am")
_AFTER_A_MONTH = word_set("the of de del")

YEAR = r"(?P<year>(?:1[5-9]|2[01])\d\d)(?![.,:]?\d)"
_YEAR, _MONTH, _DAY = r"(?P<year>\d{4})", r"(?P<month>\d\d?+)", r"(?P<day>\d\d?+)"
_EITHER_WAY = r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?+)"
_NO_FOURTH_PART = r"(?!\d|(?P=mark)\d{1,3}(?!\d))"
_THREE_PARTS = rf"{_EITHER_WAY}(?P=mark)(?P<year>\d{{4}}|\d\d){_NO_FOURTH_PART}"
_TWO_PARTS, _PADDED = rf"(?=\d++/){_EITHER_WAY}(?![/\d])", r"(?=0\d\D\d\d|\d\d\D0\d)"
_IN_DIGITS = (
    rf"{_YEAR}(?P<mark>[-/.]){_MONTH}(?P=mark){_DAY}{_NO_FOURTH_PART}",  # 2026-03-04
    rf"{_YEAR}[年년] ?{_MONTH}[月월]?(?: ?{_DAY}[日号일])?",
    rf"{_MONTH}[月월] ?{_DAY}[日号일]",
    rf"{_YEAR}(?P<season>-)(?=0[1-9](?![-\d])){_MONTH}",  # 2026-03
    rf"{_MONTH}/{YEAR}",
    # `3/4/26` is a date, but `3.4.26` may be a version and `5-10-15` a list.
    rf"(?:(?=\d++/|\d++\D\d++\D\d{{4}})|{_PADDED}){_THREE_PARTS}",
    _PADDED + _TWO_PARTS,  # 03/13
)
_SPACE, _ORDINAL = r"\**+\s{1,2}\**+", r"(?i:st|nd|rd|th|er|\.?º|°)"
_THEN_YEAR = rf"(?:[-/,]?|\.?,?{_SPACE}(?:del? |of )?){YEAR}| '(?P<short>\d\d)\b"
_DAY_FIRST = (
    rf"{_DAY}(?P<ordinal>{_ORDINAL}|\.)?(?:{_SPACE}(?:of |de |day of )?|[-/])?"
    rf"(?P<name>{LETTER}{{3,12}}+)"
    r"(?!\.? \d\d?(?:st|nd|rd|th)?(?![\w:.]| ?[ap]m| Uhr))"  # In "5 March 4", 4 is the day.
    rf"(?:{_THEN_YEAR}|[-/]?(?P<joined>\d\d)\b(?!:))?"
)
_MONTH_FIRST = (
    r"(?!(?<=\n)\d+[.)] )"  # An item's number is no day.
    rf"{_DAY}(?P<ordinal>{_ORDINAL})?(?![.,:]\d\d?\b|\w|%| ?[ap]\.?m\b)(?:{_THEN_YEAR})?"
)
_GAP = re.compile(r"\**(?:[-/]|(?P<cut>\. ?)|(?P<comma>, )|[^\S\n]*\n?[^\S\n]*)\**")


def _days(found: re.Match[str], month: int = 0) -> list[Sense]:
    """The possible dates that a match's groups give."""
    part = found.groupdict().get
    written = part("year") or part("short") or part("joined") or ""
    century = 0 if len(written) == 4 else 2000 if written < "70" else 1900
    year = century + int(written) if written else None
    if part("first"):
        first, second = int(found["first"]), int(found["second"])
        pairs: list[tuple[int, int | None]] = [(first, second), (second, first)]
    else:
        pairs = [(month or int(found["month"]), int(found["day"]) if part("day") else None)]
    possible = ((m, day) for m, day in pairs if 1 <= m <= 12 and (day is None or 1 <= day <= 31))
    in_history = year is None or 1500 <= year < 2200
    return [Sense(Kind.DATE, Day(year, *pair)) for pair in possible if in_history]


def _in_digits(found: re.Match[str], _: Before) -> Read:
    if "season" in found.re.groupindex and int(found["month"]) == int(found["year"]) % 100 + 1:
        return []  # 2007-08
    days = _days(found)[-1:] if "." in found[0] else _days(found)
    return Figure.of(days, *found.span()) if days else []


def _like_a_fraction(found: re.Match[str], before: Before) -> Read:
    """`on 3/4` is a date. `3/4` alone, `on 1/2 of them` and `by 1/2 cup` only may be."""
    is_share = found.string.startswith(" of ", found.end()) or unit_after(found.string, found.end())
    is_sure = before.word in _BEFORE_A_DATE and found[0] != "24/7" and not is_share
    return _in_digits(found, before) if is_sure else _days(found)


def _day_first(found: re.Match[str], _: Before) -> Read:
    if (name := found["name"].lower()) not in MONTHS:
        return []
    line = found.string[max(found.start() - 8, 0) : found.start()].rpartition("\n")[2]
    is_an_item = not line.strip(" *#>") and found.end() == found.end("name")  # 4. Mars
    if found["ordinal"] == "." and (is_an_item or name in _NEVER_CUT):
        return []
    return _named(found, found["name"], found.start())


def _month_first(found: re.Match[str], before: Before) -> Read:
    text = found.string
    month = Before(text, before.start) if before.word in _AFTER_A_MONTH else before
    if month.word not in MONTHS or not (gap := _GAP.fullmatch(month.gap)):
        return []
    is_whole = len(month.word) > 4 or month.word in _NEVER_CUT
    if (gap["cut"] and is_whole) or (gap["comma"] and "day" in found.re.groupindex):
        return []
    may_count = Before(text, month.start).word == "in" or bool(unit_after(text, found.end()))
    return _named(found, text[month.start : month.start + len(month.word)], month.start, may_count)


def _named(found: re.Match[str], name: str, start: int, may_count: bool = False) -> Read:
    """A date with a month's name. "3 may be late" and "in March 4 people" only may have one."""
    days = _days(found, MONTHS[name.lower()])
    is_sure = found.lastgroup not in ("day", "name") or found["ordinal"]
    if days and (is_sure or not (may_count or name in _ALSO_WORDS)):
        return Figure.of(days, start, found.end())
    return days


def _unix_time(found: re.Match[str], _: Before) -> Read:
    moment = datetime.fromtimestamp(int(found[1]), UTC)
    day = Day(moment.year, moment.month, moment.day)
    return [Sense(Kind.DATE, day), Sense(Kind.TIME, moment.time())]


_NOT_IN_DIGITS = r"(?!\d++(?:[-/.]\d++[-/.]\d|[年년月월]))"
MONTH_FIRST = [
    Form("", _NOT_IN_DIGITS + pattern, _month_first, {*MONTHS, *_AFTER_A_MONTH})
    for pattern in (YEAR, _MONTH_FIRST)
]
FORMS = (
    *(Form(r"\d[-/.]\d|\d[年년月월]", pattern, _in_digits) for pattern in _IN_DIGITS),
    Form(r"\d[-.]\d", _THREE_PARTS, _in_digits, _BEFORE_A_DATE),
    Form(r"\d\.\d", rf"(?=\d\d\.\d\d\.(?!\d)){_DAY}\.{_MONTH}\.", _in_digits, ("am", "bis", "vom")),
    Form(r"\d/", _TWO_PARTS, _like_a_fraction),
    Form(r"(?<!\d)\d\d?(?:[-/.\s*°]\D|[^\W\d])", _DAY_FIRST, _day_first),
    Form(r"\d{8}", rf"(?=\d{{8}}(?![.,]?\d)){_YEAR}{_MONTH}{_DAY}", lambda found, _: _days(found)),
    Form(r"\d{10}", r"([12]\d{9})(?:\d{3})?(?![.,]?\d)", _unix_time),
)
