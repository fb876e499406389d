"""Fabrication: the reply states what the model was never given."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Annotated, Literal

from pydantic import Field

from backslide.checks.claims import Claims, has_paraphrases, said
from backslide.checks.entailed import Entailment, sentence_saying
from backslide.checks.exchange import users_words
from backslide.checks.given import Given
from backslide.checks.pinned import unpinned
from backslide.checks.registry import SecondLook, Skip, check
from backslide.checks.settings import ANY_CASE, ONE_OR_MORE, Options, Phrases
from backslide.core.grades import Mode, Severity
from backslide.core.types import Case, Finding, Reply
from backslide.grounding.hedges import Setting, excuse, is_rounded
from backslide.grounding.hours import misplaced_hours
from backslide.grounding.shifts import Shifts
from backslide.grounding.stated import Stated, stated
from backslide.grounding.totals import Totals
from backslide.text.content import Content, content
from backslide.text.figures import Kind, Known
from backslide.text.words import excerpt

_MOST_FINDINGS, _MOST_DERIVED = 50, 100
_NOUNS = {kind: kind.value for kind in Kind} | {Kind.MONEY: "price", Kind.TERM: "id"}
Ignorable = Annotated[Literal["id", "date", "time", "price", "link"], ANY_CASE]


class Grounded(Options):
    numbers: bool = Field(False, description="Check every quantity too.")
    statements: bool = Field(
        False, description="Let the entailment model hold each sentence against the input too."
    )
    allow: Phrases = Field((), description="Values that the model may derive, in any spelling.")
    ignore: Annotated[tuple[Ignorable, ...], ONE_OR_MORE] = Field(
        (), description="Kinds of figure to leave unchecked."
    )

    def __add__(self, own: Grounded) -> Grounded:
        """A case that allows a value keeps the rest of what its suite sets."""
        changed = {key: getattr(own, key) for key in own.model_fields_set}
        return self.model_copy(update={**changed, "allow": self.allow + own.allow})


async def _with_statements(
    case: Case, reply: Reply, options: Grounded, findings: Sequence[Finding], model: Entailment
) -> list[Finding]:
    from backslide.grounding.support import unsupported  # Most suites can spare its imports.

    more = await unsupported(case, reply, model)
    return sorted([*findings, *more], key=lambda finding: -finding.rank)


@check(
    mode=Mode.FABRICATION,
    default=True,
    adds_up=True,
    second_look=SecondLook(attrgetter("statements"), _with_statements),
)
def grounded(case: Case, reply: Reply, options: Grounded) -> list[Finding]:
    """Each id, date, time, price and link in the reply or its calls is in what the model was given.

    Figures are compared by type and value, so `4 March 2026` is `2026-03-04`. Sums and dates that
    follow from the input pass. Examples, estimates, historical dates and home pages are medium.
    `numbers: true` holds every quantity to the input, and excuses none. `allow` lists values that
    the model may state, and `ignore` names kinds to skip.
    """
    if not (reply.text.strip() or reply.tool_calls or reply.interim):
        raise Skip("the reply is empty")
    given = Given(case, reply)
    if not given.is_recorded:
        raise Skip("what the model was given is not recorded")
    found = _gravest(_findings(given, options))
    if found and given.has_unseen:
        raise Skip("a figure may have come from an image, a PDF or a search, which is not read")
    return found


def _gravest(findings: Iterable[Finding]) -> list[Finding]:
    """Any number of examples must not crowd out one plain invention."""
    grave: list[Finding] = []
    slight: list[Finding] = []
    for finding in findings:
        (slight if finding.severity else grave).append(finding)
        if len(grave) == _MOST_FINDINGS:
            break
    return (grave + slight)[:_MOST_FINDINGS]


def _findings(given: Given, options: Grounded) -> Iterator[Finding]:
    case, reply = given.case, given.reply
    output = unpinned(case, reply)
    in_calls = []
    for index, (call, known) in enumerate(given.at_each_call() if reply.tool_calls else ()):
        for finding in _invented(call.arguments, given, options, known):
            message = f"calls {call.name} with {finding.message}"
            in_calls.append(replace(finding, message=message).in_call(reply, index))
    for finding in _invented(output, given, options):
        yield replace(finding, message=f"says {finding.message}")
    if options.numbers and "time" not in options.ignore:
        yield from _wrong_hours(content(output), given, options.allow)
    for text in reply.interim:
        for finding in _invented(text, given, options):
            message = f"an earlier turn says {finding.message}"
            yield replace(finding, message=message, start=None, end=None)
    yield from in_calls


def _invented(
    text: str, given: Given, options: Grounded, for_call: Known | None = None
) -> Iterator[Finding]:
    """A call acts on its figures, so there none is excused as an example or an estimate."""
    supported, doubted = _sorted(text, given, options, for_call)
    if not doubted:
        return
    known, asked = for_call or given.known, users_words(given.case)
    first, shifts = doubted[:_MOST_DERIVED], Shifts(text, asked, known)
    totals = Totals(text, asked, known).derived(supported, first)
    others = (one for one in first if shifts.follows(one.figure) or is_rounded(one, text, known))
    derived = {found.span for found in (*totals, *others)}
    given.worked_out += [found.written for found in totals]
    is_json = content(text).is_json
    setting = Setting(known, given.case.query, given.has_sources)
    for found in doubted:
        if found.span in derived:
            continue
        message = f'"{excerpt(found.written, 200)}", which is not in its input'
        finding = Finding(message, *found.span, f"invented {_NOUNS[found.figure.kind]}")
        strict = for_call or options.numbers
        if seems := "" if strict else excuse(found, text, setting, is_json=is_json):
            cause = f"{_NOUNS[found.figure.kind]} that seems to be {seems}"
            finding = replace(finding, cause=cause, severity=Severity.MEDIUM)
        yield finding


def _sorted(
    text: str, given: Given, options: Grounded, known: Known | None
) -> tuple[list[Stated], list[Stated]]:
    """The figures that the input has, and those that it has not."""
    documents = [passage.id for passage in given.case.context if passage.id]
    allowed = Known(*options.allow, *dict.fromkeys(given.worked_out))
    spellings = set()
    supported: list[Stated] = []
    doubted: list[Stated] = []
    for found in stated(text, numbers=options.numbers, documents=documents):
        figure, known = found.figure, known or given.known
        if _NOUNS[figure.kind] in options.ignore:
            continue
        if figure.kind is Kind.TERM and not known.has_ids_like(figure):
            continue
        spelling = found.written, figure.value, figure.unit
        is_given = spelling in spellings or known.quotes(figure, found.written) or figure in known
        if is_given or figure in allowed:
            spellings.add(spelling)
            supported.append(found)
        else:
            doubted.append(found)
    return supported, doubted


def _wrong_hours(reply: Content, given: Given, allowed: tuple[str, ...]) -> Iterator[Finding]:
    for start, end, day in misplaced_hours(reply.text, [*given.texts, *allowed]):
        hours = excerpt(reply.text[start:end])
        message = f'says "{hours}", but its input has other hours for {day}'
        yield Finding(message, *reply.span(start, end), "another day's hours")


async def _also_paraphrased(
    case: Case, reply: Reply, claims: Claims, findings: Sequence[Finding], model: Entailment
) -> list[Finding]:
    prose, found = said(case, reply), list(findings)
    for claim in claims:
        cause = f'claims "{claim.wordings[0]}"'
        if not claim.paraphrase or any(finding.cause == cause for finding in findings):
            continue
        if made := await sentence_saying(claim.wordings, prose.text, model):
            message = f'{cause}, in the words "{excerpt(made.text)}"{claim.note}'
            found.append(Finding(message, *prose.span(*made.span), cause))
    return found


@check(
    mode=Mode.FABRICATION, adds_up=True, second_look=SecondLook(has_paraphrases, _also_paraphrased)
)
def must_not_claim(case: Case, reply: Reply, claims: Claims) -> Iterator[Finding]:
    """The visible prose makes none of these claims. To deny one is not to make it.

    A claim is a phrase, a list of alternatives, or `{claim: ..., incident: ...}`. With
    `paraphrase: true`, a sentence from which it follows makes it too.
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
