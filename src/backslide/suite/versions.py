"""Loads the version that any tree of files holds: a commit, a flag's overlay, or a trial of blame.

Prompts, tools, the model and an application's code are the tree's. The cases and their checks are
today's, whatever the tree.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from backslide.cases.files import parse_case_file, relative_name
from backslide.core.errors import UsageError
from backslide.core.files import DOCUMENTS
from backslide.core.providers import RUN_FROM_FILES
from backslide.core.tree import Tree
from backslide.core.version import ModelSpec, Version
from backslide.programs.checkout import checkout_of
from backslide.prompts.read import path_of
from backslide.prompts.requests import placed
from backslide.prompts.settings import FeatureSettings
from backslide.prompts.templates import strays
from backslide.suite.changed_cases import counterparts_in, suite_file_in
from backslide.suite.features import (
    FEATURE_KEYS,
    NO_MODEL,
    feature_from,
    inheriting,
    version_in,
)
from backslide.suite.load import Suite
from backslide.suite.sections.model import renamed
from backslide.suite.settings import SuiteSettings, parse_settings

S = TypeVar("S", bound=FeatureSettings)


def load(suite: Suite, tree: Tree, case_files: Collection[str] = ()) -> Version:
    """The suite's version in this tree. `case_files` limits it to those files' prompts."""
    if suite.other_kind:
        return suite.other_kind.load(tree)
    names = list(case_files or dict.fromkeys(case.file for case in suite.cases))
    notes: list[str] = []
    settings = _settings(suite, tree, notes)
    pairs = (
        counterparts_in(suite, tree) if any(_needs_old_cases(tree, name) for name in names) else []
    )
    renamed_from = {new.file: old.file for new, old in pairs if tree.read(new.file) is None}
    files = {}
    for name in names:
        own = _file_settings(suite, tree, name, renamed_from.get(name, name), notes)
        template = inheriting(suite.files[name], suite.settings).template
        files[name] = _with_template(own, settings, template, tree)
    settings = _with_template(settings, settings, suite.settings.template, tree)
    if old := tree.flags.get("prompt"):
        files = {name: _with_prompt(own, suite, old) for name, own in files.items()}
        settings = settings.model_copy(update={"prompt": old})
    version = version_in(tree, settings, files, suite.overrides)
    tools = {new.id: old.tools for new, old in pairs if old.tools != new.tools}
    model = _as_called_today(version.model, suite.version.model, tree)
    return replace(version, model=model, case_tools=tools, notes=tuple(notes))


def _settings(suite: Suite, tree: Tree, notes: list[str]) -> SuiteSettings:
    """Today's settings, with this tree's prompts, tools and model. Its other keys are not read."""
    if suite.path is None or tree.read(suite.path.name) == tree.today.read(suite.path.name):
        return suite.settings
    if (data := suite_file_in(suite, tree)) is None:
        notes.append(f"{suite.path.name} is not in {tree.label}: both sides use today's.")
        return suite.settings
    tested = (*FEATURE_KEYS, "model")
    own = parse_settings(replace(data, value={key: data.value.get(key) for key in tested}))
    values = {key: getattr(own, key) for key in tested}
    # Compare a --prompt with its old self if the tree has it, or else with the suite's prompt.
    flagged = suite.settings.prompt or () if suite.overrides.prompt else ()
    if flagged and (not own.prompt or all(tree.read(path_of(n)) is not None for n in flagged)):
        values["prompt"] = flagged
    return suite.settings.model_copy(update=values)


def _needs_old_cases(tree: Tree, name: str) -> bool:
    """Whether a case file may have been renamed, or its cases' own tools edited."""
    old, new = tree.read(name), tree.today.read(name) or b""
    return old is None or (old != new and b"tools" in old + new)


def _file_settings(
    suite: Suite, tree: Tree, name: str, old_name: str, notes: list[str]
) -> FeatureSettings:
    content = tree.read(old_name) if old_name.lower().endswith(DOCUMENTS) else None
    if content in (None, tree.today.read(name)) or suite.root / name == suite.path:
        return suite.files[name]
    try:
        return parse_case_file(content or b"", tree.shown(old_name)).settings
    except UsageError as error:
        if not tree.sha:
            raise
        # Otherwise the change that mends a case file could never be compared.
        notes.append(f"Both sides use the prompt list and tools of today's {name}: {error}")
        return suite.files[name]


def _with_template(own: S, suite: FeatureSettings, template: str | None, tree: Tree) -> S:
    """Give the old prompt today's `template`, if its placeholders are unreadable without it."""
    if own.template or suite.template or not template:
        return own
    with suppress(UsageError):
        feature = feature_from(inheriting(own, suite), tree)
        if placed(feature) and not strays(feature.files, placed(feature)):
            return own
    return own.model_copy(update={"template": template})


def _with_prompt(own: FeatureSettings, suite: Suite, old: Sequence[str]) -> FeatureSettings:
    """A case file's settings, with the suite's prompt in its list replaced by `old`."""
    listed, new = (
        [relative_name(suite.root / name, suite.root) for name in settings.prompt or ()]
        for settings in (own, suite.settings)
    )
    for at in range(len(listed)):
        if new and listed[at : at + len(new)] == new:
            return own.model_copy(update={"prompt": (*listed[:at], *old, *listed[at + len(new) :])})
    return own


def _as_called_today(model: ModelSpec, now: ModelSpec, tree: Tree) -> ModelSpec:
    """Give an old model today's timeouts, retries and interpreter, which are not under test."""
    model = now if model is NO_MODEL else model
    model = replace(
        model,
        timeout=now.timeout,
        retries=now.retries,
        fallback=now.fallback,
        requests_per_minute=now.requests_per_minute,
        price=now.price if model.name == now.name else model.price,
    )
    if (model.provider, model.base_url) == (now.provider, now.base_url):
        model = replace(model, api_key_env=now.api_key_env)  # The old variable may be gone.
    if name := tree.flags.get("model"):
        model = renamed(model, name)
    if model.provider in RUN_FROM_FILES:
        options = now.options if model.provider == now.provider else model.options
        # Each side is built as its own commit says, if that says how.
        own = {"setup": model.options["setup"]} if "setup" in model.options else {}
        model = replace(model, options={**options, **own})
        checkout = checkout_of(tree, model)
        model = replace(model, code=checkout if checkout.differs else None)
    return model
