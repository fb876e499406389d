"""Whether a text makes a claim: its words, in the visible prose, and not denied."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from backslide.core.normal import normal
from backslide.text.markdown import ZERO_WIDTH, prose
from backslide.text.negation import Stance, stance_on
from backslide.text.sentences import sentences
from backslide.text.words import UNSPACED

_LETTER = rf"(?:[^\W\d{UNSPACED}]|[\u0300-\u036f\u0900-\u0963])"
_TOKEN = re.compile(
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
_REWRITTEN = frozenset(" ".join([*_WRITTEN_OUT.values(), *_ENDINGS.values()]).split())
_NEW_BLOCK = re.compile(
    r"^[ \t>]*+(?:(?P<item>[-*+•]|\d{1,3}[.)])[ \t]|(?P<line>#{1,6}[ \t].*|\|.*))", re.MULTILINE
)
_MARKUP_IN_A_WORD = re.compile(rf"[A-Za-z][*_`~<!\[\]{ZERO_WIDTH}]|&#")
_AROUND = 4000


@dataclass(frozen=True, slots=True)
class Mention:
    """A place where a claim's words stand."""

    start: int
    end: int
    stance: Stance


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
    reading = normal(text)
    for start, end in _stretches(wanted, reading.text):
        said, at = _read(reading.text, start, end), -1
        while (at := said.line.find(f" {wanted} ", at + 1)) >= 0:
            first = said.index_at[at + 1]
            last = said.index_at[at + 2 + wanted.rfind(" ")]
            stance = stance_on(said.words, first, last + 1)
            yield Mention(*reading.span(said.spans[first][0], said.spans[last][1]), stance)


@lru_cache(maxsize=4096)
def claim_words(claim: str) -> str:
    """The words that are sought for a claim. Empty where it has none."""
    # In `List<int>`, as in the inline code that it will match, there is no HTML tag.
    literal = normal(claim).text.replace("<", "< ").strip()
    return _read(literal, 0, len(literal)).line.strip(" ¶")


def _visible(text: str) -> str:
    return prose(text, inline_code=True, blank=ZERO_WIDTH)


def _stretches(wanted: str, text: str) -> Iterator[tuple[int, int]]:
    """The parts of a long text that are worth reading: those around the claim's longest word."""
    plain = [word for word in wanted.split() if word.isascii() and word.isalpha()]
    longest = max((word for word in plain if word not in _REWRITTEN), key=len, default="")
    if len(text) <= _AROUND or not longest:
        yield 0, len(text)
        return
    if longest not in text.casefold() and not _MARKUP_IN_A_WORD.search(text):
        return  # Parsing is the slow part, and could not bring the word to light.
    visible, start, end = _visible(text), 0, 0
    for found in re.finditer(f"{ZERO_WIDTH}*+".join(longest), visible, re.IGNORECASE):
        if found.start() - _AROUND > end:
            yield start, end
            start = found.start() - _AROUND
        end = min(found.end() + _AROUND, len(visible))
    yield start, end


@lru_cache(maxsize=8)
def _read(text: str, start: int, end: int) -> _Words:
    words: list[str] = []
    spans, line, index_at, length = [], [], {}, 1
    for word, span in _tokens(text, start, end):
        if word not in _PAUSES:
            index_at[length] = len(words)
            line.append(word)
            length += len(word) + 1
        words.append(word)
        spans.append(span)
    return _Words(words, spans, f" {' '.join(line)} ", index_at)


def _tokens(text: str, start: int, end: int) -> Iterator[tuple[str, tuple[int, int]]]:
    """Words and pauses, with `¶` after each sentence and `•` before each item of a list."""
    visible = _visible(text)
    spaced = visible[start:end].replace(ZERO_WIDTH, " ")
    stops = {start + stop for _, stop in sentences(spaced)}
    items = set()
    for block in _NEW_BLOCK.finditer(text, start, end):
        stops.update(block.span() if block["line"] else [block.start()])
        items.update([block.start()] if block["item"] else [])
    for stop in sorted({*stops, end}):
        token = None
        if start in items and stop > start:
            yield "•", (start, start)
        for token in _TOKEN.finditer(visible, start, stop):
            for word in _spelled(token[0], token.lastgroup):
                yield word, token.span()
        if token:
            yield "¶", (stop, stop)
        start = stop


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
