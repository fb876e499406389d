"""What every command's result holds. Its fields are the fields of the JSON result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

from backslide.core.grades import Verdict
from backslide.core.jsontext import digest, dump_document
from backslide.core.types import Case
from backslide.core.version import Version
from backslide.engine.caller import Calls
from backslide.engine.engine import Engine

FORMAT_VERSION = 1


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
    command: str
    verdict: Verdict
    date: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    calls: Calls = field(default_factory=Calls)
    tested: tuple[Tested, ...] = ()
    """The baseline first, where there is one."""
    cases_hash: str = ""
    problems: tuple[str, ...] = ()
    """Why the run is incomplete. A blocked run can have some too."""
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.verdict is Verdict.PASS


def json_pieces(result: Result) -> Iterator[str]:
    """The JSON result, to be written piece by piece."""
    head = {"format_version": None, "command": None, "verdict": None, "pass": result.passed}
    return dump_document(head | {f.name: getattr(result, f.name) for f in fields(result) if f.repr})


def tested(engine: Engine, version: Version) -> Tested:
    answered = engine.answered[version.label].most_common()
    return Tested(
        label=version.label,
        hash=version.hash,
        endpoint=engine.caller.client(version.model).endpoint,
        model=version.model.name,
        answered=tuple(Answered(endpoint, model, count) for (endpoint, model), count in answered),
        params=dict(version.model.params),
        prompts={path: digest(text)[:12] for path, text in version.prompts.items()},
    )


def cases_hash(cases: Iterable[Case]) -> str:
    """A hash of the cases' inputs, whatever their order."""
    inputs = (digest(c.id, c.query, c.messages, c.context, c.variables) for c in cases)
    return digest(sorted(inputs))[:12]


def fallback_notes(engine: Engine, versions: Sequence[Version]) -> list[str]:
    """Says so where a fallback gave replies, so that they are not taken for the model's."""
    notes = []
    for version in versions:
        if version.model.fallback and (count := engine.by_fallback[version.label]):
            notes.append(
                f"{version.label}: the fallback {version.model.fallback.name} gave "
                f"{count} replies in place of {version.model.name}."
            )
    return notes
