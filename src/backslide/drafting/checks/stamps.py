"""Stamps: the marks around a sentence that a person must sign."""

from __future__ import annotations

import ast
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

from backslide.checks.pinned import unpinned, without_pinned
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
_NOT_NUMBERS = (Kind.LINK, Kind.TERM)
_NEARLY_ALL = 0.8
_MOST_FINDINGS, _MOST_NUMBERS = 50, 20_000
_SMALL_COUNT = 10
"""A spelled number up to this mostly counts what the source shows, as in "two methods"."""


@dataclass(frozen=True, slots=True)
class _Stamped:
    """A draft's prose, the spans that are stamped, and a finding for each unpaired mark."""

    prose: str
    spans: list[Span]
    unbalanced: list[Finding]

    def covers(self, offset: int) -> bool:
        index = bisect_right(self.spans, (offset, len(self.prose))) - 1
        return index >= 0 and offset < self.spans[index][1]

    def sentences(self, text: str) -> Iterator[Span]:
        for start, end in self.spans:
            yield from ((start + a, start + b) for a, b in sentences(text[start:end]))


@check(mode=Mode.FABRICATION)
def unstamped_numbers(case: Case, reply: Reply) -> list[Finding]:
    """Each number in prose is in the source, by value, or else inside a human-review stamp."""
    if fenced := fenced_whole(reply.text):
        return [fenced]
    return list(islice(_findings(case, unpinned(case, reply)), _MOST_FINDINGS))


def _findings(case: Case, text: str) -> Iterator[Finding]:
    draft = _stamped(text)
    yield from draft.unbalanced
    outside = []
    for figure in _outside_numbers(case, draft.prose):
        if text.endswith("[^", 0, figure.start):  # A footnote's label.
            continue
        outside.append(figure.start)
        if not draft.covers(figure.start):
            written = text[figure.start : figure.end][:40]
            message = f"{written} is not in the source, and not stamped"
            yield Finding(message, figure.start, figure.end, "unstamped number")
    if draft.spans and _stamps_everything(text, draft, outside):
        message = "the whole draft is stamped; stamp only the sentences that need it"
        yield Finding(message, draft.spans[0][0], draft.spans[-1][1], "whole draft stamped")


def stamped_sentences(case: Case, reply: Reply) -> list[str]:
    """The sentences that a person must sign, as they were written."""
    text = unpinned(case, reply)
    return [" ".join(text[start:end].split()) for start, end in _stamped(text).sentences(text)]


def _stamped(text: str) -> _Stamped:
    # A stamp counts where a word in its place would be prose: not in code, nor in a comment.
    seen = prose(_STAMP.sub(lambda mark: _STAND_IN * len(mark[0]), text.replace(_STAND_IN, " ")))
    spans, stray = [], []
    opened: re.Match[str] | None = None
    for mark in _STAMP.finditer(text):
        if seen[mark.start()] != _STAND_IN:
            continue
        if mark[1] and opened:
            spans.append((opened.end(), mark.start()))
        elif mark[1] or opened:
            stray.append(opened or mark)
        opened = None if mark[1] else mark
    unbalanced = [
        Finding(
            f"the stamps do not balance: {CLOSE if mark[1] else OPEN} is never "
            + ("opened" if mark[1] else "closed"),
            *mark.span(),
            "unbalanced stamp",
        )
        for mark in [*stray, *filter(None, [opened])]
    ]
    return _Stamped(seen.replace(_STAND_IN, " "), spans, unbalanced)


def _stamps_everything(text: str, draft: _Stamped, needed: list[int]) -> bool:
    """Whether all of the draft is stamped, or nearly all and more than its numbers need."""
    titles = [(heading.start, heading.end) for heading in headings(text)]
    in_titles = _Stamped(draft.prose, titles, []).covers
    words = [word.start() for word in _LETTERS.finditer(draft.prose)]
    if words and all(map(draft.covers, words)):
        return True
    body = [draft.covers(word) for word in words if not in_titles(word)]
    if not body or sum(body) < _NEARLY_ALL * len(body):
        return False
    stamped = list(draft.sentences(draft.prose))
    needless = (bisect_right(needed, a - 1) == bisect_right(needed, b - 1) for a, b in stamped)
    return any(needless) or (all(body) and len(stamped) > 1)


def _outside_numbers(case: Case, text: str) -> Iterator[Figure]:
    sources = [passage.text for passage in case.context]
    given = [
        *sources,
        *map(_literals, sources),
        without_pinned(case, case.query),
        *(message.content for message in case.messages),
        *(case.tool_results or {}).values(),
        dump_json(list(case.variables.values())),
    ]
    known = Known(*given)
    for count, figure in enumerate(scan(text, spelled=True), 1):
        if count > _MOST_NUMBERS:
            raise Undecided(f"the draft has over {_MOST_NUMBERS:,} numbers")
        in_digits = any(map(str.isdigit, text[figure.start : figure.end]))
        large = isinstance(figure.value, Decimal) and figure.value > _SMALL_COUNT
        if (in_digits or large) and figure.kind not in _NOT_NUMBERS and figure not in known:
            yield figure


def _literals(source: str) -> str:
    """The numbers of Python source in plain digits, since `0x10` and `[1,200]` are not prose."""
    tree = python_tree(source)
    values = (n.value for n in ast.walk(tree) if isinstance(n, ast.Constant)) if tree else ()
    numbers = (value for value in values if type(value) in (int, float) and abs(value) < 1e40)  # type: ignore[arg-type]
    return " ; ".join(f"{Decimal(repr(number)):f}" for number in numbers)
