"""Numbers and times written as words, in the languages that text2num reads."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import time
from decimal import Decimal

from text_to_num import Token, find_numbers

from backslide.text.figures.dates import MONTHS
from backslide.text.figures.numbers import quantity
from backslide.text.figures.times import clock_figure, on_either_clock
from backslide.text.figures.types import Day, Figure, Kind, Money, Sense, Spot
from backslide.text.figures.units import MEASURES, ORDINAL
from backslide.text.language import likeliest_language

_LANGUAGES = ("en", "fr", "es", "pt", "de", "nl", "da", "it")
_WORD = re.compile(r"\w++|[^\w -]")
_PLURALS = ("hundreds", "thousands", "illions")
_HALF_OF_DAY = re.compile(r" (?i:([ap])\.?m\b|o['’]clock)")
_CLOCKS = {"noon": time(12), "midday": time(12), "midnight": time(0)}
_AMOUNTS = {
    "half": Sense(Kind.NUMBER, Decimal("0.5")),
    "twice": Sense(Kind.NUMBER, Decimal(2)),
    "dozen": Sense(Kind.NUMBER, Decimal(12)),
    "free": Sense(Kind.MONEY, Money(Decimal(0), "")),
}
"""Ordinary words, which can support a figure and are none themselves."""


class _Word(Token):  # type: ignore[misc]
    def __init__(self, written: str) -> None:
        # "O" is a zero only in dictation, and "hundreds" is no number.
        is_word = written.isalpha() and written not in "oO" and not written.endswith(_PLURALS)
        self._text = written if is_word else ","

    def text(self) -> str:
        return self._text


def spelled_figures(text: str) -> list[Figure]:
    words = list(_WORD.finditer(text))
    language = code if (code := likeliest_language(text)) in _LANGUAGES else "en"
    found = list(_named(text, words))
    for number in find_numbers([_Word(word[0]) for word in words], language, 0):
        spot, end = Spot(text, words[number.start].start()), words[number.end - 1].end()
        read = _ordinal if number.is_ordinal else _cardinal
        found.append(read(spot, Decimal(f"{number.value:.15g}"), end))
    return sorted(found, key=lambda figure: figure.start)


def _named(text: str, words: list[re.Match[str]]) -> Iterator[Figure]:
    for word in words:
        if (name := word[0].lower()) in _AMOUNTS:
            yield Figure(Kind.TERM, "", *word.span(), senses=(_AMOUNTS[name],))
        elif name in _CLOCKS and Spot(text, word.start()).word not in ("a", "the"):
            yield Figure(Kind.TIME, _CLOCKS[name], *word.span())


def _cardinal(spot: Spot, value: Decimal, end: int) -> Figure:
    if spot.text.startswith(" and a half", end):
        value, end = value + Decimal("0.5"), end + len(" and a half")
    elif 1 <= value <= 12 and (clock := _HALF_OF_DAY.match(spot.text, end)):
        either = on_either_clock(int(value))
        clocks = [c for c in either if not clock[1] or (c.hour >= 12) == (clock[1] in "pP")]
        return clock_figure(clocks, spot.start, clock.end())
    figure = quantity(spot, (value,), spot.start, end)
    is_pronoun = value == 1 and figure.kind is Kind.NUMBER and figure.unit not in MEASURES
    if is_pronoun or spot.word in ("multi", "several", "few"):
        return Figure(Kind.TERM, "", spot.start, end, senses=(Sense(Kind.NUMBER, value),))
    return figure


def _ordinal(spot: Spot, value: Decimal, end: int) -> Figure:
    senses = [Sense(Kind.NUMBER, value, ORDINAL)]
    after = re.match(r" of (\w+)", spot.text[end : end + 16])
    before = spot.earlier().word if spot.word == "the" else spot.word
    if month := MONTHS.get(after[1].lower() if after else before):
        senses.append(Sense(Kind.DATE, Day(None, month, int(value))))
    return Figure(Kind.TERM, "", spot.start, end, senses=tuple(senses))
