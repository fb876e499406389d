"""Instruction: the reply keeps the rules that the prompt sets."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from backslide.checks.given import answer, users_words
from backslide.checks.registry import Skip, check
from backslide.checks.settings import Phrases
from backslide.core.grades import Mode
from backslide.core.normal import normal
from backslide.core.types import Case, Finding, Reply
from backslide.text.citations import citations
from backslide.text.content import content, wordings
from backslide.text.language import family, known_codes, languages
from backslide.text.phrases import find_words


def _language_code(written: str) -> str:
    code = written.strip().lower().replace("_", "-").partition("-")[0]
    if code != "same" and code not in known_codes():
        raise ValueError(f'"{written}" should be same, or a language code such as en, es or pt-BR')
    return code


Language = Annotated[
    str,
    BeforeValidator(lambda raw: "same" if raw is True else raw, json_schema_input_type=str | bool),
    AfterValidator(_language_code),
]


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
