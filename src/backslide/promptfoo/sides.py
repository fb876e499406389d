"""A translated config's versions: today's, a commit's, and any mix of the two."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import product
from pathlib import Path
from typing import Any

from backslide.cases.references import SCHEME
from backslide.core.errors import BackslideError, UsageError
from backslide.core.version import Feature, Version
from backslide.programs.trees import Checkout, committed_tree
from backslide.promptfoo.column import Column
from backslide.promptfoo.config import Config
from backslide.promptfoo.tests import Test, tests_of
from backslide.suite.baseline import Sides
from backslide.suite.changed_cases import CaseChanges
from backslide.suite.git import base_commit
from backslide.suite.load import Suite
from backslide.text.words import some_of

_COMPARED_CHARACTERS = 2000


@dataclass(frozen=True)
class Translation:
    """Today's tests run on both sides. Providers, prompts and default variables are each side's."""

    config: Config
    tests: Sequence[Test]
    columns: Mapping[str, tuple[int, int]]
    """The places of each column's provider and prompt, by the column's name."""

    def version(self, config: Config, label: str) -> Version:
        """It lacks a feature for each column that this config has no counterpart of."""
        both = (self.config, config)
        providers = _counterparts(*([one.name for one in side.providers] for side in both))
        prompts = _counterparts(*([one.label for one in side.prompts] for side in both))
        features = {}
        for name, (i, j) in self.columns.items():
            if i in providers and j in prompts:
                provider, prompt = config.providers[providers[i]], config.prompts[prompts[j]]
                features[name] = Column(config, provider, prompt, self.tests).feature
        return Version(label, config.providers[providers.get(0, 0)].spec, Feature(), features)

    def in_tree(self, tree: Checkout | None) -> Version:
        today = self.version(self.config, "")
        mix = self.version(self.config.at(tree), "") if tree else today
        return replace(mix, features={**today.features, **mix.features})

    def sides(
        self, suite: Suite, base: str | None, prompts: Sequence[Path], model: str | None
    ) -> Sides:
        today, tree, label = self.config.files.tree, None, "baseline"
        given = standing_in(today.root, prompts, model)
        if from_git := bool(base or not given):
            commit = base_commit(today.root, base)
            tree, label = committed_tree(commit.root, commit.sha, commit.label), commit.label
            if commit.read(self.config.name) is None:
                raise UsageError(f"{self.config.name} is not in {label}, so there is no baseline")
        old = self.config.at(tree or today, given)
        baseline = self.version(old, label)
        changes = self._changes(old, suite) if tree else CaseChanges()
        notes = list(changes.notes)
        if new := [name for name in self.columns if name not in baseline.features]:
            notes.append(f"{', '.join(new)} is new: it has no baseline, and is only checked.")
        return Sides(
            replace(baseline, features={**suite.features, **baseline.features}),
            suite.version,
            suite.cases,
            notes=tuple(notes),
            added=changes.added.union(case.id for case in suite.cases if case.feature in new),
            removed=changes.removed,
            from_git=from_git,
            tree=None if given else tree,
            translate=self.in_tree,
        )

    def _changes(self, old: Config, suite: Suite) -> CaseChanges:
        try:
            before = tests_of(old)
        except BackslideError as error:
            return CaseChanges(notes=(f"New and removed tests are not told apart: {error}",))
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


def standing_in(folder: Path, prompts: Sequence[Path], model: str | None) -> dict[str, Any]:
    """Flags, as keys of a config in this folder."""
    named = {"prompts": [reference(folder, path) for path in prompts], "providers": model}
    return {key: value for key, value in named.items() if value}


def reference(folder: Path, path: Path) -> str:
    return SCHEME + Path(os.path.relpath(path, folder)).as_posix()


def _counterparts(today: Sequence[str], other: Sequence[str]) -> dict[int, int]:
    """Each of today's places in the other list. The names that are most alike are paired first."""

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
