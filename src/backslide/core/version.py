"""The unit under test, and the request that it makes of a model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from backslide.core.hashes import digest
from backslide.core.types import Case, Message, Tool


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """A model, where to reach it and how to call it. It names a key's variable, never a key."""

    name: str
    base_url: str | None = None
    api_key_env: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    version: str | None = None
    timeout: float = 300
    retries: int = 3
    requests_per_minute: float | None = None
    fallback: ModelSpec | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """Settings that only this kind of target reads, such as an application's interpreter."""
    price: Mapping[str, float] | None = None
    """Dollars for a million tokens of `input` and of `output`."""

    @property
    def provider(self) -> str:
        return self.name.partition(":")[0]

    @property
    def target(self) -> str:
        return self.name.partition(":")[2]

    @property
    def is_application(self) -> bool:
        """It is the user's own program or service, which is given the case and not a prompt."""
        return self.provider in ("python", "command", "http", "https")


@dataclass(frozen=True, slots=True)
class PromptFile:
    """A prompt's text, and its path as the suite names it."""

    path: str
    text: str


@dataclass(frozen=True, slots=True)
class Feature:
    """The prompts and tools that one group of cases runs on."""

    system: tuple[PromptFile, ...] = ()
    user: PromptFile | None = None
    tools: tuple[Tool, ...] = ()

    @property
    def files(self) -> tuple[PromptFile, ...]:
        return (*self.system, self.user) if self.user else self.system


@dataclass(frozen=True, slots=True)
class Version:
    """Prompts, model, parameters and tools. `features` holds the case files that set their own."""

    label: str
    model: ModelSpec
    shared: Feature = field(default_factory=Feature)
    features: Mapping[str, Feature] = field(default_factory=dict)

    def feature(self, case: Case) -> Feature:
        return self.features.get(case.file, self.shared)

    @property
    def prompts(self) -> dict[str, str]:
        """The text of every prompt file, by path."""
        features = (self.shared, *self.features.values())
        return {file.path: file.text for feature in features for file in feature.files}

    @property
    def hash(self) -> str:
        model = self.model
        return digest(model.name, model.params, model.version, self.shared, self.features)[:12]


@dataclass(frozen=True, slots=True)
class Request:
    """All that a model is given for one case."""

    system: str
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    tool_results: Mapping[str, str] | None = None
    max_turns: int = 1
    inputs: Mapping[str, Any] | None = None
    """The case's own fields, for an application that builds its prompt itself."""
