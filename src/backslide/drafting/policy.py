"""The admission policy: what a model must score to draft a class of docs, written beforehand."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveInt

from backslide.cases.expect import CheckName
from backslide.cases.files import relative_name
from backslide.checks.settings import NOT_TRUE, ONE_OR_MORE, Options, Phrase, Share
from backslide.core.errors import UsageError
from backslide.core.files import read_data
from backslide.core.hashes import digest
from backslide.core.names import field_name
from backslide.core.validation import refuse_newer, validating
from backslide.drafting.fixtures import DOCS_CHECKS

VERSION = 1
_HUMAN_ONLY = {"security", "compliance"}
_EXAMPLE = "classes: {api-reference: {owner: docs-team, pass_rate: 1.0, min_fixtures: 3}}"


class ClassPolicy(Options):
    """What a model must score on one class of docs."""

    owner: Annotated[Phrase, AfterValidator(str.strip)]
    blocking: Annotated[tuple[CheckName, ...], ONE_OR_MORE, Field(min_length=1)] = DOCS_CHECKS
    pass_rate: Share = 1.0
    min_fixtures: Annotated[PositiveInt, NOT_TRUE] = 3
    human_only: bool | None = None


class _PolicyFile(Options):
    version: int = VERSION
    max_age_days: Annotated[NonNegativeFloat, NOT_TRUE] = 90.0
    classes: dict[str, ClassPolicy]


@dataclass(frozen=True, slots=True)
class Policy:
    """A policy file, with its classes by `class_key`. Comments and layout do not change `hash`."""

    path: Path
    name: str
    hash: str
    max_age_days: float
    classes: Mapping[str, ClassPolicy]

    def human_only(self, doc_class: str) -> bool:
        rules = self.classes.get(doc_class)
        if rules and rules.human_only is not None:
            return rules.human_only
        return not _HUMAN_ONLY.isdisjoint(re.findall(r"[a-z]+", doc_class))


def class_key(written: str) -> str:
    """`API Reference` and `api_reference` are the class `api-reference`."""
    return field_name(written).replace("_", "-")


def read_policy(path: Path) -> Policy:
    name = relative_name(path, Path.cwd())
    if not path.exists():
        raise UsageError(
            f"{name}: there is no admission policy. Write it before you look at any scores, or "
            f"name another with --policy. The least that it holds: {_EXAMPLE}"
        )
    data = read_data(path, name)
    refuse_newer(data, VERSION)
    with validating(data):
        file = _PolicyFile.model_validate(data.value)
    classes: dict[str, ClassPolicy] = {}
    for written, rules in file.classes.items():
        if classes.setdefault(class_key(written), rules) is not rules:
            raise data.error(["classes", written], f'the class "{written}" is given twice')
    if not classes:
        raise data.error(["classes"], f"no class is listed. For example: {_EXAMPLE}")
    # Records hold this hash, so what goes into it must not change between releases.
    meaning = {key: {**dict(own), "blocking": sorted(own.blocking)} for key, own in classes.items()}
    hashed = digest(file.max_age_days, sorted(meaning.items()))[:12]
    return Policy(path, name, hashed, file.max_age_days, classes)
