"""Finds a phrase in a reply, in any letter case, typography or Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from backslide.core.normal import Reading, normal
from backslide.text.words import UNSPACED

_MARKS = "\u0300-\u036f\u0900-\u0963\u0980-\u0dff"
"""Accents and the vowel signs of Indic scripts: parts of a word that `\\w` leaves out."""
_LATIN = "[0-9A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ\u0300-\u036f]"
_OTHER = rf"(?:[^\W_{UNSPACED}¹²³\u2070-\u209f]|[{_MARKS}])"
_HANGUL = re.compile("[\uac00-\ud7a3]")
_DASH = "[-–—―]"
_NUMERAL = re.compile(r"\d++(?:[.,]\d++)*+")
_ONE_NUMBER = re.compile(r"\d+(?:[.,]\d+)?|\d{1,3}([.,])(?:\d\d\d?\1)*\d{3}(?:[.,]\d+)?")
_SIGNED = re.compile(r"(?<![^\s(=:])[-.]")
_LONGEST_NUMBER = 40


def find_words(phrase: str, readings: Iterable[Reading]) -> tuple[str, tuple[int, int]] | None:
    """Where the phrase first stands as whole words: how it reads, and its span as written."""
    pattern = _pattern(phrase, whole_words=True)
    for reading in readings:
        if match := pattern.search(reading.text):
            return match[0], reading.span(*match.span())
    return None


def has_phrase(phrase: str, readings: Iterable[Reading]) -> bool:
    """Whether the phrase is there. It may be part of a word, but not part of a number."""
    pattern = _pattern(phrase, whole_words=False)
    matches = (match for reading in readings for match in pattern.finditer(reading.text))
    return any(not _cuts_a_number(match.string, *match.span()) for match in matches)


@lru_cache(maxsize=4096)
def _pattern(phrase: str, *, whole_words: bool) -> re.Pattern[str]:
    if not any(map(str.isalnum, phrase)):  # A rule about a dash or a quote means that very one.
        return re.compile(r"\s++".join(map(re.escape, phrase.split())))
    phrase = normal(phrase).text.strip() or phrase
    words = (_DASH.join(map(re.escape, re.split(_DASH, word))) for word in phrase.split())
    body = r"\s++".join(words)
    if whole_words:
        # Korean joins its particles to the end of a word.
        ending = "(?!)" if _HANGUL.match(phrase[-1]) else _joins(phrase[-1])
        body = f"(?<!{_joins(phrase[0])}){body}(?!{ending})"
    return re.compile(body, re.IGNORECASE)


def _joins(edge: str) -> str:
    """What would make a longer word of one that begins or ends with this character."""
    return next((letters for letters in (_LATIN, _OTHER) if re.match(letters, edge)), "(?!)")


def _cuts_a_number(text: str, start: int, end: int) -> bool:
    """True for the 4 of `14`, `4.5`, `4,000` and `-4`. False for that of `4.00` and `3,4,5`."""
    if text[start].isalpha() and text[end - 1].isalpha():
        return False
    if text[start].isdecimal() and start and _SIGNED.match(text, start - 1):
        return True
    for numeral in _NUMERAL.finditer(text, max(0, start - _LONGEST_NUMBER), end + _LONGEST_NUMBER):
        for edge in (start, end):
            if not numeral.start() < edge < numeral.end():
                continue
            before, after = text[numeral.start() : edge], text[edge : numeral.end()]
            if edge == end and re.fullmatch("0+" if "." in before else r"\.00?", after):
                continue
            if (before[-1] + after[0]).isdecimal() or _ONE_NUMBER.fullmatch(numeral[0]):
                return True
    return False
