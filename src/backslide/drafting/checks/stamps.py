"""Stamps: the marks around a sentence that a person must sign."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice, pairwise

from backslide.checks.pinned import unpinned
from backslide.checks.registry import Undecided, check
from backslide.core.grades import Mode
from backslide.core.jsontext import dump_json
from backslide.core.types import Case, Finding, Reply
from backslide.drafting.checks.sections import fenced_whole, headings
from backslide.drafting.source import python_tree
from backslide.grounding.known import Known
from backslide.text.figures import Figure, Kind, scan
from backslide.text.markdown import prose
from backslide.text.sentences import Span, sentences

OPEN, CLOSE = "<!-- human-review -->", "<!-- /human-review -->"

_STAMP = re.compile(r"<!--\s{0,9}(/?)\s{0,9}human-review\s{0,9}-->", re.IGNORECASE)
_STAND_IN = "\ue001"
_LETTERS = re.compile(r"\w+")
_NEARLY_ALL = 0.8
_MOST_FINDINGS, _MOST_NUMBERS = 50, 20_000
_SMALL_COUNT = 10
"""A spelled number up to this mostly counts what the source shows, as in "two methods"."""


@check(mode=Mode.FABRICATION)
def unstamped_numbers(case: Case, reply: Reply) -> list[Finding]:
    """Each number in prose is in the source, by value, or else inside a human-review stamp."""
    if fenced := fenced_whole(reply.text):
        return [fenced]
    return list(islice(_findings(case, unpinned(case, reply.text)), _MOST_FINDINGS))


def _findings(case: Case, text: str) -> Iterator[Finding]:
    seen, edges, unpaired = _stamps(text)
    for mark in unpaired:
        problem = f"{CLOSE} is never opened" if mark[1] else f"{OPEN} is never closed"
        yield Finding(f"the stamps do not balance: {problem}", *mark.span(), "unbalanced stamp")
    outside = []
    for figure in _outside_numbers(case, seen):
        if text.endswith("[^", 0, figure.start):  # A footnote's label.
            continue
        outside.append(figure.start)
        if not _within(edges, figure.start):
            written = text[figure.start : figure.end][:40]
            message = f"{written} is not in the source, and not stamped"
            yield Finding(message, figure.start, figure.end, "unstamped number")
    if edges and _stamps_everything(text, seen, edges, outside):
        message = "the whole draft is stamped; stamp only the sentences that need it"
        yield Finding(message, edges[0], edges[-1], "whole draft stamped")


def stamped_sentences(case: Case, reply: Reply) -> list[str]:
    """The sentences that a person must sign, as they were written."""
    text = unpinned(case, reply.text)
    return [" ".join(text[start:end].split()) for start, end in _sentences(text, _stamps(text)[1])]


def _stamps(text: str) -> tuple[str, list[int], list[re.Match[str]]]:
    """A draft's prose, where each stamped stretch starts and ends, and the unpaired marks."""
    # A stamp counts where a word in its place would be prose: not in code, nor in a comment.
    seen = prose(_STAMP.sub(lambda mark: _STAND_IN * len(mark[0]), text.replace(_STAND_IN, " ")))
    marks = [mark for mark in _STAMP.finditer(text) if seen[mark.start()] == _STAND_IN]
    pairs = [(one, other) for one, other in pairwise(marks) if other[1] and not one[1]]
    edges = [edge for opening, closing in pairs for edge in (opening.end(), closing.start())]
    unpaired = sorted({*marks}.difference(*pairs), key=lambda mark: mark.start())
    return seen.replace(_STAND_IN, " "), edges, unpaired


def _within(edges: list[int], offset: int) -> bool:
    return bisect_right(edges, offset) % 2 == 1


def _sentences(text: str, edges: list[int]) -> list[Span]:
    stretches = zip(edges[::2], edges[1::2], strict=True)
    return [(at + a, at + b) for at, end in stretches for a, b in sentences(text[at:end])]


def _stamps_everything(text: str, seen: str, edges: list[int], needed: list[int]) -> bool:
    """Whether all of the draft is stamped, or nearly all and more than its numbers need."""
    titles = [edge for heading in headings(text) for edge in (heading.start, heading.end)]
    stamped = {word.start(): _within(edges, word.start()) for word in _LETTERS.finditer(seen)}
    if stamped and all(stamped.values()):
        return True
    body = [is_stamped for at, is_stamped in stamped.items() if not _within(titles, at)]
    if not body or sum(body) < _NEARLY_ALL * len(body):
        return False
    spans = _sentences(seen, edges)
    needless = (bisect_left(needed, start) == bisect_left(needed, end) for start, end in spans)
    return any(needless) or (all(body) and len(spans) > 1)


def _outside_numbers(case: Case, text: str) -> Iterator[Figure]:
    sources = [passage.text for passage in case.context]
    said = [unpinned(case, case.query), *(message.content for message in case.messages)]
    data = [*(case.tool_results or {}).values(), dump_json(list(case.variables.values()))]
    known = Known(*sources, *map(_literals, sources), *said, *data)
    for count, figure in enumerate(scan(text, spelled=True), 1):
        if count > _MOST_NUMBERS:
            raise Undecided(f"the draft has over {_MOST_NUMBERS:,} numbers")
        in_digits = any(map(str.isdigit, text[figure.start : figure.end]))
        large = isinstance(figure.value, Decimal) and figure.value > _SMALL_COUNT
        is_number = (in_digits or large) and figure.kind not in (Kind.LINK, Kind.TERM)
        if is_number and figure not in known:
            yield figure


def _literals(source: str) -> str:
    """The numbers of Python source in plain digits, since `0x10` and `[1,200]` are not prose."""
    tree = python_tree(source)
    values = (n.value for n in ast.walk(tree) if isinstance(n, ast.Constant)) if tree else ()
    numbers = (value for value in values if type(value) in (int, float) and abs(value) < 1e40)  # type: ignore[arg-type]
    return " ; ".join(f"{Decimal(repr(number)):f}" for number in numbers)
