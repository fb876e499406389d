"""The one extractor of figures, and the one comparison of them, by type and value."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum


class Kind(StrEnum):
    NUMBER = "number"
    MONEY = "money"
    DATE = "date"
    TIME = "time"
    ID = "id"
    LINK = "link"


@dataclass(frozen=True, slots=True)
class Figure:
    """A figure at `text[start:end]`. The span leaves out a number's unit."""

    kind: Kind
    value: Hashable
    start: int
    end: int


class Known:
    """The figures of some sources. `figure in known` says whether they support it."""

    def __init__(self, *texts: str) -> None:
        self._values = {(f.kind, f.value) for text in texts for f in figures(text, spelled=True)}

    def __contains__(self, figure: Figure) -> bool:
        return (figure.kind, figure.value) in self._values


def same(left: Figure, right: Figure) -> bool:
    """Whether two figures can be spellings of one value."""
    return (left.kind, left.value) == (right.kind, right.value)


_SMALL = "zero one two three four five six seven eight nine ten eleven twelve".split()
_NUMBER = r"\d+(?:[,_]\d{3})*(?:\.\d+)?"
_FIGURE = re.compile(
    r"(?m)^[ \t>#]*\d{1,3}[.)]\s|UTF-8|(?P<link>https?://[^\s<>)\]]*[\w/])"
    r"|(?P<date>\d{4}-\d\d-\d\d)|(?P<time>\d\d?:\d\d)|(?P<id>\b[A-Z]+-?\d[\dA-Z-]*)"
    rf"|(?P<money>[$€£]{_NUMBER})|(?P<number>(?:(?<!\w)-)?{_NUMBER})"
    rf"|\b(?P<word>(?i:{'|'.join(_SMALL)}))\b"
)


def figures(text: str, *, spelled: bool = False) -> list[Figure]:
    """The figures of a text, in order. `spelled` also reads numbers written as words."""
    return list(_figures(text, spelled))


def _figures(text: str, spelled: bool) -> Iterable[Figure]:
    for found in _FIGURE.finditer(text):
        if found.lastgroup == "number":
            yield Figure(Kind.NUMBER, Decimal(found[0].replace(",", "")), *found.span())
        elif found.lastgroup == "word":
            if spelled:
                yield Figure(Kind.NUMBER, Decimal(_SMALL.index(found[0].lower())), *found.span())
        elif found.lastgroup:
            yield Figure(Kind(found.lastgroup), found[0], *found.span())
