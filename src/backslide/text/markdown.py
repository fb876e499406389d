"""The one Markdown parser, and the prose that a reader of its output sees."""

from __future__ import annotations

import html
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

ZERO_WIDTH = "\u200b"

_Edit = tuple[int, int, str]
"""A span, and the start of what stands in its place; the rest of it is blanked."""

_LINE_END = re.compile(r"\r\n?|\n")
_NOT_LINE_END = re.compile(r"[^\r\n]")
# What is left of a reasoning block is spaces, and they must not turn the first line into code.
_BLANKED_REASONING = re.compile(r"\A {15,}")
_LINE_MARKERS = re.compile(
    r"(?:^|(?<=\r))(?:[ \t]*+(?:>|(?:[-*+]|\d{1,9}[.)]|#{1,6})(?=\s)))++", re.MULTILINE
)
_BACKTICKS = re.compile(r"`+")
_INLINE = re.compile(
    r"""(?P<escape>\\[!-/:-@\[-`{-~])
    |(?P<code>`+)
    |(?P<enclosing><!--|~~(?=[^\s~])|<(?i:script|style|template|del|s|strike)(?=[\s>])
        |<[a-z]++(?=[^<>]{0,200}(?:\shidden[\s>=]|display:\ ?none)))
    |(?P<autolink><[A-Za-z][\w+.-]{1,31}[:@][^\s<>]*+>)
    |(?P<tag></?[A-Za-z][A-Za-z0-9-]*+(?:\s[^<>]*+)?/?>)
    |(?P<entity>&\#?\w{1,31};)
    |(?P<image>!\[[^\[\]]*+\](?=[(\[]))
    |(?P<target>(?<=\])\((?:[^()\s]++|\([^()\s]*+\))*+(?:\s++(?:"[^"]{0,500}"|'[^']{0,500}'))?\))
    |(?P<label>(?<=\])\[[^\[\]]*+\])
    |(?P<emphasis>\*++|_++)
    |(?P<bracket>[\[\]])""",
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


def parse(text: str, *, inline: bool = True) -> list[Token]:
    """CommonMark with tables, as markdown-it tokens. They are shared, so do not change them.

    `inline=False` leaves the inside of paragraphs unparsed, which is many times faster.
    """
    return _parsed(text, inline)[0]


def line_starts(text: str) -> list[int]:
    """The offset of each line that a token's `map` counts, and then of the end."""
    return [0, *(end.end() for end in _LINE_END.finditer(text)), len(text)]


def fences(text: str) -> list[tuple[str, int, int]]:
    """The language, start and end of each fenced block."""
    if "```" not in text and "~~~" not in text:
        return []
    lines, blocks = line_starts(text), (t for t in parse(text, inline=False) if t.type == "fence")
    return [(t.info.strip().lower(), lines[t.map[0]], lines[t.map[1]]) for t in blocks if t.map]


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
    for start, end, kept in sorted(_edits(text, inline_code)):
        if start >= done:
            hidden = _NOT_LINE_END.sub(blank, text[start + len(kept) : end])
            pieces += [text[done:start], kept, hidden]
            done = end
    return "".join([*pieces, text[done:]])


def _edits(text: str, inline_code: bool) -> Iterator[_Edit]:
    tokens, found = _parsed(text, False)
    lines, done = line_starts(text), 0
    for definition in [*found.get("references", {}).values(), *found.get("duplicate_refs", ())]:
        yield lines[definition["map"][0]], lines[definition["map"][1]], ""
    for token in tokens:
        if not token.map or (start := lines[token.map[0]]) < done:
            continue
        end = lines[min(token.map[1], len(lines) - 1)]
        if token.type in ("fence", "code_block", "hr"):
            yield start, end, ""
        elif token.type in ("inline", "html_block"):
            yield from _paragraph_edits(text, start, end, inline_code, token.type == "html_block")
            done = end


def _paragraph_edits(text: str, at: int, end: int, inline_code: bool, raw: bool) -> Iterator[_Edit]:
    yield from ((*marker.span(), "") for marker in _LINE_MARKERS.finditer(text, at, end))
    ticks: dict[int, deque[int]] = defaultdict(deque)
    for run in _BACKTICKS.finditer(text, at, end):
        ticks[len(run[0])].append(run.start())
    unclosed: set[str] = set()
    while mark := _INLINE.search(text, at, end):
        start, at = mark.span()
        match mark.lastgroup:
            case "escape":
                yield start, start + 1, ""
            case "code":
                closers = ticks[len(mark[0])]
                while closers and closers[0] < at:
                    closers.popleft()
                if closers:
                    yield start, at if inline_code else closers[0], ""
                    at = closers[0] + len(mark[0])
                    yield closers[0], at, ""
            case "enclosing":
                closer = {"<!--": "-->", "~~": "~~"}.get(mark[0], f"</{mark[0][1:]}>")
                if closer not in unclosed and (stop := text.find(closer, at, end)) >= 0:
                    at = stop + len(closer)
                    yield start, at, ""
                elif raw and closer == "-->":
                    yield start, end, ""
                    return
                else:
                    unclosed.add(closer)
            case "autolink":
                yield from [(start, start + 1, ""), (at - 1, at, "")]
            case "tag":
                yield start, at, " " if _BREAKING_TAG.match(mark[0]) else ""
            case "entity":
                if len(character := html.unescape(mark[0])) == 1:
                    yield start, at, " " if character.isspace() else character
            case "emphasis":
                if _is_emphasis(text[max(start - 1, 0) : start], mark[0], text[at : at + 1]):
                    yield start, at, ""
            case _:
                yield start, at, ""


def _is_emphasis(before: str, marks: str, after: str) -> bool:
    """False for the marks in `snake_case`, `2*3` and `a * b`."""
    if before.isalnum() and after.isalnum():
        return marks[0] == "*" and not (marks == "*" and before.isdigit() and after.isdigit())
    return bool(before.strip() or after.strip())
