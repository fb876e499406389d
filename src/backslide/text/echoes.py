"""Finds runs of words that one text copies from another."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from backslide.core.normal import plain
from backslide.text.words import UNSPACED

_TOKEN = rf"[^\W_{UNSPACED}]+|[{UNSPACED}]"
_PLAIN = bytes(c if chr(c).isalnum() else 32 for c in range(256))
_PROBES = 200


def tokens(text: str) -> list[str]:
    """Lower-case words without their punctuation; in unspaced scripts, characters."""
    if text.isascii():
        return text.encode().translate(_PLAIN).decode().lower().split()
    return list(map(str.lower, re.findall(_TOKEN, text)))


class Source:
    """Text whose runs of `length` words are looked for. Runs that `public` also has are not."""

    def __init__(self, text: str, length: int, public: str = "") -> None:
        self.words = tokens(plain(text).text)
        self._length = max(1, min(length, len(self.words)))
        self._line = " ".join(self.words)
        self._public = public

    def copied(self, text: str, known: str = "") -> Iterator[tuple[int, int]]:
        """The spans of `text` that copy this source, and that `known` does not account for."""
        words, length = tokens(text), self._length
        # Any run covers a whole one of these half-length probes, and they are few.
        half = (length + 1) // 2
        starts = range(0, len(words) - half + 1, half)
        probes = (" ".join(words[at : at + half]) in self._line for at in starts)
        if len(starts) < _PROBES and not any(probes):
            return
        wanted = self._runs.difference(_runs(tokens(plain(known).text), length))
        stretches: list[list[int]] = []
        for at, run in enumerate(_runs(words, length)):
            if run in wanted:
                if stretches and at < stretches[-1][1]:
                    stretches[-1][1] = at + length
                else:
                    stretches.append([at, at + length])
        places = list(re.finditer(_TOKEN, text)) if stretches else []
        for first, last in stretches:
            yield places[first].start(), places[last - 1].end()

    @cached_property
    def _runs(self) -> frozenset[tuple[str, ...]]:
        public = _runs(tokens(plain(self._public).text), self._length)
        return frozenset(_runs(self.words, self._length)).difference(public)


def _runs(words: list[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[skip:] for skip in range(length)), strict=False)
