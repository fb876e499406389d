"""A column, which is a provider with a prompt, and the request that it makes for a test."""

from __future__ import annotations

import base64
import mimetypes
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from backslide.cases.references import SCHEME
from backslide.core.errors import BackslideError, UsageError
from backslide.core.jinja import TemplateError
from backslide.core.jsontext import map_leaves
from backslide.core.messages import read_messages
from backslide.core.planning import is_planning
from backslide.core.types import Case, Message
from backslide.core.version import Built, Feature, ModelSpec, Request
from backslide.core.yamltext import parse_yaml
from backslide.promptfoo import nunjucks
from backslide.promptfoo.assertions import Assertions
from backslide.promptfoo.config import Config
from backslide.promptfoo.files import Keys, is_file, unsupported
from backslide.promptfoo.models import ListedProvider
from backslide.promptfoo.prompts import ListedPrompt, Slot
from backslide.promptfoo.scripts import code_file
from backslide.promptfoo.tests import Test, choices_in, transformed
from backslide.promptfoo.values import as_text, stringify, structure_of

_NOT_CONFIG = (
    *("prefix", "suffix", "provider", "transform", "postprocess", "transformVars", "rubricPrompt"),
    *("factuality", "repeat", "runSerially", "disableVarExpansion", "disableDefaultAsserts"),
    "disableConversationVar",
)
"""A test's own options. Any other is a setting of the provider's."""
_TEMPLATED = ("tools", "functions", "response_format", "reasoning_effort", "systemInstruction")
_DEEPEST = 5
_INCLUDE = re.compile(r"""\{%-?\s*include\s+(["'])(.+?)\1\s*-?%\}""")


@dataclass(frozen=True, slots=True)
class Rendered:
    """What a test's assertions know of its request, on one side."""

    config: Config
    provider: ListedProvider
    prompt: str = ""
    variables: Mapping[str, Any] = field(default_factory=dict)
    outputs: dict[object, Any] = field(default_factory=dict)
    """A cache of replies after their transforms."""


