"""The client for a model's name."""

from __future__ import annotations

import pkgutil
from pathlib import Path

from backslide.core.providers import PROVIDERS
from backslide.core.version import ModelSpec
from backslide.targets.client import Client


def connect(spec: ModelSpec, root: Path) -> Client:
    """Nothing is called or loaded yet. Local files and modules are looked for in `root`."""
    client: Client = pkgutil.resolve_name(PROVIDERS[spec.provider].connect)(spec, root)
    return client
