"""The one translator: a config becomes a Suite, and the same config at a commit its baseline."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from dotenv import load_dotenv

from backslide.checks.registry import all_checks
from backslide.core.errors import BackslideError, UsageError
from backslide.core.grades import Severity
from backslide.core.hashes import digest
from backslide.core.types import Case
from backslide.core.version import Feature, Version
from backslide.programs.trees import Checkout, Tree, committed_tree
from backslide.promptfoo.assertions import checks_of
from backslide.promptfoo.files import SCHEME, where
from backslide.promptfoo.models import Provider
from backslide.promptfoo.prompts import Prompt
from backslide.promptfoo.scripts import transform_code
from backslide.promptfoo.side import Column, Config
from backslide.promptfoo.tests import Test, tests_of
from backslide.promptfoo.values import as_text
from backslide.suite.baseline import Sides
from backslide.suite.git import base_commit
from backslide.suite.load import Suite
from backslide.suite.sections.feature import FeatureSettings

_QUESTIONS = ("query", "question", "input", "message", "user_input", "prompt", "text")


@dataclass(frozen=True)
class Translation:
    """Today's tests run on both sides. Providers, prompts and default variables are each side's."""

    config: Config
    tests: Sequence[Test]
    columns: Mapping[str, tuple[int, int]]
    """The places of each column's provider and prompt, by the column's name."""

    def version(self, config: Config, label: str) -> Version:
        """It lacks a feature for each column that this config has no counterpart of."""
        providers = _counterparts(*([p.name for p in c.providers] for c in (self.config, config)))
        prompts = _counterparts(*([p.label for p in c.prompts] for c in (self.config, config)))
        features = {
            name: Column(
                config, config.providers[providers[i]], config.prompts[prompts[j]], self.tests
            ).feature
            for name, (i, j) in self.columns.items()
            if i in providers and j in prompts
        }
        return Version(label, config.providers[providers.get(0, 0)].spec, Feature(), features)

    def in_tree(self, tree: Checkout | None) -> Version:
        return self.version(self.config.at(tree) if tree else self.config, "")

    def sides(
        self, suite: Suite, base: str | None, prompts: Sequence[Path], model: str | None
    ) -> Sides:
        given, tree, label = _given(self.config.files.tree.root, prompts, model), None, "baseline"
        if base or not given:
            commit = base_commit(self.config.files.tree.root, base)
            tree, label = committed_tree(commit.root, commit.sha, commit.label), commit.label
            if commit.read(self.config.name) is None:
                raise UsageError(f"{self.config.name} is not in {label}, so there is no baseline")
        old = (
            self.config.at(tree or self.config.files.tree, given) if tree or given else self.config
        )
        baseline = self.version(old, label)
        new = tuple(case for case in suite.cases if case.feature not in baseline.features)
        notes = [
            f"{len(new)} cases are of a new prompt or provider, and were not compared."
        ] * bool(new)
        added, removed = self._changed_tests(old, suite, notes) if tree else (frozenset(), ())
        return Sides(
            baseline,
            suite.version,
            tuple(case for case in suite.cases if case.feature in baseline.features),
            new,
            tuple(notes),
            added,
            removed,
            from_git=bool(base or not given),
            tree=None if given else tree,
            translate=self.in_tree,
        )

    def _changed_tests(
        self, old: Config, suite: Suite, notes: list[str]
    ) -> tuple[frozenset[str], tuple[str, ...]]:
        try:
            before = {_test_id(test): test for test in tests_of(old)}
        except BackslideError as error:
            notes.append(f"New and removed tests are not told apart: {error}")
            return frozenset(), ()
        now = {_test_id(test): test for test in self.tests}
        known = {digest(test.variables) for test in before.values()}
        kept = {digest(test.variables) for test in self.tests}
        added = (
            c.id
            for c in suite.cases
            if c.cell and digest(self.tests[c.cell[0]].variables) not in known
        )
        removed = tuple(name for name, test in before.items() if digest(test.variables) not in kept)
        looser = [
            n
            for n in before.keys() & now.keys()
            if any(a not in now[n].assertions for a in before[n].assertions)
        ]
        if looser:
            notes.append(
                f"This change drops or rewrites assertions of {', '.join(sorted(looser)[:5])}."
            )
        return frozenset(added), removed if suite.whole else ()


def translated(suite: Suite, path: Path) -> Suite:
    """`suite` holds our own settings, which may be none."""
    for folder in (Path.cwd(), path.parent):
        load_dotenv(folder / ".env")
    given = _given(path.parent, suite.overrides.prompt, suite.overrides.model)
    if suite.overrides.cases:
        given["tests"] = [_reference(path.parent, name) for name in suite.overrides.cases]
    if judge := suite.settings.judge.model:
        given["judge"] = {
            "id": judge.name,
            "config": {
                "apiBaseUrl": judge.base_url,
                "apiKeyEnvar": judge.api_key_env,
                "passthrough": judge.params,
            },
        }
    try:
        config = Config(Tree(path.parent), path.name, given, suite.settings.python)
        tests = tests_of(config)
        translation = Translation(config, tests, dict(_columns(config)))
        cases = tuple(_cases(translation, suite))
    except (AttributeError, TypeError) as error:
        raise UsageError(
            f"{path.name}: a value is not of the kind that promptfoo takes ({error})"
        ) from None
    if not cases:
        raise UsageError(f"{path.name}: no test meets any provider and prompt")
    version, settings = translation.version(config, ""), suite.settings
    only_flag = (
        name
        for name, check in all_checks().items()
        if check.default and name not in settings.expect
    )
    severity = dict.fromkeys(only_flag, Severity.MEDIUM) | settings.severity
    return replace(
        suite,
        settings=settings.model_copy(update={"severity": severity}),
        model=version.model,
        features=version.features,
        files={case.file: FeatureSettings() for case in cases},
        cases=cases,
        whole=not suite.overrides.cases,
        notes=tuple(_notes(config, tests)),
        translation=translation,
    )


def _notes(config: Config, tests: Sequence[Test]) -> Iterator[str]:
    given = {*config.defaults["vars"], *(name for test in tests for name in test.variables)}
    is_code = any(test.options.get("transformVars") for test in tests)
    if (unset := sorted(config.used - given)) and not is_code:
        yield f"No test sets {', '.join(unset)}, so the prompt has nothing in its place."
    if bare := sum(not test.assertions for test in tests):
        yield f"{bare} of the {len(tests)} tests have no assertion, and can only flag."


def _given(folder: Path, prompts: Sequence[Path], model: str | None) -> dict[str, Any]:
    named = {"prompts": [_reference(folder, path) for path in prompts], "providers": model}
    return {key: value for key, value in named.items() if value}


def _reference(folder: Path, path: Path) -> str:
    return SCHEME + Path(os.path.relpath(path, folder)).as_posix()


def _counterparts(today: Sequence[str], other: Sequence[str]) -> dict[int, int]:
    """Each of today's places in the other list: by name, and then what is left in order."""
    free = list(range(len(other)))
    found = {}
    for place, name in enumerate(today):
        if (same := next((at for at in free if other[at] == name), None)) is not None:
            found[place] = same
            free.remove(same)
    return found | dict(
        zip((at for at in range(len(today)) if at not in found), free, strict=False)
    )


