"""`docs`: drafting, the sandbox and admission."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from backslide.checks.settings import ONE_OR_MORE, Options, Phrase
from backslide.core.errors import UsageError
from backslide.suite.sections.model import ModelSettings

BUILT_IN, OFF = ("built-in",), ("off",)


def _off_as_word(value: Any) -> Any:
    return "off" if value is False or str(value).strip().lower() == "off" else value


class DocsSettings(Options):
    """Settings for docs fixtures."""

    temperature: Annotated[
        Annotated[float, Field(ge=0)] | Literal["off"] | None,
        BeforeValidator(_off_as_word),
        Field(
            description="For `docs` and `admit`; `off` sends none. Default: the model's, or 0 "
            "for a model that takes it."
        ),
    ] = None
    sandbox: Annotated[
        Phrase | Annotated[tuple[Phrase, ...], Field(min_length=1)] | None,
        BeforeValidator(_off_as_word),
        Field(description="A command that wraps `python3`, or `off` to run blocks unconfined."),
    ] = None
    policy: Annotated[Phrase, Field(description="The admission policy.")] = "admission-policy.yaml"
    candidates: Annotated[
        tuple[ModelSettings, ...], ONE_OR_MORE, Field(description="The models that `admit` tries.")
    ] = ()


SECTION = Annotated[
    DocsSettings,
    Field(default_factory=DocsSettings, description="Drafting, the sandbox and admission."),
]


def sandbox_of(settings: DocsSettings, root: Path) -> tuple[str, ...]:
    """BUILT_IN, OFF or a wrapper's words: from the settings, or else from DOCS_SANDBOX."""
    named = settings.sandbox or _off_as_word(os.environ.get("DOCS_SANDBOX", "").strip())
    try:
        words = shlex.split(named, posix=os.name == "posix") if isinstance(named, str) else named
    except ValueError as error:
        raise UsageError(f"the sandbox command cannot be read: {error}") from None
    if not words:
        return BUILT_IN
    # The command starts in the block's scratch folder, so its own path must be whole.
    program = words[0] if Path(words[0]).name == words[0] else str(root / words[0])
    return program, *words[1:]
