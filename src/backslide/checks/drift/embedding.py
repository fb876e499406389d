"""What drift needs from outside."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from backslide.checks.drift.settings import Thresholds


class Embedder(Protocol):
    bands: Thresholds
    """The suite's own, which a case's setting refines."""

    async def embed(self, texts: Sequence[str]) -> Any:
        """An array with a unit vector for each text."""

    async def similarity(self, old: str, new: str) -> float: ...
