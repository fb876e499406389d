"""The unit under test, and the request that it makes of a model."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from backslide.core.hashes import digest
from backslide.core.locate import locate
from backslide.core.providers import APPLICATIONS, RUN_FROM_FILES
from backslide.core.tree import Tree
from backslide.core.types import Case, Message, Tool

_RESPONSES = "responses:"


@dataclass(frozen=True)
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
    from_prompt: bool = False
    """The suite names no model, so each prompt's own front matter does."""
    code: Any = field(default=None, compare=False)
    """The `Checkout` that an application runs from. None is the working tree."""
    swaps: Mapping[str, str] = field(default_factory=dict)
    """For each model that an application's steps ask, the one that the tap asks in its place."""
    rewrites: tuple[tuple[str, str], ...] = ()
    """Texts that the tap replaces in the prompts of those steps, each with what replaces it."""

    @cached_property
    def provider(self) -> str:
        return self.name.partition(":")[0]

    @cached_property
    def target(self) -> str:
        return self.name.partition(":")[2]

    @property
    def label(self) -> str:
        """Its name, with its swaps."""
        return " ".join([self.name, *(f"{old}={new}" for old, new in self.swaps.items())])

    @property
    def is_tapped(self) -> bool:
        return self.provider in RUN_FROM_FILES and self.options.get("tap", True)

    @cached_property
    def is_application(self) -> bool:
        """It is the user's own program or service, which is given the case and not a prompt."""
        return self.provider in APPLICATIONS


def is_service(spec: ModelSpec) -> bool:
    return spec.provider in ("http", "https")


def uses_responses(spec: ModelSpec) -> bool:
    return spec.target.startswith(_RESPONSES)


def model_of(spec: ModelSpec) -> str:
    """The model's name as its vendor knows it."""
    return spec.target.removeprefix(_RESPONSES)


class Include(NamedTuple):
    """A file that a template brings in, by the name that it calls it, and where it does so."""

    name: str
    path: str
    offset: int
    optional: bool = False


class Syntax(NamedTuple):
    """A template language."""

    name: str
    names: Callable[[PromptFile], Iterable[str]]
    """The variables that a prompt uses. Raises a ValueError if it is no valid template."""
    render: Callable[[PromptFile, Mapping[str, Any]], str]
    placeholder: re.Pattern[str] = re.compile("(?!)")
    """Finds a placeholder of this language in a text of another. Its last group is the name."""
    includes: Callable[[str], Iterable[Include]] = lambda _: ()
    first_role: str = ""
    """For a language that marks roles in its text: the role of what precedes the first mark."""


@dataclass(frozen=True, slots=True)
class FrontMatter:
    """The model, tools and inputs that a prompt's file sets. The suite file overrides them."""

    model: str = ""
    """As `provider:name`, though the provider may be none that we know."""
    base_url: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    tools: tuple[Tool, ...] = ()
    named_tools: tuple[str, ...] = ()
    """Tools that it names and does not define."""
    defaults: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class PromptFile:
    """One template: a whole file, a string in a file, or a message of a chat."""

    path: str
    """The file that holds it, as the suite names it."""
    text: str
    key: str = ""
    """What follows `::` in its name."""
    template: str = ""
    """How its placeholders are written, if the suite says."""
    form: str = ""
    """`source` for FILE::NAME, or the kind of file, such as `prompty`. Empty for plain text."""
    message: Message | None = None
    """In a chat: its message. The `parts` are the attachments that follow the text."""
    continues: bool = False
    """It is a further part of the message before it."""
    fields: tuple[str, ...] = ()
    """The placeholders that its programming language fills, as they stand in the text."""
    includes: tuple[tuple[str, PromptFile], ...] = ()
    """The files that it includes, at any depth, by the names that it calls them."""
    front: FrontMatter | None = field(default=None, hash=False)
    syntax: Syntax | None = field(default=None, compare=False, repr=False)
    """Its template language, where its kind of file or the code around it settles that."""
    unknown: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """For each of `fields`, `file:line: why` its value cannot be read from the file."""
    source: str = field(default="", compare=False, repr=False)
    """The whole file's text, where this is only a part of it."""
    first_line: int = field(default=1, compare=False, repr=False)

    @property
    def name(self) -> str:
        return f"{self.path}::{self.key}" if self.key else self.path

    @property
    def is_chat(self) -> bool:
        return self.message is not None or bool(self.syntax and self.syntax.first_role)

    @property
    def is_whole(self) -> bool:
        """It is all that its file holds, and not one string or message among others."""
        return not (self.key or self.message)

    @property
    def start(self) -> int:
        """The offset in `source` of the line on which it begins."""
        return sum(len(line) + 1 for line in self.source.split("\n")[: self.first_line - 1])

    def line(self, offset: int = 0) -> int:
        """The line of the user's file on which this character of the text stands."""
        if not self.source:
            return self.text.count("\n", 0, offset) + 1
        places = locate(self.text, self.source, self.start)
        at = next((places[word] for word in places if word >= offset), self.start)
        return self.source.count("\n", 0, at) + 1


