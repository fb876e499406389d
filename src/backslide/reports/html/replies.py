"""A reply as people read it: its JSON laid out and unescaped, with findings' spans moved to fit."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from backslide.core.jsonspans import laid_out
from backslide.core.jsontext import JsonError, parse_json
from backslide.core.types import Finding
from backslide.reports.excerpts import Excerpt, call_spans, excerpts, spans_in
from backslide.reports.view.base import Group, Remark, Row
from backslide.text.sentences import Span

_FENCED = re.compile(r"(?ms)^```\w*\n(.*?)\n```")


@dataclass(frozen=True, slots=True)
class Readable:
    text: str
    spans: list[Span]
    laid_out: bool = False


def readable(transcript: str, findings: Sequence[Finding] = ()) -> Readable:
    spans = spans_in(transcript, findings) if findings else []
    if not (places := list(_json_in(transcript))):
        return Readable(transcript, spans)
    olds, pieces = zip(*_pieces(transcript, places), strict=True)
    news = [0, *accumulate(map(len, pieces))]

    def moved(offset: int, index: int) -> int:
        index = max(0, index)
        return int(news[index] + min(offset - olds[index], len(pieces[index])))

    spans = [
        (moved(start, bisect_right(olds, start) - 1), moved(end, bisect_left(olds, end) - 1))
        for start, end in spans
    ]
    text = "".join(pieces)
    return Readable(text, spans, text != transcript)


def readable_excerpts(row: Row, remark: Remark) -> tuple[Excerpt | None, Excerpt]:
    shown = readable(row.reply or "", remark.findings)
    baseline = None if row.group is Group.NEW_FAILING else row.baseline
    moved = [Finding("", *span) for span in shown.spans]
    return excerpts(None if baseline is None else readable(baseline).text, shown.text, moved)


def _json_in(transcript: str) -> Iterator[Span]:
    """The reply's text, or else its fenced blocks, and then each call's arguments."""
    if "{" not in transcript and "[" not in transcript:
        return
    calls = call_spans(transcript)
    end = len(transcript[: calls[0][0]].rstrip()) if calls else len(transcript)
    fenced = [block.span(1) for block in _FENCED.finditer(transcript, 0, end)]
    arguments = [(transcript.index("(", start) + 1, stop - 1) for start, stop in calls]
    for start, stop in [*(fenced or [(0, end)]), *arguments]:
        try:
            if isinstance(parse_json(transcript[start:stop]), dict | list):
                yield start, stop
        except JsonError:
            continue


def _pieces(transcript: str, places: Sequence[Span]) -> Iterator[tuple[int, str]]:
    done = 0
    for start, end in places:
        yield done, transcript[done:start]
        yield from ((start + at, piece) for at, piece in laid_out(transcript[start:end]))
        done = end
    yield done, transcript[done:]
