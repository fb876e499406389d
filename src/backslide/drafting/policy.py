"""The admission policy: what a model must score to draft a class of docs, written beforehand."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveInt, field_validator

from backslide.cases.expect import CheckName
from backslide.checks.settings import NOT_TRUE, ONE_OR_MORE, Options, Phrase, Share
from backslide.core.errors import UsageError
from backslide.core.files import read_data
from backslide.core.grades import Status
from backslide.core.hashes import digest
from backslide.core.names import field_name
from backslide.core.validation import refuse_newer, validating
from backslide.drafting.fixtures import DOCS_CHECKS
from backslide.drafting.results import Decision
from backslide.results.run import CaseResult
from backslide.text.words import set_percent

VERSION = 1
_HUMAN_ONLY = {"security", "compliance"}
_ROUNDING = 1e-9
_ALWAYS_BLOCK = ("complete", "refusal")
"""A draft that is cut off, empty or refused fails, whatever the policy lists."""
_EXAMPLE = "classes: {api-reference: {owner: docs-team, pass_rate: 1.0, min_fixtures: 3}}"


class ClassPolicy(Options):
    """What a model must score on one class of docs."""

    owner: Annotated[Phrase, AfterValidator(str.strip)]
    blocking: Annotated[tuple[CheckName, ...], ONE_OR_MORE, Field(min_length=1)] = DOCS_CHECKS
    pass_rate: Share = 1.0
    min_fixtures: Annotated[PositiveInt, NOT_TRUE] = 3
    human_only: bool | None = None

    def passes(self, case: CaseResult) -> bool | None:
        """Whether a draft passed, or None if it was not checked. Some listed check must pass."""
        blocking = (*self.blocking, *_ALWAYS_BLOCK)
        statuses = {check.status for check in case.checks if check.name in blocking}
        if Status.FAIL in statuses:
            return False
        if case.error or Status.ERROR in statuses:
            return None
        return any(c.status is Status.PASS and c.name in self.blocking for c in case.checks)

    def decision(self, scores: Counter[bool | None]) -> tuple[Decision, str]:
        total, unknown, least = scores.total(), scores[None], self.min_fixtures
        if total < least:
            return Decision.TOO_FEW, f"the policy asks for {least} fixtures, not {total}"
        asked = set_percent(self.pass_rate)
        reason = f"{scores[True]} of {total} drafts passed; the policy asks for {asked}"
        if (scores[True] + unknown) / total < self.pass_rate - _ROUNDING:
            return Decision.REJECTED, reason
        if unknown:
            return Decision.INCOMPLETE, f"{unknown} of {total} drafts could not be checked"
        return Decision.ADMITTED, reason


class Policy(Options):
    """A policy file, with its classes by `class_key`."""

    version: int = VERSION
    max_age_days: Annotated[NonNegativeFloat, NOT_TRUE] = 90.0
    classes: dict[str, ClassPolicy]

    @field_validator("classes")
    @classmethod
    def _by_key(cls, written: dict[str, ClassPolicy]) -> dict[str, ClassPolicy]:
        if not written:
            raise ValueError(f"no class is listed. For example: {_EXAMPLE}")
        classes: dict[str, ClassPolicy] = {}
        for name, rules in written.items():
            if classes.setdefault(class_key(name), rules) is not rules:
                raise ValueError(f'the class "{name}" is given twice')
        return classes

    @cached_property
    def hash(self) -> str:
        """Records hold it, so what goes into it must not change between releases."""
        own = {key: {**dict(c), "blocking": sorted(c.blocking)} for key, c in self.classes.items()}
        return digest(self.max_age_days, sorted(own.items()))[:12]

    def rules_of(self, doc_class: str) -> ClassPolicy:
        """For a class that is not listed, the defaults, with no owner."""
        return self.classes.get(doc_class) or ClassPolicy.model_construct(owner="")

    def human_only(self, doc_class: str) -> bool:
        if (stated := self.rules_of(doc_class).human_only) is not None:
            return stated
        return not _HUMAN_ONLY.isdisjoint(re.findall(r"[a-z]+", doc_class))


def class_key(written: str) -> str:
    """`API Reference` and `api_reference` are the class `api-reference`."""
    return field_name(written).replace("_", "-")


def read_policy(path: Path, name: str) -> Policy:
    if not path.exists():
        raise UsageError(
            f"{name}: there is no admission policy. Write it before you look at any scores, or "
            f"name another with --policy. The least that it holds: {_EXAMPLE}"
        )
    refuse_newer(data := read_data(path, name), VERSION)
    with validating(data):
        return Policy.model_validate(data.value)
