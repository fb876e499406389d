"""Words and phrases."""

from __future__ import annotations

import re
from functools import lru_cache

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
"""Scripts that put no spaces between words, as the inside of a character class."""

_SPACED_LETTER = rf"[^\W_{UNSPACED}]"
_APOSTROPHES = "['’ʼ]"


@lru_cache(maxsize=4096)
def phrase_pattern(phrase: str, *, whole_words: bool) -> re.Pattern[str]:
    """Matches a phrase in any letter case, spacing and style of apostrophe."""
    phrase = phrase.strip()
    body = r"\s+".join(re.sub(_APOSTROPHES, _APOSTROPHES, re.escape(w)) for w in phrase.split())
    if whole_words and re.match(_SPACED_LETTER, phrase[0]):
        body = rf"(?<!{_SPACED_LETTER}){body}"
    if whole_words and re.match(_SPACED_LETTER, phrase[-1]):
        body = rf"{body}(?!{_SPACED_LETTER})"
    return re.compile(body, re.IGNORECASE)


def excerpt(text: str, limit: int = 80) -> str:
    """Text on one line, shortened at a space so that no value is shown in part."""
    line = " ".join(text.split())
    if len(line) <= limit:
        return line
    return (line[:limit].rpartition(" ")[0] or line[:limit]) + "..."
