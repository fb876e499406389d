"""`promptfoo` in a backslide.yaml."""

from typing import Annotated

from pydantic import Field

from backslide.checks.settings import Phrase

SECTION = Annotated[
    Phrase | None,
    Field(None, description="A promptfoo config, which gives the prompts, models and cases."),
]
