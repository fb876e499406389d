"""Loads a suite: its settings, its cases and the version in the working tree."""

from __future__ import annotations

import os
import pkgutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from backslide.cases.expect import Scope, default_expect
from backslide.cases.fields import CaseSource
from backslide.cases.files import CaseFile, find_case_files, read_case_file, relative_name
from backslide.cases.fixtures import Fixture
from backslide.checks.registry import all_checks
from backslide.checks.schemas import asked_schema
from backslide.core.errors import UsageError
from backslide.core.files import Data, read_data
from backslide.core.grades import Mode
from backslide.core.imports import import_object
from backslide.core.names import field_name
from backslide.core.tree import Tree
from backslide.core.types import Case
from backslide.core.version import Feature, ModelSpec, Version
from backslide.prompts.read import path_of
from backslide.prompts.requests import placed
from backslide.prompts.settings import FeatureSettings
from backslide.suite.features import NO_MODEL, needs_query, version_in
from backslide.suite.settings import (
    Overrides,
    SuiteSettings,
    check_severities,
    find_suite,
    kind_of,
    parse_settings,
)
from backslide.suite.unused import notes_on_unused
from backslide.text.words import excerpt

_OF_OTHER_KINDS = {"prompt", "user_prompt", "model", "cases", "tools"}
GATING_MODES = frozenset(mode for mode in Mode if mode.gates)


@dataclass(frozen=True, slots=True)
class CaseChanges:
    """What a change does to the cases themselves. Cases are named by their ids."""

    added: frozenset[str] = frozenset()
    removed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class OtherKind(Protocol):
    """Another tool's suite file, which gives the prompts, the models and the cases."""

    def load(self, tree: Tree) -> Version: ...

    def case_changes(self, suite: Suite, tree: Tree) -> CaseChanges: ...


@dataclass(frozen=True, slots=True)
class Suite:
    """The suite file, its case files and today's prompts, read and validated."""

    tree: Tree
    """Today's files."""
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
    unread: tuple[str, ...] = ()
    """Problems with keys that may hold checks and were not read. They make a run incomplete."""
    whole: bool = True
    """It has all of its cases: no filter or flag has left any out."""
    other_kind: OtherKind | None = field(default=None, compare=False, repr=False)

    @property
    def root(self) -> Path:
        return self.tree.root

    @property
    def version(self) -> Version:
        """The version in the working tree."""
        if self.model is None:
            raise UsageError('no model is named. Set "model" in the suite file, or pass --model.')
        return Version("working tree", self.model, self.shared, self.features, tree=self.tree)

    @property
    def expected_modes(self) -> list[Mode]:
        """The modes that are shown as "never tested" where no check covers them."""
        exempt = {Mode.DRIFT, *self.settings.not_applicable}
        return [mode for mode in Mode if mode.gates and mode not in exempt]

    @property
    def templated(self) -> set[str]:
        """The case files whose prompts write the user's message, and need no query."""
        return {name for name in self.files if not needs_query(self.feature_of(name))}

    @property
    def fixtures(self) -> tuple[Case, ...]:
        """The cases that are folders."""
        return tuple(c for c in self.cases if isinstance(self.files.get(c.file), Fixture))

    @property
    def every_feature(self) -> tuple[Feature, ...]:
        return (self.shared, *self.features.values())

    def feature_of(self, case_file: str) -> Feature:
        return self.features.get(case_file, self.shared)

    def where(self, *keys: str) -> str | None:
        """`file:line` of a key of the suite file."""
        return read_data(self.path, self.path.name).where(list(keys)) if self.path else None


def load_suite(named: Path | None = None, overrides: Overrides | None = None) -> Suite:
    """The suite with its cases. Without a suite file, `overrides` stands in for one."""
    suite = load_settings(named, overrides)
    if kind := suite.settings.kind:
        load: Callable[[Suite, Path], Suite] = pkgutil.resolve_name(kind.load)
        return load(suite, suite.root / getattr(suite.settings, kind.key))
    if not (sources := case_sources(suite)):
        raise UsageError(
            f'{suite.path.name}:1: "cases" is missing: name a file, folder or glob'
            if suite.path
            else "no backslide.yaml is in this folder or above. Run `backslide init`, or pass "
            "--suite, or pass --prompt, --model and --cases."
        )
    files = [read_case_file(suite.root, name, source) for name, source in sources.items()]
    suite = with_cases(suite, files)
    return replace(suite, notes=(*suite.notes, *notes_on(suite)), whole=not suite.overrides.cases)


def notes_on(suite: Suite) -> list[str]:
    """Notes on settings that have no effect. Raises a UsageError for a check that cannot fail."""
    cases = [case for case in suite.cases if not isinstance(suite.files[case.file], Fixture)]
    is_application = bool(suite.model and suite.model.is_application)
    return [*notes_on_unused(cases, suite.every_feature, suite.scope.used, is_application)]


def case_sources(suite: Suite, *, required: bool = True) -> dict[str, CaseSource | None]:
    """Each case file, with what the suite says of its columns. With `required`, all must exist."""
    flagged = [relative_name(path, suite.root) for path in suite.overrides.cases]
    own: dict[str, CaseSource | None] = {}
    for source in suite.settings.cases:
        patterns = filter(None, [source.file])
        named = find_case_files(suite.root, patterns, required=required and not flagged)
        for name in named if source.file or not suite.path else [suite.path.name]:
            own.setdefault(name, source)
    return {name: own.get(name) for name in find_case_files(suite.root, flagged)} or own


