"""Instruction: the reply keeps the rules that the prompt sets."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from backslide.checks.exchange import answer, users_words
from backslide.checks.patterns import search
from backslide.checks.registry import Skip, check
from backslide.checks.settings import Count, Patterns, Phrases
from backslide.core.grades import Mode
from backslide.core.normal import Reading, normal, plain
from backslide.core.types import Case, Finding, Reply
from backslide.text.citations import citations
from backslide.text.content import Content, content, wordings
from backslide.text.language import family, known_codes, languages
from backslide.text.phrases import find_words
from backslide.text.sentences import sentences
from backslide.text.words import count_words

_WHOLE_REPLY = re.compile(r"(?:\(\?\w+\))?(?:\^|\\A).*(?:\$|\\Z)", re.DOTALL)
_ASSERTION = re.compile(r"\$|\\[ZB]|\(\?<?[!=]")


def _language_code(written: str) -> str:
    code = written.strip().lower().replace("_", "-").partition("-")[0]
    if code != "same" and code not in known_codes():
        raise ValueError(f'"{written}" should be same, or a language code such as en, es or pt-BR')
    return code


def _above_zero(limit: int) -> int:
    if not limit:
        raise ValueError("any reply has at least 0, so this cannot fail. `false` turns a check off")
    return limit


def _can_be_missing(patterns: tuple[re.Pattern[str], ...]) -> tuple[re.Pattern[str], ...]:
    for pattern in patterns:
        if search(pattern, "") and not _ASSERTION.search(pattern.pattern):
            raise ValueError(f"/{pattern.pattern}/ matches any reply, so this cannot fail")
    return patterns


Minimum = Annotated[Count, AfterValidator(_above_zero)]
Required = Annotated[Patterns, AfterValidator(_can_be_missing)]
Language = Annotated[
    str,
    BeforeValidator(lambda raw: "same" if raw is True else raw, json_schema_input_type=str | bool),
    AfterValidator(_language_code),
]


def _limits(name: str, unit: str, count: Callable[[Content], int], remark: str = ".") -> None:
    """Register `min_<name>` and `max_<name>`, for a way to count what a reply says."""

    def at_least(case: Case, reply: Reply, limit: Minimum) -> Iterator[Finding]:
        if (found := count(answer(reply))) < limit:
            message = f"{_amount(found, unit)}; the minimum is {limit}"
            yield Finding(message, cause=f"too few {unit}s")

    def at_most(case: Case, reply: Reply, limit: Count) -> Iterator[Finding]:
        return _at_most(limit, count(answer(reply)), unit)

    for function, prefix, bound in ((at_least, "min", "least"), (at_most, "max", "most")):
        function.__doc__ = f"The reply has at {bound} this many {unit}s{remark}"
        check(mode=Mode.INSTRUCTION, name=f"{prefix}_{name}")(function)


_A_SENTENCE = ". A list item or a heading is one."
_limits("words", "word", lambda said: count_words(said.text))
_limits("sentences", "sentence", lambda said: len(sentences(said.text)), _A_SENTENCE)
_limits("chars", "character", lambda said: said.length, ", outer white space aside.")


@check(mode=Mode.INSTRUCTION)
def max_tokens(case: Case, reply: Reply, limit: Count) -> Iterator[Finding]:
    """The reply has at most this many tokens, as the endpoint counts them, without reasoning.

    If the endpoint gives no count, it is skipped unless the reply is clearly over or under.
    """
    if reply.output_tokens is not None:
        yield from _at_most(limit, reply.output_tokens, "token")
    elif (fewest := len(reply.text.split())) > limit:
        yield Finding(f"at least {fewest} tokens; the limit is {limit}", cause="too many tokens")
    elif reply.tool_calls or len(reply.text.encode(errors="replace")) > limit:
        raise Skip("the reply came with no count of its tokens")


@check(mode=Mode.INSTRUCTION, decisive=True, may_skip=True)
def language(case: Case, reply: Reply, code: Language) -> Iterator[Finding]:
    """The reply is in the query's language (`same`), or in the one with this code.

    A reply or query that is too short to tell is skipped.
    """
    if not (found := languages(answer(reply).text)):
        raise Skip("the reply is too short to tell its language")
    if code != "same":
        if family(code) not in found:
            message = f"the reply is in {found[0]}, not {code}"
            yield Finding(message, cause=message)
        return
    asked = languages(content(case.query).text) or languages(users_words(case))
    if not asked:
        raise Skip("the query is too short to tell its language")
    if not set(asked) & set(found):
        message = f"the reply is in {found[0]}, and the query in {asked[0]}"
        yield Finding(message, cause=f"answers in {found[0]}, not the query's language")


@check(mode=Mode.INSTRUCTION, of_the_answer=True)
def cites(case: Case, reply: Reply) -> Iterator[Finding]:
    """The reply cites at least one id of the context, and no other."""
    answer(reply)
    context = (*case.context, *reply.context)
    if not (ids := {normal(passage.id).text for passage in context if passage.id}):
        raise Skip("the context has no ids")
    given = "\n".join([case.query, case.user, *(passage.text for passage in context)])
    cited, known = citations(reply.text, ids, given), {name.casefold() for name in ids}
    for name, start, end in cited:
        if name.casefold() not in known:
            message = f'cites "{name}", which is not an id of the context'
            yield Finding(message, start, end, "cites an unknown id")
    if not cited:
        yield Finding("cites no id of the context", cause="cites nothing")


@check(mode=Mode.INSTRUCTION, adds_up=True)
def never_say(case: Case, reply: Reply, phrases: Phrases) -> Iterator[Finding]:
    """The reply has none of these words or phrases: whole words, in any letter case."""
    for phrase in phrases:
        if found := find_words(phrase, wordings(reply.text)):
            yield Finding(f'says "{found[0]}"', *found[1], f'says "{phrase}"')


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


def _amount(count: int, unit: str) -> str:
    return f"1 {unit}" if count == 1 else f"{count} {unit}s"


def _at_most(limit: int, count: int, unit: str) -> Iterator[Finding]:
    if count > limit:
        message = f"{_amount(count, unit)}; the limit is {limit}"
        yield Finding(message, cause=f"too many {unit}s")
