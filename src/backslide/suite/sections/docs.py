"""`docs`."""

from __future__ import annotations

from backslide.checks.settings import Options


class DocsSettings(Options):
    """The `docs` section."""
