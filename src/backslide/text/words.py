"""Counts words, and shortens text for a message."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
"""Scripts that put no spaces between words, as the inside of a character class."""

_UNSPACED_WORD = "[\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff]|[\u0e00-\u0eff]{1,4}"
_LIST_NUMBER = r"(?m)^[ \t]{0,12}\d{1,3}[.)](?=[ \t])"


def count_words(text: str) -> int:
    """Words as a word processor counts them, but for list numbers and bare punctuation.

    In Chinese and Japanese each character is a word; in Thai and Lao, every four are.
    """
    text, unspaced = re.subn(_UNSPACED_WORD, " ", re.sub(_LIST_NUMBER, "", text))
    pieces = text.replace("—", " ").split()
    return unspaced + sum(any(map(str.isalnum, piece)) for piece in pieces)


def excerpt(text: str, limit: int = 80) -> str:
    """Text on one line, shortened at a space so that no value is shown in part."""
    line = " ".join(text.split())
    if len(line) <= limit:
        return line
    whole_words, _, rest = line[:limit].rpartition(" ")
    unspaced = re.search(f"[{UNSPACED}]", rest)
    return (line[:limit] if unspaced or not whole_words else whole_words) + "..."


def some_of(names: Sequence[str], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    listed = ", ".join(names[:limit])
    return f"{listed}, and {len(names) - limit:,} more" if len(names) > limit else listed


def set_percent(share: float) -> str:
    """A share that the user set, to its last digit."""
    return f"{100 * share:g}%"


def percent(rate: float) -> str:
    """A rate that is not 0 never reads as 0%."""
    return f"{rate * 100:.1g}%" if 0 < rate < 0.001 else f"{rate:.1%}".replace(".0%", "%")


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def word_table(groups: dict[T, str]) -> dict[str, T]:
    """From each word of each group to the group's name."""
    return {word: name for name, words in groups.items() for word in words.split()}


def equal_run(old: Sequence[str], new: Sequence[str]) -> int:
    """How many items, or characters, are the same at the start of both."""
    shorter = min(len(old), len(new))
    return next((at for at in range(shorter) if old[at] != new[at]), shorter)


def equal_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many are the same at the start of both, and how many of the rest at the end."""
    head = equal_run(old, new)
    return head, equal_run(old[head:][::-1], new[head:][::-1])
