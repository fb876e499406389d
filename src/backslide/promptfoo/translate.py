"""The one translator: a config becomes a Suite."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from dotenv import load_dotenv

from backslide.checks.registry import all_checks
from backslide.core.errors import UsageError
from backslide.core.grades import Severity
from backslide.core.types import Case
from backslide.promptfoo.assertions import checks_of
from backslide.promptfoo.config import Config
from backslide.promptfoo.files import where
from backslide.promptfoo.models import Provider
from backslide.promptfoo.prompts import Prompt
from backslide.promptfoo.scripts import transform_code
from backslide.promptfoo.sides import Translation, reference, standing_in
from backslide.promptfoo.tests import Test, left_outside, tests_of
from backslide.promptfoo.values import as_text
from backslide.prompts.settings import FeatureSettings
from backslide.suite.load import Suite

_QUESTIONS = ("query", "question", "input", "message", "user_input", "prompt", "text")


def translated(suite: Suite, path: Path) -> Suite:
    """`suite` holds our own settings, which may be none."""
    for folder in (Path.cwd(), path.parent):
        load_dotenv(folder / ".env")
    given = _given(suite, path.parent)
    try:
        config = Config(suite.tree, path, given, suite.settings.python)
        tests = tests_of(config)
        translation = Translation(config, tests, dict(_columns(config)))
        cases = tuple(_cases(translation, suite))
    except (AttributeError, TypeError) as error:
        raise UsageError(
            f"{path.name}: a value is not of the kind that promptfoo takes ({error})"
        ) from None
    if not cases:
        raise UsageError(f"{path.name}: no test meets any provider and prompt")
    version, settings = translation.version(config), suite.settings
    defaults = [name for name, check in all_checks().items() if check.default]
    severity = {name: Severity.MEDIUM for name in defaults if name not in settings.expect}
    severity |= settings.severity
    slips = dict.fromkeys(slip for test in tests for slip in test.slips)
    return replace(
        suite,
        settings=settings.model_copy(update={"severity": severity}),
        model=version.model,
        features=version.features,
        files={case.file: FeatureSettings() for case in cases},
        cases=cases,
        whole=not suite.overrides.cases,
        notes=tuple(_notes(config, tests)),
        unread=(*left_outside(config, tests), *slips),
        other_kind=translation,
    )


def _given(suite: Suite, folder: Path) -> dict[str, Any]:
    """What the flags and our own settings put in place of the config's."""
    flags = suite.overrides
    given = standing_in(folder, flags.prompt, flags.model)
    if flags.cases:
        given["tests"] = [reference(folder, name) for name in flags.cases]
    if flags.base_url:
        given["base_url"] = flags.base_url
    if judge := suite.settings.judge.model:
        config = {"apiBaseUrl": judge.base_url, "apiKeyEnvar": judge.api_key_env}
        given["judge"] = {"id": judge.name, "config": {**config, "passthrough": judge.params}}
    return given


def _notes(config: Config, tests: Sequence[Test]) -> Iterator[str]:
    given = {*config.defaults["vars"], *(name for test in tests for name in test.variables)}
    is_code = any(test.options.get("transformVars") for test in tests)
    if (unset := sorted(config.used - given)) and not is_code:
        yield f"No test sets {', '.join(unset)}, so the prompt has nothing in its place."
    if bare := sum(not test.assertions for test in tests):
        yield f"{bare} of the {len(tests)} tests have no assertion, and can only flag."


def _columns(config: Config) -> Iterator[tuple[str, tuple[int, int]]]:
    """Named so that an edit to a prompt's text renames no case."""
    twins: Counter[str] = Counter()
    for i, provider in enumerate(config.providers):
        for j, prompt in enumerate(config.prompts):
            if _is_chosen(provider.prompts, prompt.label, prompt.id):
                own = [provider.name] if len(config.providers) > 1 else []
                own += [_short_name(prompt, j)] if len(config.prompts) > 1 else []
                twins[name := " / ".join(own) or "promptfoo"] += 1
                yield name if twins[name] == 1 else f"{name} ({twins[name]})", (i, j)


def _short_name(prompt: Prompt, place: int) -> str:
    is_its_text = any(prompt.label == file.text for file in prompt.templates)
    is_a_name = re.fullmatch(r"[\w ./:-]{1,60}", prompt.label) and not is_its_text
    return prompt.label if is_a_name else f"prompt {place + 1}"


def _is_chosen(patterns: Sequence[str] | None, *names: str) -> bool:
    if patterns is None:
        return True
    wanted = [one for pattern in patterns for one in (pattern, f"{pattern}:*")]
    return any(name in wanted or fnmatchcase(name, one) for one in wanted for name in names)


def _cases(translation: Translation, suite: Suite) -> Iterator[Case]:
    config, twins = translation.config, Counter[str]()
    repeat = int((config.written.get("evaluateOptions") or {}).get("repeat") or 1)
    for number, test in enumerate(translation.tests):
        twins[name := test.name] += 1
        if twins[name] > 1:
            name += f"-{twins[name]}"
        if test.provider:
            config.provider(test.provider)
        if change := test.options.get("transformVars"):
            config.scripts.require(transform_code(change), config.files, change)
        values = {key.lower(): value for key, value in test.variables.items()}
        expect = {**suite.scope.filled(values, where(test.written)), **checks_of(test, config)}
        asked = next((values[key] for key in _QUESTIONS if isinstance(values.get(key), str)), "")
        met = [
            (place, column)
            for place, (column, (i, j)) in enumerate(translation.columns.items())
            if _meets(test, config.providers[i], config.prompts[j])
        ]
        for place, column in met:
            yield Case(
                id=f"{name} @ {column}" if len(translation.columns) > 1 else name,
                query=str(asked) or as_text(test.variables),
                category=column,
                variables=test.variables,
                expect=expect,
                draws=repeat,
                file=getattr(test.written, "file", "") or config.name,
                line=getattr(test.written, "line", 1),
                feature=column,
                row=number,
                column=place,
            )
        if not (met or config.given.keys() & {"providers", "prompts"}):
            raise UsageError(
                f"{where(test.written)}: this test names no provider or prompt that there is"
            )


def _meets(test: Test, provider: Provider, prompt: Prompt) -> bool:
    has_provider = _is_chosen(test.written.get("providers"), provider.id, provider.label)
    return has_provider and _is_chosen(test.written.get("prompts"), prompt.label, prompt.id)
