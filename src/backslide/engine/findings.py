"""Whether a finding is one that was seen before: on the baseline, or by a reviewer."""

from __future__ import annotations

import re
from collections.abc import Sequence

from backslide.core.grades import Severity
from backslide.core.types import Finding

_AMOUNT = re.compile(r"(?<!turn )\b(\d+(?:,\d{3})*(?:\.\d+)?)")
_LEEWAY = 1.5
"""A reply that is too long is the same failure at 12 words and at 18, and another at 19."""


def gravest(findings: Sequence[Finding], level: Severity) -> list[Finding]:
    """The findings that gate by themselves or, if none does, the nearest to it."""
    least = min(level.rank, max((finding.rank for finding in findings), default=0))
    return [finding for finding in findings if finding.rank >= least]


def kind_of(finding: Finding) -> tuple[int, str]:
    """The same cause in another turn of a conversation is another failure."""
    turn = re.match(r"turn (\d+): ", finding.message)
    return int(turn[1]) if turn else 0, finding.cause


def is_size_limit(check: str) -> bool:
    """Whether a check limits a reply's size, and says nothing of what it holds."""
    return check.startswith(("min_", "max_"))


def is_covered(check: str, finding: Finding, seen: str) -> bool:
    """Whether a finding repeats the message `seen`. A size may be worse by up to `_LEEWAY`.

    The exceptions file holds only messages, so the sizes are read from those.
    """
    if not (is_size_limit(check) or finding.cause in ("length", "exclamations")):
        return finding.message == seen
    (words, amounts), (seen_words, seen_amounts) = _split(finding.message), _split(seen)
    return words == seen_words and all(
        (now <= then * _LEEWAY or check.startswith("min_"))
        and (now >= then / _LEEWAY or check.startswith("max_"))
        for now, then in zip(amounts, seen_amounts, strict=True)
    )


def _split(message: str) -> tuple[list[str], list[float]]:
    """The text around a message's amounts, without plurals, and those amounts."""
    parts = _AMOUNT.split(message.replace("s;", ";"))
    return parts[::2], [float(amount.replace(",", "")) for amount in parts[1::2]]
