"""`gate`: what stops a build."""

from __future__ import annotations

from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeFloat, model_validator

from backslide.checks.settings import ANY_CASE, Options, Share
from backslide.checks.tone import NEVER_GATES
from backslide.core.grades import Severity

ANY_CATEGORY = "*"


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

    def limit(self, category: str) -> float | None:
        return self.limits.get(category, self.limits.get(ANY_CATEGORY))

    def weight(self, category: str) -> float:
        return self.weights.get(category, self.weights.get(ANY_CATEGORY, 1))