def _columns(config: Config) -> Iterator[tuple[str, tuple[int, int]]]:
    """Named so that an edit to a prompt's text renames no case."""
    twins: Counter[str] = Counter()
    for i, provider in enumerate(config.providers):
        if provider.transform:
            config.scripts.require(
                transform_code(provider.transform), config.files, provider.transform
            )
        for j, prompt in enumerate(config.prompts):
            if _is_chosen(provider.prompts, prompt.label, prompt.id):
                is_text = not re.fullmatch(r"[\w ./:-]{1,60}", prompt.label) or prompt.label in (
                    f.text for f in prompt.templates
                )
                own = [provider.name] * (len(config.providers) > 1)
                own += [f"prompt {j + 1}" if is_text else prompt.label] * (len(config.prompts) > 1)
                twins[name := " / ".join(own) or "promptfoo"] += 1
                yield name if twins[name] == 1 else f"{name} ({twins[name]})", (i, j)


def _is_chosen(patterns: Sequence[str] | None, *names: str) -> bool:
    wanted = (one for pattern in patterns or () for one in (pattern, f"{pattern}:*"))
    return patterns is None or any(
        fnmatchcase(name, pattern) or name == pattern for pattern in wanted for name in names
    )


def _test_id(test: Test) -> str:
    words = re.findall(r"\w+", str(test.written.get("description") or "test").lower())
    return f"{'-'.join(words)[:40]}-{digest(test.variables)[:6]}"


def _cases(translation: Translation, suite: Suite) -> Iterator[Case]:
    config, twins = translation.config, Counter[str]()
    repeat = int((config.written.get("evaluateOptions") or {}).get("repeat") or 1)
    for number, test in enumerate(translation.tests):
        twins[name := _test_id(test)] += 1
        name += f"-{twins[name]}" * (twins[name] > 1)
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
                cell=(number, place),
            )
        if not (met or config.given.keys() & {"providers", "prompts"}):
            raise UsageError(
                f"{where(test.written)}: this test names no provider or prompt that there is"
            )


def _meets(test: Test, provider: Provider, prompt: Prompt) -> bool:
    providers, prompts = test.written.get("providers"), test.written.get("prompts")
    return _is_chosen(providers, provider.id, provider.label) and _is_chosen(
        prompts, prompt.label, prompt.id
    )
