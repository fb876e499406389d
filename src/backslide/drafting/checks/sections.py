"""A draft's sections."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, NamedTuple

from backslide.checks.pinned import unpinned
from backslide.checks.registry import Skip, Undecided, check
from backslide.checks.settings import Phrases
from backslide.core.grades import Mode
from backslide.core.types import Case, Finding, Reply
from backslide.text.content import unfenced
from backslide.text.markdown import blocks, prose
from backslide.text.words import excerpt

if TYPE_CHECKING:
    from markdown_it.token import Token

_MOST_LINES = 20_000
_HTML_HEADING = re.compile(r"<!--.*?(?:-->|\Z)|<h([1-6])\b[^<>]*+>(.{0,300}?)</h\1>", re.I | re.S)
_DECORATION = re.compile(r"^[#\s]*+(?:\d[\d.]{0,9}[.)]\s)?|\{#[\w-]+\}$|[`*]")
_HEADING_LINE = re.compile(r"^#{1,6} ", re.MULTILINE)
_FRONT_MATTER = re.compile(r"\s*+---\r?\n(?:[\w-]++:.*+\n(?:[ \t-]++[^\s-].*+\n)*+)++---(?!\S)")


class Heading(NamedTuple):
    level: int
    title: str
    start: int
    end: int


@check(mode=Mode.FORMAT)
def allowed_sections(case: Case, reply: Reply, allowed: Phrases) -> Iterator[Finding]:
    """The draft's sections are among these, in this order. A title and subsections are allowed."""
    if not allowed:
        raise Skip("no sections are listed")
    if fenced := fenced_whole(reply.text):
        yield fenced
        return
    order = {_key(name): index for index, name in enumerate(allowed)}
    sections = list(_sections(list(headings(unpinned(case, reply.text))), order))
    if not sections and not any(_key(heading.title) in order for heading in headings(reply.text)):
        yield Finding(f"has none of the sections: {', '.join(allowed)}", cause="no sections")
    last = -1
    for heading in sections:
        place = order.get(_key(heading.title))
        title, span = excerpt(heading.title), (heading.start, heading.end)
        if place is None:
            message = f'the section "{title}" is not allowed; these are: {", ".join(allowed)}'
            yield Finding(message, *span, "section not allowed")
        elif place == last:
            yield Finding(f'the section "{title}" is repeated', *span, "section repeated")
        elif place < last:
            message = f'the section "{title}" must come before "{allowed[last]}"'
            yield Finding(message, *span, "sections out of order")
        else:
            last = place


def _sections(found: list[Heading], allowed: Collection[str]) -> Iterator[Heading]:
    """The headings that are neither the page's title nor a subsection."""
    if found and found[0].level == 1 and all(heading.level > 1 for heading in found[1:]):
        named = [_key(heading.title) in allowed for heading in found]
        if not named[0] or any(named[1:]):
            found = found[1:]
    level = 6
    for heading in found:
        if heading.level <= level:
            level = max(heading.level, 1 if _key(heading.title) in allowed else 2)
            yield heading


def fenced_whole(output: str) -> Finding | None:
    """A finding if the whole page is in one code fence, where no check would see its prose."""
    if not (inside := unfenced(output)):
        return None
    language = output[: inside[0]].strip().lstrip("`~").strip().lower()
    page = not language and _HEADING_LINE.search(output, *inside)
    if language in ("markdown", "md") or (page and len(draft_blocks(output)) == 1):
        return Finding("the whole draft is wrapped in a code fence", 0, inside[0], "code fence")
    return None


def draft_blocks(text: str) -> list[tuple[Token, int, int]]:
    """A draft's Markdown blocks, each with its span. Raises Undecided for too many lines."""
    if sum(map(bool, text.splitlines())) > _MOST_LINES:
        raise Undecided(f"the draft has over {_MOST_LINES:,} lines")
    return blocks(text)


def headings(text: str) -> Iterator[Heading]:
    # To CommonMark, the line that closes front matter underlines a heading.
    body = front.end() if (front := _FRONT_MATTER.match(text)) else 0
    found = [block for block in draft_blocks(text) if block[1] >= body]
    for index, (token, start, end) in enumerate(found):
        if token.type == "heading_open":
            title, length = found[index + 1][0].content, len(text[start:end].rstrip())
            yield Heading(int(token.tag[1]), title, start, start + length)
        elif token.type == "html_block":
            for tag in _HTML_HEADING.finditer(text, start, end):
                if tag[1]:
                    yield Heading(int(tag[1]), tag[2], *tag.span())


def _key(title: str) -> str:
    if "<" in title or "[" in title or "&" in title or "_" in title:
        title = prose(title, inline_code=True)
    return " ".join(_DECORATION.sub("", title.strip()).casefold().split()).rstrip(": ")
