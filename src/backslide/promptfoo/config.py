"""A config as one side has it: its providers, prompts and defaults."""

from __future__ import annotations

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from backslide.checks.settings import as_list
from backslide.core.errors import UsageError, nearest
from backslide.core.tree import Tree
from backslide.core.version import PromptFile
from backslide.programs.checkout import Checkout
from backslide.programs.workdir import Workdir
from backslide.promptfoo import nunjucks
from backslide.promptfoo.files import Files, Keys, is_file, reference, template_file, unsupported
from backslide.promptfoo.models import ListedProvider, providers_of
from backslide.promptfoo.prompts import prompts_of
from backslide.promptfoo.scripts import Scripts
from backslide.suite.load import Suite

NO_EFFECT = (
    *("outputPath", "output", "sharing", "share", "noShare", "write", "writeLatestResults"),
    *("derivedMetrics", "table", "tableCellMaxLength", "progressBar", "showProgressBar", "silent"),
    *("verbose", "watch", "cache", "delay", "maxConcurrency", "timeoutMs", "maxEvalTimeMs"),
    "$schema",
)
"""How promptfoo paces, stores and shows a run, which changes no request and no check."""

_JSON_MODE = {"response_format": {"type": "json_object"}}
_JUDGES = {
    "OPENAI_API_KEY": {"id": "openai:gpt-6-sol", "config": _JSON_MODE},
    "ANTHROPIC_API_KEY": "anthropic:claude-sonnet-5",
    "GOOGLE_API_KEY": "google:gemini-pro-latest",
    "GEMINI_API_KEY": "google:gemini-pro-latest",
}
_SWITCH = re.compile(r"PROMPTFOO_(?!.*(?:TELEMETRY|UPDATE|CACHE|SHAR|TIMEOUT))")


class Config:
    """`suite` holds our own settings, and the flags that stand in for keys of the config."""

    def __init__(self, suite: Suite, tree: Tree, path: Path) -> None:
        self.suite, self.path, ours, folder = suite, path, suite.overrides, path.parent
        checkout = Checkout(tree, folder, share=suite.settings.share)
        self.files, self.checkout = Files(tree, folder), checkout if checkout.differs else None
        self.scripts = Scripts(self.checkout or Workdir(folder), suite.settings.python, self.files)
        prompts = [tree.root / name for name in tree.flags.get("prompt", ())] or ours.prompt
        flagged = {
            "prompts": [reference(folder, file) for file in prompts],
            "providers": tree.flags.get("model") or ours.model,
            "tests": [reference(folder, file) for file in ours.cases],
        }
        self.flagged = {key: value for key, value in flagged.items() if value}
        self._text = self.files.text(path.name)
        self.keys = keys = Keys({**Keys(self.files.data(path.name), self._text), **self.flagged})
        for key in ("redteam", "extensions", "nunjucksFilters"):
            if keys.get(key):
                raise unsupported(f"`{key}`", keys.place(key))
        self.env = _environment(keys.part("env"))
        self._command_line = keys.part("commandLineOptions")
        defaults = self.files.value(keys.get("defaultTest"))
        self.defaults = Keys(defaults, keys.place("defaultTest"))
        self.variables = variables_of(self.defaults, self.files)
        self.options = dict(self.defaults.part("options"))
        if grader := self._command_line.typed("grader", str):
            self.options["provider"] = grader
        listed = keys.typed("providers" if "providers" in keys else "targets", str, list, dict)
        self.providers = list(providers_of(listed or [], self.files, self.env))
        if not self.providers:
            raise UsageError(f'{path.name}:1: "providers" is missing. Name one, or pass --model.')
        if url := ours.base_url:
            self.providers = [one.with_config({"apiBaseUrl": url}) for one in self.providers]
        self.prompts = prompts_of(keys.typed("prompts", str, list, dict), self.files)
        for provider in self.providers:
            self.scripts.transform(provider.transform)
        for prompt in self.prompts:
            if prompt.code:
                self.scripts.require(prompt.code, prompt.id)

    def repeat(self) -> int:
        """How often each test is drawn, unless it says otherwise."""
        evaluating = self.keys.part("evaluateOptions")
        repeats = [options.typed("repeat", float) for options in (self._command_line, evaluating)]
        for options in (self._command_line, evaluating):
            options.ignore(*NO_EFFECT)
            options.refuse_unread()
        return int(repeats[0] or repeats[1] or 1)

    def refuse_unread(self) -> None:
        """Refuse keys that nothing read, except those holding an anchor or a `$ref`'s target."""
        for key in self.keys:
            anchored = rf"(?m)^{re.escape(key)}:(?:.|\n(?!\w))*?\s&[\w-]+\s"
            is_used = f"#/{key}" in self._text or re.search(anchored, self._text)
            if is_used and not nearest(key, ("tests", "defaulttest", "scenarios"), 0.85):
                self.keys.ignore(key)
        if self.keys.part("tracing").get("enabled"):
            raise unsupported("`tracing`", self.keys.place("tracing"))
        self.keys.ignore(*NO_EFFECT, *self.flagged)
        if "providers" in self.flagged:
            self.keys.ignore("targets")
        self.keys.refuse_unread()

    def provider(self, written: Any) -> ListedProvider:
        """One that a test or an assertion names, by its id or by the label of a column's."""
        labelled = [one for one in self.providers if one.label and one.label == written]
        if len(found := labelled[:1] or list(providers_of(written, self.files, self.env))) != 1:
            raise unsupported("a list of providers in this place", written)
        return found[0]

    def judge(self, written: Any) -> ListedProvider:
        """The named judge, or a default for the API key that is set. Never the tested model."""
        if isinstance(written, dict) and written.keys() & {"text", "embedding"}:
            written = written.get("text")
        if not written and (ours := self.suite.settings.judge.model):
            return ListedProvider(ours.name, ours.spec)
        usual = (judge for key, judge in _JUDGES.items() if self.env.get(key))
        return self.provider(written or next(usual, _JUDGES["OPENAI_API_KEY"]))

    @cached_property
    def used(self) -> frozenset[str]:
        """The variables that its prompts take."""
        texts = (file.text for prompt in self.prompts for file in prompt.templates)
        return frozenset[str]().union(*map(nunjucks.names_in, texts)) - {"env"}

    @cached_property
    def kept_in_variables(self) -> dict[str, PromptFile]:
        """The long texts among the default variables, where a system prompt is often kept."""
        found = {}
        for name, value in self.variables.items():
            if is_file(value) and value.endswith((".txt", ".md", ".j2")) and "*" not in value:
                found[name] = template_file(self.files.text(value))
            elif isinstance(value, str) and "\n" in value.strip():
                found[name] = template_file(value, f"defaultTest.vars.{name}")
        return found


def variables_of(test: Keys, files: Files) -> dict[str, Any]:
    """A test's `vars`, which may name files that hold them."""
    found: dict[str, Any] = {}
    for one in as_list(test.get("vars") or {}):
        for part in map(files.data, files.matching(one)) if isinstance(one, str) else [one]:
            found |= Keys(part, test.place("vars"))
    return found


def _environment(written: Keys) -> dict[str, str]:
    """The environment, overridden by the config's `env`. Unfilled templates are left out."""
    if switch := next(filter(_SWITCH.match, written), None):
        raise unsupported(switch, switch)
    own = {name: nunjucks.fill_environment(str(text), os.environ) for name, text in written.items()}
    return os.environ | {name: text for name, text in own.items() if not nunjucks.is_template(text)}
