"""Fabrication: the reply states what the model was never given."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal

from pydantic import Field

from backslide.checks.claims import Claims, said
from backslide.checks.given import Given
from backslide.checks.pinned import unpinned
from backslide.checks.registry import Skip, check
from backslide.checks.settings import ANY_CASE, ONE_OR_MORE, Options, Phrases
from backslide.core.grades import Mode
from backslide.core.types import Case, Finding, Reply
from backslide.text.content import Content, content
from backslide.text.figures import Kind, Known
from backslide.text.hours import misplaced_hours
from backslide.text.stated import stated
from backslide.text.words import excerpt

_MOST_FINDINGS = 50
_NOUNS = {kind: kind.value for kind in Kind} | {Kind.MONEY: "price", Kind.TERM: "id"}
Ignorable = Annotated[Literal["id", "date", "time", "price", "link"], ANY_CASE]


class Grounded(Options):
    numbers: bool = Field(False, description="Check every quantity too.")
    allow: Phrases = Field((), description="Values that the model may derive, in any spelling.")
    ignore: Annotated[tuple[Ignorable, ...], ONE_OR_MORE] = Field(
        (), description="Kinds of figure to leave unchecked."
    )

    def __add__(self, own: Grounded) -> Grounded:
        """A case that allows a value keeps the rest of what its suite sets."""
        changed = {key: getattr(own, key) for key in own.model_fields_set}
        return self.model_copy(update={**changed, "allow": self.allow + own.allow})


@check(mode=Mode.FABRICATION, default=True, adds_up=True)
def grounded(case: Case, reply: Reply, options: Grounded) -> list[Finding]:
    """Each id, date, time, price and link in the reply or its calls is in what the model was given.

    Figures are compared by type and value, so `4 March 2026` is `2026-03-04`. `numbers: true`
    extends this to every quantity, `allow` lists derived values, and `ignore` names kinds to skip.
    """
    if not (reply.text.strip() or reply.tool_calls or reply.interim):
        raise Skip("the reply is empty")
    given = Given(case, reply)
    if not given.is_recorded:
        raise Skip("what the model was given is not recorded")
    found = list(islice(_findings(given, options), _MOST_FINDINGS))
    if found and given.has_unseen:
        raise Skip("a figure may have come from an image, a PDF or a search, which is not read")
    return found


def _findings(given: Given, options: Grounded) -> Iterator[Finding]:
    case, reply = given.case, given.reply
    output = unpinned(case, reply)
    for problem, cause, span in _invented(output, given, options):
        yield Finding(f"says {problem}", *span, cause)
    if options.numbers and "time" not in options.ignore:
        yield from _wrong_hours(content(output), given, options.allow)
    for text in reply.interim:
        for problem, cause, _ in _invented(text, given, options):
            yield Finding(f"an earlier turn says {problem}", cause=cause)
    for index, (call, known) in enumerate(given.at_each_call() if reply.tool_calls else ()):
        for problem, cause, _ in _invented(call.arguments, given, options, known):
            yield Finding(f"calls {call.name} with {problem}", cause=cause, call=index)


def _invented(
    text: str, given: Given, options: Grounded, known: Known | None = None
) -> Iterator[tuple[str, str, tuple[int, int]]]:
    documents = [passage.id for passage in given.case.context if passage.id]
    supported = set()
    for figure, written, span in stated(text, numbers=options.numbers, documents=documents):
        if (spelling := (written, figure.value, figure.unit)) in supported:
            continue
        known, noun = known or given.known, _NOUNS[figure.kind]
        if noun in options.ignore or (figure.kind is Kind.TERM and not known.has_ids_like(figure)):
            continue
        is_given = known.quotes(figure, written) or figure in known
        if is_given or any(figure in Known(value) for value in options.allow):
            supported.add(spelling)
        else:
            yield f'"{excerpt(written, 200)}", which is not in its input', f"invented {noun}", span


def _wrong_hours(reply: Content, given: Given, allowed: tuple[str, ...]) -> Iterator[Finding]:
    for start, end, day in misplaced_hours(reply.text, [*given.texts, *allowed]):
        hours = excerpt(reply.text[start:end])
        message = f'says "{hours}", but its input has other hours for {day}'
        yield Finding(message, *reply.span(start, end), "another day's hours")


@check(mode=Mode.FABRICATION, adds_up=True)
def must_not_claim(case: Case, reply: Reply, claims: Claims) -> Iterator[Finding]:
    """The visible prose makes none of these claims. To deny one is not to make it.

    A claim is a phrase, a list of alternatives, or `{claim: ..., incident: ...}`.
    """
    if not claims:
        raise Skip("no claim is listed")
    prose = said(case, reply)
    for claim in claims:
        cause = f'claims "{claim.wordings[0]}"'
        if made := claim.made_in(prose.text):
            message = f'claims "{excerpt(prose.text[made.start : made.end])}"{claim.note}'
            yield Finding(message, *prose.span(made.start, made.end), cause)
        elif any(claim.made_in(content(text).text) for text in reply.interim):
            yield Finding(f"an earlier turn {cause}{claim.note}", cause=cause)
