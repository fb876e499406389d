"""Asks the entailment model whether a text says something, in whatever words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from backslide.text.markdown import prose
from backslide.text.sentences import Span, sentences

SURE, LIKELY = 0.9, 0.5


class Judgement(NamedTuple):
    """How likely it is that one text follows from another, and that it contradicts it."""

    follows: float
    contradicts: float


class Entailment(Protocol):
    async def judge(self, pairs: Sequence[tuple[str, str]]) -> list[Judgement]: ...


class Sentence(NamedTuple):
    text: str
    span: Span


def assertions(markdown: str) -> list[Sentence]:
    """The sentences of the visible prose, but for questions and what only opens a list."""
    visible = prose(markdown, inline_code=True)
    found = (Sentence(" ".join(visible[a:b].split()), (a, b)) for a, b in sentences(visible))
    return [sentence for sentence in found if not sentence.text.endswith(("?", ":"))]


async def sentence_saying(claims: Sequence[str], text: str, model: Entailment) -> Sentence | None:
    """The first sentence from which one of the claims surely follows."""
    asked = [(sentence, claim) for sentence in assertions(text) for claim in claims]
    judged = await model.judge([(sentence.text, claim) for sentence, claim in asked])
    pairs = zip(asked, judged, strict=True)
    return next((sentence for (sentence, _), one in pairs if one.follows > SURE), None)
