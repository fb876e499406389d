"""`monitor`: how production logs are read, replayed and alerted on."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from backslide.checks.settings import Options, Phrase, Share
from backslide.core.errors import unknown
from backslide.prompts.settings import Paths

MAPPED_FIELDS = (
    *("id", "timestamp", "query", "messages", "context", "system", "tools"),
    *("output", "tool_calls", "finish_reason", "category", "prompt_version"),
)


def _known_fields(fields: dict[str, str]) -> dict[str, str]:
    for name in fields:
        if name not in MAPPED_FIELDS:
            problem = unknown("field", name, MAPPED_FIELDS)
            raise ValueError(f"{problem} Our name comes first, and then the log's.")
    return fields


class ReplayBaseline(Options):
    """What production is compared with. A bare path stands for `{prompt: path}`."""

    shorthand = "prompt"

    ref: Phrase | None = Field(
        default=None, description="A git ref, whose prompts and model are used."
    )
    prompt: Paths = Field(default=(), description="The baseline's system prompt.")
    model: Phrase | None = Field(
        default=None, description="The baseline's model, if not the suite's."
    )

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if not (self.ref or self.prompt or self.model) or (self.ref and self.prompt):
            raise ValueError('needs a "ref" or a "prompt" (not both), or a "model"')
        return self


class MonitorSettings(Options):
    """The `monitor` section."""

    threshold: Share = Field(default=0.1, description="The weekly regression rate that alerts.")
    fields: Annotated[dict[str, Phrase], AfterValidator(_known_fields)] = Field(
        default_factory=dict,
        description="Where the log keeps each of our fields: a key, a dotted path or an attribute.",
    )
    baseline: ReplayBaseline | None = None
    sample: Share = Field(
        default=0.1, description="The share of exchanges to replay on the baseline."
    )
    max_calls: NonNegativeInt = Field(
        default=1000, description="The calls that one run's replay may make."
    )
    draws: PositiveInt = Field(
        default=6, description="A reply has drifted when it is unlike this many of the baseline's."
    )
    webhook: Phrase | None = Field(
        default=None, description="Where to post an alert, as ${VARIABLE}."
    )
    otlp: Phrase | None = Field(
        default=None, description="The OTLP/HTTP endpoint to export metrics to."
    )
    keep_days: NonNegativeFloat | None = Field(
        default=None, description="Delete the text of flagged exchanges older than this."
    )


SECTION = Annotated[
    MonitorSettings,
    Field(
        default_factory=MonitorSettings, description="How production logs are read and alerted on."
    ),
]
