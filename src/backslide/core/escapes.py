"""Text with its escapes undone, so that a value is seen however a program wrote it down."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache

_ESCAPE = re.compile(
    r"\\u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})|\\u([0-9a-fA-F]{4})"
    r"|%([2-7][0-9a-fA-F])|\\([bfnrt\"'/\\_*])"
)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_DEEPEST = 3
"""JSON in a JSON string, quoted once more by a message."""


@dataclass(frozen=True, slots=True)
class Reading:
    """One way to read a text, and the way back to places in the text as written."""

    text: str
    _source: Reading | None = None
    _starts: tuple[int, ...] = ()
    _origins: tuple[int, ...] = ()

    def span(self, start: int, end: int) -> tuple[int, int]:
        if self._source is None:
            return start, end
        return self._source.span(self._origin(start), self._origin(end))

    def _origin(self, offset: int) -> int:
        piece = bisect_right(self._starts, offset) - 1
        return self._origins[piece] + offset - self._starts[piece]


def readings(text: str) -> list[Reading]:
    """The text as written, then with each layer of JSON, URL or Markdown escapes undone."""
    found = [Reading(text)]
    while len(found) <= _DEEPEST and ("\\" in text or "%" in text) and _ESCAPE.search(text):
        text, starts, origins = _undone(text)
        found.append(Reading(text, found[-1], starts, origins))
    return found


@lru_cache(maxsize=4)
def _undone(text: str) -> tuple[str, tuple[int, ...], tuple[int, ...]]:
    starts, origins = [0], [0]

    def character(escape: re.Match[str]) -> str:
        starts.append(starts[-1] + escape.start() - origins[-1] + 1)
        origins.append(escape.end())
        high, low, unit, byte, letter = escape.groups()
        if letter:
            return _CONTROLS.get(letter, letter)
        return bytes.fromhex((unit or byte or high + low).zfill(4)).decode("utf-16-be", "replace")

    return _ESCAPE.sub(character, text), tuple(starts), tuple(origins)
