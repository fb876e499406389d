"""A config as one side has it: its providers and prompts, and the request for a test."""

from __future__ import annotations

import base64
import mimetypes
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import yaml

from backslide.core.errors import BackslideError, UsageError
from backslide.core.hashes import digest
from backslide.core.messages import read_messages
from backslide.core.planning import is_planning
from backslide.core.types import Case, Message
from backslide.core.version import Feature, ModelSpec, PromptFile, Request
from backslide.programs.trees import Checkout, Tree
from backslide.programs.workers import Code
from backslide.promptfoo import nunjucks
from backslide.promptfoo.files import Files, is_file, template_file, unsupported
from backslide.promptfoo.models import Provider, providers_of
from backslide.promptfoo.prompts import Prompt, Slot, prompts_of
from backslide.promptfoo.scripts import Scripts, code_file, transform_code
from backslide.promptfoo.tests import Test, defaults_of
from backslide.promptfoo.values import as_text, parse, stringify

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
_NOT_CONFIG = ("prefix", "suffix", "provider", "transform", "transformVars", "rubricPrompt")
_DEEPEST = 5


class Config:
    """`given` stands in for its `providers` or `prompts`."""

    def __init__(self, tree: Tree, name: str, given: Mapping[str, Any], python: str | None) -> None:
        self.name, self.given, self.python = name, given, python
        self.files, self.scripts = Files(tree), Scripts(tree, python)
        if not isinstance(written := self.files.data(name), dict):
            raise UsageError(f"{name}:1: a promptfoo config is a mapping, with providers and tests")
        for key, what in _NOT_SUPPORTED.items():
            if value := written.get(key):
                raise unsupported(what, value, *(value if isinstance(value, list) else ()), written)
        self.written = {**written, **given}
        own = {
            k: nunjucks.fill_environment(str(v), os.environ)
            for k, v in (written.get("env") or {}).items()
        }
        self.env = {**os.environ, **{k: v for k, v in own.items() if not nunjucks.is_template(v)}}
        self.defaults = defaults_of(self.written, self.files)
        if not (listed := self.written.get("providers") or self.written.get("targets")):
            raise UsageError(f'{name}:1: "providers" is missing. Name one, or pass --model.')
        self.providers = list(providers_of(listed, self.files, self.env))
        self.prompts = prompts_of(self.written.get("prompts"), self.files)
        self._others: dict[str, Provider] = {}
        for prompt in self.prompts:
            if prompt.code:
                self.scripts.require(prompt.code, self.files, prompt.code.path)

    def at(self, tree: Tree, given: Mapping[str, Any] | None = None) -> Config:
        return Config(tree, self.name, {**self.given, **(given or {})}, self.python)

    def provider(self, written: Any) -> Provider:
        """One that a test or an assertion names, by its id or by the label of a column's."""
        if (key := digest(written)) not in self._others:
            labelled = (one for one in self.providers if one.label and one.label == written)
            found = next(labelled, None) or next(providers_of(written, self.files, self.env))
            self._others[key] = found
        return self._others[key]

    def judge(self, written: Any) -> Provider:
        """It is never the model under test. Where none is named, the keys that are set choose."""
        if (
            isinstance(written, dict)
            and "id" not in written
            and written.keys() & {"text", "embedding"}
        ):
            written = written.get("text")
        usual = (judge for key, judge in _JUDGES.items() if self.env.get(key))
        return self.provider(
            written or self.given.get("judge") or next(usual, _JUDGES["OPENAI_API_KEY"])
        )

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


@dataclass(frozen=True, slots=True)
class Rendered:
    """What a test's assertions know of its request, on one side."""

    config: Config
    provider: Provider
    prompt: str = ""
    variables: Mapping[str, Any] = field(default_factory=dict)
    outputs: dict[object, Any] = field(default_factory=dict)
    """Each reply, once it is transformed."""


