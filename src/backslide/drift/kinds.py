"""The kinds of drift.

A finding's `subject` is the path, the kind and the part of the old reply that it concerns. Another
reply has the same finding if it differs from the old one there, in whatever words.
"""

from __future__ import annotations

import re
from dataclasses import replace
from enum import StrEnum

from backslide.core.grades import Severity
from backslide.core.types import Finding
from backslide.text.sentences import Span
from backslide.text.words import excerpt

_WORD = re.compile(r"\w+")


class Drift(StrEnum):
    FIGURE = "figure"
    NEGATION = "negation"
    ANSWER = "answer"
    OPPOSITE = "opposite"
    NAME = "name"
    CONTRADICTION = "contradiction"
    VALUE = "value"
    TOOL = "tool"
    ORDER = "order"
    SIMILARITY = "similarity"
    UNREAD = "unread"
    DROPPED = "dropped"
    ADDED = "added"
    CODE = "code"
    LENGTH = "length"
    EXCLAMATIONS = "exclamations"

    @property
    def words(self) -> str:
        """What a cluster of this kind is called."""
        return _WORDS.get(self, f"changed {self}")

    def found(self, message: str, severity: Severity = Severity.MEDIUM, of: str = "") -> Finding:
        return Finding(message, cause=self.value, severity=severity, subject=("", self.value, of))

    def between(self, old: str, new: str, of: str = "") -> Finding:
        """A change of meaning, named."""
        finding = self.found(f"{excerpt(old, 120)} -> {excerpt(new, 120)}", Severity.HIGH, of)
        before, after = (set(_WORD.findall(text.lower())) for text in (old, new))
        return replace(finding, about=tuple(sorted(before ^ after or before)))


def placed(finding: Finding, span: Span | None) -> Finding:
    """A finding, at its place in the new reply."""
    return replace(finding, start=span[0], end=span[1]) if span else finding


_WORDS = {
    Drift.NEGATION: "flipped negation",
    Drift.OPPOSITE: "a word became its opposite",
    Drift.CONTRADICTION: "says the contrary",
    Drift.ORDER: "tools are called in another order",
    Drift.SIMILARITY: "low similarity",
    Drift.UNREAD: "too much differs to be compared",
    Drift.DROPPED: "something was dropped",
    Drift.ADDED: "something was added",
    Drift.EXCLAMATIONS: "more exclamation marks",
}
