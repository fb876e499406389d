"""`gate`: what stops a build."""

from __future__ import annotations

from typing import Annotated

from backslide.checks.settings import ANY_CASE, Options
from backslide.core.grades import Severity


class GateSettings(Options):
    """A bare severity stands for `{level: severity}`."""

    shorthand = "level"

    level: Annotated[Severity, ANY_CASE] = Severity.HIGH
