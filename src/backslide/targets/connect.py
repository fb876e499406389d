"""The client for a model's name."""

from __future__ import annotations

from pathlib import Path

from backslide.core.version import ModelSpec
from backslide.targets.anthropic import AnthropicClient
from backslide.targets.client import Client
from backslide.targets.local import LocalClient
from backslide.targets.openai import OpenAIClient
from backslide.targets.python import PythonClient


def connect(spec: ModelSpec, root: Path) -> Client:
    """Nothing is called or loaded yet. Local files and modules are looked for in `root`."""
    match spec.provider:
        case "anthropic":
            return AnthropicClient(spec)
        case "local":
            return LocalClient(spec, root)
        case "python":
            return PythonClient(spec, root)
        case _:
            return OpenAIClient(spec)
