"""A reply as people read it: the part that a finding is about, and its JSON laid out."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate

from backslide.core.jsonspans import laid_out
from backslide.core.jsontext import JsonError, parse_json
from backslide.core.types import Finding
from backslide.reports.view.base import Group, Remark, Row
from backslide.text.sentences import Span
from backslide.text.words import equal_run

_AROUND, _LONGEST = 70, 240
_WORD = re.compile(r"\w+(?:(?<=\d)[.,]\d+)*|\S")
_CALL = re.compile(r"(?ms)^-> [^\s(]+\(.*?\)(?=\n-> |\Z)")
_FENCED = re.compile(r"(?ms)^```\w*\n(.*?)\n```")


@dataclass(frozen=True, slots=True)
class Excerpt:
    before: str
    marked: str
    after: str

    def __str__(self) -> str:
        return self.before + self.marked + self.after


def call_spans(transcript: str) -> list[tuple[int, int]]:
    return [match.span() for match in _CALL.finditer(transcript)]


def spans_in(transcript: str, findings: Iterable[Finding]) -> list[tuple[int, int]]:
    """Where findings point. One about a tool call points at that call's line."""
    calls = call_spans(transcript)
    spans = []
    for finding in findings:
        if finding.start is not None and finding.end is not None:
            spans.append((finding.start, finding.end))
        elif finding.call is not None and finding.call < len(calls):
            spans.append(calls[finding.call])
    return spans


def excerpts(
    baseline: str | None, reply: str, findings: Iterable[Finding]
) -> tuple[Excerpt | None, Excerpt]:
    """Both replies at the first finding's span, or else where they first differ."""
    spans = [(start, end) for start, end in spans_in(reply, findings) if start < len(reply)]
    if baseline is None:
        return None, _around(reply, *(spans[0] if spans else (0, 0)))
    words = [list(_WORD.finditer(text)) for text in (baseline, reply)]
    old, new = _first_change(words[0], words[1], spans[0][0] if spans else 0)
    return _around(baseline, *old), _around(reply, *(spans[0] if spans else new))


def _first_change(
    old: Sequence[re.Match[str]], new: Sequence[re.Match[str]], start: int
) -> tuple[tuple[int, int], tuple[int, int]]:
    """The first difference that reaches `start` in the new text, or else the last one."""
    words = [[word[0] for word in side] for side in (old, new)]
    same = equal_run(words[0], words[1])
    before, after = (side[same : same + 5000] for side in words)
    found = (0, 0), (0, 0)
    for kind, i, j, k, m in SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            found = _span(old, same + i, same + j), _span(new, same + k, same + m)
            if found[1][1] >= start:
                break
    return found


def _span(words: Sequence[re.Match[str]], first: int, stop: int) -> tuple[int, int]:
    if first < stop:
        return words[first].start(), words[stop - 1].end()
    at = words[first - 1].end() if first else 0
    return at, at


def _around(text: str, start: int, end: int) -> Excerpt:
    end = min(end, start + _LONGEST)
    first, last = max(0, start - _AROUND), end + (_AROUND if end else _LONGEST)
    before = "…" + text[first:start] if first else text[:start]
    after = text[end:last] + "…" if last < len(text) else text[end:]
    return Excerpt(*(re.sub(r"\s+", " ", part) for part in (before, text[start:end], after)))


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
