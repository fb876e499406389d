"""The one normaliser: text as a reader sees it, and the way back to the text as written.

`normal` evens out typography, and `plain` takes Markdown and HTML away too.
"""

from __future__ import annotations

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

Edit = tuple[int, int, str]
"""A span, and what stands in its place."""

_LOOK_ALIKES = {
    **dict.fromkeys("\u2010\u2011\u2012\u2043\u2212\ufe63", "-"),
    **dict.fromkeys("‘’‚‛ʼ", "'"),
    **dict.fromkeys("“”„‟", '"'),
    **{"…": "...", "\u2044": "/", "\u066b": ".", "\u066c": ","},
}
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u180b-\u180d\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_KEPT = frozenset("ªº，！")
"""Ordinal signs, and the pauses of Chinese, which must not join two numbers or end a link."""
_ACCENTED = re.compile(r"[A-Za-z]?[^\x00-\x7f]+")

_MAY_BE_MARKED = re.compile(r"[\\&<\[*_`~>]")
_MARKUP = re.compile(
    r"""\\(?P<escaped>[!-/:-@\[-`{-~\n])
    |(?P<entity>&\#?\w{1,31};)
    |(?P<gap></?(?i:br|p|div|li|td|th|tr|h\d)\b[^<>]{0,200}+>|(?<![^\n])[ ]{0,3}>[> ]*+)
    |</?(?i:a|b|i|u|s|em|strong|span|mark|code|small|del|ins|font|wbr)(?:\s[^<>]{0,500}+)?/?>
    |<!--[^<>]{0,500}?-->
    |\[(?=[^\[\]]{0,200}+\]\()
    |\]\((?:[^()\n]|\([^()\n]{0,200}+\)){0,2000}+\)
    |(?P<kept>(?<=\d)\*(?=\d)|(?<=\s)[*_]++(?=\s)
        |(?:(?<=[^\W_])|(?<=\w[*>])|(?<=\w\*\*))_++(?=(?:\*{0,2}|</[bi]>)[^\W_]))
    |\*++|_++|`++|~~""",
    re.VERBOSE,
)
_SPLITS_A_WORD = re.compile(
    r"(?<![\w*)])(?P<opening>\*{1,3}+|<(?:b|i|em|strong)>)[A-Za-z][A-Za-z0-9-]{0,64}+"
    r"(?P<closing>\*{1,3}+|</\w{1,6}>)(?=\\?-?[A-Za-z0-9])"
)


@dataclass(slots=True, eq=False)  # Each reply takes a dozen, and frozen ones are slow to make.
class Reading:
    """One way to read a text. It is shared, and must not be changed."""

    text: str
    _source: Reading | None = None
    _starts: tuple[int, ...] = ()
    """Where in `text` each edit starts."""
    _edits: tuple[tuple[int, int, int], ...] = ()
    """Where it ends, and the span of the source that it replaced."""

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Where `text[start:end]` stands in the text as written."""
        if self._source is None:
            return start, end
        first = self._origin(start, bisect_right(self._starts, start), is_end=False)
        last = self._origin(end, bisect_left(self._starts, end), is_end=True)
        return self._source.span(first, max(first, last))

    def edited(self, edits: Iterable[Edit]) -> Reading:
        """This reading with edits made. They come in order, and do not overlap."""
        pieces, starts, made = [], [], []
        done = length = 0
        for start, end, new in edits:
            pieces += [self.text[done:start], new]
            starts.append(length + start - done)
            length, done = starts[-1] + len(new), end
            made.append((length, start, end))
        if not made:
            return self
        return Reading("".join([*pieces, self.text[done:]]), self, tuple(starts), tuple(made))

    def sub(self, pattern: re.Pattern[str], new: Callable[[re.Match[str]], str]) -> Reading:
        changes = ((match, new(match)) for match in pattern.finditer(self.text))
        return self.edited((*match.span(), text) for match, text in changes if text != match[0])

    def _origin(self, offset: int, edits_before: int, *, is_end: bool) -> int:
        if not edits_before:
            return offset
        end, old_start, old_end = self._edits[edits_before - 1]
        if offset >= end:
            return old_end + offset - end
        return old_end if is_end else old_start


def normal(text: str | Reading) -> Reading:
    """The text with one form for each hyphen, quote, space, letter and digit, and none unseen.

    Letter case, dashes, footnote marks and signs such as ™ stay as they are.
    """
    reading = Reading(text) if isinstance(text, str) else text
    if reading.text.isascii():
        return reading
    odd = {char: usual for char in set(reading.text) if (usual := _usual(char)) != char}
    if same_length := {ord(char): usual for char, usual in odd.items() if len(usual) == 1}:
        reading = Reading(reading.text.translate(same_length), reading)
    if others := "".join(sorted(char for char, usual in odd.items() if len(usual) != 1)):
        reading = reading.sub(re.compile(f"[{others}]"), lambda match: odd[match[0]])
    if not unicodedata.is_normalized("NFC", reading.text):
        reading = reading.sub(_ACCENTED, lambda match: unicodedata.normalize("NFC", match[0]))
    return reading


@lru_cache(maxsize=16)
def plain(text: str | Reading) -> Reading:
    """`normal`, without emphasis, escapes, entities, tags and the targets of links.

    A mark may be meant as it stands, so look in `normal` too for what must not be missed.
    """
    reading = normal(text)
    if _MAY_BE_MARKED.search(reading.text):
        reading = reading.sub(_MARKUP, _shown)
    return normal(reading)


def rejoined(reading: Reading) -> Reading:
    """Without the emphasis that ends inside a word or an id, as in `**ORD**-12`."""
    if "*" not in reading.text and "</" not in reading.text:
        return reading
    marks = (
        (*found.span(mark), "")
        for found in _SPLITS_A_WORD.finditer(reading.text)
        for mark in ("opening", "closing")
    )
    return reading.edited(marks)


def is_blank(text: str) -> bool:
    """Whether there is nothing to see."""
    return all(char.isspace() or not _usual(char).strip(" \0") for char in text)


@cache
def _usual(char: str) -> str:
    kind = unicodedata.category(char)
    if char.isascii() or char in _KEPT:
        return char
    if char in _LOOK_ALIKES:
        return _LOOK_ALIKES[char]
    if kind == "Cf" or _BLANK.match(char):
        return ""
    if kind == "Zs" or char == "\u2800":
        return " "
    if kind == "Nd":
        return str(int(char))
    if kind in ("Lu", "Ll", "Lt") or "\uff00" < char < "\uffef":
        return unicodedata.normalize("NFKC", char)
    return char


def _shown(mark: re.Match[str]) -> str:
    if mark["entity"]:
        return html.unescape(mark[0])
    return " " if mark["gap"] else mark["escaped"] or mark["kept"] or ""
