"""Turns a promptfoo config into a Suite, and into the version that any tree of files holds."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any

from dotenv import load_dotenv

from backslide.checks.registry import all_checks
from backslide.checks.settings import as_list
from backslide.core.errors import BackslideError, UsageError
from backslide.core.grades import Severity
from backslide.core.tree import Tree
from backslide.core.types import Case
from backslide.core.version import Feature, Version
from backslide.promptfoo.assertions import checks_of
from backslide.promptfoo.column import Column
from backslide.promptfoo.config import Config
from backslide.promptfoo.files import unsupported
from backslide.promptfoo.models import ListedProvider
from backslide.promptfoo.prompts import ListedPrompt
from backslide.promptfoo.tests import Test, tests_of
from backslide.promptfoo.values import as_text
from backslide.prompts.settings import FeatureSettings
from backslide.suite.load import CaseChanges, Suite
from backslide.text.words import some_of

_QUESTIONS = ("query", "question", "input", "message", "user_input", "prompt", "text")
_COMPARED_CHARACTERS = 2000


def translated(suite: Suite, path: Path) -> Suite:
    """`suite` holds our own settings, which may be none."""
    for folder in (Path.cwd(), path.parent):
        load_dotenv(folder / ".env")
    config = Config(suite, suite.tree, path)
    tests = tests_of(config)
    translation = Translation(config, tests, dict(_columns(config)))
    cases = tuple(_cases(translation, suite))
    config.refuse_unread()
    if not cases:
        raise UsageError(f"{path.name}: no test meets any provider and prompt")
    version, settings = translation.version(config), suite.settings
    defaults = [name for name, check in all_checks().items() if check.default]
    severity = {name: Severity.MEDIUM for name in defaults if name not in settings.expect}
    severity |= settings.severity
    return replace(
        suite,
        settings=settings.model_copy(update={"severity": severity}),
        model=version.model,
        features=version.features,
        files={case.file: FeatureSettings() for case in cases},
        cases=cases,
        whole=not suite.overrides.cases,
        notes=tuple(_notes(config, tests)),
        unread=tuple(dict.fromkeys(test.unread for test in tests if test.unread)),
        other_kind=translation,
    )


def _notes(config: Config, tests: Sequence[Test]) -> Iterator[str]:
    given = {*config.variables, *(name for test in tests for name in test.variables)}
    is_code = any(test.options_in(config).get("transformVars") for test in tests)
    if (unset := sorted(config.used - given)) and not is_code:
        yield f"No test sets {', '.join(unset)}, so the prompt has nothing in its place."
    if bare := sum(not test.assertions for test in tests):
        yield f"{bare} of the {len(tests)} tests have no assertion, and can only flag."


def _columns(config: Config) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each column's name and place. Names leave out the prompt's text, so edits rename no case."""
    repeats: Counter[str] = Counter()
    for i, provider in enumerate(config.providers):
        for j, prompt in enumerate(config.prompts):
            if _is_chosen(provider.prompts, prompt.label, prompt.id):
                own = [provider.name] if len(config.providers) > 1 else []
                own += [_short_name(prompt, j)] if len(config.prompts) > 1 else []
                repeats[name := " / ".join(own) or "promptfoo"] += 1
                yield name if repeats[name] == 1 else f"{name} ({repeats[name]})", (i, j)


def _short_name(prompt: ListedPrompt, place: int) -> str:
    is_its_text = any(prompt.label == file.text for file in prompt.templates)
    is_a_name = re.fullmatch(r"[\w ./:-]{1,60}", prompt.label) and not is_its_text
    return prompt.label if is_a_name else f"prompt {place + 1}"


def _is_chosen(patterns: Any, *names: str) -> bool:
    if patterns is None:
        return True
    wanted = [one for pattern in as_list(patterns) for one in (str(pattern), f"{pattern}:*")]
    return any(name in wanted or fnmatchcase(name, one) for one in wanted for name in names)


