"""Walks a text from digit to digit, and asks each reader what stands there."""

from __future__ import annotations

import heapq
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from operator import attrgetter

from backslide.text.figures.dates import MONTHS, date_readings, read_date
from backslide.text.figures.ids import TOKEN, read_code, read_name
from backslide.text.figures.links import links
from backslide.text.figures.numbering import Numbering
from backslide.text.figures.numbers import FRACTIONS, read_number
from backslide.text.figures.ranges import joined, or_hour
from backslide.text.figures.spelled import spelled_figures
from backslide.text.figures.times import read_time
from backslide.text.figures.types import LETTER, Figure, Kind, Spot, word_set
from backslide.text.figures.units import CURRENCIES

_DIGITS = re.compile(rf"[0-9]++|[{FRACTIONS}]")
_UNUSUAL = re.compile(
    r"[\xa0\u2007\u2009\u202f\u2010-\u2012\u2212\u066b\u066c\uff03-\uff0b\uff0d-\uff5a\uffe1\uffe5]"
    r"|[^\D0-9]|–(?<=[A-Z]{2}–)(?=\d)|，(?<=[０-９]，)(?=[０-９]{3})"
)
_USUAL = dict.fromkeys("\u2010\u2011\u2012\u2212–", "-") | {"\u066b": ".", "\u066c": ","}
_VERSION = re.compile(r"\d++(?:\.\d++)*+(?![A-Za-z_-])")
_ENDS_A_WORD = re.compile(rf"{LETTER}*+")
_AND_ANOTHER = re.compile(r"\**(?:,|,? (?:and|or|y|et|und)) \**#?")
_JOINERS = ("", "-", "_", "\\-", "\\_")
_BEFORE_AN_HOUR = word_set("at until till by before after around las um")


def figures(text: str, *, spelled: bool = False) -> list[Figure]:
    """The figures of a text, in order. `spelled` also reads those written as words.

    List numbering, email addresses and terms such as `UTF-8` are not figures.
    """
    return [figure for figure in scan(text, spelled=spelled) if figure.kind is not Kind.TERM]


def scan(text: str, *, spelled: bool = False) -> Iterator[Figure]:
    """The figures and the terms of a text, in order, as they are needed."""
    if not text.isascii():
        text = _UNUSUAL.sub(_usual, text)
    found = _in_digits(text)
    if spelled:
        found = heapq.merge(found, spelled_figures(text), key=attrgetter("start"))
    return joined(text, found)


def _usual(found: re.Match[str]) -> str:
    """The ASCII digit, space or sign that a character stands for."""
    if found[0].isdecimal():
        return str(int(found[0]))
    return _USUAL.get(found[0]) or unicodedata.normalize("NFKC", found[0])


def _in_digits(text: str) -> Iterator[Figure]:
    reader, at = _Reader(text), 0
    for link in links(text):
        yield from reader.between(at, link.start)
        yield link
        at = link.end
    yield from reader.between(at, len(text))


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._numbering = Numbering()
        self._last: Figure | None = None
        self._token_end = 0
        """The end of a token, such as `2-in-1`, that is no id and is being read in pieces."""

    def between(self, at: int, end: int) -> Iterator[Figure]:
        while digits := _DIGITS.search(self._text, at, end):
            spot = Spot(self._text, digits.start(), at)
            figure = self._read(spot, digits, at)
            at = max(figure.end, digits.end())
            self._last = figure
            yield figure

    def _read(self, spot: Spot, digits: re.Match[str], floor: int) -> Figure:
        last, inside = self._last, spot.start < self._token_end
        after_date = bool(last and last.kind is Kind.DATE and spot.start - last.end == 1)
        if spot.word and spot.gap in _JOINERS and not (inside or after_date):
            touches_figure = bool(last) and spot.word_start == floor
            if not touches_figure and (name := self._name(spot, floor)):
                return name
        if len(digits[0]) <= 4 and (
            found := read_date(spot) or read_time(spot, after_date=after_date)
        ):
            return found
        if end := self._numbering.end_of(spot):
            return Figure(Kind.TERM, "", spot.start, end)
        if not inside:
            listed = bool(
                last
                and last.kind is Kind.ID
                and str(last.value).isdigit()
                and len(str(last.value)) == len(digits[0])
                and _AND_ANOTHER.fullmatch(self._text, last.end, spot.start)
            )
            if code := read_code(spot, listed=listed):
                return _with_dates(self._text, code)
            if token := TOKEN.match(self._text, spot.start):
                self._token_end = token.end()
        return self._number(spot, digits)

    def _name(self, spot: Spot, floor: int) -> Figure | None:
        if (
            spot.word == "v"
            and not spot.gap
            and (version := _VERSION.match(self._text, spot.start))
        ):
            kind = Kind.VERSION if "." in version[0] else Kind.TERM
            return Figure(kind, version[0], spot.word_start, version.end(), "known")
        if spot.word in MONTHS and read_date(spot):
            return None
        if spot.word in CURRENCIES and not spot.gap and len(spot.word) <= 3:
            return None
        return read_name(spot, floor)

    def _number(self, spot: Spot, digits: re.Match[str]) -> Figure:
        in_a_list = spot.gap == "," and self._last and self._last.unit == "listed"
        number = (
            None
            if in_a_list and not self._text.startswith(".", digits.end())
            else read_number(spot)
        )
        if number is None:
            item = re.compile(r"\d+(?:\.\d+)?").match(self._text, spot.start)
            assert item
            return Figure(Kind.NUMBER, Decimal(item[0]), *item.span(), "listed")
        if number.kind is not Kind.NUMBER:
            return number
        if (
            spot.word in _BEFORE_AN_HOUR
            and number.end == digits.end()
            and digits[0].isdecimal()
            and len(digits[0]) <= 2
            and int(digits[0]) <= 24
            and number.unit in ("", "count", "hour")
        ):
            return or_hour(number, int(digits[0]))
        return _with_dates(self._text, number) if number.end - number.start >= 3 else number


def _with_dates(text: str, figure: Figure) -> Figure:
    dates = date_readings(text[figure.start : figure.end])
    return replace(figure, readings=(*figure.readings, *dates)) if dates else figure
