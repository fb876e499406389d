"""`grounded: {statements: true}`: holds each sentence of a reply against the model's input."""

from __future__ import annotations

from collections.abc import Sequence

from backslide.checks.claims import said
from backslide.checks.entailed import LIKELY, SURE, Entailment, assertions
from backslide.checks.given import Given
from backslide.core.grades import Severity
from backslide.core.types import Case, Finding, Reply
from backslide.text.content import content
from backslide.text.statements import Statement, statements, without_courtesies
from backslide.text.words import excerpt

_CLOSEST, _FEWEST_CONCEPTS = 4, 2


async def unsupported(case: Case, reply: Reply, model: Entailment) -> list[Finding]:
    """A finding for each sentence that the input contradicts (high) or does not say (medium)."""
    given = Given(case, reply)
    if given.has_unseen:
        return []
    sources = [one for text in given.texts for one in statements(_readable(text))]
    prose, findings = said(case, reply), []
    for sentence, span in assertions(prose.text):
        claim = without_courtesies(Statement(sentence))
        if not claim or len(claim.concepts) < _FEWEST_CONCEPTS:
            continue
        closest = _closest(claim, sources)
        together = " ".join(source.text for source in sources if source in closest)
        premises = [together, *(source.text for source in closest[:2])] if closest else []
        judged = await model.judge([(premise, claim.text) for premise in premises])
        if any(one.follows > LIKELY for one in judged):
            continue
        message = f'says "{excerpt(claim.text)}", which its input'
        if judged and all(one.contradicts > SURE for one in judged[:2]):
            findings.append(Finding(f"{message} contradicts", *prose.span(*span), "contradicted"))
        else:
            message, cause = f"{message} does not say", "unsupported statement"
            findings.append(Finding(message, *prose.span(*span), cause, Severity.MEDIUM))
    return findings


def _readable(text: str) -> str:
    """A source as sentences. In JSON, each key with its value makes one."""
    return text.replace(', "', '.\n\n"') if content(text).is_json else text


def _closest(claim: Statement, sources: Sequence[Statement]) -> list[Statement]:
    """The few source sentences that together share the most words with the claim."""
    chosen: list[Statement] = []
    left = claim.concepts
    while sources and len(chosen) < _CLOSEST:
        best = max(sources, key=lambda one: (len(one.concepts & left), -len(one.text)))
        if not best.concepts & left:
            break
        chosen.append(best)
        left -= best.concepts
    return chosen
