"""What a reply says, as text checks read it: its prose, or the string values of its JSON."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from backslide.core.jsontext import JsonError, parse_json

_FENCE_OPENING = re.compile(r"\s*(`{3,}|~{3,})[^\n`{\[]*\n?")
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"(\s*:)?')
_PIECE = re.compile(r"[^\\]+|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\.")
_BETWEEN_VALUES = "\n\n"


@dataclass(frozen=True, slots=True)
class Content:
    """Readable text, and the way back from a place in it to the original output."""

    text: str
    is_json: bool = False
    _starts: tuple[int, ...] = (0,)
    _origins: tuple[int, ...] = (0,)
    value: Any = field(default=None, compare=False)
    """The parsed JSON, which is shared and must not be changed."""
    parts: tuple[tuple[int, int], ...] = ()
    """Where in `text` each string value of the JSON stands."""

    @property
    def length(self) -> int:
        """Characters without the outer white space, or those of the JSON's string values."""
        if self.is_json:
            return sum(end - start for start, end in self.parts)
        return len(self.text.strip())

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Where `text[start:end]` stands in the original output."""
        return self._origin(start), self._origin(end)

    def _origin(self, offset: int) -> int:
        piece = bisect_right(self._starts, offset) - 1
        return self._origins[piece] + offset - self._starts[piece]


def unfenced(output: str) -> tuple[int, int] | None:
    """The span inside the code fence that wraps the whole output, if one does."""
    opening = _FENCE_OPENING.match(output)
    trimmed = output.rstrip()
    if opening and trimmed.endswith(opening[1]) and len(trimmed) - len(opening[1]) >= opening.end():
        return opening.end(), len(trimmed) - len(opening[1])
    return None


@lru_cache(maxsize=16)
def content(output: str) -> Content:
    """The output itself or, where it is JSON (fenced or not), its decoded string values."""
    start, end = unfenced(output) or (0, len(output))
    if (value := _structure(output[start:end])) is None:
        return Content(output)
    texts, starts, origins, length = [], [], [], 0
    parts, opened = [], 0
    for origin, text in _pieces(output, start, end):
        if text == _BETWEEN_VALUES:
            parts.append((opened, length))
            opened = length + len(text)
        texts.append(text)
        starts.append(length)
        origins.append(origin)
        length += len(text)
    if not texts:
        return Content("", is_json=True, value=value)
    return Content("".join(texts[:-1]), True, tuple(starts), tuple(origins), value, tuple(parts))


def _structure(text: str) -> Any:
    """The object or list that the text is, or None."""
    try:
        return parse_json(text) if text.lstrip().startswith(("{", "[")) else None
    except JsonError:
        return None


def _pieces(output: str, start: int, end: int) -> Iterator[tuple[int, str]]:
    """Each run of plain characters and each escape of every string value, with its offset."""
    for string in _STRING.finditer(output, start, end):
        if string[2]:
            continue
        for piece in _PIECE.finditer(output, *string.span(1)):
            yield piece.start(), parse_json(f'"{piece[0]}"') if piece[0][0] == "\\" else piece[0]
        yield string.end(1), _BETWEEN_VALUES
