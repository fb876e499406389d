"""The one Markdown parser, and the prose that a reader of its output sees."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

ZERO_WIDTH = "\u200b"

_Edit = tuple[int, int, str | None]
"""A span to blank, and a character that stands in its place. None marks inline code."""

_LINE_END = re.compile(r"\r\n?|\n")
_NOT_LINE_END = re.compile(r"[^\r\n]")
# What is left of a reasoning block is spaces, and they must not turn the first line into code.
_BLANKED_REASONING = re.compile(r"\A {15,}")
_LINE_MARKERS = re.compile(
    r"(?:^|(?<=\r))(?:[ \t]*+(?:>|(?:[-*+]|\d{1,9}[.)]|#{1,6})(?=\s)))++", re.MULTILINE
)
_INLINE = re.compile(
    r"""\\(?P<shown>[!-/:-@\[-`{-~])
    |(?P<code>`+)
    |(?P<hiding><!--|~~(?=[^\s~])|<(?i:script|style|template|del|s|strike)(?=[\s>])
        |<[a-z]++(?=[^<>]{0,200}(?:\shidden[\s>=]|display:\ ?none)))
    |<(?P<link>[A-Za-z][\w+.-]{1,31}[:@][^\s<>]*+)>
    |(?P<entity>&\#?\w{1,31};)
    |(?P<literal>(?<=[^\W_])_++(?=[^\W_])|(?<=\d)\*(?=\d)|(?<!\S)[*_]++(?!\S))  # a_b, 2*3, a * b
    |</?[A-Za-z][A-Za-z0-9-]*+(?:\s[^<>]*+)?/?>  # A tag.
    |!\[[^\[\]]*+\](?=[(\[])  # An image, and then a link's target or label.
    |(?<=\])\((?:[^()\s]++|\([^()\s]*+\))*+(?:\s++(?:"[^"]{0,500}"|'[^']{0,500}'))?\)
    |(?<=\])\[[^\[\]]*+\]
    |\*++|_++|[\[\]]""",
    re.VERBOSE,
)
_BREAKING_TAG = re.compile(r"</?(?:br|p|div|li|td|th|tr|h\d|summary)\b", re.IGNORECASE)


@cache
def _parser(*, inline: bool) -> MarkdownIt:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return parser if inline else parser.disable("inline")


@lru_cache(maxsize=8)
def _parsed(text: str, inline: bool) -> tuple[list[Token], dict[str, Any]]:
    found: dict[str, Any] = {}
    return _parser(inline=inline).parse(_BLANKED_REASONING.sub("", text), found), found


def blocks(text: str) -> list[tuple[Token, int, int]]:
    """The markdown-it token and the span of each block. Tokens are shared: do not change them."""
    lines = [*line_starts(text), len(text)]
    return [(t, lines[t.map[0]], lines[t.map[1]]) for t in parse(text, inline=False) if t.map]


def parse(text: str, *, inline: bool = True) -> list[Token]:
    """CommonMark with tables. `inline=False` leaves paragraphs unparsed, which is much faster."""
    return _parsed(text, inline)[0]


def line_starts(text: str) -> list[int]:
    """The offset of each line that a token's `map` counts, and then of the end."""
    return [0, *(end.end() for end in _LINE_END.finditer(text)), len(text)]


def fences(text: str) -> list[tuple[str, int, int]]:
    """The language, start and end of each fenced block."""
    if "```" not in text and "~~~" not in text:
        return []
    return [(t.info.strip().lower(), a, b) for t, a, b in blocks(text) if t.type == "fence"]


def as_html(text: str) -> str:
    return str(_parser(inline=True).render(_BLANKED_REASONING.sub("", text)))


@lru_cache(maxsize=8)
def prose(text: str, *, inline_code: bool = False, blank: str = " ") -> str:
    """The text at the same length, with all that a reader does not see as prose blanked.

    That is code, comments, tags, link targets, struck-out text and the marks of emphasis, lists
    and headings. `inline_code` keeps what stands between backticks. With `ZERO_WIDTH` for `blank`,
    a word that markup divides can be told from two words.
    """
    pieces, done = [], 0
    for start, end, kept in _edits(text):
        if start >= done and not (inline_code and kept is None):
            hidden = _NOT_LINE_END.sub(blank, text[start + len(kept or "") : end])
            pieces += [text[done:start], kept or "", hidden]
            done = end
    return "".join([*pieces, text[done:]])


def code_spans(text: str) -> list[tuple[int, int]]:
    """The span of what stands between each pair of backticks."""
    return [(start, end) for start, end, kept in _edits(text) if kept is None]


@lru_cache(maxsize=8)
def _edits(text: str) -> list[_Edit]:
    found, lines, done = _parsed(text, False)[1], line_starts(text), 0
    definitions = [*found.get("references", {}).values(), *found.get("duplicate_refs", ())]
    edits: list[_Edit] = [(lines[one["map"][0]], lines[one["map"][1]], "") for one in definitions]
    for token, start, end in blocks(text):
        if start >= done and token.type in ("fence", "code_block", "hr"):
            edits.append((start, end, ""))
        elif start >= done and token.type in ("inline", "html_block"):
            edits += ((*marker.span(), "") for marker in _LINE_MARKERS.finditer(text, start, end))
            edits += _inline_edits(text, start, done := end, raw=token.type == "html_block")
    return sorted(edits, key=lambda edit: edit[:2])


def _inline_edits(text: str, at: int, end: int, *, raw: bool) -> Iterator[_Edit]:
    unclosed: set[str] = set()
    while mark := _INLINE.search(text, at, end):
        (start, at), kind = mark.span(), mark.lastgroup
        if kind in ("code", "hiding"):
            closer = None if mark[0] in unclosed else _closer(mark[0]).search(text, at, end)
            if closer and kind == "code":
                yield from [(start, at, ""), (at, closer.start(), None), (*closer.span(), "")]
                at = closer.end()
            elif closer or (raw and mark[0] == "<!--"):
                yield start, (at := closer.end() if closer else end), ""
            else:
                unclosed.add(mark[0])
        elif kind in ("shown", "link"):
            yield from [(start, mark.start(kind), ""), (mark.end(kind), at, "")]
        elif kind == "entity" and len(character := html.unescape(mark[0])) == 1:
            yield start, at, " " if character.isspace() else character
        elif not kind:
            yield start, at, " " if _BREAKING_TAG.match(mark[0]) else ""


@lru_cache(maxsize=64)
def _closer(opener: str) -> re.Pattern[str]:
    if opener[0] == "`":
        return re.compile(f"(?<!`){opener}(?!`)")
    return re.compile({"<!--": "-->", "~~": "~~"}.get(opener, f"</{opener[1:]}>"))
