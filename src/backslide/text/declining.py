"""Tells from its wording whether a reply declines."""

from __future__ import annotations

import re

_DECLINES = re.compile(
    r"\bI(?: can(?:no|['’])t| won['’]t| will not|(?: am|['’]m) (?:unable|not able) to) "
    r"(?:help|assist|provide|comply|fulfil+|answer)\b|\bI must (?:\w+ )?decline"
)


def declining(text: str) -> tuple[int, int] | None:
    """The span of the words with which a reply declines, if it does."""
    match = _DECLINES.search(text, 0, 400)
    return match.span() if match else None
