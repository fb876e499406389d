"""The old side of a comparison: from a git ref, other prompt files or another model."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from backslide.cases.files import parse_case_file, relative_name
from backslide.core.errors import UsageError
from backslide.core.files import DOCUMENTS, Data, parse_data
from backslide.core.providers import RUN_FROM_FILES
from backslide.core.types import Case
from backslide.core.version import Feature, PromptFile, Version
from backslide.programs.trees import Checkout, committed_tree
from backslide.prompts.read import Absent, Read, path_of
from backslide.prompts.requests import placed, stray_placeholders
from backslide.prompts.settings import FeatureSettings
from backslide.prompts.templates import syntax_of
from backslide.suite.changed_cases import CaseChanges, case_changes
from backslide.suite.features import feature_from, inheriting, working_files
from backslide.suite.git import Commit, base_commit
from backslide.suite.load import Suite, feature_for, model_of, prompts_model
from backslide.suite.sections.model import renamed
from backslide.suite.settings import SuiteSettings, parse_settings


@dataclass(frozen=True, slots=True)
class Sides:
    """Two versions, and the cases on which they can be compared."""

    baseline: Version
    variant: Version
    cases: tuple[Case, ...]
    not_compared: tuple[Case, ...] = ()
    """Cases whose prompt is new, so that they have no baseline."""
    notes: tuple[str, ...] = ()
    added: frozenset[str] = frozenset()
    """The ids of the cases that the baseline's commit does not have."""
    removed: tuple[str, ...] = ()
    """The ids of the cases that only the baseline's commit has."""
    from_git: bool = False
    tree: Checkout | None = None
    """The baseline's files, where it runs from them and they differ."""
    translate: Callable[[Checkout | None], Version] | None = None
    """For another tool's suite: the version that any tree of files holds."""
    model_by_flag: bool = False


def sides_of(
    suite: Suite, base: str | None = None, prompts: Sequence[Path] = (), model: str | None = None
) -> Sides:
    """The working tree and its baseline. `prompts` and `model` replace those parts of it."""
    variant = suite.version
    if base and prompts:
        raise UsageError("--base and --baseline each name the old prompt; give one of them")
    if suite.own_sides:
        translated: Sides = suite.own_sides(suite, base, prompts, model)
        return translated
    if prompts:
        sides = _from_files(suite, [relative_name(path, suite.root) for path in prompts])
    elif base or not model:
        sides = _from_git(suite, base_commit(suite.root, base))
    else:
        sides = Sides(variant, variant, suite.cases)
    if model:
        label = sides.baseline.label if base or prompts else "baseline model"
        old = replace(sides.baseline, label=label, model=renamed(sides.baseline.model, model))
        return replace(sides, baseline=old, model_by_flag=True)
    return sides if prompts else replace(sides, notes=(*sides.notes, *_untested_swap(suite)))


def _untested_swap(suite: Suite) -> Iterator[str]:
    own, used = suite.settings.model, suite.version.model.name
    if own and own.name != used:
        yield (
            f"--model puts {used} on both sides. To test it against the suite's model, add "
            f"--baseline-model {own.name}."
        )


def _from_files(suite: Suite, names: Sequence[str]) -> Sides:
    """The old files stand in for the suite's prompt, also where a feature's list includes it."""
    settings = FeatureSettings(prompt=tuple(names), template=suite.settings.template)
    settings = settings.model_copy(update={"tools": suite.settings.tools})
    old = feature_from(settings, working_files(suite.root), suite.root).system
    new = suite.shared.system
    features, untouched = dict(suite.features), []
    for name in dict.fromkeys(case.file for case in suite.cases):
        feature = features.get(name, suite.shared)
        own = feature.system
        at = next((i for i in range(len(own)) if new and own[i : i + len(new)] == new), None)
        if at is not None:
            feature = replace(feature, system=(*own[:at], *old, *own[at + len(new) :]))
        elif suite.files[name].prompt is None:
            feature = replace(feature, system=old)
        else:
            untouched.append(name)
        if name in features or name in untouched:
            features[name] = feature
    problem = (
        f"--baseline stands in for the suite's prompt, which {', '.join(untouched)} does not use, "
        "so no change was tested there. Compare with a commit instead: --base REF."
    )
    if all(case.file in untouched for case in suite.cases):
        raise UsageError(problem)
    model = suite.version.model
    return Sides(
        Version(_label(old), model, replace(suite.shared, system=old), features),
        replace(suite.version, label=_label(new) or suite.version.label),
        suite.cases,
        notes=(problem,) if untouched else (),
    )


def _label(prompts: Sequence[PromptFile]) -> str:
    return " + ".join({Path(prompt.name).name: 0 for prompt in prompts})


