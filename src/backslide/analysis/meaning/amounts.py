"""Figures with their units, so that `two weeks` is `14 days` and `5 mg` is not `5 g`."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from backslide.text.figures import Figure, Kind, figures, same

_DAY = 86400
_UNITS = {
    "time": {
        "ms millisecond": 0.001,
        "s sec second": 1,
        "min minute": 60,
        "h hr hour hourly": 3600,
        "day daily night": _DAY,
        "wk week weekly": 7 * _DAY,
        "fortnight": 14 * _DAY,
        "mo month monthly": 30.4 * _DAY,
        "quarterly": 91.2 * _DAY,
        "yr year yearly annually annual annum": 365 * _DAY,
    },
    "mass": {
        "mcg µg microgram": 1e-6,
        "mg milligram": 0.001,
        "g gram": 1,
        "kg kilo kilogram": 1000,
        "oz ounce": 28.35,
        "lb pound": 453.6,
    },
    "length": {
        "mm millimetre millimeter": 0.001,
        "cm centimetre centimeter": 0.01,
        "m metre meter": 1,
        "km kilometre kilometer": 1000,
        "inch inche": 0.0254,
        "ft foot feet": 0.3048,
        "mi mile": 1609,
    },
    "volume": {
        "ml millilitre milliliter": 1,
        "l litre liter": 1000,
        "tsp teaspoon": 5,
        "tbsp tablespoon": 15,
        "cup": 240,
    },
    "data": {"kb kilobyte": 1e3, "mb megabyte": 1e6, "gb gigabyte": 1e9, "tb terabyte": 1e12},
    "share": {"% percent": 0.01},
}
_SIZES = {
    name: (dimension, size)
    for dimension, units in _UNITS.items()
    for names, size in units.items()
    for name in names.split()
}
_ROUNDING = 0.03
_UNIT = re.compile(
    r"[ \xa0-]?(?:(?:business|working|calendar|full|more|extra)[ -])?(%|°\s?[CF]\b|[^\W\d_]+)", re.I
)
_RANGE = re.compile(r"\s?(?:[-–]|to|or|and)\s?")
_PERIOD = "second|minute|hour|day|night|week|fortnight|month|year|annum"
_MONTHS = "January|February|March|April|May|June|July|August|September|October|November|December"
_IN_WORDS = re.compile(
    rf"(?P<half>\bhalf an? )(?P<halved>{_PERIOD})\b"
    rf"|(?:\b(?:an?|per|each|every) |/)(?P<period>{_PERIOD})\b"
    r"|\b(?P<regular>hourly|daily|weekly|monthly|quarterly|yearly|annually)\b"
    rf"|\b(?P<times>twice|once(?= (?:an?|per|every|daily|weekly)\b))\b"
    r"|\b(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day)s?\b"
    r"|\b(?P<day>today|tomorrow|yesterday)\b"
    rf"|(?-i:(?<=\w )(?P<month>{_MONTHS}))\b"
    r"|(?<!feel )(?<!-)\b(?P<free>free)\b(?! (?:to|from|up)\b)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Amount:
    """A figure, or words that stand for one, at `start:end` of a sentence."""

    kind: str
    value: Hashable
    start: int
    end: int
    said: str
    figure: Figure | None = None
    unit: str = ""
    """The word that follows, which may be no unit at all."""
    loose: bool = False
    """Often no figure: "one" of our agents, have a nice "day"."""

    @property
    def dimension(self) -> str:
        return _SIZES[self.unit][0] if self.unit in _SIZES else ""

    def equals(self, other: Amount) -> bool:
        if self.dimension and other.dimension and _SIZES[self.unit] != _SIZES[other.unit]:
            alike = self.dimension == other.dimension
            return alike and math.isclose(self._size, other._size, rel_tol=_ROUNDING)
        if {self.unit, other.unit} == {"°c", "°f"}:
            celsius, fahrenheit = sorted((self, other), key=lambda amount: amount.unit)
            return math.isclose(celsius._size * 1.8 + 32, fahrenheit._size, rel_tol=_ROUNDING)
        if "share" in (self.dimension, other.dimension) and math.isclose(self._size, other._size):
            return True
        if self.figure and other.figure:
            return same(self.figure, other.figure)
        return (self.kind, self.value) == (other.kind, other.value)

    def rivals(self, other: Amount) -> bool:
        """Whether the two could answer one question."""
        if self.kind != other.kind:
            return False
        if self.kind == Kind.NUMBER and (self.loose or other.loose):
            return (self.dimension or self.unit) == (other.dimension or other.unit) != ""
        return self.dimension == other.dimension or not (self.dimension and other.dimension)

    @property
    def _size(self) -> float:
        number = float(self.value) if isinstance(self.value, Decimal) else math.nan
        return number * _SIZES.get(self.unit, ("", 1))[1]


def amounts(sentence: str) -> list[Amount]:
    """A sentence's amounts, in order."""
    found = [_measured(sentence, figure) for figure in figures(sentence, spelled=True)]
    for index in reversed(range(len(found) - 1)):
        low, high = found[index : index + 2]
        ranged = low.figure and _RANGE.fullmatch(sentence, low.figure.end, high.start)
        if ranged and low.kind == high.kind:
            found[index] = replace(low, unit=high.unit, loose=False)
    taken = {at for amount in found for at in range(amount.start, amount.end)}
    found += [a for a in _in_words(sentence) if taken.isdisjoint(range(a.start, a.end))]
    return sorted(found, key=lambda amount: amount.start)


def _measured(sentence: str, figure: Figure) -> Amount:
    start, end, unit = figure.start, figure.end, ""
    if figure.kind is Kind.NUMBER and (word := _UNIT.match(sentence, end)):
        unit = word[1].lower().replace(" ", "")
        unit = unit if unit in _SIZES else unit.removesuffix("s")
        end = word.end() if unit in _SIZES or unit.startswith("°") else end
    said = sentence[start:end]
    loose = said.lower() in ("one", "first", "second", "half")
    return Amount(figure.kind, figure.value, start, end, said, figure, unit, loose)


def _in_words(sentence: str) -> Iterator[Amount]:
    for found in _IN_WORDS.finditer(sentence):
        group = found.lastgroup or ""
        word = found[group].lower()
        amount = Amount(group, word, *found.span(), found[0], loose=group in ("day", "free"))
        if group in ("halved", "period", "regular"):
            count = Decimal("0.5" if group == "halved" else 1)
            yield replace(amount, kind=Kind.NUMBER, value=count, unit=word, loose=True)
        elif group == "times":
            yield replace(
                amount, kind=Kind.NUMBER, value=Decimal(1 + (word == "twice")), unit="time"
            )
        else:
            yield replace(amount, kind=Kind.MONEY) if group == "free" else amount
