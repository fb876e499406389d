"""The kinds of drift."""

from __future__ import annotations

import re
from dataclasses import replace
from enum import StrEnum

from backslide.core.grades import Severity
from backslide.core.types import Finding
from backslide.text.words import excerpt

_WORD = re.compile(r"\w+")


class Change(StrEnum):
    FIGURE = "figure"
    NEGATION = "negation"
    ANSWER = "answer"
    OPPOSITE = "opposite"
    NAME = "name"
    VALUE = "value"
    TOOL = "tool"
    SIMILARITY = "similarity"
    UNREAD = "unread"
    DROPPED = "dropped"
    ADDED = "added"
    LENGTH = "length"
    EXCLAMATIONS = "exclamations"

    @property
    def words(self) -> str:
        """What a cluster of this kind is called."""
        return _WORDS.get(self, f"changed {self}")

    def found(self, message: str, severity: Severity = Severity.MEDIUM) -> Finding:
        return Finding(message, cause=self.value, severity=severity)

    def between(self, old: str, new: str) -> Finding:
        """A change of meaning, named."""
        finding = self.found(f"{excerpt(old, 120)} -> {excerpt(new, 120)}", Severity.HIGH)
        before, after = (set(_WORD.findall(text.lower())) for text in (old, new))
        return replace(finding, about=tuple(sorted(before ^ after or before)))


_WORDS = {
    Change.NEGATION: "flipped negation",
    Change.OPPOSITE: "a word became its opposite",
    Change.SIMILARITY: "low similarity",
    Change.UNREAD: "too much differs to be compared",
    Change.DROPPED: "something was dropped",
    Change.ADDED: "something was added",
    Change.EXCLAMATIONS: "more exclamation marks",
}
UNREAD = Change.UNREAD.found(
    "too much differs to be compared sentence by sentence: read both replies", Severity.HIGH
)
"""What was not compared cannot be said to mean the same."""
