"""Drift's setting."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from backslide.checks.settings import ANY_CASE, NOT_TRUE, Options, Phrases
from backslide.core.grades import Severity

DRIFT = "drift"
Similarity = Annotated[float, Field(ge=0, le=1), NOT_TRUE]
Thresholds = dict[Severity, float]
"""The similarity below which each severity starts, gravest first."""

_BANDED = (Severity.HIGH, Severity.MEDIUM, Severity.LOW)
_PRESETS = {
    "default": (0.65, 0.75, 0.85),
    "technical": (0.65, 0.85, 0.85),
    "creative": (0.50, 0.70, 0.70),
}
DEFAULT_BANDS: Thresholds = dict(zip(_BANDED, _PRESETS["default"], strict=True))


class Bands(Options):
    """The similarity below which drift is high, medium and low. 0 turns a band off."""

    high: Similarity | None = None
    medium: Similarity | None = None
    low: Similarity | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        given = [value for _, value in self if value]
        if given != sorted(given):
            raise ValueError("graver drift is less similar, so high <= medium <= low must hold")
        return self


class Sensitivity(Options):
    """How far replies may differ. A bare word stands for `{preset: word}`."""

    shorthand = "preset"

    preset: Annotated[Literal["default", "technical", "creative"], ANY_CASE] | None = Field(
        default=None,
        description="`technical` flags a similarity below 0.85, `creative` below 0.70.",
    )
    bands: Bands = Field(default_factory=Bands)
    ignore: Phrases = Field(
        default=(),
        description="JSON fields and tool arguments to leave alone: `confidence`, `meta.id`.",
    )

    _leeway: Mapping[str, float] = PrivateAttr(default_factory=dict)

    @property
    def leeway(self) -> Mapping[str, float]:
        """How far each field that was seen to vary by itself may move."""
        return self._leeway

    def allowing(self, leeway: Mapping[str, float]) -> Self:
        copy = self.model_copy()
        copy._leeway = leeway
        return copy

    @property
    def endings(self) -> set[str]:
        """How an ignored field's path ends. Paths start with `$.`, and have no list indexes."""
        names = (re.sub(r"\[[\d*]*\]", "", name.strip().lower()) for name in self.ignore)
        return {name if name.startswith("$.") else f".{name}" for name in names}

    def thresholds(self, inherited: Thresholds = DEFAULT_BANDS) -> Thresholds:
        if self.preset:
            inherited = dict(zip(_BANDED, _PRESETS[self.preset], strict=True))
        return inherited | {Severity(band): own for band, own in self.bands if own is not None}
