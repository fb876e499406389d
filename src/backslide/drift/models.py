"""What drift needs from outside."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Protocol

from backslide.checks.registry import Scored
from backslide.drift.settings import Sensitivity


class Judgement(NamedTuple):
    """How likely it is that one text follows from another, and that it contradicts it."""

    follows: float
    contradicts: float


class Embedder(Protocol):
    async def embed(self, texts: Sequence[str]) -> Any:
        """An array with a unit vector for each text."""

    async def similarity(self, old: str, new: str) -> float: ...


class Meaning(Protocol):
    settings: Sensitivity
    """The suite's own, which a case's setting refines."""
    embedder: Embedder
    measured: dict[Hashable, Scored]
    """What this session has made of pairs of replies."""

    async def judge(self, pairs: Sequence[tuple[str, str]]) -> list[Judgement] | None:
        """What each pair's first text makes of its second. None where there is no model."""
