"""`judge`: who decides criteria and scores tone."""

from __future__ import annotations

from pydantic import Field

from backslide.checks.settings import Options
from backslide.prompts.settings import Paths
from backslide.suite.sections.model import ModelSettings


class JudgeSettings(Options):
    """A bare `provider:name` stands for `{model: provider:name}`."""

    shorthand = "model"

    model: ModelSettings | None = Field(default=None, description="The model that judges replies.")
    scores: Paths = Field(
        default=(), description="CSV or JSON Lines files of people's scores and pass/fail labels."
    )
