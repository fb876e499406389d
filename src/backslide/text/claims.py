"""Whether a text makes a claim: its words, in the visible prose, and not denied."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from backslide.core.normal import normal
from backslide.text.markdown import ZERO_WIDTH, prose
from backslide.text.negation import Stance, stance_on
from backslide.text.sentences import Span, sentences
from backslide.text.words import UNSPACED

_LETTER = rf"(?:[^\W\d{UNSPACED}]|[\u0300-\u036f\u0900-\u0963])"
_TOKEN = (
    rf"(?P<number>(?:(?<![\w)%])[-−])?\d++(?:[,_]\d{{3}}(?!\d))*+(?:\.\d++)*+)"
    rf"|(?P<word>{_LETTER}(?:[{ZERO_WIDTH}\xad'’ʼ]*+{_LETTER})*+[+#]*+)"
    rf"|(?P<pause>[,;:()|?—，、；：？]|(?<=\s)[-–]++(?=\s))"
    rf"|[{UNSPACED}%$€£¥₹<>=≤≥&]"
)
_PAUSES = frozenset(",;:()|?—•")
_SPELLINGS = str.maketrans({"’": "'", "、": ",", ZERO_WIDTH: None, "\xad": None})
_WRITTEN_OUT = {
    "cannot": "can not",
    "can't": "can not",
    "won't": "will not",
    "it's": "it is",
    "that's": "that is",
    "there's": "there is",
    "&": "and",
    "percent": "%",
}
_CONTRACTION = re.compile(r"(.+)(n't|'re|'ll|'ve|'m)")
_ELISION = re.compile(r"^([cdjlmnst]|qu)'")
_ENDINGS = {"n't": "not", "'re": "are", "'ll": "will", "'ve": "have", "'m": "am"}
_LONG = 4000
_NEW_BLOCK = re.compile(
    r"^[ \t>]*+(?:(?P<item>[-*+•]|\d{1,3}[.)])[ \t]|(?P<line>#{1,6}[ \t].*|\|.*))", re.MULTILINE
)


class Mention(NamedTuple):
    """A place where a claim's words stand."""

    start: int
    end: int
    stance: Stance


def mentions(claim: str, text: str) -> Iterator[Mention]:
    """Each place where the visible prose of Markdown `text` has the claim's words, in order.

    Letter case, emphasis, line wraps, hyphens, pauses and contractions make no difference, and
    numbers are compared by value.
    """
    reading, wanted = normal(text), claim_words(claim)
    if len(text) > _LONG and _surely_lacks(reading.text, wanted):
        return
    words, spans = _read(reading.text)
    places = [at for at, word in enumerate(words) if word not in _PAUSES]
    said = tuple(words[at] for at in places)
    for index in range(len(said)) if wanted else ():
        if said[index : index + len(wanted)] == wanted:
            first, last = places[index], places[index + len(wanted) - 1]
            stance = stance_on(words, first, last + 1)
            yield Mention(*reading.span(spans[first][0], spans[last][1]), stance)


@lru_cache(maxsize=4096)
def claim_words(claim: str) -> tuple[str, ...]:
    """The words to look for in order to find a claim."""
    # In `List<int>`, as in the inline code that it will match, there is no HTML tag.
    words, _ = _read(normal(claim).text.replace("<", "< ").strip())
    return tuple(" ".join(word for word in words if word not in _PAUSES).strip(" ¶").split())


def _surely_lacks(text: str, wanted: tuple[str, ...]) -> bool:
    """A quick test that spares a long text the parser. Shorter words may be contractions."""
    word, letters = max(wanted, key=len, default=""), re.sub(r"[\W_]", "", text).casefold()
    may_be_divided = any(mark in text for mark in ("<", "&#", "](", "][", "~~"))
    return len(word) > 4 and word.isalpha() and word not in letters and not may_be_divided


@lru_cache(maxsize=8)
def _read(text: str) -> tuple[list[str], list[Span]]:
    """The visible words and pauses, and their spans. `¶` ends a sentence, and `•` opens an item."""
    visible = prose(text, inline_code=True, blank=ZERO_WIDTH)
    stops = {stop for _, stop in sentences(visible.replace(ZERO_WIDTH, " "))}
    items = set()
    for block in _NEW_BLOCK.finditer(text):
        stops.update(block.span() if block["line"] else [block.start()])
        items.update([block.start()] if block["item"] else [])
    found: list[tuple[str, Span]] = []
    for start, stop in pairwise(sorted({0, *stops, len(text)})):
        found += [("•", (start, start))] if start in items else []
        if tokens := list(re.compile(_TOKEN).finditer(visible, start, stop)):
            found += [(word, t.span()) for t in tokens for word in _spelled(t[0], t.lastgroup)]
            found.append(("¶", (stop, stop)))
    return [word for word, _ in found], [span for _, span in found]


@lru_cache(maxsize=8192)
def _spelled(token: str, kind: str | None) -> list[str]:
    """One spelling for each word: `Isn't` is `is not`, and `1,000.0` is `1000`."""
    word = unicodedata.normalize("NFKC", token.translate(_SPELLINGS)).casefold()
    if kind == "number":
        word = word.replace(",", "").replace("_", "")
        return [word.rstrip("0").rstrip(".") if word.count(".") == 1 else word]
    if kind == "pause":
        return [word if word in _PAUSES else "—"]
    if word not in _WRITTEN_OUT and (short := _CONTRACTION.fullmatch(word)):
        return [short[1], _ENDINGS[short[2]]]
    return _WRITTEN_OUT.get(word, _ELISION.sub(r"\1 ", word)).split()
