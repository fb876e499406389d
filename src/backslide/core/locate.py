"""Finds where a string's words stand in the file that holds it, however the file quotes them."""

from __future__ import annotations

import re
from functools import lru_cache

TOKEN = re.compile(r"\w+|\S")
_BLANK = re.compile(r"(?:\s|\\[nrt\n])*\\?")
_PHRASE, _NEARBY = 24, 200


@lru_cache(maxsize=16)
def locate(text: str, file: str, start: int = 0) -> dict[int, int]:
    """The offset in `file` of each word and mark of `text`, by its offset in `text`.

    The search begins at `start`. A word that the file spells with an escape is left out.
    """
    places, cursor = {}, start
    for token in TOKEN.finditer(text):
        blank = _BLANK.match(file, cursor)
        at = blank.end() if blank else cursor
        if not file.startswith(token[0], at):
            # The text goes on in another literal, which may stand anywhere.
            phrase = text[token.start() : token.start() + _PHRASE].partition("\n")[0]
            searches = ((phrase, cursor, None), (token[0], cursor, cursor + _NEARBY), (phrase, 0))
            at = next((found for one in searches if (found := file.find(*one)) >= 0), -1)
        if at >= 0:
            places[token.start()], cursor = at, at + len(token[0])
    return places
