"""`judge`."""

from __future__ import annotations

from backslide.checks.settings import Options


class JudgeSettings(Options):
    """The `judge` section."""
