"""`drift`: whether replies are compared for meaning, and with which models."""

from __future__ import annotations

from typing import Any

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from backslide.checks.settings import Options, Phrase, Text
from backslide.drift.settings import Sensitivity

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
DEFAULT_ENTAILMENT = "cross-encoder/nli-deberta-v3-xsmall"
_SWITCH = ("true", "false", "yes", "no", "on", "off")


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
