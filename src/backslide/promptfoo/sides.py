"""A translated config's versions: today's, a commit's, and any mix of the two."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import product
from pathlib import Path
from typing import Any

from backslide.core.errors import BackslideError, UsageError
from backslide.core.tree import Tree
from backslide.core.version import Feature, Version
from backslide.promptfoo.column import Column
from backslide.promptfoo.config import Config
from backslide.promptfoo.files import reference
from backslide.promptfoo.tests import Test, tests_of
from backslide.suite.load import CaseChanges, Suite
from backslide.text.words import some_of

_COMPARED_CHARACTERS = 2000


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
        path, prompts = self.config.path, [tree.root / p for p in tree.flags.get("prompt", ())]
        if tree.read(str(path)) is None:
            raise UsageError(f"{path.name} is not in {tree.label}, so there is no baseline")
        try:
            return self.config.at(tree, standing_in(path.parent, prompts, tree.flags.get("model")))
        except UsageError as error:
            raise UsageError(tree.shown(str(error))) from None

    def case_changes(self, suite: Suite, tree: Tree) -> CaseChanges:
        try:
            before = tests_of(self._config_in(tree))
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
    """The keys of a config in this folder that `--prompt` and `--model` stand for."""
    named = {"prompts": [reference(folder, path) for path in prompts], "providers": model}
    return {key: value for key, value in named.items() if value}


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
