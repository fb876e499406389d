"""The result of `docs`."""

from __future__ import annotations

from dataclasses import dataclass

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