class Column:
    """A provider with a prompt. It is the Builder of its cases' requests."""

    def __init__(
        self, config: Config, provider: Provider, prompt: Prompt, tests: Sequence[Test]
    ) -> None:
        self.config, self.provider, self.prompt, self._tests = config, provider, prompt, tests
        self._last: tuple[Feature, Case, tuple[ModelSpec, Request]] | None = None

    @property
    def feature(self) -> Feature:
        templates = (*self.prompt.templates, *self.config.kept_in_variables.values())
        return Feature(templates, model=self.provider.spec, builder=self)

    def request(self, feature: Feature, case: Case) -> Request:
        return self._built(feature, case)[1]

    def model(self, feature: Feature, case: Case) -> ModelSpec:
        return self._built(feature, case)[0]

    def _built(self, feature: Feature, case: Case) -> tuple[ModelSpec, Request]:
        if not (self._last and self._last[0] is feature and self._last[1] is case):
            assert case.cell
            self._last = feature, case, self._build(feature, self._tests[case.cell[0]])
        return self._last[2]

    def _build(self, feature: Feature, test: Test) -> tuple[ModelSpec, Request]:
        """What goes wrong with one test is that test's error, as it is in promptfoo."""
        config = self.config
        provider = config.provider(test.provider) if test.provider else self.provider
        own = test.written.get("options") or {}
        options = {**(config.defaults.get("options") or {}), **own}
        try:
            variables = self._variables(feature, test, options, provider)
            text, settings = self._text(feature, variables, options, provider)
            messages = (
                (Message("user", text),) if provider.spec.is_application else messages_of(text)
            )
        except UsageError:
            raise
        except (BackslideError, ValueError) as error:
            problem = Message("user", f"the prompt cannot be made: {error}")
            return _ours("error"), Request("", (problem,), rendered=Rendered(config, provider))
        more = {key: value for key, value in options.items() if key not in _NOT_CONFIG}
        if settings := {**self.prompt.config, **settings, **more}:
            provider = provider.with_config(settings, config.files, config.env)
        spec, inputs = provider.spec, None
        if (given := test.written.get("providerOutput")) is not None:
            spec, inputs = _ours("given"), {"output": given}
        elif spec.is_application:
            tree = config.files.tree
            has_files = spec.options["kind"] in ("code", "exec") or "file://" in str(
                provider.config
            )
            python = {"python": config.python} if config.python else {}
            code = tree if has_files and isinstance(tree, Checkout) else None
            spec = replace(spec, code=code, options={**spec.options, **python})
            inputs = {"variables": variables}
        return spec, Request(
            "", messages, inputs=inputs, rendered=Rendered(config, provider, text, variables)
        )

    def _run(self, code: Code, **arguments: Any) -> Any:
        return self.config.scripts.call(code, **arguments)

    def _variables(
        self, feature: Feature, test: Test, options: Mapping[str, Any], provider: Provider
    ) -> dict[str, Any]:
        config, own = self.config, feature.system[len(self.prompt.templates) :]
        kept = {
            name: file.text.strip() if file.origin is None else file.text
            for name, file in zip(config.kept_in_variables, own, strict=True)
        }
        variables = {**config.defaults["vars"], **kept, **test.variables}
        if (change := options.get("transformVars")) and not is_planning():
            context = {"prompt": {"label": self.prompt.label}}
            changed = self._run(transform_code(change), vars=variables, context=context)
            if not isinstance(changed, dict):
                raise ValueError("transformVars returned no object")
            variables |= changed
        for name, value in variables.items():
            variables[name] = self._loaded(name, value, variables, provider)
        return _resolved(variables, config.env, only_names=self.prompt.chat is not None)

    def _loaded(
        self, name: str, value: Any, variables: Mapping[str, Any], provider: Provider
    ) -> Any:
        files = self.config.files
        if not is_file(value):
            return value.removesuffix("\n") if isinstance(value, str) else value
        if code := code_file(value, "get_var"):
            self.config.scripts.require(code, files, value)
            if is_planning():
                return value
            raw = "\n".join(file.text for file in self.prompt.templates)
            more = {"provider": provider.about} if code.language == "javascript" else {}
            made = self._run(code, name=name, prompt=raw, vars=variables, **more)
            if not isinstance(made, dict) or made.get("output") is None:
                raise ValueError(f"{code} gave no output: {as_text(made)}")
            return made["output"].strip() if isinstance(made["output"], str) else made["output"]
        if value.lower().endswith((".yaml", ".yml")):
            return stringify(files.data(value))
        media_type = mimetypes.guess_type(value)[0] or ""
        if media_type.startswith("image/"):
            return f"data:{media_type};base64,{base64.b64encode(files.bytes_of(value)).decode()}"
        if media_type.startswith(("audio/", "video/", "application/pdf")):
            raise unsupported(f"a variable from a file of the type {media_type}", value)
        return files.text(value).strip()

    def _text(
        self,
        feature: Feature,
        variables: Mapping[str, Any],
        options: Mapping[str, Any],
        provider: Provider,
    ) -> tuple[str, Mapping[str, Any]]:
        """The prompt, and the parameters that a prompt's function sets."""
        texts, settings = [file.text for file in feature.system], dict[str, Any]()
        values = {"env": self.config.env, **variables}
        chat = self.prompt.chat
        if code := self.prompt.code:
            if is_planning():
                return f"{code} {self.config.files.tree.label} {as_text(variables)}", {}
            made = self._run(code, context={"vars": variables, "provider": provider.about})
            if isinstance(made, dict) and "prompt" in made:
                made, settings = made["prompt"], made.get("config") or {}
            if made is None:
                raise ValueError(f"{code} returned nothing")
            texts, chat = [as_text(made)], _json_or_none(as_text(made))
        before, after = (str(options.get(key) or "") for key in ("prefix", "suffix"))
        if chat is None:
            return nunjucks.render(before + texts[0] + after, values), settings
        filled = nunjucks.render_all(
            _with_texts(chat, texts), lambda text: nunjucks.render(text, values)
        )
        return nunjucks.render(before, values) + stringify(filled) + nunjucks.render(
            after, values
        ), settings


