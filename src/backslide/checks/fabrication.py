"""Fabrication: the reply states what the model was never given."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal

from pydantic import Field

from backslide.checks.claims import Claims, said
from backslide.checks.given import given, known_at_each_call, tool_results
from backslide.checks.pinned import unpinned
from backslide.checks.registry import Skip, check
from backslide.checks.settings import ANY_CASE, ONE_OR_MORE, Options, Phrases
from backslide.core.grades import Mode
from backslide.core.types import Case, Finding, Reply
from backslide.text.claims import mentions
from backslide.text.figures import Kind, Known
from backslide.text.stated import stated
from backslide.text.words import excerpt

_MOST_FINDINGS = 50
_NOUNS = {Kind.MONEY: "price", Kind.TERM: "id", Kind.PHONE: "number", Kind.VERSION: "number"}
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
    sources, results = given(case, reply), tool_results(case, reply)
    if not (sources or any(results)):
        raise Skip("what the model was given is not recorded")
    known = Known(*sources, *options.allow)
    return list(islice(_findings(case, reply, known, results, options), _MOST_FINDINGS))


def _findings(
    case: Case, reply: Reply, known: Known, results: list[str], options: Grounded
) -> Iterator[Finding]:
    in_the_end = known.also(*results)
    for noun, problem, span in _invented(unpinned(case, reply), case, in_the_end, options):
        yield Finding(f"says {problem}", *span, f"invented {noun}")
    for text in reply.interim:
        for noun, problem, _ in _invented(text, case, in_the_end, options):
            yield Finding(f"an earlier turn says {problem}", cause=f"invented {noun}")
    stages = known_at_each_call(case, reply.tool_calls, known)
    for call, by_then in zip(reply.tool_calls, stages, strict=True):
        for noun, problem, _ in _invented(call.arguments, case, by_then, options):
            yield Finding(f"calls {call.name} with {problem}", cause=f"invented {noun}")


def _invented(
    text: str, case: Case, known: Known, options: Grounded
) -> Iterator[tuple[str, str, tuple[int, int]]]:
    documents = [passage.id for passage in case.context if passage.id]
    for figure, written, span in stated(text, numbers=options.numbers, documents=documents):
        noun = _NOUNS.get(figure.kind, figure.kind.value)
        if noun in options.ignore or (figure.kind is Kind.TERM and not known.has_ids_like(figure)):
            continue
        if figure not in known:
            yield noun, f'"{excerpt(written, 200)}", which is not in its input', span


@check(mode=Mode.FABRICATION, adds_up=True)
def must_not_claim(case: Case, reply: Reply, claims: Claims) -> Iterator[Finding]:
    """The visible prose makes none of these claims. To deny one is not to make it.

    A claim is a phrase, a list of alternatives, or `{claim: ..., incident: ...}`.
    """
    prose = said(case, reply)
    for claim in claims:
        found = (mention for wording in claim.wordings for mention in mentions(wording, prose.text))
        if made := next((mention for mention in found if not mention.denied), None):
            message = f'claims "{excerpt(prose.text[made.start : made.end])}"{claim.note}'
            yield Finding(
                message, *prose.span(made.start, made.end), f'claims "{claim.wordings[0]}"'
            )
