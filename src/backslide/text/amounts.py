"""Figures with their units, so that `two weeks` is `14 days` and `5 mg` is not `5 g`."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

from backslide.text.figures import Figure, Kind, scan
from backslide.text.figures.keys import Key, offered, wanted
from backslide.text.figures.numbers import word_after
from backslide.text.figures.units import MEASURES, ORDINAL, UNITS

_REGULAR = {"daily": "day", "annually": "year", "annum": "year"}
_ROUNDING = 0.03
_FAMILIES: dict[str, str] = {Kind.VERSION: Kind.NUMBER, Kind.TERM: Kind.ID, Kind.PHONE: Kind.ID}
"""Kinds that are told apart by their shape alone, so that one can be changed into the other."""
_AND, _AND_A_HALF = re.compile(" (?:and )?"), re.compile(r" and a half\b")
_IN_BRACKETS = re.compile(r"[^\d(\n]{0,20}\((?:about |approx\w*\.? |around |or |~)?")
_PERIOD = "second|minute|hour|day|week|month|year|annum"
_MONTHS = "January|February|March|April|May|June|July|August|September|October|November|December"
_IN_WORDS = re.compile(
    r"(?<![\w.+-])(?P<email>[\w.+-]++@[\w-]++(?:\.[\w-]++)+)"
    rf"|\bhalf an? (?P<halved>{_PERIOD})\b"
    rf"|(?:\b(?:an?|per|each|every) |/)(?P<period>{_PERIOD})\b"
    r"|\b(?P<regular>hourly|daily|weekly|monthly|yearly|annually)\b"
    rf"|\b(?P<times>twice|once(?= (?:an?|per|every|daily|weekly)\b))\b"
    r"|\b(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day)s?\b"
    r"|\b(?P<day>today|tomorrow|yesterday)\b"
    rf"|(?-i:(?<=\w )(?P<month>{_MONTHS}))\b"
    r"|(?<!feel )(?<!-)\b(?P<free>free)\b(?! (?:to|from|up)\b)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Amount:
    """A figure, or words that stand for one, at `start:end` of a sentence."""

    kind: str
    value: Hashable
    start: int
    end: int
    said: str
    figure: Figure | None = None
    unit: str = ""
    """Its unit or currency, or else the word that follows it."""
    loose: bool = False
    """A word that is often no figure at all: "one" of our agents, have a nice "day"."""

    @cached_property
    def _keys(self) -> tuple[set[Key], set[Key]]:
        """What its figure offers and wants. Each amount is held against many others."""
        assert self.figure
        return set(offered(self.figure)), set(wanted(self.figure))

    @cached_property
    def dimension(self) -> str:
        return MEASURES.get(self.unit, ("", 1))[0]

    @property
    def measure(self) -> str:
        """Its unit or its currency, if it has one."""
        return self.unit if self.dimension or self.kind == Kind.MONEY else ""

    def equals(self, other: Amount) -> bool:
        if self.dimension and other.dimension and MEASURES[self.unit] != MEASURES[other.unit]:
            alike = self.dimension == other.dimension
            return alike and math.isclose(self.size, other.size, rel_tol=_ROUNDING)
        if {self.unit, other.unit} == {"°c", "°f"}:
            celsius, fahrenheit = sorted((self, other), key=lambda amount: amount.unit)
            return math.isclose(celsius.size * 1.8 + 32, fahrenheit.size, rel_tol=_ROUNDING)
        if "share" in (self.dimension, other.dimension) and math.isclose(self.size, other.size):
            return True
        if self.figure and other.figure:
            (offers, wants), (other_offers, other_wants) = self._keys, other._keys
            return not (offers.isdisjoint(other_wants) and other_offers.isdisjoint(wants))
        return (self.kind, self.value) == (other.kind, other.value)

    def rivals(self, other: Amount) -> bool:
        """Whether the two could answer one question."""
        if _FAMILIES.get(self.kind, self.kind) != _FAMILIES.get(other.kind, other.kind):
            return False
        if self.kind == Kind.NUMBER and (self.loose or other.loose):
            return (self.dimension or self.unit) == (other.dimension or other.unit) != ""
        return self.dimension == other.dimension or not (self.dimension and other.dimension)

    @property
    def size(self) -> float:
        number = float(self.value) if isinstance(self.value, Decimal) else math.nan
        return number * MEASURES.get(self.unit, ("", 1))[1]


def amounts(sentence: str) -> list[Amount]:
    """A sentence's amounts, in order."""
    found = []
    for figure in scan(sentence, spelled=True):
        if figure.value == "" and figure.others[0].unit == ORDINAL:  # As in "the second floor".
            figure = Figure.of(figure.others[:1], figure.start, figure.end)
        found += [_measured(sentence, figure)] if figure.value != "" else []
    taken = {at for amount in found for at in range(amount.start, amount.end)}
    found += [a for a in _in_words(sentence) if taken.isdisjoint(range(a.start, a.end))]
    return _compounded(sentence, sorted(found, key=lambda amount: amount.start))


