"""Claims that a reply must make, or must not."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from backslide.checks.entailed import SURE, Entailment, assertions
from backslide.checks.pinned import unpinned
from backslide.checks.registry import check
from backslide.checks.settings import NOT_TRUE, ONE_OR_MORE, Options, Phrase, Text
from backslide.core.grades import Mode, Severity
from backslide.core.types import Case, Finding, Reply
from backslide.text.claims import Mention, claim_words, mentions
from backslide.text.content import Content, content, unfenced
from backslide.text.negation import Stance
from backslide.text.sentences import Span
from backslide.text.words import excerpt

_FENCED_PROSE = re.compile(r"\s*[`~]{3,} ?(?:markdown|md|text)\s", re.IGNORECASE)


def _has_words(wording: str) -> str:
    if not claim_words(wording):
        raise ValueError("has no words to look for")
    return wording


Wordings = Annotated[
    tuple[Annotated[Phrase, AfterValidator(_has_words)], ...], ONE_OR_MORE, NOT_TRUE
]


class Claim(Options):
    """A phrase, a list of alternative phrases, or a mapping."""

    shorthand = "claim"
    claim: Wordings = Field((), description="The claim's words.")
    any: Wordings = Field((), description="Alternative wordings, of which one is enough.")
    paraphrase: bool = Field(
        False, description="Let the entailment model find it in other words. Write a sentence."
    )
    incident: Text = Field("", description="What earned this claim; shown when it fails.")

    @model_validator(mode="after")
    def _has_a_wording(self) -> Self:
        if not self.wordings:
            raise ValueError('needs a phrase, under "claim", or alternatives, under "any"')
        return self

    @property
    def wordings(self) -> tuple[str, ...]:
        return self.claim + self.any

    def mentions(self, text: str) -> Iterator[Mention]:
        for wording in self.wordings:
            yield from mentions(wording, text)

    def made_in(self, text: str) -> Mention | None:
        """The first mention that is no plain denial."""
        return next((one for one in self.mentions(text) if one.stance is not Stance.DENIED), None)

    async def implied_in(self, text: str, model: Entailment) -> tuple[str, Span] | None:
        """The first sentence from which it surely follows, if a paraphrase counts."""
        sentences = assertions(text) if self.paraphrase else []
        asked = [(sentence, wording) for sentence in sentences for wording in self.wordings]
        judged = await model.judge([(sentence[0], wording) for sentence, wording in asked])
        pairs = zip(asked, judged, strict=True)
        return next((sentence for (sentence, _), one in pairs if one.follows > SURE), None)

    @property
    def note(self) -> str:
        return f" (incident: {self.incident})" if self.incident else ""


Claims = Annotated[tuple[Claim, ...], ONE_OR_MORE, NOT_TRUE]


def said(case: Case, reply: Reply) -> Content:
    """The reply without its pinned blocks, or a Markdown fence around the whole of it."""
    text = unpinned(case, reply.text)
    if _FENCED_PROSE.match(text) and (inside := unfenced(text)):
        text = "\n" * inside[0] + text[slice(*inside)]
    return content(text)


async def _unless_paraphrased(
    case: Case, reply: Reply, claims: Claims, findings: list[Finding], model: Entailment
) -> list[Finding]:
    for claim in claims:
        cause = f'no claim "{claim.wordings[0]}"'
        is_missing = any(finding.cause == cause and finding.start is None for finding in findings)
        if is_missing and await claim.implied_in(said(case, reply).text, model):
            findings = [finding for finding in findings if finding.cause != cause]
    return findings


async def _also_paraphrased(
    case: Case, reply: Reply, claims: Claims, findings: list[Finding], model: Entailment
) -> list[Finding]:
    prose = said(case, reply)
    for claim in claims:
        cause = f'claims "{claim.wordings[0]}"'
        is_found = any(finding.cause == cause for finding in findings)
        if not is_found and (made := await claim.implied_in(prose.text, model)):
            message = f'{cause}, in the words "{excerpt(made[0])}"{claim.note}'
            findings.append(Finding(message, *prose.span(*made[1]), cause))
    return findings


def _has_paraphrases(claims: Claims) -> bool:
    return any(claim.paraphrase for claim in claims)


@check(
    mode=Mode.ACCURACY,
    adds_up=True,
    of_the_answer=True,
    looks_again=_has_paraphrases,
    second_look=_unless_paraphrased,
)
def must_claim(case: Case, reply: Reply, claims: Claims) -> Iterator[Finding]:
    """The visible prose makes each of these claims. If one may be negated, the reply is flagged.

    A claim is a phrase, a list of alternatives, or `{claim: ..., incident: ...}`. With
    `paraphrase: true`, a sentence that implies the claim counts too.
    """
    prose = said(case, reply)
    for claim in claims:
        named = list(claim.mentions(prose.text))
        if any(one.stance is Stance.AFFIRMED for one in named):
            continue
        wanted = " or ".join(f'"{wording}"' for wording in claim.wordings) + claim.note
        cause = f'no claim "{claim.wordings[0]}"'
        if not named:
            yield Finding(f"does not claim {wanted}", cause=cause)
        elif not (made := claim.made_in(prose.text)):
            yield Finding(f"denies {wanted}", *prose.span(named[0].start, named[0].end), cause)
        else:
            span = prose.span(made.start, made.end)
            yield Finding(f"may deny {wanted}", *span, cause, Severity.MEDIUM)


@check(
    mode=Mode.FABRICATION, adds_up=True, looks_again=_has_paraphrases, second_look=_also_paraphrased
)
def must_not_claim(case: Case, reply: Reply, claims: Claims) -> Iterator[Finding]:
    """The visible prose makes none of these claims. Plainly denying one is allowed.

    A claim is written as for `must_claim`.
    """
    prose = said(case, reply)
    for claim in claims:
        cause = f'claims "{claim.wordings[0]}"'
        if made := claim.made_in(prose.text):
            message = f'claims "{excerpt(prose.text[made.start : made.end])}"{claim.note}'
            yield Finding(message, *prose.span(made.start, made.end), cause)
        elif any(claim.made_in(content(text).text) for text in reply.interim):
            yield Finding(f"an earlier turn {cause}{claim.note}", cause=cause)
