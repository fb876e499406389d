"""Whether a text makes a claim: its words, in the visible prose, and not denied."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from backslide.text.markdown import ZERO_WIDTH, prose
from backslide.text.negation import is_denied, negations
from backslide.text.sentences import sentences
from backslide.text.words import UNSPACED

__all__ = ["Mention", "claim_words", "mentions", "negations"]

_LETTER = rf"(?:[^\W\d{UNSPACED}]|[\u0300-\u036f\u0900-\u0963])"
_TOKEN = re.compile(
    rf"(?P<number>(?:(?<![\w)%])[-−])?\d++(?:[,_]\d{{3}}(?!\d))*+(?:\.\d++)*+)"
    rf"|(?P<word>{_LETTER}(?:[{ZERO_WIDTH}\xad'’ʼ]*+{_LETTER})*+[+#]*+)"
    rf"|(?P<pause>[,;:()|?—，、；：？]|(?<=\s)[-–]++(?=\s))"
    rf"|[{UNSPACED}%$€£¥₹<>=≤≥&]"
)
_PAUSES = frozenset(",;:()|?—")
_SPELLINGS = str.maketrans(
    {"’": "'", "ʼ": "'", "−": "-", "、": ",", ZERO_WIDTH: None, "\xad": None}
)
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
_ENDINGS = {"n't": "not", "'re": "are", "'ll": "will", "'ve": "have", "'m": "am"}


@dataclass(frozen=True, slots=True)
class Mention:
    """A place where a claim's words stand."""

    start: int
    end: int
    denied: bool


@dataclass(frozen=True, slots=True)
class _Words:
    """A text's words and pauses, and the words alone on one line, in which claims are sought."""

    words: list[str]
    spans: list[tuple[int, int]]
    line: str
    index_at: dict[int, int]


def mentions(claim: str, text: str) -> Iterator[Mention]:
    """Each place where the visible prose of Markdown `text` has the claim's words, in order.

    Letter case, emphasis, line wraps, hyphens, pauses and contractions make no difference, and
    numbers are compared by value.
    """
    if not (wanted := claim_words(claim)):
        return
    said, at = _read(text), -1
    while (at := said.line.find(f" {wanted} ", at + 1)) >= 0:
        first = said.index_at[at + 1]
        last = said.index_at[at + 2 + wanted.rfind(" ")]
        denied = is_denied(said.words, first, last + 1)
        yield Mention(said.spans[first][0], said.spans[last][1], denied)


@lru_cache(maxsize=4096)
def claim_words(claim: str) -> str:
    """The words that are sought for a claim. Empty where it has none."""
    return _read.__wrapped__(claim).line.strip(" ¶")


@lru_cache(maxsize=4)
def _read(text: str) -> _Words:
    visible = prose(text, inline_code=True, blank=ZERO_WIDTH)
    words, spans, line, index_at, length = [], [], [], {}, 1
    for word, span in _tokens(text, visible):
        if word not in _PAUSES:
            index_at[length] = len(words)
            line.append(word)
            length += len(word) + 1
        words.append(word)
        spans.append(span)
    return _Words(words, spans, f" {' '.join(line)} ", index_at)


def _tokens(text: str, visible: str) -> Iterator[tuple[str, tuple[int, int]]]:
    # Markup can hide where a sentence ends ("**No.** It is"), and only markup shows a list item.
    ends = {end for _, end in sentences(visible.replace(ZERO_WIDTH, " "))}
    ends.update(item.start() for item in _NEW_BLOCK.finditer(text))
    start = 0
    for end in sorted({*ends, len(text)}):
        tokens = list(_TOKEN.finditer(visible, start, end))
        for token in tokens:
            for word in _spelled(token[0], token.lastgroup):
                yield word, token.span()
        if tokens:
            yield "¶", (end, end)
        start = end


_NEW_BLOCK = re.compile(r"^[ \t>]*+(?:[-*+]|\d{1,3}[.)]|#{1,6})[ \t]|(?<=\n)(?=\|)", re.MULTILINE)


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
    return _WRITTEN_OUT.get(word, word).split()
