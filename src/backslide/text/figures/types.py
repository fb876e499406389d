"""A figure, and the place in a text where one is being read."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

_LETTERS = "A-Za-zªºÀ-ÖØ-öø-ɏͰ-ԯ"
LETTER = f"[{_LETTERS}]"
"""A Latin, Greek or Cyrillic letter. In other scripts, words may touch a number."""


class Kind(StrEnum):
    NUMBER = "number"
    MONEY = "money"
    DATE = "date"
    TIME = "time"
    ID = "id"
    LINK = "link"
    PHONE = "phone"
    VERSION = "version"
    TERM = "term"
    """No claim by itself (`B12`, `twice`), though one of its senses may support a claim."""


class Money(NamedTuple):
    amount: Decimal
    currency: str


class Day(NamedTuple):
    year: int | None
    month: int
    day: int | None


class Sense(NamedTuple):
    """One thing that a figure may mean."""

    kind: Kind
    value: Hashable
    unit: str = ""


@dataclass(frozen=True, slots=True)
class Figure:
    """A figure at `text[start:end]`. The span leaves out a number's unit.

    The value is a Decimal for a number, a Money, a Day, a `datetime.time`, or normalised text.
    """

    kind: Kind
    value: Hashable
    start: int
    end: int
    unit: str = field(default="", compare=False)
    """What a number measures, or a currency sign that several currencies share."""
    senses: tuple[Sense, ...] = field(default=(), compare=False)
    """What else it may mean: `03/04/2026` is in March or in April."""
    parts: tuple[Decimal, ...] = field(default=(), compare=False)
    """The numbers that it may be a list of: `1,2` is 1.2, or 1 and 2."""

    def also(self, *senses: Sense) -> Figure:
        if not senses:
            return self
        wider = self.senses + senses
        return Figure(self.kind, self.value, self.start, self.end, self.unit, wider, self.parts)


_BEHIND = re.compile(rf"([^0-9{_LETTERS}]{{0,8}}+)({LETTER}{{0,24}}+)")


class Spot:
    """Where digits start: the `word` before them, in lower case, and the `gap` in between."""

    __slots__ = ("gap", "start", "text", "word", "word_start")

    def __init__(self, text: str, start: int, floor: int = 0) -> None:
        behind = _BEHIND.match(text[max(floor, start - 32) : start][::-1])
        assert behind
        self.text, self.start = text, start
        self.gap, self.word = behind[1][::-1], behind[2][::-1].lower()
        self.word_start = start - behind.end()

    def earlier(self) -> Spot:
        """The same for the word before `word`."""
        return Spot(self.text, self.word_start)