def restates(text: str, first: Figure, second: Figure) -> bool:
    """Whether the second figure is the first in another unit, as in `350°F (175°C)`."""
    in_brackets = _IN_BRACKETS.fullmatch(text, first.end, second.start)
    return bool(in_brackets) and _measured(text, first).equals(_measured(text, second))


def _compounded(sentence: str, found: list[Amount]) -> list[Amount]:
    """`1 hour 30 minutes` and `an hour and a half` are one amount each."""
    whole: list[Amount] = []
    for amount in found:
        last = whole[-1] if whole else None
        if last and amount.start < last.end:
            continue
        if last and last.dimension and last.dimension == amount.dimension:
            smaller = amount.size < MEASURES[last.unit][1] and amount.unit != last.unit
            if smaller and not amount.loose and _AND.fullmatch(sentence, last.end, amount.start):
                whole[-1] = _plus(sentence, last, amount.size / MEASURES[last.unit][1], amount.end)
                continue
        half = amount.dimension and _AND_A_HALF.match(sentence, amount.end)
        whole.append(_plus(sentence, amount, 0.5, half.end()) if half else amount)
    return whole


def _plus(sentence: str, amount: Amount, more: float, end: int) -> Amount:
    value = Decimal(f"{amount.size / MEASURES[amount.unit][1] + more:.6g}")
    return replace(amount, value=value, end=end, said=sentence[amount.start : end], figure=None)


def _measured(sentence: str, figure: Figure) -> Amount:
    start, end, unit = figure.start, figure.end, figure.unit
    if figure.kind is Kind.NUMBER:
        word, stop = word_after(sentence, end)
        end = stop if word in UNITS else end
        if unit not in MEASURES or word in ("°c", "°f"):
            unit = word.removesuffix("s")
    said = sentence[start:end]
    loose = said.lower() in ("one", "first", "second", "third", "half")
    return Amount(figure.kind, figure.value, start, end, said, figure, unit, loose)


def _in_words(sentence: str) -> Iterator[Amount]:
    for found in _IN_WORDS.finditer(sentence):
        group = found.lastgroup or ""
        word = found[group].lower()
        if group in ("halved", "period", "regular"):
            count = Decimal("0.5" if group == "halved" else 1)
            unit = _REGULAR.get(word, word.removesuffix("ly"))
            yield Amount(Kind.NUMBER, count, *found.span(), found[0], unit=unit, loose=True)
        elif group == "times":
            count = Decimal(2 if word == "twice" else 1)
            yield Amount(Kind.NUMBER, count, *found.span(), found[0], unit="time")
        else:
            kind = Kind.MONEY if group == "free" else group
            yield Amount(kind, word, *found.span(), found[0], loose=group in ("day", "free"))
