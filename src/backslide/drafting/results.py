"""The results of `docs` and of `admit`."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from backslide.results.base import Result
from backslide.results.run import RunResult


@dataclass(frozen=True, slots=True)
class Draft:
    """Who drafted one fixture, and what is left for a person to do."""

    fixture: str
    accepted: bool
    endpoint: str
    model: str
    """The model that was called, as `provider:name`: the fallback, where that stood in."""
    answered: str
    by_fallback: bool
    fixture_hash: str
    signatures: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class DocsResult(RunResult):
    """The result of `docs`. `drafts` are in the order of `cases`."""

    stub: bool = False
    prompt_hash: str = ""
    drafts: tuple[Draft, ...] = ()


class Decision(StrEnum):
    """Whether a model may write the first draft of a class. Only `admitted` says that it may."""

    ADMITTED = "admitted"
    REJECTED = "rejected"
    HUMAN_ONLY = "human-only"
    TOO_FEW = "too few fixtures"
    NO_POLICY = "no policy"
    INCOMPLETE = "incomplete"
    STUB = "stub"
    VOID = "void"
    UNTESTED = "never tested"


@dataclass(frozen=True, slots=True)
class Signature:
    """A stamped sentence, which a person must sign."""

    fixture: str
    sentence: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Admission:
    """The decision on one model and one class, with the hashes and settings that it rests on."""

    doc_class: str
    model: str
    """The model asked for, as `provider:name`."""
    decision: Decision
    reason: str = ""
    owner: str = ""
    passed: int = 0
    """The fixtures whose draft passed every check that blocks."""
    fixtures: int = 0
    failures: dict[str, int] = field(default_factory=dict)
    """How many drafts failed each check, whether it blocks or not."""
    signatures: tuple[Signature, ...] = ()
    endpoint: str = ""
    answered: str = ""
    """The exact model string that answered."""
    params: dict[str, Any] = field(default_factory=dict)
    date: str = ""
    prompt_hash: str = ""
    fixtures_hash: str = ""
    policy_hash: str = ""
    first_policy_hash: str = ""
    """The hash of the policy under which these scores were first seen."""

    @property
    def words(self) -> str:
        """The cell as a table shows it."""
        score = f" {self.passed}/{self.fixtures}" if self.fixtures else ""
        to_sign = f", {len(self.signatures)} to sign" if self.signatures else ""
        return f"{self.decision}{score}{to_sign}"


@dataclass(frozen=True, kw_only=True)
class AdmissionResult(Result):
    """A table of classes by models. It passes if it is complete, even where it rejects a model."""

    policy: str = ""
    """The policy's file."""
    policy_hash: str = ""
    policy_changed: bool = False
    """The policy changed after some of these scores were seen."""
    stub: bool = False
    admissions: tuple[Admission, ...] = ()

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(entry.model for entry in self.admissions))

    @property
    def rows(self) -> dict[str, list[Admission]]:
        """For each doc class, its cells in the order of `models`."""
        rows: dict[str, list[Admission]] = {}
        for entry in self.admissions:
            rows.setdefault(entry.doc_class, []).append(entry)
        return rows
