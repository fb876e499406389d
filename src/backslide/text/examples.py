"""Tells a value that is marked as an example from one that is asserted."""

from __future__ import annotations

import re

_REACH = 240
_SENTENCE_END = re.compile(
    r'(?<!\be\.g)(?<!\bi\.e)(?<!\bapprox)(?<!\.[mM])[.!?](?=\s)|\n|\\n|", ?"'
)
_EXAMPLE = re.compile(
    r"(?:\be\.g\b|\bfor (?:example|instance)\b|\bsuch as\b|\ban example\b|\bexample:"
    r"|\b(?:suppose|imagine|por ejemplo|par exemple|z\. ?B)\b).{0,100}\Z"
    r"|\b(?:(?<!would )(?<!'d )like(?: this)?|format(?: is| of)?)[\s:,*`\"'“‘(\[]*\Z",
    re.IGNORECASE,
)


def sentence_around(text: str, start: int, end: int) -> tuple[str, str]:
    """The words of a span's sentence before it and after it."""
    before, after = text[max(start - _REACH, 0) : start], text[end : end + _REACH]
    return _SENTENCE_END.split(before)[-1], _SENTENCE_END.split(after)[0]


def brings_in_an_example(before: str) -> bool:
    return bool(_EXAMPLE.search(before))
