"""What every command's result holds. Its fields are the fields of the JSON result."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any, Self

from backslide.core.grades import Verdict
from backslide.core.jsontext import dump_document
from backslide.core.redact import OwnText, Redactor
from backslide.core.types import Calls

FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Input:
    """Something that a model was sent: a passage, a turn, a variable, a result or an attachment."""

    label: str
    text: str
    image: str = ""
    """A small picture, as a `data:` address."""


@dataclass(frozen=True, slots=True)
class Answered:
    """Who gave some of a version's replies."""

    endpoint: str
    model: str
    replies: int


@dataclass(frozen=True, slots=True)
class Tested:
    """One version: what was asked for, who answered, and hashes to tell it from others."""

    label: str
    hash: str
    endpoint: str
    model: str
    answered: tuple[Answered, ...]
    params: dict[str, Any]
    prompts: dict[str, str]
    """Each prompt file's hash, by path."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """The part of a result that all commands share. No result holds a key or a leaked value."""

    format_version: int = FORMAT_VERSION
    command: OwnText
    verdict: Verdict
    date: OwnText = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    branch: str | None = None
    commit: str | None = None
    commit_subject: str | None = None
    """These three are of the checkout, whose files may have been edited since."""
    calls: Calls = field(default_factory=Calls)
    tested: tuple[Tested, ...] = ()
    """The baseline first, where there is one."""
    cases_hash: str = ""
    partial: bool | None = None
    """Whether flags chose some of the suite's cases or modes. None where that is not known."""
    arguments: tuple[str, ...] = ()
    """The flags that chose the suite and the sides, for the commands that reports print."""
    problems: tuple[str, ...] = ()
    """Why the run is incomplete. A blocked run can have some too."""
    notes: tuple[str, ...] = ()
    texts: dict[str, str] = field(default_factory=dict, repr=False, compare=False)
    """The newer side's prompts. Only the store holds them, for the site to show what changed."""
    number: int | None = field(default=None, repr=False, compare=False)
    """Its run's number, just after it was stored. It is no part of the JSON."""

    def masked_by(self, redactor: Redactor) -> Self:
        return redactor.everything(self)

    @property
    def kept(self) -> Self:
        """What the store keeps of it."""
        return self

    @property
    def passed(self) -> bool:
        return self.verdict is Verdict.PASS


def json_pieces(result: Result, **more: Any) -> Iterator[str]:
    """The JSON result, to be written piece by piece."""
    head = {"format_version": None, "command": None, "verdict": None, "pass": result.passed}
    own = {f.name: getattr(result, f.name) for f in fields(result) if f.repr}
    return dump_document(head | own | more)
