"""A config as one side has it: its providers, prompts and defaults."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.hashes import digest
from backslide.core.tree import Tree
from backslide.core.version import PromptFile
from backslide.programs.trees import Tree as Folder
from backslide.programs.trees import checkout_of
from backslide.promptfoo import nunjucks
from backslide.promptfoo.defaults import defaults_of
from backslide.promptfoo.files import Files, is_file, refuse_slips, template_file, unsupported
from backslide.promptfoo.models import Provider, providers_of
from backslide.promptfoo.prompts import prompts_of
from backslide.promptfoo.scripts import Scripts, transform_code

_JUDGES = {
    "OPENAI_API_KEY": {
        "id": "openai:gpt-6-sol",
        "config": {"response_format": {"type": "json_object"}},
    },
    "ANTHROPIC_API_KEY": {"id": "anthropic:claude-sonnet-5"},
    "GOOGLE_API_KEY": {"id": "google:gemini-pro-latest"},
    "GEMINI_API_KEY": {"id": "google:gemini-pro-latest"},
}
_NOT_SUPPORTED = {
    "redteam": "red-teaming",
    "extensions": "`extensions`",
    "nunjucksFilters": "`nunjucksFilters`",
}


class Config:
    """`given` stands in for some of its keys, or sets a judge or an address."""

    def __init__(
        self, tree: Tree, path: Path, given: Mapping[str, Any], python: str | None
    ) -> None:
        name = path.name
        self.name, self.given, self.python = name, given, python
        self.files, self.checkout = Files(tree, path.parent), checkout_of(tree, path.parent)
        self.scripts = Scripts(self.checkout or Folder(path.parent), python)
        if not isinstance(written := self.files.data(name), dict):
            raise UsageError(f"{name}:1: a promptfoo config is a mapping, with providers and tests")
        for key, what in _NOT_SUPPORTED.items():
            if value := written.get(key):
                raise unsupported(what, value, *(value if isinstance(value, list) else ()), written)
        refuse_slips(written, ("tests", "defaultTest", "scenarios"))
        self.written = {**written, **given}
        self.env = _environment(written.get("env") or {})
        self.defaults = defaults_of(self.written, self.files)
        if not (listed := self.written.get("providers") or self.written.get("targets")):
            raise UsageError(f'{name}:1: "providers" is missing. Name one, or pass --model.')
        self.providers = list(providers_of(listed, self.files, self.env))
        if url := given.get("base_url"):
            self.providers = [
                one.with_config({"apiBaseUrl": url}, self.files, self.env) for one in self.providers
            ]
        self.prompts = prompts_of(self.written.get("prompts"), self.files)
        self._others: dict[str, Provider] = {}
        for written in filter(None, (provider.transform for provider in self.providers)):
            self.scripts.require(transform_code(written), self.files, written)
        for prompt in self.prompts:
            if prompt.code:
                self.scripts.require(prompt.code, self.files, prompt.code.path)

    def at(self, tree: Tree, given: Mapping[str, Any] | None = None) -> Config:
        return Config(
            tree, self.files.folder / self.name, {**self.given, **(given or {})}, self.python
        )

    def provider(self, written: Any) -> Provider:
        """One that a test or an assertion names, by its id or by the label of a column's."""
        if (key := digest(written)) not in self._others:
            labelled = (one for one in self.providers if one.label and one.label == written)
            found = next(labelled, None) or next(providers_of(written, self.files, self.env))
            self._others[key] = found
        return self._others[key]

    def judge(self, written: Any) -> Provider:
        """It is never the model under test. Where none is named, the keys that are set choose."""
        is_by_kind = isinstance(written, dict) and written.keys() & {"text", "embedding"}
        named = (written.get("text") if is_by_kind else written) or self.given.get("judge")
        usual = (judge for key, judge in _JUDGES.items() if self.env.get(key))
        return self.provider(named or next(usual, _JUDGES["OPENAI_API_KEY"]))

    @cached_property
    def used(self) -> frozenset[str]:
        """The variables that its prompts take."""
        texts = (file.text for prompt in self.prompts for file in prompt.templates)
        return frozenset[str]().union(*map(nunjucks.names_in, texts)) - {"env"}

    @cached_property
    def kept_in_variables(self) -> dict[str, PromptFile]:
        """The long texts among the default variables, where a system prompt is often kept."""
        found = {}
        for name, value in self.defaults["vars"].items():
            if is_file(value) and value.endswith((".txt", ".md", ".j2")) and "*" not in value:
                found[name] = template_file(self.files.text(value))
            elif isinstance(value, str) and "\n" in value.strip():
                found[name] = template_file(value, f"defaultTest.vars.{name}")
        return found


def _environment(written: Mapping[str, Any]) -> dict[str, str]:
    """The process's variables, under those of the config's `env` that can be filled."""
    own = {name: nunjucks.fill_environment(str(text), os.environ) for name, text in written.items()}
    return os.environ | {name: text for name, text in own.items() if not nunjucks.is_template(text)}
