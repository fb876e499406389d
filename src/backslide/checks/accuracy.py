"""Accuracy: the reply says what this case needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from backslide.checks.claims import Claims, has_paraphrases, said
from backslide.checks.entailed import Entailment, sentence_saying
from backslide.checks.registry import SecondLook, check
from backslide.checks.settings import Phrases, Text
from backslide.core.grades import Mode, Severity
from backslide.core.jsontext import dump_json, json_or
from backslide.core.normal import normal
from backslide.core.types import Case, Finding, Reply
from backslide.text.content import content, wordings
from backslide.text.negation import Stance
from backslide.text.phrases import has_phrase
from backslide.text.words import excerpt

ANOTHER_ANSWER = "another answer"
_SHORT_ANSWER = 80


@check(mode=Mode.ACCURACY, decisive=True, of_the_answer=True)
def equals(
    case: Case, reply: Reply, expected: Text | dict[str, Any] | list[Any]
) -> Iterator[Finding]:
    """The reply is this text, outer white space aside. A mapping or list is compared as JSON."""
    if isinstance(expected, str):
        same = normal(reply.text).text.strip() == normal(expected).text.strip()
    else:
        same = same_json(json_or(reply.text), expected)
    if not same:
        yield another_answer(dump_json(expected), reply)


@check(mode=Mode.ACCURACY, adds_up=True, of_the_answer=True)
def contains(case: Case, reply: Reply, phrases: Phrases) -> Iterator[Finding]:
    """The reply contains each of these phrases, in any letter case. `4` is not found in `14`."""
    for phrase in phrases:
        as_written = has_phrase(phrase, [content(reply.text).reading])  # Cheapest, so first.
        if not (as_written or has_phrase(phrase, wordings(reply.text))):
            yield Finding(f'does not contain "{phrase}"', cause=f'no "{phrase}"')


def another_answer(wanted: str, reply: Reply) -> Finding:
    """The finding for a wrong answer. It holds a short reply, so that reports can group by it."""
    said = (reply.text.strip(),) if len(reply.text) <= _SHORT_ANSWER else ()
    return Finding(f"expected {wanted}", 0, len(reply.text), ANOTHER_ANSWER, about=said)


async def _unless_paraphrased(
    case: Case, reply: Reply, claims: Claims, findings: Sequence[Finding], model: Entailment
) -> list[Finding]:
    text, made = said(case, reply).text, set()
    missing = {finding.cause for finding in findings if finding.start is None}
    for claim in claims:
        cause = f'no claim "{claim.wordings[0]}"'
        may_be_reworded = claim.paraphrase and cause in missing
        if may_be_reworded and await sentence_saying(claim.wordings, text, model):
            made.add(cause)
    return [finding for finding in findings if finding.cause not in made]


@check(
    mode=Mode.ACCURACY,
    adds_up=True,
    of_the_answer=True,
    second_look=SecondLook(has_paraphrases, _unless_paraphrased),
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
        if unclear := claim.made_in(prose.text):
            span = prose.span(unclear.start, unclear.end)
            yield Finding(f"may deny {wanted}", *span, cause, Severity.MEDIUM)
        elif named:
            yield Finding(f"denies {wanted}", *prose.span(named[0].start, named[0].end), cause)
        else:
            yield Finding(f"does not claim {wanted}", cause=cause)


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
    """The visible prose makes none of these claims. Plainly denying one is allowed.

    A claim is a phrase, a list of alternatives, or `{claim: ..., incident: ...}`. With
    `paraphrase: true`, a sentence that implies the claim counts too.
    """
    prose = said(case, reply)
    for claim in claims:
        cause = f'claims "{claim.wordings[0]}"'
        if made := claim.made_in(prose.text):
            message = f'claims "{excerpt(prose.text[made.start : made.end])}"{claim.note}'
            yield Finding(message, *prose.span(made.start, made.end), cause)
        elif any(claim.made_in(content(text).text) for text in reply.interim):
            yield Finding(f"an earlier turn {cause}{claim.note}", cause=cause)


def same_json(left: Any, right: Any) -> bool:
    """Equality of JSON values, in which `1` is `1.0` but is not `true`."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_json(left[k], right[k]) for k in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_json, left, right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)
