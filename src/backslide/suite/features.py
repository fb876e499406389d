"""The prompts and tools that settings name, read from the working tree or from a commit."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from backslide.cases.files import (
    relative_name,
)
from backslide.cases.references import SCHEME
from backslide.core.errors import UsageError
from backslide.core.files import parse_data, read_text
from backslide.core.types import Tool
from backslide.core.validation import validating
from backslide.core.version import Feature
from backslide.prompts.read import Absent, Prompt, Read, read_prompt
from backslide.prompts.requests import placed
from backslide.prompts.settings import FeatureSettings
from backslide.prompts.tools import Tools, as_tools


def working_files(root: Path) -> Read:
    """Reads each file of the working tree once."""

    @cache
    def read(name: str) -> str | None:
        # Path.exists raises on a long name.
        return read_text(root / name, name) if os.path.exists(root / name) else None  # noqa: PTH110

    return read


def inheriting(own: FeatureSettings, suite: FeatureSettings) -> FeatureSettings:
    """A case file's prompts and tools, with the suite's where it names none."""
    keys = ("prompt", "user_prompt", "template", "tools")
    return own.model_copy(update={k: getattr(suite, k) for k in keys if getattr(own, k) is None})


def feature_from(settings: FeatureSettings, read: Read, root: Path) -> Feature:
    def prompt(name: str) -> Prompt:
        return read_prompt(relative_name(root / name, root), read, settings.template or "")

    user = prompt(settings.user_prompt) if settings.user_prompt else ()
    if any(file.is_chat for file in user):
        raise UsageError(f'{settings.user_prompt} is a chat, and belongs under "prompt"')
    system = tuple(file for name in settings.prompt or () for file in prompt(name))
    feature = Feature(system, user[0] if user else None, _tools(settings.tools or (), read))
    wanted = feature.front.named_tools if feature.front else ()
    if missing := [name for name in wanted if name not in {tool.name for tool in feature.tools}]:
        raise UsageError(
            f'{system[0].path} names the tool {missing[0]}. Define it in the suite, in "tools".'
        )
    return feature


def _tools(written: Tools | str, read: Read) -> tuple[Tool, ...]:
    if not isinstance(written, str):
        return as_tools(written)
    if (text := read(name := written.removeprefix(SCHEME))) is None:
        raise Absent(name, f"tools: {name}: there is no such file")
    with validating(data := parse_data(text, name)):
        return as_tools(TypeAdapter(Tools).validate_python(data.value))


def needs_query(feature: Feature) -> bool:
    used = placed(feature)
    is_chat = any(file.is_chat for file in feature.system)
    return "query" in used or not (feature.user or (is_chat and used))
