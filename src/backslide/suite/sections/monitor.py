"""`monitor`."""

from __future__ import annotations

from backslide.checks.settings import Options


class MonitorSettings(Options):
    """The `monitor` section."""
