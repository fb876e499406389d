"""Finds known values in text, however they are spaced, cased or escaped.

Values and text are both reduced to a skeleton: letter case folded, separators dropped. A long
skeleton is evidence enough. A short one also turns up by chance, so it must stand as a whole word.
"""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import ahocorasick

from backslide.core.escapes import readings

_SEPARATORS = frozenset("_*`.,\\\"'‘’“”|·•")
_DECIMAL = re.compile(r"\d\.\d")
_TINY, LONG = 4, 8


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
        self._trie = ahocorasick.Automaton()
        for bare in self._values:
            self._trie.add_word(bare, bare)
        self._trie.make_automaton()

    def find(self, text: str) -> Iterator[Spelling]:
        """Every spelling of every value. They can overlap, and one can be given twice."""
        for value in self._only_separators:
            yield from (Spelling(*m.span(), value) for m in re.finditer(re.escape(value), text))
        for reading in readings(text) if self._values else ():
            for start, end, value in self._in_plain(reading.text):
                yield Spelling(*reading.span(start, end), value)

    def begins_one(self, text: str) -> bool:
        """Whether the text is the start of a value, and more of it than chance would give."""
        return len(bare := skeleton(text)) >= _TINY and bool(self._trie.match(bare))

    def _in_plain(self, text: str) -> Iterator[Spelling]:
        places: list[int] = []
        for last, bare in self._trie.iter(skeleton(text)):
            places = places or [i for i, c in enumerate(text) for _ in _FOLDS[ord(c)] or ""]
            start, end = places[last + 1 - len(bare)], places[last] + 1
            for value in self._values[bare]:
                if _is_meant(text, start, end, value, bare):
                    yield Spelling(*_with_edges(text, start, end, value), value)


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
