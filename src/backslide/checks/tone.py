"""Tone: a judge scores the reply against a written rubric. It is a trend, and never gates."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Annotated, Any, Protocol, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from backslide.checks.registry import check
from backslide.checks.settings import NOT_TRUE, ONE_OR_MORE, Options, Phrase, root_of
from backslide.core.errors import UsageError
from backslide.core.files import DOCUMENTS, read_data, read_text
from backslide.core.grades import Mode
from backslide.core.hashes import digest
from backslide.core.types import Case, Finding, Reply

NEVER_GATES = (
    "tone never gates: a judge's score is too noisy, and too easily swayed, to stop a build. "
    "Follow it as a trend with `backslide judge`."
)
_GATING_KEYS = frozenset({"gate", "severity", "block", "threshold", "min_score"})
_LEVEL = re.compile(
    r"^[-*#|\t ]*(?:(?:score|level) )?(\d{1,3})(?:[-–](\d{1,3}))?[* ]*(?:[-:.=)|–—]|(?=\()|$)",
    re.MULTILINE | re.IGNORECASE,
)
"""A score or a range of them, at the start of a line, list item, heading or table row."""


class Rubric(Options):
    """A question, and what each score means."""

    name: Phrase = Field("tone", description="What reports call it.")
    question: str = Field("", description="What the judge is to look at.")
    levels: dict[int, Phrase] = Field(min_length=2, description="What each score means.")
    good: int | None = Field(None, description="The lowest good score. Default: the middle one.")

    @model_validator(mode="before")
    @classmethod
    def _no_gate(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.keys() & _GATING_KEYS:
            raise ValueError(NEVER_GATES)
        return value

    @model_validator(mode="after")
    def _good_is_a_level(self) -> Self:
        if self.good is not None and self.good not in self.levels:
            raise ValueError(f"good: {self.good} is not one of the levels")
        return self

    @property
    def scale(self) -> tuple[int, int]:
        return min(self.levels), max(self.levels)

    @cached_property
    def hash(self) -> str:
        return digest(self.question.split(), sorted(self.levels.items()))[:8]


def _from_file(raw: Any, info: ValidationInfo) -> Any:
    """A path as what its file holds. Plain text has a line for each level, such as `1: rude`."""
    if not isinstance(raw, str):
        return raw
    path = root_of(info) / raw
    named = {} if "\n" in raw else {"name": PurePath(raw).stem}
    try:
        if raw.lower().endswith(DOCUMENTS):
            value = read_data(path, raw).value
            return named | value if isinstance(value, dict) else value
        text = read_text(path, raw) if named and (path.suffix[1:].isalpha()) else raw
    except UsageError as error:
        raise ValueError(str(error)) from None
    return named | _from_text(text.replace("\r\n", "\n"))


def _from_text(text: str) -> dict[str, Any]:
    """A level's meaning runs to the next level. The last one's ends with its paragraph."""
    question, *parts = _LEVEL.split(text)
    levels: list[tuple[int, str]] = []
    while parts:
        low, high, meaning, *parts = parts
        if not parts:
            meaning, _, rest = meaning.strip().partition("\n\n")
            question += rest
        meaning = " ".join(meaning.split()).strip("*| ")
        levels += [(score, meaning) for score in range(int(low), int(high or low) + 1)]
    if len(levels) < 2 or len(dict(levels)) < len(levels):
        raise ValueError('needs one line for each score that says what it means, as in "1: rude"')
    return {"question": question.strip(), "levels": dict(levels)}


Rubrics = Annotated[
    tuple[Annotated[Rubric, BeforeValidator(_from_file, json_schema_input_type=str | Rubric)], ...],
    ONE_OR_MORE,
    NOT_TRUE,
]


@dataclass(frozen=True, slots=True)
class ToneScore:
    score: int
    reason: str
    model: str
    """The exact model string that answered."""


class ToneJudge(Protocol):
    async def score(self, rubric: Rubric, query: str, reply: str) -> ToneScore: ...


@check(mode=Mode.TONE, adds_up=True, service="judge")
async def rubric(case: Case, reply: Reply, rubrics: Rubrics, judge: ToneJudge) -> list[Finding]:
    """A judge scores the reply against each rubric: a file, or `{question, levels}`."""
    findings = []
    for one in rubrics:
        given = await judge.score(one, case.query or case.user, reply.text)
        if given.score < (sum(one.scale) / 2 if one.good is None else one.good):
            message = f"{one.name}: {given.score} of {one.scale[1]}: {given.reason}"
            findings.append(Finding(message, cause=f"a low score for {one.name}"))
    return findings
