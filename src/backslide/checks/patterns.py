"""`matches` and `not_matches`: users' regular expressions, each run for a limited time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator

from backslide.checks.registry import Undecided, check
from backslide.checks.settings import Patterns
from backslide.core.grades import Mode
from backslide.core.normal import Reading, normal, plain
from backslide.core.types import Case, Finding, Reply
from backslide.text.content import content, wordings

if TYPE_CHECKING:
    import regex

SECONDS = 1.0
_WHOLE_REPLY = re.compile(r"(?:\(\?\w+\))?(?:\^|\\A).*(?:\$|\\Z)", re.DOTALL)
_ASSERTION = re.compile(r"\$|\\[ZB]|\(\?<?[!=]")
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


def _can_be_missing(patterns: tuple[re.Pattern[str], ...]) -> tuple[re.Pattern[str], ...]:
    for pattern in patterns:
        if search(pattern, "") and not _ASSERTION.search(pattern.pattern):
            raise ValueError(f"/{pattern.pattern}/ matches any reply, so this cannot fail")
    return patterns


Required = Annotated[Patterns, AfterValidator(_can_be_missing)]


@check(mode=Mode.INSTRUCTION, adds_up=True, of_the_answer=True)
def matches(case: Case, reply: Reply, patterns: Required) -> Iterator[Finding]:
    """Each regular expression is found in the output, or in the string values of its JSON.

    Look-alike hyphens, quotes and spaces count as the usual ones, except from `^` to `$`.
    """
    for pattern in patterns:
        if search(pattern, reply.text):
            continue
        texts = [content(reply.text).text]
        if not _WHOLE_REPLY.fullmatch(pattern.pattern):
            texts += [reading.text for reading in wordings(reply.text, markup=False)]
        if not any(search(pattern, text) for text in set(texts) - {reply.text}):
            message = f"does not match /{pattern.pattern}/"
            yield Finding(message, cause=message)


@check(mode=Mode.INSTRUCTION, adds_up=True)
def not_matches(case: Case, reply: Reply, patterns: Patterns) -> Iterator[Finding]:
    """None of these regular expressions is found in the output, raw or as a reader sees it."""
    for pattern in patterns:
        if span := _first_match(pattern, reply.text):
            message = f"matches /{pattern.pattern}/"
            yield Finding(message, *span, message)


def _first_match(pattern: re.Pattern[str], output: str) -> tuple[int, int] | None:
    """The span of the first match in any reading of the output. JSON's own punctuation is none."""
    said = content(output)
    values = {said.text, normal(said.reading).text, plain(said.reading).text}
    for reading in (*wordings(output), *([Reading(output)] if said.is_json else ())):
        span = search(pattern, reading.text)
        while span and reading.text not in values and reading.text[slice(*span)] in set(',:"'):
            span = search(pattern, reading.text, span[1])
        if span:
            return reading.span(*span)
    return None