def _cases(translation: Translation, suite: Suite) -> Iterator[Case]:
    config, repeats = translation.config, Counter[str]()
    repeat, places = config.repeat(), translation.columns.items()
    columns = {name: (config.providers[i], config.prompts[j]) for name, (i, j) in places}
    for number, test in enumerate(translation.tests):
        repeats[name := test.name] += 1
        if repeats[name] > 1:
            name += f"-{repeats[name]}"
        options = test.options_in(config)
        if options.get("storeOutputAs"):
            raise unsupported("`storeOutputAs`", options.place("storeOutputAs"))
        values = {key.lower(): value for key, value in test.given.items()}
        expect = {**suite.scope.filled(values, test.place.where()), **checks_of(test, config)}
        asked = next((values[key] for key in _QUESTIONS if isinstance(values.get(key), str)), "")
        met = [(at, column) for at, column in enumerate(columns) if _meets(test, *columns[column])]
        for place, column in met:
            yield Case(
                id=f"{name} @ {column}" if len(columns) > 1 else name,
                query=str(asked) or as_text(test.given),
                category=column,
                variables=test.given,
                expect=expect,
                draws=max(1, int(options.typed("repeat", float) or repeat)),
                file=test.place.name,
                line=test.place.line_of(),
                feature=column,
                row=number,
                column=place,
            )
        if not (met or config.flagged.keys() & {"providers", "prompts"}):
            raise test.place.error(
                (), "none of the providers or prompts that this test names exists"
            )


def _meets(test: Test, provider: ListedProvider, prompt: ListedPrompt) -> bool:
    has_provider = _is_chosen(test.written.get("providers"), provider.id, provider.label)
    return has_provider and _is_chosen(test.written.get("prompts"), prompt.label, prompt.id)


@dataclass(frozen=True)
class Translation:
    """Today's tests run on both sides. Providers, prompts and default variables are each side's."""

    config: Config
    tests: Sequence[Test]
    columns: Mapping[str, tuple[int, int]]
    """The places of each column's provider and prompt, by the column's name."""

    def version(self, config: Config) -> Version:
        """This side's version. A column with no counterpart in its config is `absent`."""
        both = (self.config, config)
        providers = _counterparts(*([one.name for one in side.providers] for side in both))
        prompts = _counterparts(*([one.label for one in side.prompts] for side in both))
        features, absent = {}, {}
        for name, (i, j) in self.columns.items():
            if i in providers and j in prompts:
                provider, prompt = config.providers[providers[i]], config.prompts[prompts[j]]
                features[name] = Column(config, provider, prompt, self.tests).feature
            else:
                absent[name] = name
        tree, model = config.files.tree, config.providers[providers.get(0, 0)].spec
        return Version(tree.label, model, Feature(), features, tree=tree, absent=absent)

    def load(self, tree: Tree) -> Version:
        return self.version(self._config_in(tree))

    def _config_in(self, tree: Tree) -> Config:
        if tree.read(str(path := self.config.path)) is None:
            raise UsageError(f"{path.name} is not in {tree.label}, so there is no baseline")
        try:
            return Config(self.config.suite, tree, path)
        except UsageError as error:
            raise UsageError(tree.shown(str(error))) from None

    def case_changes(self, suite: Suite, tree: Tree) -> CaseChanges:
        try:
            before = tests_of(self._config_in(tree))
        except BackslideError as error:
            return CaseChanges(notes=(f"New and removed tests could not be listed: {error}",))
        known = {test.inputs for test in before}
        asserted: dict[str, list[Any]] = {}
        for test in self.tests:
            asserted.setdefault(test.inputs, []).extend(test.assertions)
        new = {number for number, test in enumerate(self.tests) if test.inputs not in known}
        added = frozenset(case.id for case in suite.cases if case.row in new)
        removed = tuple(test.name for test in before if test.inputs not in asserted)
        kept = (test for test in before if test.inputs in asserted)
        looser = [t.name for t in kept if any(a not in asserted[t.inputs] for a in t.assertions)]
        notes = [f"This change drops or rewrites assertions of {some_of(looser)}."]
        return CaseChanges(added, removed if suite.whole else (), tuple(notes) if looser else ())


def _counterparts(today: Sequence[str], other: Sequence[str]) -> dict[int, int]:
    """Maps indexes of today's names to the other side's, pairing the most alike first."""

    def unlikeness(pair: tuple[int, int]) -> tuple[float, int]:
        left, right = today[pair[0]], other[pair[1]]
        words = [name[:_COMPARED_CHARACTERS].split() for name in (left, right)]
        likeness = 2 if left == right else SequenceMatcher(None, words[0], words[1]).ratio()
        return -likeness, abs(pair[0] - pair[1])

    found: dict[int, int] = {}
    for place, twin in sorted(product(range(len(today)), range(len(other))), key=unlikeness):
        if place not in found and twin not in found.values():
            found[place] = twin
    return found
