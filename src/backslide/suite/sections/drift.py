"""`drift`."""

from __future__ import annotations

from backslide.checks.settings import Options


class DriftSettings(Options):
    """The `drift` section."""

    shorthand = "enabled"

    enabled: bool = True
