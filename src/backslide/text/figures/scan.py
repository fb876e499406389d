"""Walks a text from digit to digit, and reads the figure that stands at each."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from operator import attrgetter

from backslide.core.normal import normal, rejoined
from backslide.text.figures.dates import MONTHS, or_date, read_date
from backslide.text.figures.ids import TOKEN, VOCABULARY, read_code, read_name
from backslide.text.figures.links import links
from backslide.text.figures.numbers import FRACTIONS, read_number
from backslide.text.figures.ranges import joined
from backslide.text.figures.spelled import spelled_figures
from backslide.text.figures.times import or_hour, read_time
from backslide.text.figures.types import Figure, Kind, Sense, Spot
from backslide.text.figures.units import CODES, SIGNS
from backslide.text.words import word_set

_DIGITS = re.compile(rf"[0-9{FRACTIONS}][0-9]*+")
_DASH_IN_AN_ID = re.compile(r"–(?<=[A-Z]{2}–)(?=\d)")
_WIDE_COMMA = re.compile("，(?<=[０-９]，)(?=[０-９]{3})")
_VERSION = re.compile(r"\d++(?:\.\d++)*+(?![A-Za-z_-])")
_LIST = re.compile(r"[0-9]++(?:[.,'’_][0-9]++)*+")
# Dates, times and fractions have few parts, so 64 numbers with one separator are only numbers.
_ROW = re.compile(r"\d{1,4}+([\s.,;:/|%*+=()\[\]]{1,3}+)(?<!\.)(?:\d{1,4}+\1(?=\d)){63,}+")
_ITEM = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_LIST_MARKER = re.compile(
    r"(?P<outline>\d\d?(?:\.\d\d?){1,3})\.?(?= +\S)|\d{1,3}(?=[.)]\**+[ \t]+\S|[.、)][^\W\d]| \|)"
)
_BEFORE_A_MARKER = re.compile(r"(?:(?P<line>^[ \t>*_+•#|-]*+)|[.:;,(] ?\**)\Z", re.MULTILINE)
_SIGNS = frozenset(SIGNS)
_PRICE_CODE = re.compile("|".join(["Rs", "kr", *CODES.split()]))
_JOINERS = ("", "-", "_", "\\-", "\\_")
_BEFORE_AN_HOUR = word_set("at until till by before after around las um")


def scan(text: str, *, spelled: bool = False) -> Iterator[Figure]:
    """The figures and terms of a text, in order. `spelled` also reads those written as words.

    List numbering, email addresses and names such as `UTF-8` are terms.
    """
    reading = rejoined(normal(text if text.isascii() else _WIDE_COMMA.sub(",", text)))
    if reading.text == text and text.isascii():
        return _scan(text, spelled)
    found = _scan(_DASH_IN_AN_ID.sub("-", reading.text), spelled)
    spans = ((figure, reading.span(figure.start, figure.end)) for figure in found)
    return (replace(figure, start=start, end=end) for figure, (start, end) in spans)


def _scan(text: str, spelled: bool) -> Iterator[Figure]:
    found = _Scanner(text).read()
    if spelled:
        found = heapq.merge(found, spelled_figures(text), key=attrgetter("start"))
    return joined(text, found)


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text = text
        self._items = {0}
        """The numbers of the list items so far."""
        self._last = Figure(Kind.TERM, "", 0, 0)
        self._token_end = 0
        """The end of a token, such as `2-in-1`, that is no id and is being read in pieces."""
        self._list_end = 0
        """The end of a run of numbers, such as `1,2,3`, that is being read in pieces."""

    def read(self) -> Iterator[Figure]:
        at = 0
        for link in (*links(self._text), None):
            while digits := _DIGITS.search(self._text, at, link.start if link else len(self._text)):
                self._last = self._at(digits, at)
                at = max(self._last.end, digits.end())
                yield self._last
            if link:
                at = link.end
                yield link

    def _at(self, digits: re.Match[str], floor: int) -> Figure:
        text, start, last = self._text, digits.start(), self._last
        if start >= self._list_end and (row := _ROW.match(text, start)):
            self._list_end = row.end()
        if start < self._list_end:
            return self._list_item(start)
        spot, whole = Spot(text, start, floor), start >= self._token_end
        after_date = last.kind is Kind.DATE and start - last.end == 1
        touches_last = floor > 0 and spot.word_start == floor
        named = spot.word and spot.gap in _JOINERS and whole and not touches_last
        if named and (name := self._name(spot, floor)):
            return name
        is_price = spot.gap[-1:] in _SIGNS
        if not is_price:
            if len(digits[0]) <= 4 and (when := read_date(spot) or read_time(spot, after_date)):
                return when
            if end := self._numbering(spot, digits):
                position = Sense(Kind.NUMBER, Decimal(digits[0]), "position")
                return Figure(Kind.TERM, "", start, end, "", (position,))
        if whole and not is_price and (token := TOKEN.match(text, start)):
            if code := read_code(spot, token):
                return or_date(code, token[0])
            self._token_end = token.end()
        return self._number(spot, digits)

    def _name(self, spot: Spot, floor: int) -> Figure | None:
        if spot.word == "v" and not spot.gap and (number := _VERSION.match(spot.text, spot.start)):
            kind = Kind.VERSION if "." in number[0] else Kind.TERM
            return Figure(kind, number[0], spot.word_start, number.end(), VOCABULARY)
        is_price = not spot.gap and _PRICE_CODE.fullmatch(spot.text, spot.word_start, spot.start)
        if is_price or (spot.word in MONTHS and read_date(spot)):
            return None
        return read_name(spot, floor)

    def _numbering(self, spot: Spot, digits: re.Match[str]) -> int | None:
        """Where the number of a step, heading, list item or table row ends, if this is one."""
        text, start = spot.text, spot.start
        if spot.word == "step" and spot.gap == " " and len(digits[0]) <= 2:
            return digits.end()
        marker = _LIST_MARKER.match(text, start)
        if not marker or not (opening := _BEFORE_A_MARKER.search(text, max(start - 24, 0), start)):
            return None
        if marker["outline"]:
            return marker.end() if "#" in opening[0] else None
        # A wrapped line can start with the number that ends a sentence.
        wrapped = text[: opening.start()][-3:].rstrip("\r\n")[-1:].isalnum()
        opens_a_line = opening["line"] is not None and not wrapped and "|" not in opening[0]
        if not (int(marker[0]) - 1 in self._items or (opens_a_line and int(marker[0]) < 100)):
            return None
        self._items.add(int(marker[0]))
        return marker.end()

    def _number(self, spot: Spot, digits: re.Match[str]) -> Figure:
        if not (number := read_number(spot)):
            run = _LIST.match(spot.text, spot.start)
            assert run
            self._list_end = run.end()
            return self._list_item(spot.start)
        if number.kind is not Kind.NUMBER:
            return number
        if spot.word in _BEFORE_AN_HOUR and number.end == digits.end():
            number = or_hour(number)
        return or_date(number, spot.text[number.start : number.end])

    def _list_item(self, start: int) -> Figure:
        item = _ITEM.match(self._text, start)
        assert item
        return Figure(Kind.NUMBER, Decimal(item[0]), *item.span())