def _ours(kind: str) -> ModelSpec:
    return ModelSpec(f"promptfoo:{kind}", options={"kind": kind, "config": {}})


def _json_or_none(text: str) -> Any:
    try:
        return value if isinstance(value := parse(text), list | dict) else None
    except ValueError:
        return None


def _with_texts(chat: Any, texts: Sequence[str]) -> Any:
    if isinstance(chat, dict):
        return {key: _with_texts(item, texts) for key, item in chat.items()}
    if isinstance(chat, list):
        return [_with_texts(item, texts) for item in chat]
    return texts[chat.index] if isinstance(chat, Slot) else chat


def _resolved(
    variables: dict[str, Any], env: Mapping[str, str], *, only_names: bool
) -> dict[str, Any]:
    """A value is a template too. One that names an unknown variable stays as it is."""
    for _ in range(_DEEPEST):
        waiting = {
            n: v for n, v in variables.items() if isinstance(v, str) and nunjucks.is_template(v)
        }
        for name, value in waiting.items():
            value = nunjucks.fill_plain_names(nunjucks.fill_environment(value, env), variables)
            try:
                if not only_names and nunjucks.names_in(value) <= {"env", *variables}:
                    value = nunjucks.render(value, {"env": env, **variables})
            except nunjucks.TemplateError:
                pass
            variables[name] = value
        if all(variables[name] == value for name, value in waiting.items()):
            break
    return variables


def messages_of(text: str) -> tuple[Message, ...]:
    """Text that reads as a list of messages is those. Raises a ValueError for a broken one."""
    start, listed = text.lstrip(), None
    if start.startswith("- role:"):
        try:
            listed = yaml.safe_load(text)
        except yaml.YAMLError as error:
            raise ValueError(f"it starts as a YAML chat, and is none: {error}") from None
    elif start.startswith(("[", "{")):
        listed = _json_or_none(text)
        if listed is None and re.match(r'(?s)\{.*\}\s*\Z|\[\s*[{"].*\]\s*\Z', start):
            raise ValueError("it starts as JSON, and is none. Put `| dump` after a value in a chat")
    if not (isinstance(listed, list) and listed and all(isinstance(one, dict) for one in listed)):
        return (Message("user", text),)
    messages = read_messages(listed)
    roles = [one.get("role") for one in listed] if len(listed) == len(messages) else []
    return tuple(
        replace(message, role="developer") if roles[at : at + 1] == ["developer"] else message
        for at, message in enumerate(messages)
    )
