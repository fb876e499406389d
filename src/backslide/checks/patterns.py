"""Runs a user's regular expression, for a limited time."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from backslide.checks.registry import Undecided

if TYPE_CHECKING:
    import regex

SECONDS = 1.0
_BRACE = re.compile(r"\\N\{|\\.|(?P<literal>\{(?!\d*,?\d*\}))", re.DOTALL)


def search(pattern: re.Pattern[str], text: str, start: int = 0) -> tuple[int, int] | None:
    """The span of the first match. Raises Undecided when the time is up."""
    try:
        match = _with_timeouts(pattern).search(text, start, timeout=SECONDS)
    except TimeoutError:
        raise Undecided(
            f"/{pattern.pattern}/ did not finish in {SECONDS:g} s. "
            r"Simplify it: a repeat inside a repeat, as in (\w+\s?)+, can take for ever"
        ) from None
    return match.span() if match else None


@lru_cache(maxsize=1024)
def _with_timeouts(pattern: re.Pattern[str]) -> regex.Pattern[str]:
    """The pattern for `regex`, which has timeouts. It reads `a{e}` as an option unless escaped."""
    import regex

    source = _BRACE.sub(lambda brace: r"\{" if brace["literal"] else brace[0], pattern.pattern)
    flags = sum(getattr(regex, flag.name or "") for flag in re.RegexFlag(pattern.flags))
    return regex.compile(source, flags)
