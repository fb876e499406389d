"""The suite that `docs` and `admit` run: fixtures alone, with or without a suite file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from backslide.cases.files import (
    CaseFile,
    find_case_files,
    read_case_file,
    relative_name,
)
from backslide.cases.fixtures import Fixture
from backslide.core.errors import UsageError
from backslide.core.files import Data
from backslide.core.grades import Mode
from backslide.core.names import SUITE_NAMES
from backslide.core.validation import validating
from backslide.core.version import Feature, ModelSpec
from backslide.drafting.environment import drafting_model, with_provider, with_temperature
from backslide.drafting.fixtures import EXPECTED
from backslide.drafting.settings import DocsSettings
from backslide.suite.load import Suite, load_settings, with_cases
from backslide.suite.settings import Overrides

_USUAL_FOLDER = "fixtures"
_UNTESTED_IN_DOCS = (Mode.TOOLS, Mode.LEAKAGE, Mode.SAFETY)


def load_fixtures(
    folder: Path | None, named: Path | None, overrides: Overrides, flags: dict[str, Any]
) -> Suite:
    """The suite of the fixtures in `folder`. `flags` stand in for keys of the `docs` section."""
    if folder and not folder.is_dir():
        raise UsageError(f"{folder}: there is no such folder of fixtures")
    if folder and not named and any((folder / name).is_file() for name in SUITE_NAMES):
        named = folder
    suite = load_settings(named, replace(overrides, model=None))
    root, settings = suite.root, suite.settings
    own = _fixture_files(root, settings.case_patterns)
    if folder or not own:
        usual = root / _USUAL_FOLDER if (root / _USUAL_FOLDER).is_dir() else Path.cwd()
        files = _fixture_files(root, [relative_name(folder or usual, root)])
    else:
        files = own
    if not files:
        raise UsageError(
            f"{folder or 'this folder'}: there are no fixtures. A fixture is a folder with source/ "
            f"and {EXPECTED}. Name the folder that holds them, or run `backslide init --docs`."
        )
    changes: dict[str, Any] = {
        "docs": _with_flags(settings.section(DocsSettings), flags),
        "not_applicable": (*settings.not_applicable, *_UNTESTED_IN_DOCS),
    }
    if settings.cases and not own:
        # This suite tests something else, so its prompt and its checks are not for drafts.
        changes |= {"expect": {}, "severity": {}, "user_prompt": None, "tools": None}
        changes["prompt"] = settings.prompt if overrides.prompt else None
        suite = replace(suite, shared=Feature(suite.shared.system if overrides.prompt else ()))
    suite = with_cases(replace(suite, settings=settings.model_copy(update=changes)), files)
    model = drafting_model(suite.settings, overrides.model, overrides.base_url)
    return replace(suite, overrides=overrides, model=model)


def candidates(suite: Suite, names: Sequence[str]) -> list[ModelSpec]:
    """The models of these names, or else those of `docs.candidates`, or else the suite's one."""
    docs, listed = suite.settings.section(DocsSettings), dict[str, ModelSpec | None]()
    for settings in docs.candidates:
        if settings.name in listed:
            raise UsageError(f"docs.candidates: {settings.name} is listed twice")
        # A bare name is reached as --model would reach it.
        bare = settings.model_fields_set == {"name"}
        listed[settings.name] = None if bare else with_temperature(settings.spec, docs)
    models = [
        listed.get(name) or drafting_model(suite.settings, name, suite.overrides.base_url)
        for name in dict.fromkeys(map(with_provider, names)) or listed
    ]
    return [model for model in models or [suite.model] if model]


def _fixture_files(root: Path, patterns: Sequence[str]) -> list[CaseFile]:
    names = find_case_files(root, patterns, required=False)
    files = (read_case_file(root, name) for name in names if Path(name).name == EXPECTED)
    return [file for file in files if isinstance(file.settings, Fixture)]


def _with_flags(docs: DocsSettings, flags: dict[str, Any]) -> DocsSettings:
    given = {key: value for key, value in flags.items() if value is not None}
    with validating(Data("flags", given, line=0)):
        checked = DocsSettings.model_validate(given)
    return docs.model_copy(update={key: getattr(checked, key) for key in given})