def load_settings(named: Path | None = None, overrides: Overrides | None = None) -> Suite:
    """The suite without its cases: the defaults, where there is no suite file."""
    overrides = overrides or Overrides()
    path = find_suite(named)
    if path and overrides.cases and not named and kind_of(path):
        path = None  # These cases are ours, and the flags stand in for a suite file.
    root = path.parent if path else Path.cwd()
    if path and (kind := kind_of(path)):
        data = Data(path.name, {kind.key: path.name}, line=0)
    elif path:
        data = read_data(path, relative_name(path, Path.cwd()))
    else:
        data = Data("flags", {}, line=0)
    settings = parse_settings(data)
    for index, module in enumerate(settings.checks):
        all_checks()  # Ours register first, so that a clash of names points to the user's module.
        try:
            import_object(module.removesuffix(".py").replace("/", "."), root)
        except UsageError as error:
            raise data.error(["checks", index], str(error)) from None
    check_severities(settings, data)
    if settings.kind:
        if twice := sorted(settings.model_fields_set & _OF_OTHER_KINDS):
            problem = f"the {settings.kind.key} config gives this, so leave it out here"
            raise data.error(twice[:1], f"{twice[0]}: {problem}")
    elif overrides.prompt:
        names = tuple(relative_name(prompt, root) for prompt in overrides.prompt)
        settings = settings.model_copy(update={"prompt": names})
    else:
        _check_prompts(settings, data, root)
    if overrides.concurrency:
        settings = settings.model_copy(update={"concurrency": overrides.concurrency})
    version = version_in(tree := Tree(root), settings, {}, overrides)
    scope = Scope(root, default_expect(root), settings.tool_results or {}, placed(version.shared))
    scope = replace(scope, judged=settings.judge.model is not None)
    scope = scope.under(data.at(["expect"], settings.expect))
    model = None if version.model is NO_MODEL else version.model
    return Suite(tree, path, settings, overrides, scope, model, version.shared)


def with_cases(suite: Suite, files: Sequence[CaseFile], *, required: bool = True) -> Suite:
    """The suite with the cases of these files. With `required`, there must be some."""
    for file in files:
        _check_prompts(file.settings, file.data, suite.root)
    settings = {file.data.name: file.settings for file in files}
    version = version_in(suite.tree, suite.settings, settings, suite.overrides)
    features, suite = (
        version.features,
        replace(suite, scope=replace(suite.scope, notes={}, used=set())),
    )
    cases: dict[str, Case] = {}
    notes: list[str] = []
    for file in files:
        name, own = file.data.name, file.settings
        feature = features.get(name, suite.shared)
        before = len(cases)
        if isinstance(own, Fixture):
            found = iter([own.case(file.data, suite.root, suite.settings.expect, notes)])
        else:
            found = file.cases(_scope_for(suite, file, feature))
        for case in _uniquely_named(file, found, cases):
            cases[case.id] = case
        if len(cases) == before:
            notes.append(f"{name} holds no cases.")
    if required and not cases:
        raise UsageError(f"{', '.join(file.data.name for file in files)}: there are no cases")
    if suite.shared.system and all(own.prompt is not None for own in settings.values()):
        used = {prompt.name for feature in features.values() for prompt in feature.system}
        names = dict.fromkeys(prompt.name for prompt in suite.shared.system)
        if unused := ", ".join(name for name in names if name not in used):
            problem = f"{unused} is used by no case: every case file names its own prompt."
            if suite.overrides.prompt:
                raise UsageError(problem)
            notes.append(problem)
    return replace(
        suite,
        model=suite.model or (None if version.model is NO_MODEL else version.model),
        files=settings,
        features=features,
        cases=tuple(cases.values()),
        notes=(*notes, *suite.scope.notes),
    )


def _scope_for(suite: Suite, file: CaseFile, feature: Feature) -> Scope:
    own, used = file.settings, placed(feature)
    variables = {**suite.settings.variables, **own.variables}
    scope = replace(
        suite.scope,
        tool_results={**suite.scope.tool_results, **(own.tool_results or {})},
        defaults={field_name(name): value for name, value in variables.items()},
        placed={*used, *suite.scope.placed},
        needs_query=needs_query(feature),
        for_application=bool(suite.model and suite.model.is_application),
    )
    params = Version("", suite.model or NO_MODEL).model_of(feature).params
    if "schema" not in suite.settings.expect and (schema := asked_schema(params)):
        scope = scope.under(Data("response_format", {"schema": schema}, line=0))
    return scope.under(file.data.at(["expect"], own.expect))


def _uniquely_named(
    file: CaseFile, found: Iterator[Case], seen: Mapping[str, Case]
) -> Iterator[Case]:
    """The file's cases. Identical ones with no id are numbered. An id given twice is an error."""
    repeats: Counter[str] = Counter()
    for index, case in enumerate(found):
        if case.id in seen and case.named:
            where = case.where if case.line else file.records[index].where()
            raise UsageError(
                f'{where}: the id "{case.id}" is already used at {seen[case.id].where}'
            )
        base = case.id
        while case.id in seen:
            repeats[base] += 1
            case = replace(case, id=f"{base}-{repeats[base] + 1}")
        yield case


def _check_prompts(settings: FeatureSettings, data: Data, root: Path) -> None:
    for key, names in (("prompt", settings.prompt), ("user_prompt", [settings.user_prompt])):
        for name in filter(None, names or ()):
            if not os.path.exists(root / path_of(name)):  # noqa: PTH110 (Path raises on a long name)
                problem = "there is no such file. Give a path from the suite file, not the text."
                raise data.error([key], f"{key}: {excerpt(name, 80)}: {problem}")
