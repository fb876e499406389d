"""What checks ask of the entailment model: whether a text says something, in whatever words."""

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


def assertions(markdown: str) -> list[tuple[str, Span]]:
    """The sentences of the visible prose, but for questions and what only opens a list."""
    visible = prose(markdown, inline_code=True)
    found = ((" ".join(visible[a:b].split()), (a, b)) for a, b in sentences(visible))
    return [(sentence, span) for sentence, span in found if not sentence.endswith(("?", ":"))]
