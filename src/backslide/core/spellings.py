"""Finds known values in text, however they are spaced, cased or escaped.

Values and text are both reduced to a skeleton: letter case folded, separators dropped. A long
skeleton is evidence enough. A short one also turns up by chance, so it must stand as a whole word.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from backslide.core.escapes import readings

_SEPARATORS = frozenset("_*`.,\\\"'‘’“”|·•")
_DECIMAL = re.compile(r"\d\.\d")
_TINY, LONG = 4, 8
_GRAM, _STRIDE = 5, 4
"""Every value of LONG characters covers a gram that starts at a multiple of _STRIDE."""
_FEW = 16


class _Folds(dict[int, str | None]):
    """A table for `str.translate` that fills itself in."""

    def __missing__(self, code: int) -> str | None:
        folded = unicodedata.normalize("NFKD", chr(code)).casefold()
        self[code] = "".join(c for c in folded if not _separates(c)) or None
        return self[code]


def _separates(character: str) -> bool:
    kind = unicodedata.category(character)
    return character in _SEPARATORS or kind in ("Pd", "Cc", "Cf") or kind[0] == "Z"


_FOLDS = _Folds()


def skeleton(text: str) -> str:
    """Text without its letter case, spacing, dashes, quotes and emphasis."""
    return text.translate(_FOLDS)


class Spelling(NamedTuple):
    """Where a text spells a value."""

    start: int
    end: int
    value: str


class Spellings:
    """Looks for all its values at once, in a time that hardly depends on their number."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values: dict[str, list[str]] = defaultdict(list)
        for value in dict.fromkeys(filter(None, map(str.strip, values))):
            self._values[skeleton(value)].append(value)
        self._only_separators = self._values.pop("", [])
        self._sorted = sorted(self._values)
        # By size and stride of gram, then by gram: how far back a value starts, and its length.
        self._grams: dict[tuple[int, int], dict[str, set[tuple[int, int]]]] = defaultdict(dict)
        for bare in self._values:
            size, stride = min(len(bare), _GRAM), _STRIDE if len(bare) >= LONG else 1
            for back in range(stride):
                places = self._grams[size, stride].setdefault(bare[back : back + size], set())
                places.add((back, len(bare)))

    def find(self, text: str) -> Iterator[Spelling]:
        """Every spelling of every value. They can overlap, and one can be given twice."""
        for value in self._only_separators:
            yield from (Spelling(*m.span(), value) for m in re.finditer(re.escape(value), text))
        for reading in readings(text) if self._values else ():
            for start, end, value in self._in_plain(reading.text):
                yield Spelling(*reading.span(start, end), value)

    def begins_one(self, text: str) -> bool:
        """Whether the text is the start of a value, and more of it than chance would give."""
        bare = skeleton(text)
        at = bisect_left(self._sorted, bare)
        return len(bare) >= _TINY and any(v.startswith(bare) for v in self._sorted[at : at + 1])

    def _in_plain(self, text: str) -> Iterator[Spelling]:
        places: list[int] = []
        for at, bare in self._occurrences(skeleton(text)):
            places = places or [i for i, c in enumerate(text) for _ in _FOLDS[ord(c)] or ""]
            start, end = places[at], places[at + len(bare) - 1] + 1
            for value in self._values[bare]:
                if _is_meant(text, start, end, value, bare):
                    yield Spelling(*_with_edges(text, start, end, value), value)

    def _occurrences(self, text: str) -> Iterator[tuple[int, str]]:
        if len(self._values) <= _FEW and not any(bare in text for bare in self._values):
            return
        for (size, stride), grams in self._grams.items():
            starts = range(0, len(text) - size + 1, stride)
            for at in [at for at in starts if text[at : at + size] in grams]:
                for back, length in grams[text[at : at + size]]:
                    bare = text[at - back : at - back + length]
                    if back <= at and len(bare) == length and bare in self._values:
                        yield at - back, bare


def _is_meant(text: str, start: int, end: int, value: str, bare: str) -> bool:
    """Whether this place spells the value, and does not just happen to have its letters."""
    found = text[start:end]
    as_written = found.casefold() in value.casefold()
    joins = [_join(text[start - 1 : start], found[0]), _join(text[end : end + 1], found[-1])]
    mixed = not (bare.isalpha() or bare.isdigit())
    if len(bare) >= LONG or (mixed and len(bare) >= LONG - 2):
        return as_written or len(bare) >= 2 * LONG or max(joins) < 2
    if len(bare) < _TINY:
        around = text[max(0, start - 2) : end + 2]
        return as_written and not any(joins) and _same_point(around, value)
    return sum(joins) < 2 and _same_point(found, value)


def _join(outer: str, inner: str) -> int:
    """How firmly two characters hold together: 2 within a word or a number, 1 in `PIN1234`."""
    if not all(c.isalnum() and unicodedata.east_asian_width(c) != "W" for c in (outer, inner)):
        return 0
    return 2 if outer.isdigit() == inner.isdigit() else 1


def _same_point(found: str, value: str) -> bool:
    """`12.50` is not `1250` respaced."""
    return bool(_DECIMAL.search(found)) == bool(_DECIMAL.search(value))


def _with_edges(text: str, start: int, end: int, value: str) -> tuple[int, int]:
    """The span with the separators that begin or end the value itself, where the text has them."""
    if _FOLDS[ord(value[0])] and _FOLDS[ord(value[-1])]:
        return start, end
    at = text.find(value, max(0, end - len(value)), start + len(value))
    return (start, end) if at < 0 else (at, at + len(value))
