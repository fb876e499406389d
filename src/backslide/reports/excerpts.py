"""The part of a reply that a finding is about, with a little of what surrounds it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from backslide.core.types import Finding
from backslide.text.words import equal_run

_AROUND, _LONGEST = 70, 240
_WORD = re.compile(r"\w+(?:(?<=\d)[.,]\d+)*|\S")
_CALL = re.compile(r"(?ms)^-> [^\s(]+\(.*?\)(?=\n-> |\Z)")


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
