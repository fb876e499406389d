"""A figure, and the forms in which one is written."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Hashable, Sequence
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

_LETTERS = "A-Za-zªºÀ-ÖØ-öø-ɏͰ-ԯ"
LETTER = f"[{_LETTERS}]"
"""A Latin, Greek or Cyrillic letter. In other scripts, words may touch a number."""


class Kind(StrEnum):
    NUMBER = "number"
    MONEY = "price"
    DATE = "date"
    TIME = "time"
    ID = "id"
    LINK = "link"
    PHONE = "phone"
    VERSION = "version"
    TERM = "term"
    """No claim by itself (`B12`, `twice`), though one of its senses may support a claim."""


class Day(NamedTuple):
    year: int | None
    month: int
    day: int | None


class Sense(NamedTuple):
    """One thing that a figure may mean."""

    kind: Kind
    value: Hashable
    """A Decimal for a number or a price, a Day, a `datetime.time`, or normalised text."""
    unit: str = ""
    """What a number measures, or a price's currency."""


class Figure(NamedTuple):
    """A figure at `text[start:end]`, in its likeliest sense. The span leaves out its unit."""

    kind: Kind
    value: Hashable
    start: int
    end: int
    unit: str = ""
    others: tuple[Sense, ...] = ()
    """What else it may mean: `03/04/2026` is in March or in April."""
    parts: tuple[Decimal, ...] = ()
    """The numbers that it may be a list of: `1,2` is 1.2, or 1 and 2."""

    @classmethod
    def of(cls, senses: Sequence[Sense], start: int, end: int) -> Figure:
        kind, value, unit = senses[0]
        return cls(kind, value, start, end, unit, tuple(senses[1:]))

    @property
    def senses(self) -> tuple[Sense, ...]:
        return (Sense(self.kind, self.value, self.unit), *self.others)

    @property
    def amount(self) -> Decimal:
        """The size of a number or a price, and 0 for any other figure."""
        return self.value.copy_abs() if isinstance(self.value, Decimal) else Decimal(0)

    def also(self, *senses: Sense) -> Figure:
        return self._replace(others=self.others + senses) if senses else self


NO_CLAIM = Sense(Kind.TERM, "")
"""The first sense of words that can support a figure, and are none themselves."""

Read = Figure | list[Sense]
"""A figure or, where that is not sure, what the number there may also mean."""

_BEHIND = re.compile(rf"([^0-9{_LETTERS}]{{0,8}}+)({LETTER}{{0,24}}+)")


class Before:
    """What stands before `end`: the last `word`, in lower case, from `start`, and then a `gap`.

    It reaches back no further than `floor`, where the last figure ended.
    """

    __slots__ = ("floor", "gap", "start", "word")

    def __init__(self, text: str, end: int, floor: int = 0) -> None:
        behind = _BEHIND.match(text[max(floor, end - 32) : end][::-1])
        assert behind
        self.gap, self.word = behind[1][::-1], behind[2][::-1].lower()
        self.start, self.floor = end - behind.end(), floor


class Form(NamedTuple):
    """A way to write a figure."""

    hint: str
    """A quick test of the digits and two characters on each side, which spares most patterns."""
    pattern: str
    """It matches at the first digit."""
    read: Callable[[re.Match[str], Before], Read]
    after: Collection[str] = ()
    """If there are any, one of these words must come before."""
