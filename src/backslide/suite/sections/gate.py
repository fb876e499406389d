"""`gate`: what stops a build."""

from __future__ import annotations

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, model_validator

from backslide.checks.settings import ANY_CASE, NOT_TRUE, ONE_OR_MORE, Options, Share
from backslide.checks.tone import NEVER_GATES
from backslide.core.grades import Severity

ANY_CATEGORY = "*"


def _rise(value: Any) -> Any:
    """Read a rise such as +25%. A bare number from 1 up is refused, as its unit is unclear."""
    written = re.fullmatch(r"\+?\s*(\d+(?:\.\d+)?)\s*%", str(value).strip())
    if written:
        return float(f"{written[1]}e-2")
    if isinstance(value, int | float) and 0 <= value < 1:
        return value
    raise ValueError(
        "is a rise over the baseline, such as +25%. For a limit on one reply, set max_cost or "
        "max_latency under expect."
    )


Rise = Annotated[float, BeforeValidator(_rise, json_schema_input_type=str | float), NOT_TRUE]


class GateSettings(Options):
    """A bare severity stands for `{level: severity}`."""

    shorthand = "level"

    level: Annotated[Severity, ANY_CASE] = Field(
        default=Severity.HIGH, description="The lowest severity that stops a build."
    )
    limits: dict[str, Share] = Field(
        default_factory=dict,
        description='The share of each category\'s cases that may get worse; "*" for the others.',
    )
    weighted_limit: Share | None = Field(
        default=None, description="The highest average of the categories' shares, by `weights`."
    )
    weights: dict[str, NonNegativeFloat] = Field(
        default_factory=dict, description="Each category's weight in that average. Default: 1."
    )
    tolerate: bool = Field(
        default=False,
        description="Let regressions that are not critical pass while they are within the limits.",
    )
    any_flag: bool = Field(default=False, description="Stop the build on any flag at all.")
    by_rate: Annotated[tuple[str, ...], ONE_OR_MORE] = Field(
        default=(), description="Checks that gate on their rate, as `label` does."
    )
    min_rate: dict[str, Share] = Field(
        default_factory=dict,
        description="The share of cases that must pass a check. It implies `by_rate`.",
    )
    cost: Rise | None = Field(default=None, description="How much dearer, such as +25%.")
    latency: Rise | None = Field(default=None, description="How much slower, such as +50%.")

    @model_validator(mode="before")
    @classmethod
    def _without_tone(cls, value: Any) -> Any:
        if isinstance(value, dict) and {"tone", "rubric"} & value.keys():
            raise ValueError(NEVER_GATES)
        return value

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.weights and self.weighted_limit is None:
            raise ValueError('"weights" does nothing without "weighted_limit"')
        if self.tolerate and not self.limits and self.weighted_limit is None:
            raise ValueError('"tolerate" needs "limits" or "weighted_limit"')
        if self.tolerate and self.any_flag:
            raise ValueError('"tolerate" and "any_flag" contradict each other')
        return self

    @property
    def rises(self) -> dict[str, float]:
        """The limits that are set, by measure."""
        limits = {"cost": self.cost, "latency": self.latency}
        return {measure: limit for measure, limit in limits.items() if limit is not None}

    def limit(self, category: str) -> float | None:
        return self.limits.get(category, self.limits.get(ANY_CATEGORY))

    def weight(self, category: str) -> float:
        return self.weights.get(category, self.weights.get(ANY_CATEGORY, 1))
