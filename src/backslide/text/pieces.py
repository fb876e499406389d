"""Cuts a prompt into the pieces that people edit: sentences, and lines that are not sentences."""

from __future__ import annotations

import re
from collections.abc import Iterator

from backslide.text.sentences import Span, sentences

_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_SENTENCE_END = re.compile(r"[.!?:。！？][\"'”’)\]*_`]*\Z")
_OPENS_A_BLOCK = re.compile(r"[-*+•#>|<{}\[\]]|\d+[.)]|```|~~~")
_NARROWEST_WRAP = 50


def pieces(text: str) -> list[Span]:
    """Spans that hold all of the text but the white space between them.

    Unlike in a reply, a line break ends a piece: prompts often give a rule a line, with no full
    stop. Only a sentence that was plainly wrapped to fit the page runs on.
    """
    found = []
    for start, end in _unwrapped(text):
        cuts = [start + cut for cut, _ in sentences(text[start:end])[1:]]
        for left, right in zip([start, *cuts], [*cuts, end], strict=True):
            found.append((left, left + len(text[left:right].rstrip())))
    return found


def _unwrapped(text: str) -> Iterator[Span]:
    run: list[Span] = []
    for line in _LINE.finditer(text):
        if run and not _continues(text, run[-1], line):
            yield from run
            run = []
        run.append(line.span())
        if _SENTENCE_END.search(line[0][-8:]):
            yield run[0][0], run[-1][1]
            run = []
    yield from run


def _continues(text: str, previous: Span, line: re.Match[str]) -> bool:
    start, end = previous
    if end - start < _NARROWEST_WRAP or text.count("\n", end, line.start()) > 1:
        return False
    if _OPENS_A_BLOCK.match(line[0]) or text[start] == "#":
        return False
    return line[0][0].islower() or text[end - 1] == ","
