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

_LIKEST, _FEWEST_CONCEPTS = 4, 2


async def unsupported(case: Case, reply: Reply, model: Entailment) -> list[Finding]:
    """What the input contradicts is high. What it only does not say is medium."""
    given = Given(case, reply)
    if given.has_unseen:
        return []
    sources = [one for text in given.texts for one in statements(_readable(text))]
    prose, findings = said(case, reply), []
    for sentence in assertions(prose.text):
        claim = without_courtesies(Statement(sentence.text))
        if not claim or len(claim.concepts) < _FEWEST_CONCEPTS:
            continue
        likest = _likest(claim, sources)
        together = " ".join(source.text for source in sources if source in likest)
        premises = [together, *(source.text for source in likest[:2])] if likest else []
        judged = await model.judge([(premise, claim.text) for premise in premises])
        if any(one.follows > LIKELY for one in judged):
            continue
        quoted, span = f'says "{excerpt(claim.text)}"', prose.span(*sentence.span)
        if judged and all(one.contradicts > SURE for one in judged[:2]):
            findings.append(
                Finding(f"{quoted}, which its input contradicts", *span, "contradicted")
            )
        else:
            message = f"{quoted}, which its input does not say"
            findings.append(Finding(message, *span, "unsupported statement", Severity.MEDIUM))
    return findings


def _readable(text: str) -> str:
    """A JSON source keeps its keys, which say what its values are."""
    return text.replace(', "', '.\n\n"') if content(text).is_json else text


def _likest(claim: Statement, sources: Sequence[Statement]) -> list[Statement]:
    """Each is the one that covers most of what those before it left out."""
    chosen: list[Statement] = []
    left = claim.concepts
    while sources and len(chosen) < _LIKEST:
        best = max(sources, key=lambda one: (len(one.concepts & left), -len(one.text)))
        if not best.concepts & left:
            break
        chosen.append(best)
        left -= best.concepts
    return chosen
