"""Words and phrases."""

from __future__ import annotations

import re
from functools import lru_cache
from unicodedata import normalize

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
"""Scripts that put no spaces between words, as the inside of a character class."""

_MARKS = "\u0300-\u036f\u0900-\u0963\u0980-\u0dff"
"""Accents and the vowel signs of Indic scripts: parts of a word that `\\w` leaves out."""
_SPACED_LETTER = rf"(?:[^\W_{UNSPACED}]|[{_MARKS}])"
_APOSTROPHES = "['’ʼ]"
_SPACE = r"[*_`]{0,3}\s++[*_`]{0,3}"
_UNSPACED_WORD = "[\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff]|[\u0e00-\u0eff]{1,4}"
_LIST_NUMBER = r"(?m)^[ \t]{0,12}\d{1,3}[.)](?=[ \t])"


def count_words(text: str) -> int:
    """Words as a word processor counts them, but for list numbers and bare punctuation.

    In Chinese and Japanese each character is a word; in Thai and Lao, every four are.
    """
    text, unspaced = re.subn(_UNSPACED_WORD, " ", re.sub(_LIST_NUMBER, "", text))
    pieces = text.replace("—", " ").split()
    return unspaced + sum(any(map(str.isalnum, piece)) for piece in pieces)


@lru_cache(maxsize=4096)
def phrase_pattern(phrase: str, *, whole_words: bool) -> re.Pattern[str]:
    """Matches a phrase in any letter case, spacing, emphasis and style of apostrophe or accent."""
    phrase = phrase.strip()
    body = _SPACE.join(map(_word_pattern, phrase.split()))
    if whole_words and re.match(_SPACED_LETTER, phrase[0]):
        body = rf"(?<!{_SPACED_LETTER}){body}"
    if whole_words and re.match(_SPACED_LETTER, phrase[-1]):
        body = rf"{body}(?!{_SPACED_LETTER})"
    return re.compile(body, re.IGNORECASE)


def _word_pattern(word: str) -> str:
    forms = dict.fromkeys([word, normalize("NFC", word), normalize("NFD", word)])
    return f"(?:{re.sub(_APOSTROPHES, _APOSTROPHES, '|'.join(map(re.escape, forms)))})"


def excerpt(text: str, limit: int = 80) -> str:
    """Text on one line, shortened at a space so that no value is shown in part."""
    line = " ".join(text.split())
    if len(line) <= limit:
        return line
    whole_words, _, rest = line[:limit].rpartition(" ")
    unspaced = re.search(f"[{UNSPACED}]", rest)
    return (line[:limit] if unspaced or not whole_words else whole_words) + "..."


def percent(rate: float) -> str:
    """A rate that is not 0 never reads as 0%."""
    return f"{rate * 100:.1g}%" if 0 < rate < 0.001 else f"{rate:.1%}".replace(".0%", "%")
