"""Fabrication: the reply states what the model was never given."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from backslide.checks.entailed import Entailment
from backslide.checks.given import Given, users_words
from backslide.checks.pinned import unpinned
from backslide.checks.registry import Skip, check
from backslide.checks.settings import ANY_CASE, ONE_OR_MORE, Options, Phrases
from backslide.core.grades import Mode, Severity
from backslide.core.types import Case, Finding, Reply
from backslide.grounding.excuses import Excuses
from backslide.grounding.known import Known
from backslide.grounding.stated import stated
from backslide.text.figures import Figure, Kind
from backslide.text.words import excerpt

_MOST_FINDINGS, _MOST_DERIVED = 50, 100
_Checked = Literal["id", "date", "time", "price", "link"]
Ignorable = Annotated[_Checked, ANY_CASE]


class Grounded(Options):
    numbers: bool = Field(False, description="Check every quantity too, and excuse none.")
    statements: bool = Field(
        False, description="Also check each sentence against the input, by the entailment model."
    )
    allow: Phrases = Field((), description="Values that the model may derive, in any spelling.")
    ignore: Annotated[tuple[Ignorable, ...], ONE_OR_MORE] = Field(
        (), description="Kinds of figure to leave unchecked."
    )

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if set(self.ignore) == set(get_args(_Checked)) and not (self.numbers or self.statements):
            raise ValueError("ignores every kind, so it cannot fail. `false` turns a check off")
        return self


async def _with_statements(
    case: Case, reply: Reply, options: Grounded, findings: Sequence[Finding], model: Entailment
) -> list[Finding]:
    from backslide.grounding.support import unsupported  # Slow, and seldom needed.

    more = await unsupported(case, reply, model)
    return sorted([*findings, *more], key=lambda finding: -finding.rank)


@check(
    mode=Mode.FABRICATION,
    default=True,
    adds_up=True,
    looks_again=attrgetter("statements"),
    second_look=_with_statements,
)
def grounded(case: Case, reply: Reply, options: Grounded) -> list[Finding]:
    """Each id, date, time, price and link in the reply or its calls is in what the model was given.

    Figures are compared by type and value, so `4 March 2026` is `2026-03-04`. Sums and dates that
    follow from the input pass. Examples, estimates, historical dates and home pages are medium.
    """
    if not (reply.text.strip() or reply.tool_calls or reply.interim):
        raise Skip("the reply is empty")
    given = Given(case, reply)
    if not given.is_recorded:
        raise Skip("what the model was given is not recorded")
    found = sorted(_findings(given, options), key=lambda finding: bool(finding.severity))
    if found and given.has_unseen:
        raise Skip("a figure may have come from an image, a PDF or a search, which is not read")
    return found[:_MOST_FINDINGS]  # Those that gate come first.


def _findings(given: Given, options: Grounded) -> Iterator[Finding]:
    """The invented figures of earlier turns, of the reply, and of each call's arguments."""
    reply, worked_out = given.reply, list(options.allow)
    invented = partial(_invented, given, options, worked_out)
    for text in reply.interim:
        for finding in invented(text):
            message = f"an earlier turn says {finding.message}"
            yield replace(finding, message=message, start=None, end=None)
    for finding in invented(unpinned(given.case, reply.text)):
        yield replace(finding, message=f"says {finding.message}")
    for index, (call, sources) in enumerate(given.before_each_call()):
        for finding in invented(call.arguments, sources):
            message = f"calls {call.name} with {finding.message}"
            yield replace(finding, message=message).in_call(reply, index)


def _invented(
    given: Given, options: Grounded, allowed: list[str], text: str, of_call: list[str] | None = None
) -> Iterator[Finding]:
    """Each figure of a text that neither is in its sources nor follows from them.

    An amount that does follow is added to `allowed`, since a later text may repeat it. For a tool
    call, `of_call` holds its sources, and nothing is excused as an example or an estimate.
    """
    documents = [passage.id for passage in given.case.context if passage.id]
    figures = stated(text, numbers=options.numbers, documents=documents)
    if not (found := [one for one in figures if _noun(one.figure) not in options.ignore]):
        return
    known = Known(*(given.texts if of_call is None else of_call))
    supported, doubted = [], []
    for one in found:
        figure = one.figure
        if known.quotes(figure, one.written) or figure in known or figure in Known(*allowed):
            supported.append(one)
        elif figure.kind is not Kind.TERM or known.has_ids_like(figure):
            doubted.append(one)
    if not doubted:
        return
    excuses = Excuses(text, users_words(given.case), known, given.has_sources)
    excuses.show(*supported)
    for one in doubted[:_MOST_DERIVED] * 2:  # A total may come before the amounts that it adds.
        if one in doubted and excuses.follows(one):
            doubted.remove(one)
            excuses.show(one)
            allowed += [one.written] if one.figure.kind is Kind.MONEY else []
    for count, one in enumerate(doubted[: _MOST_DERIVED + _MOST_FINDINGS]):
        noun, strict = _noun(one.figure), of_call is not None or options.numbers
        message = f'"{excerpt(one.written, 200)}", which is not in its input'
        if seems := count < _MOST_DERIVED and excuses.seems(one, strict=strict):
            yield Finding(message, *one.span, f"{noun} that seems to be {seems}", Severity.MEDIUM)
        else:
            yield Finding(message, *one.span, f"invented {noun}")


def _noun(figure: Figure) -> str:
    return Kind.ID if figure.kind is Kind.TERM else figure.kind
