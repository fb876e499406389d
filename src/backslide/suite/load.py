"""Loads a suite: its settings, its cases and the version in the working tree."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from backslide.checks.registry import all_checks
from backslide.core.errors import UsageError
from backslide.core.files import Data, read_data, read_text
from backslide.core.grades import Mode
from backslide.core.imports import import_object
from backslide.core.types import Case
from backslide.core.version import Feature, ModelSpec, PromptFile, Version
from backslide.drafting.environment import docs_model, tempered, with_fallback
from backslide.drafting.fixtures import fixture_case, with_built_in_prompt
from backslide.suite.casefiles import (
    CaseFile,
    FixtureSettings,
    find_case_files,
    read_case_file,
    relative_name,
)
from backslide.suite.expect import default_expect, merged
from backslide.suite.records import Scope
from backslide.suite.requests import placed
from backslide.suite.sections.feature import FeatureSettings, as_tools
from backslide.suite.sections.model import renamed
from backslide.suite.settings import SuiteSettings, check_severities, find_suite, parse_settings
from backslide.text.words import excerpt

GATING_MODES = frozenset(mode for mode in Mode if mode.gates)


@dataclass(frozen=True, slots=True)
class Overrides:
    """What stands in for parts of the suite file. Paths are relative to the current folder."""

    prompt: Sequence[Path] = ()
    model: str | None = None
    base_url: str | None = None
    cases: Sequence[Path] = ()
    concurrency: int | None = None


@dataclass(frozen=True, slots=True)
class Suite:
    """All that the user wrote, validated."""

    root: Path
    path: Path | None
    settings: SuiteSettings
    overrides: Overrides
    scope: Scope
    """What a case inherits from the suite file."""
    model: ModelSpec | None
    shared: Feature
    files: Mapping[str, FeatureSettings] = field(default_factory=dict)
    features: Mapping[str, Feature] = field(default_factory=dict)
    cases: tuple[Case, ...] = ()
    modes: frozenset[Mode] = GATING_MODES
    notes: tuple[str, ...] = ()
    whole: bool = True
    """No filter has narrowed it, so a name that matches no case is stale or misspelt."""

    @property
    def version(self) -> Version:
        """The version in the working tree."""
        if self.model is None:
            raise UsageError('no model is named. Set "model" in the suite file, or pass --model.')
        return Version("working tree", self.model, self.shared, self.features)

    @property
    def expected_modes(self) -> list[Mode]:
        """The modes that are shown as "never tested" where no check covers them."""
        exempt = {Mode.DRIFT, *self.settings.not_applicable}
        return [mode for mode in Mode if mode.gates and mode not in exempt]

    @property
    def fixtures(self) -> tuple[Case, ...]:
        """The cases that are docs fixtures."""
        return tuple(c for c in self.cases if isinstance(self.files.get(c.file), FixtureSettings))


def load_suite(named: Path | None = None, overrides: Overrides | None = None) -> Suite:
    """The suite with its cases. Without a suite file, `overrides` stands in for one."""
    suite = load_settings(named, overrides)
    patterns = [relative_name(path, suite.root) for path in suite.overrides.cases]
    if not (patterns := patterns or list(suite.settings.cases)):
        raise UsageError(
            f'{suite.path.name}:1: "cases" is missing: name a file, folder or glob'
            if suite.path
            else "no backslide.yaml is in this folder or above. Run `backslide init`, or pass "
            "--suite, or pass --prompt, --model and --cases."
        )
    names = find_case_files(suite.root, patterns)
    suite = with_cases(suite, [read_case_file(suite.root, name) for name in names])
    return replace(suite, notes=(*suite.notes, *_unsent(suite)), whole=not suite.overrides.cases)


def load_settings(named: Path | None = None, overrides: Overrides | None = None) -> Suite:
    """The suite without its cases: the defaults, where there is no suite file."""
    overrides = overrides or Overrides()
    path = find_suite(named)
    root = path.parent if path else Path.cwd()
    data = read_data(path, relative_name(path, Path.cwd())) if path else Data("flags", {}, line=0)
    settings = parse_settings(data)
    for index, module in enumerate(settings.checks):
        all_checks()  # Ours register first, so that a clash of names is laid at the user's door.
        try:
            import_object(module.removesuffix(".py").replace("/", "."), root)
        except UsageError as error:
            raise data.error(["checks", index], str(error)) from None
    check_severities(settings, data)
    if overrides.prompt:
        names = tuple(relative_name(prompt, root) for prompt in overrides.prompt)
        settings = settings.model_copy(update={"prompt": names})
    else:
        _check_prompts(settings, data, root)
    if overrides.concurrency:
        settings = settings.model_copy(update={"concurrency": overrides.concurrency})
    expect = merged(default_expect(root), settings.expect, data, ["expect"], root)
    shared = feature_from(settings, Feature(), reader(root))
    scope = Scope(root, expect, settings.tool_results, placed(shared))
    return Suite(root, path, settings, overrides, scope, model_of(settings, overrides), shared)


def model_of(settings: SuiteSettings, overrides: Overrides) -> ModelSpec | None:
    model = settings.model.spec if settings.model else None
    if overrides.model:
        model = renamed(model, overrides.model)
    if model and overrides.base_url:
        model = replace(model, base_url=overrides.base_url)
    return model


def reader(root: Path) -> Callable[[str], PromptFile]:
    """Reads each prompt file of the working tree once."""
    return cache(
        lambda name: PromptFile(relative_name(root / name, root), read_text(root / name, name))
    )


def feature_from(
    settings: FeatureSettings, inherited: Feature, read: Callable[[str], PromptFile]
) -> Feature:
    return Feature(
        inherited.system if settings.prompt is None else tuple(map(read, settings.prompt)),
        inherited.user if settings.user_prompt is None else read(settings.user_prompt),
        inherited.tools if settings.tools is None else as_tools(settings.tools),
    )


def feature_for(own: FeatureSettings, feature: Feature) -> Feature:
    """What the cases of a file run on. A fixture that is given no prompt has the built-in one."""
    return with_built_in_prompt(feature) if isinstance(own, FixtureSettings) else feature


def with_cases(suite: Suite, files: Sequence[CaseFile]) -> Suite:
    """The suite with the cases of these files."""
    read, features = reader(suite.root), {}
    cases: dict[str, Case] = {}
    notes: list[str] = []
    for file in files:
        name, own = file.data.name, file.settings
        _check_prompts(own, file.data, suite.root)
        if (feature := feature_for(own, feature_from(own, suite.shared, read))) != suite.shared:
            features[name] = feature
        expect = merged(suite.scope.expect, own.expect, file.data, ["expect"], suite.root)
        results = {**(suite.scope.tool_results or {}), **(own.tool_results or {})}
        scope = Scope(suite.root, expect, results, {*placed(feature), *suite.scope.placed})
        before = len(cases)
        if isinstance(own, FixtureSettings):
            found = iter([fixture_case(file.data, suite.root, suite.settings.expect, notes)])
        else:
            found = file.cases(scope)
        for case in _uniquely_named(file, found, cases):
            cases[case.id] = case
        if len(cases) == before:
            notes.append(f"{name} holds no cases.")
    if not cases:
        raise UsageError(f"{', '.join(file.data.name for file in files)}: there are no cases")
    settings = {file.data.name: file.settings for file in files}
    if suite.shared.system and all(own.prompt is not None for own in settings.values()):
        used = {prompt.path for feature in features.values() for prompt in feature.system}
        if unused := ", ".join(p.path for p in suite.shared.system if p.path not in used):
            problem = f"{unused} is used by no case: every case file names its own prompt."
            if suite.overrides.prompt:
                raise UsageError(problem)
            notes.append(problem)
    suite = replace(
        suite, files=settings, features=features, cases=tuple(cases.values()), notes=tuple(notes)
    )
    if suite.model is None and suite.fixtures and (model := docs_model(None)):
        model = replace(model, base_url=suite.overrides.base_url or model.base_url)
        suite = replace(suite, model=tempered(with_fallback(model), suite.settings.docs))
    return suite


def _uniquely_named(
    file: CaseFile, found: Iterator[Case], seen: Mapping[str, Case]
) -> Iterator[Case]:
    """The file's cases. Twins without ids are numbered; an id given twice is an error."""
    twins: Counter[str] = Counter()
    for index, case in enumerate(found):
        if case.id in seen and case.named:
            where = case.where if case.line else file.where(index)
            raise UsageError(
                f'{where}: the id "{case.id}" is already used at {seen[case.id].where}'
            )
        base = case.id
        while case.id in seen:
            twins[base] += 1
            case = replace(case, id=f"{base}-{twins[base] + 1}")
        yield case


def _unsent(suite: Suite) -> Iterator[str]:
    """Notes on what was written to no effect, and might be taken for tested."""
    features = (suite.shared, *suite.features.values())
    for path in sorted({p.path for f in features for p in f.files if not p.text.strip()}):
        yield f"{path} is empty."
    if suite.model and suite.model.is_application:
        return  # It is given every variable.
    live = [c for c in suite.cases if not isinstance(suite.files[c.file], FixtureSettings)]
    given = {name for case in live for name in case.variables}
    given |= {"system" for case in live if case.system and not case.recorded}
    if unused := sorted(given.difference(*map(placed, features))):
        yield (
            f"No prompt uses these fields of the cases, so they are neither sent nor checked: "
            f"{', '.join(unused[:10])}{', ...' * (len(unused) > 10)}."
        )


def _check_prompts(settings: FeatureSettings, data: Data, root: Path) -> None:
    for key, names in (("prompt", settings.prompt), ("user_prompt", [settings.user_prompt])):
        for name in filter(None, names or ()):
            if not os.path.exists(root / name):  # noqa: PTH110 (Path raises on a long name)
                problem = "there is no such file. Give a path from the suite file, not the text."
                raise data.error([key], f"{key}: {excerpt(name, 80)}: {problem}")
