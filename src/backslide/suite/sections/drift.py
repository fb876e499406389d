"""`drift`: whether replies are compared for meaning, and with which models."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from backslide.checks.settings import ANY_CASE, NOT_TRUE, Options, Phrase, Phrases, Text
from backslide.core.grades import Severity

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
DEFAULT_ENTAILMENT = "cross-encoder/nli-deberta-v3-xsmall"
_SWITCH = ("true", "false", "yes", "no", "on", "off")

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
            raise ValueError("the similarities must be in order: high <= medium <= low")
        return self


class Sensitivity(Options):
    """How far replies may differ. A bare word stands for `{preset: word}`."""

    shorthand = "preset"

    preset: Annotated[Literal["default", "technical", "creative"], ANY_CASE] | None = Field(
        default=None,
        description="`technical` flags a similarity below 0.85, `creative` below 0.70.",
    )
    bands: Bands = Field(default_factory=Bands, description="Similarities of your own.")
    ignore: Phrases = Field(
        default=(),
        description="JSON fields and tool arguments to leave alone: `confidence`, `meta.id`.",
    )
    habits: bool = Field(default=True, description="Say what changed across the suite's replies.")

    @property
    def endings(self) -> set[str]:
        """How an ignored field's path ends. Paths start with `$.`, and have no list indexes."""
        names = (re.sub(r"\[[\d*]*\]", "", name.strip().lower()) for name in self.ignore)
        return {name if name.startswith("$.") else f".{name}" for name in names}

    def thresholds(self, inherited: Thresholds = DEFAULT_BANDS) -> Thresholds:
        if self.preset:
            inherited = dict(zip(_BANDED, _PRESETS[self.preset], strict=True))
        return inherited | {Severity(band): own for band, own in self.bands if own is not None}


class EmbedderSettings(Options):
    """An embedding model. A bare name stands for `{name: name}`."""

    shorthand = "name"

    name: Phrase = Field(
        default=DEFAULT_EMBEDDER,
        description="A Hugging Face repository or a folder with an ONNX model, or openai:NAME.",
    )
    base_url: str | None = Field(default=None, description="An OpenAI-compatible endpoint.")
    api_key_env: str | None = Field(default=None, description="The variable that holds its key.")
    headers: dict[str, Text] = Field(default_factory=dict)
    timeout: PositiveFloat = Field(default=60, description="Seconds to wait for each request.")
    retries: NonNegativeInt = 3

    @property
    def is_endpoint(self) -> bool:
        return self.name.startswith("openai:") or bool(self.base_url)

    @property
    def is_named(self) -> bool:
        """Whether the suite chose it."""
        return bool(self.model_fields_set)


class DriftSettings(Sensitivity):
    """`false` turns drift off, and a bare word names a preset."""

    enabled: bool = True
    model: EmbedderSettings = Field(default_factory=EmbedderSettings)
    entailment: bool | Phrase | None = Field(
        default=None,
        union_mode="left_to_right",
        description="The model that finds contradictions: a Hugging Face repository or a folder "
        "with a DeBERTa-v3 entailment model. `false` does without one.",
    )

    @model_validator(mode="before")
    @classmethod
    def _switched(cls, value: Any) -> Any:
        return {"enabled": value} if str(value).strip().lower() in _SWITCH else value
