"""Walks a text from digit to digit, and reads the figure that stands at each."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from operator import attrgetter

from backslide.core.normal import normal, rejoined
from backslide.text.figures import dates, ids, numbers, times
from backslide.text.figures.links import links
from backslide.text.figures.ranges import joined
from backslide.text.figures.spelled import spelled_figures
from backslide.text.figures.types import NO_CLAIM, Before, Figure, Form, Kind, Sense

POSITION = "position"
"""The unit of the number of a step, heading, list item or table row."""

_DIGITS = re.compile(rf"[0-9{numbers.FRACTIONS}][0-9]*+")
_DASH_IN_AN_ID = re.compile(r"–(?<=[A-Z]{2}–)(?=\d)")
_WIDE_COMMA = re.compile("，(?<=[０-９]，)(?=[０-９]{3})")
_LIST = re.compile(r".[0-9]*+(?:[.,'’_][0-9]++)*+")
# Dates, times and fractions have few parts, so 64 numbers with one separator are only numbers.
_ROW = re.compile(r"\d{1,4}+([\s.,;:/|%*+=()\[\]]{1,3}+)(?<!\.)(?:\d{1,4}+\1(?=\d)){63,}+")
_ITEM = re.compile(r"[0-9]+(?:\.[0-9]+)?")

_MARKER = re.compile(
    r"(?<=\b[Ss]tep )\d\d?(?!\d)|(?P<outline>\d\d?(?:\.\d\d?){1,3})\.?(?= +\S)"
    r"|(?P<item>\d{1,3})(?=[.)]\**+[ \t]+\S|[.、)][^\W\d]| \|)"
)
_BEFORE_A_MARKER = re.compile(r"(?:(?P<line>^[ \t>*_+•#|-]*+)|[.:;,(] ?\**)\Z", re.MULTILINE)
_OPENING_EARLIER = (numbers.PRICE, *dates.MONTH_FIRST, *ids.NAMES)
_FORMS = (*_OPENING_EARLIER, *dates.FORMS, *times.FORMS, ids.CODE, *numbers.FORMS)
"""In the order in which they are tried."""
_ANY_DIGIT = str.maketrans("123456789", "000000000")


def scan(text: str, *, spelled: bool = False) -> Iterator[Figure]:
    """The figures and terms of a text, in order. `spelled` also reads those written as words.

    List numbering, email addresses and names such as `UTF-8` are terms.
    """
    reading = rejoined(normal(text if text.isascii() else _WIDE_COMMA.sub(",", text)))
    even = _DASH_IN_AN_ID.sub("-", reading.text)
    found = _in_digits(even)
    if spelled:
        found = heapq.merge(found, spelled_figures(even), key=attrgetter("start"))
    if even == text:
        return joined(text, found)
    placed = ((figure, reading.span(figure.start, figure.end)) for figure in joined(even, found))
    return (figure._replace(start=start, end=end) for figure, (start, end) in placed)


def _in_digits(text: str) -> Iterator[Figure]:
    """The links, and the figures that have a digit."""
    at, items = 0, {0}
    for link in (*links(text), None):
        while digits := _DIGITS.search(text, at, link.start if link else len(text)):
            start, row = digits.start(), _ROW.match(text, digits.start())
            if not row and (figure := _first_reading(text, *digits.span(), floor=at)):
                if figure.kind in (Kind.NUMBER, Kind.VERSION) and _is_numbering(text, start, items):
                    position = Sense(Kind.NUMBER, Decimal(digits[0]), POSITION)
                    figure = Figure.of([NO_CLAIM, position], start, figure.end)
                at = max(figure.end, digits.end())
                yield figure
            elif run := row or _LIST.match(text, start):  # Such as `1,2,3` and `5'10`.
                at = run.end()
                for item in _ITEM.finditer(text, start, at):
                    yield Figure(Kind.NUMBER, Decimal(item[0]), *item.span())
        if link:
            at = link.end
            yield link


def _first_reading(text: str, start: int, end: int, floor: int) -> Figure | None:
    """The figure of the first form that fits these digits, and takes nothing before `floor`."""
    before = Before(text, start, floor)
    doubtful: list[Sense] = []
    for pattern, form in _hinted_at(text[max(start - 2, 0) : end + 2].translate(_ANY_DIGIT)):
        if (not form.after or before.word in form.after) and (found := pattern.match(text, start)):
            if isinstance(figure := form.read(found, before), list):
                doubtful += figure
            elif figure.start >= floor:
                is_number = doubtful and (figure.kind is Kind.NUMBER or figure.end == end)
                return figure.also(*doubtful) if is_number else figure
    return None


@lru_cache(maxsize=4096)
def _hinted_at(around: str) -> list[tuple[re.Pattern[str], Form]]:
    return [(re.compile(form.pattern), form) for form in _FORMS if re.search(form.hint, around)]


def _is_numbering(text: str, start: int, seen: set[int]) -> bool:
    """Whether this numbers a step, a heading, or an item that opens a line or follows another."""
    if not (marker := _MARKER.match(text, start)) or not marker.lastgroup:
        return bool(marker)
    opening = _BEFORE_A_MARKER.search(text, max(start - 24, 0), start)
    if not opening or marker["outline"]:
        return bool(opening and "#" in opening[0])
    # A wrapped line can start with the number that ends a sentence.
    wrapped = text[max(opening.start() - 3, 0) : opening.start()].rstrip("\r\n")[-1:].isalnum()
    opens_a_line = opening["line"] is not None and not wrapped and "|" not in opening[0]
    if is_item := int(marker[0]) - 1 in seen or (opens_a_line and int(marker[0]) < 100):
        seen.add(int(marker[0]))
    return is_item