class Column:
    """A provider with a prompt. It is the `builder` of its feature."""

    def __init__(
        self, config: Config, provider: ListedProvider, prompt: ListedPrompt, tests: Sequence[Test]
    ) -> None:
        self.config, self.provider, self.prompt, self._tests = config, provider, prompt, tests
        self._last: tuple[Feature, Case, Built] | None = None

    @property
    def feature(self) -> Feature:
        templates = (*self.prompt.templates, *self.config.kept_in_variables.values())
        return Feature(templates, model=self.provider.spec, builder=self)

    def __call__(self, feature: Feature, case: Case) -> Built:
        if not (self._last and self._last[0] is feature and self._last[1] is case):
            assert case.row is not None
            spec, request, rendered = self._build(feature, self._tests[case.row])
            own = {
                n: (one, rendered) for n, one in case.expect.items() if isinstance(one, Assertions)
            }
            self._last = feature, case, (spec, replace(request, expect=own))
        return self._last[2]

    def _build(self, feature: Feature, test: Test) -> tuple[ModelSpec, Request, Rendered]:
        """Build a test's request. If its prompt fails, only this test gets the error."""
        config, options = self.config, test.options_in(self.config)
        named = test.written.get("provider")
        provider = config.provider(named) if named else self.provider
        more = {key: value for key, value in options.items() if key not in _NOT_CONFIG}
        try:
            variables = self._variables(feature, test, options, provider)
            text, settings = self._text(feature, variables, options, provider)
            provider = provider.with_config({**self.prompt.config, **settings, **more})
            spec, fill = provider.spec, partial(nunjucks.render, variables=variables)
            filled = {k: map_leaves(v, fill) for k, v in spec.params.items() if k in _TEMPLATED}
            takes_text = spec.is_application or spec.options.get("native") == "generate"
            messages = (Message("user", text),) if takes_text else messages_of(text)
        except UsageError:
            raise
        except (BackslideError, ValueError) as error:
            problem = Message("user", f"the prompt cannot be made: {error}")
            return _stand_in("error"), Request("", (problem,)), Rendered(config, provider)
        request = Request("", provider.with_system_prompt(messages))
        rendered = Rendered(config, provider, text, variables)
        if (given := test.written.get("providerOutput")) is not None:
            return _stand_in("given"), replace(request, inputs={"output": given}), rendered
        if spec.is_application:
            request = replace(request, inputs={"variables": variables})
            return self._on_this_side(provider), request, rendered
        return replace(spec, params={**spec.params, **filled}), request, rendered

    def _on_this_side(self, provider: ListedProvider) -> ModelSpec:
        """The provider's model, set to run any code of its own from this side's files."""
        spec = provider.spec
        has_files = spec.options["kind"] in ("code", "exec") or SCHEME in str(provider.config)
        code = self.config.checkout if has_files else None
        python = self.config.suite.settings.python
        return replace(spec, code=code, options={**spec.options, "python": python})

    def _with_includes(self, text: str, depth: int = 0) -> str:
        def included(tag: re.Match[str]) -> str:
            return self._with_includes(self.config.files.text(tag[2]), depth + 1)

        return _INCLUDE.sub(included, text) if depth < _DEEPEST else text

    def _variables(
        self, feature: Feature, test: Test, options: Keys, provider: ListedProvider
    ) -> dict[str, Any]:
        config, own = self.config, feature.system[len(self.prompt.templates) :]
        kept = {
            name: file.text if file.source else file.text.strip()
            for name, file in zip(config.kept_in_variables, own, strict=True)
        }
        variables = {**config.variables, **kept, **test.variables}
        variables = transformed(variables, options, config)
        for name, items in choices_in(variables, config.files).items() if test.picks else ():
            variables[name] = items[test.picks.get(name, 0) % len(items)]
        for name, value in variables.items():
            variables[name] = self._loaded(name, value, variables, provider)
        return _resolved(variables, config.env, only_names=self.prompt.chat is not None)

    def _loaded(
        self, name: str, value: Any, variables: Mapping[str, Any], provider: ListedProvider
    ) -> Any:
        files = self.config.files
        if not is_file(value):
            return value.removesuffix("\n") if isinstance(value, str) else value
        if code := code_file(value, "get_var"):
            self.config.scripts.require(code, value)
            if is_planning():
                return value
            raw = "\n".join(file.text for file in self.prompt.templates)
            more = {"provider": provider.about} if code.language == "javascript" else {}
            made = self.config.scripts.call(code, name=name, prompt=raw, vars=variables, **more)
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
        options: Keys,
        provider: ListedProvider,
    ) -> tuple[str, Mapping[str, Any]]:
        """The prompt, and the parameters that a prompt's function sets."""
        texts = [self._with_includes(file.text) for file in feature.system]
        settings: Mapping[str, Any] = {}
        values = {"env": self.config.env, **variables}
        chat = self.prompt.chat
        if code := self.prompt.code:
            if is_planning():
                return f"{code} {self.config.files.tree.label} {as_text(variables)}", {}
            made = self.config.scripts.call(
                code, context={"vars": variables, "provider": provider.about}
            )
            if isinstance(made, dict) and "prompt" in made:
                made, settings = made["prompt"], made.get("config") or {}
            if made is None:
                raise ValueError(f"{code} returned nothing")
            texts, chat = [as_text(made)], structure_of(as_text(made))
        before, after = (options.typed(key, str) or "" for key in ("prefix", "suffix"))
        fill = partial(nunjucks.render, variables=values)
        if chat is None:
            return fill(before + texts[0] + after), settings
        unfilled = map_leaves(chat, lambda slot: texts[slot.index], Slot)
        return fill(before) + stringify(map_leaves(unfilled, fill)) + fill(after), settings


def _stand_in(kind: str) -> ModelSpec:
    """A provider that calls no model: it gives the test's own output, or an error."""
    return ModelSpec(f"promptfoo:{kind}", options={"kind": kind, "config": {}})


def _resolved(
    variables: dict[str, Any], env: Mapping[str, str], *, only_names: bool
) -> dict[str, Any]:
    """Fills the variables that are templates. One that names an unknown variable is kept."""
    for _ in range(_DEEPEST):
        waiting = {
            n: v for n, v in variables.items() if isinstance(v, str) and nunjucks.is_template(v)
        }
        for name, value in waiting.items():
            value = nunjucks.fill_plain_names(nunjucks.fill_environment(value, env), variables)
            try:
                if not only_names and nunjucks.names_in(value) <= {"env", *variables}:
                    value = nunjucks.render(value, {"env": env, **variables})
            except TemplateError:
                pass
            variables[name] = value
        if all(variables[name] == value for name, value in waiting.items()):
            break
    return variables


def messages_of(text: str) -> tuple[Message, ...]:
    """The messages of a JSON or YAML chat, or else one of the user's. Raises ValueError."""
    start, listed = text.lstrip(), None
    if start.startswith("- role:"):
        try:
            listed = parse_yaml(text, "the prompt")
        except UsageError as error:
            raise ValueError(f"it starts like a YAML chat, but is not valid: {error}") from None
    elif start.startswith(("[", "{")):
        listed = structure_of(text)
        if listed is None and re.match(r'(?s)\{.*\}\s*\Z|\[\s*[{"].*\]\s*\Z', start):
            raise ValueError(
                "it looks like JSON, but is not. In a chat, put `| dump` after a value"
            )
    if not (isinstance(listed, list) and listed and all(isinstance(one, dict) for one in listed)):
        return (Message("user", text),)
    return read_messages(listed)
