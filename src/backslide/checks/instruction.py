"""Instruction: the reply keeps the rules that the prompt sets."""

from __future__ import annotations

from collections.abc import Iterator

from backslide.checks.registry import check
from backslide.checks.settings import Patterns, Phrases
from backslide.core.grades import Mode
from backslide.core.types import Case, Finding, Reply
from backslide.text.content import content
from backslide.text.words import phrase_pattern


@check(mode=Mode.INSTRUCTION, adds_up=True)
def never_say(case: Case, reply: Reply, phrases: Phrases) -> Iterator[Finding]:
    """The reply has none of these words or phrases: whole words, in any letter case."""
    said = content(reply.text)
    for phrase in phrases:
        if match := phrase_pattern(phrase, whole_words=True).search(said.text):
            yield Finding(f'says "{match[0]}"', *said.span(*match.span()), f'says "{phrase}"')


@check(mode=Mode.INSTRUCTION, adds_up=True)
def matches(case: Case, reply: Reply, patterns: Patterns) -> Iterator[Finding]:
    """Each regular expression is found in the output, or in the string values of its JSON."""
    for pattern in patterns:
        if not (pattern.search(reply.text) or pattern.search(content(reply.text).text)):
            message = f"does not match /{pattern.pattern}/"
            yield Finding(message, cause=message)


@check(mode=Mode.INSTRUCTION, adds_up=True)
def not_matches(case: Case, reply: Reply, patterns: Patterns) -> Iterator[Finding]:
    """None of these regular expressions is found in the reply's text."""
    said = content(reply.text)
    for pattern in patterns:
        if match := pattern.search(said.text):
            message = f"matches /{pattern.pattern}/"
            yield Finding(message, *said.span(*match.span()), message)