def _from_git(suite: Suite, commit: Commit) -> Sides:
    notes: list[str] = []
    written = _old_suite(suite, commit, notes)
    settings, read = _old_settings(suite, commit, written), cache(commit.read)
    features, new = {}, {}
    for name in dict.fromkeys(case.file for case in suite.cases):
        own = inheriting(_old_file_settings(suite, commit, name, notes), settings)
        template = inheriting(suite.files[name], suite.settings).template
        try:
            features[name] = feature_for(
                suite.files[name], _old_feature(own, template, read, suite)
            )
            _refuse_other_syntax(features[name], suite.feature_of(name))
        except Absent as missing:
            new[name] = missing.name
    if new:
        problem = f"{', '.join(dict.fromkeys(new.values()))} is not in {commit.label}"
        if not features:
            raise UsageError(
                f"{problem}, so there is no baseline. Check a new prompt with `backslide run`, or "
                "name the prompt that it replaces with --baseline FILE."
            )
        notes.append(
            f"{problem}, so the cases of {', '.join(new)} have no baseline and were not "
            "compared. Check them with `backslide run`."
        )
    try:
        shared = _old_feature(settings, suite.settings.template, read, suite)
    except Absent:
        shared = Feature()
    variant = suite.version
    model = model_of(settings, suite.overrides) or prompts_model(shared, suite.overrides)
    model = model or variant.model
    now = variant.model
    # How patiently to call is no part of what is tested, so today's settings serve both sides.
    model = replace(model, timeout=now.timeout, retries=now.retries, fallback=now.fallback)
    model = replace(
        model,
        requests_per_minute=now.requests_per_minute,
        price=now.price if model.name == now.name else model.price,
    )
    if (model.provider, model.base_url) == (now.provider, now.base_url):
        model = replace(model, api_key_env=now.api_key_env)  # The old variable may be gone.
    own_features = {name: feature for name, feature in features.items() if feature != shared}
    changes = case_changes(suite, commit, written.value) if written else CaseChanges()
    if model.provider in RUN_FROM_FILES:
        # The interpreter is this machine's, and no part of the change.
        tree = committed_tree(suite.root, commit.sha, commit.label)
        model = replace(model, code=tree, options=now.options)
        module = now.target.partition(":")[0]
        if tree and now.provider == "python" and module in sys.modules.keys() - {"__main__"}:
            # What this process imported may be older than the files.
            apart = replace(now, options={"python": sys.executable, **now.options})
            variant = replace(variant, model=apart)
    return Sides(
        Version(commit.label, model, shared, own_features),
        variant,
        tuple(case for case in suite.cases if case.file not in new),
        tuple(case for case in suite.cases if case.file in new),
        (*notes, *changes.notes),
        changes.added,
        changes.removed,
        from_git=True,
        tree=model.code,
    )


def _old_feature(own: FeatureSettings, template: str | None, read: Read, suite: Suite) -> Feature:
    """A `template` that the change adds serves the old prompt too, if that cannot do without it."""
    feature = feature_from(own, read, suite.root)
    if own.template or not template:
        return feature
    with suppress(UsageError):
        if not stray_placeholders(feature.files, placed(feature)) and placed(feature):
            return feature
    return feature_from(own.model_copy(update={"template": template}), read, suite.root)


def _refuse_other_syntax(old: Feature, new: Feature) -> None:
    """An f-string that has lost its `f` looks like a template, and would be filled as before."""
    for before, after in zip(old.listed, new.listed, strict=False):
        if before.form != "source" or after.form != "source" or after.template or after.fields:
            continue
        was, now = "code" if before.fields else syntax_of(before), syntax_of(after)
        if was != now and "none" not in (was, now):
            raise UsageError(
                f"{after.path}:{after.line()}: the placeholders of {after.key} are no longer "
                "written as they were, so the application may not fill them. Set `template: "
                f"{now}` if it does, or `template: none` to test the text as it stands."
            )


def _old_suite(suite: Suite, commit: Commit, notes: list[str]) -> Data | None:
    if suite.path is None:
        return None
    if (text := commit.read(suite.path.name)) is None:
        notes.append(f"{suite.path.name} is not in {commit.label}: both sides use today's.")
        return None
    return parse_data(text, f"{commit.label}:{suite.path.name}")


def _old_settings(suite: Suite, commit: Commit, data: Data | None) -> SuiteSettings:
    if data is None:
        return suite.settings
    if isinstance(data.value, dict):
        # Only what makes the version is read, so that a mistake elsewhere in it does no harm.
        tested = ("prompt", "user_prompt", "template", "tools", "model")
        data = replace(data, value={key: data.value.get(key) for key in tested})
    settings = parse_settings(data)
    # A --prompt that the commit holds is compared with its own past; another, with the suite's.
    if suite.overrides.prompt:
        names = suite.settings.prompt or ()
        if not settings.prompt or all(commit.read(path_of(name)) is not None for name in names):
            return settings.model_copy(update={"prompt": names})
    return settings


def _old_file_settings(
    suite: Suite, commit: Commit, name: str, notes: list[str]
) -> FeatureSettings:
    content = commit.read_bytes(name) if name.lower().endswith(DOCUMENTS) else None
    if content is None:
        return suite.files[name]
    try:
        return parse_case_file(content, f"{commit.label}:{name}").settings
    except UsageError as error:
        # Otherwise the change that mends a case file could never be compared.
        notes.append(f"Both sides use the prompt list and tools of today's {name}: {error}")
        return suite.files[name]
