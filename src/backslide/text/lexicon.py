"""Which English words carry meaning, and which forms of a word are the same word."""

from __future__ import annotations

import re
from functools import lru_cache

from backslide.text.words import word_set

FILLERS = word_set(
    "a an the this that these those it its i we you he she they me us him her them my our your "
    "his their there here am is are was were be been being do does did done have has had having "
    "can could may will would shall should might "
    "of to in on at by for from with as into about and or but so "
    "if when once while because since then than though although however also too just very really "
    "any some such which who what how please unfortunately sadly sorry afraid currently now "
    "still yet longer actually generally usually typically simply indeed able possible going yes "
    "no ne get gets got getting offer offers offered provide provides provided give gives given "
    "make makes made take takes taken seem seems appear appears considered come comes came"
)
_ENDING = re.compile(r"(?<=\w{3})(?:[ai]ble|ing|ed|ly|(?<![su])s)$")
_ROOT = 7


@lru_cache(maxsize=16384)
def concept_of(word: str) -> str:
    """A lower-case word's stem. A long one's start is enough: "overwritten", "overwrites"."""
    if not word.isalpha():
        return word
    word = _ENDING.sub("", re.sub(r"(?<=\w\w)ie[sd]$", "y", word))
    return re.sub(r"(?<=\w{3})e$|(?<=(\w))\1$", "", word)[:_ROOT]
