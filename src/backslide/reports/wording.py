"""Phrases that the report files share."""

from __future__ import annotations

from backslide.reports.plain import evidence_words
from backslide.reports.rows import Remark
from backslide.results.blame import places
from backslide.results.comparison import Blame


def blame_words(blame: Blame) -> str:
    """What blame concluded, claiming a cause only where it was verified."""
    if not blame.edits:
        return "No edit could be blamed"
    where = places(blame.edits)
    if len(blame.edits) > 1:
        where = f"{len(blame.edits)} edits together, at {where}"
    if blame.verified:
        return f"Caused by {where} (verified both ways)"
    return f"Suspected: {where} (not verified)"


def remark_words(remark: Remark) -> str:
    return f"{remark.check}: {reason_words(remark)}"


def reason_words(remark: Remark) -> str:
    """A check's reason, with the reruns behind it."""
    asides = "; ".join(filter(None, [evidence_words(remark.evidence), remark.note]))
    return remark.reason + f" ({asides})" * bool(asides)


def when(date: str) -> str:
    """A result's date, to the minute."""
    return f"{date[:10]} {date[11:16]} UTC"


def clipped(text: str, limit: int) -> str:
    """The start of a text, saying how much is left out."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[{len(text) - limit:,} more characters left out]"