Prompt = tuple[PromptFile, ...]
Built = tuple[ModelSpec, "Request"]
Read = Callable[[str], str | None]
"""A file's text by its path from the suite's folder, or None if it is not there."""


@dataclass(frozen=True)
class Feature:
    """The prompts and tools that one group of cases runs on."""

    system: tuple[PromptFile, ...] = ()
    """What `prompt` names, in order: parts of the system prompt, or the messages of a chat."""
    user: PromptFile | None = None
    tools: tuple[Tool, ...] = ()
    model: ModelSpec | None = None
    """Its own, in place of the version's."""
    builder: Callable[[Feature, Case], Built] | None = field(default=None, compare=False)
    """Gives a case's model and request by another tool's rules, from the texts in `system`."""

    @cached_property
    def listed(self) -> tuple[PromptFile, ...]:
        return (*self.system, self.user) if self.user else self.system

    @cached_property
    def front(self) -> FrontMatter | None:
        return next((f.front for f in self.listed if f.front and f.front != FrontMatter()), None)

    @cached_property
    def offered(self) -> tuple[Tool, ...]:
        """The suite's tools, or else the prompt's own."""
        return self.tools or (self.front.tools if self.front else ())

    @cached_property
    def files(self) -> tuple[PromptFile, ...]:
        """Every template, with those that others include."""
        included = (file for listed in self.listed for _, file in listed.includes)
        return (*self.listed, *dict.fromkeys(included))

    @property
    def prompts(self) -> dict[str, str]:
        """Each prompt's text, by its name. A chat's messages stand under their roles."""
        texts: dict[str, list[str]] = {}
        for file in self.files:
            if file.message is None:
                texts[file.name] = [file.text]
            else:
                texts.setdefault(file.name, []).append(f"{file.message.role}:\n{file.text}")
        return {name: "\n\n".join(parts) for name, parts in texts.items()}


@dataclass(frozen=True, slots=True)
class Version:
    """Prompts, model, parameters and tools. `features` holds the case files that set their own."""

    label: str
    model: ModelSpec
    shared: Feature = field(default_factory=Feature)
    features: Mapping[str, Feature] = field(default_factory=dict)
    case_tools: Mapping[str, tuple[Tool, ...] | None] = field(default_factory=dict)
    """By case id, the tools that a case lists on this side, where today it lists others."""
    tree: Tree | None = field(default=None, compare=False, repr=False)
    """The files that it was loaded from."""
    absent: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The features that those files lack, each with the name of what is missing."""
    notes: tuple[str, ...] = field(default=(), compare=False)

    def own(self, case: Case) -> Case:
        """The case with this side's text of the files that it names, and this side's tools."""
        if case.id in self.case_tools:
            case = replace(case, tools=self.case_tools[case.id])
        if case.reread and self.tree and not self.tree.has_todays_files:
            case = replace(case.reread(case, self.tree), reread=None)
        return case

    def feature(self, case: Case) -> Feature:
        return self.features.get(case.feature or case.file, self.shared)

    def model_for(self, case: Case) -> ModelSpec:
        feature = self.feature(case)
        return feature.builder(feature, case)[0] if feature.builder else self.model_of(feature)

    def model_of(self, feature: Feature) -> ModelSpec:
        """The model, with what the prompt's front matter adds to it."""
        model, front = feature.model or self.model, feature.front
        if front is None:
            return model
        if model.from_prompt and front.model:
            model = replace(model, name=front.model, base_url=model.base_url or front.base_url)
        return replace(model, params={**front.params, **model.params})

    @property
    def prompts(self) -> dict[str, str]:
        """The text of every prompt, by its name."""
        features = (self.shared, *self.features.values())
        return {name: text for feature in features for name, text in feature.prompts.items()}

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
    expect: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """Settings of the case's checks that depend on this request. They replace the case's own."""
