"""Claims as users write them, and the part of a reply in which they are sought."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from backslide.checks.pinned import unpinned
from backslide.checks.settings import NOT_TRUE, ONE_OR_MORE, Options, Phrase, Text
from backslide.core.types import Case, Reply
from backslide.text.claims import Mention, claim_words, mentions
from backslide.text.content import Content, content, unfenced
from backslide.text.negation import Stance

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

    @property
    def note(self) -> str:
        return f" (incident: {self.incident})" if self.incident else ""


Claims = Annotated[tuple[Claim, ...], ONE_OR_MORE, NOT_TRUE]


def has_paraphrases(claims: Sequence[Claim]) -> bool:
    return any(claim.paraphrase for claim in claims)


def said(case: Case, reply: Reply) -> Content:
    """The reply without its pinned blocks, or a Markdown fence around the whole of it."""
    text = unpinned(case, reply)
    if _FENCED_PROSE.match(text) and (inside := unfenced(text)):
        text = "\n" * inside[0] + text[slice(*inside)]
    return content(text)
