"""The two sides of a comparison: today's files, and a commit or a flag's overlay."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from backslide.cases.files import relative_name
from backslide.core.errors import UsageError
from backslide.core.git import top_level
from backslide.core.tree import Tree
from backslide.core.types import Case
from backslide.core.version import Feature, Version
from backslide.prompts.templates import syntax_of
from backslide.suite.changed_cases import case_changes
from backslide.suite.git import base_commit
from backslide.suite.load import CaseChanges, Suite
from backslide.suite.versions import load


@dataclass(frozen=True, slots=True)
class Sides:
    """Two versions, and the cases on which they are compared."""

    baseline: Version
    variant: Version
    cases: tuple[Case, ...]
    not_compared: tuple[Case, ...] = ()
    """The cases whose prompt is new. They have no baseline, and must pass their checks."""
    notes: tuple[str, ...] = ()
    added: frozenset[str] = frozenset()
    """The ids of the cases that the baseline's commit does not have."""
    removed: tuple[str, ...] = ()
    """The ids of the cases that only the baseline's commit has."""
    arguments: tuple[str, ...] = ()
    """The command's flags as they were typed, for a report to repeat."""

    @property
    def from_git(self) -> bool:
        return bool(self.baseline.tree and self.baseline.tree.sha)


def sides_of(
    suite: Suite, base: str | None = None, prompts: Sequence[Path] = (), model: str | None = None
) -> Sides:
    """The working tree and its baseline. `prompts` and `model` replace those parts of it."""
    new = suite.version
    old = load(suite, tree := _old_tree(suite, base, prompts, model))
    changes, notes = CaseChanges(), list(old.notes)
    if tree.sha:
        changes = case_changes(suite, tree)
        notes += [*_new_prompts(suite, old), *changes.notes]
        for case in {case.file: case for case in suite.cases}.values():
            _refuse_other_syntax(old.feature(case), new.feature(case))
    if prompts and not suite.other_kind:
        notes += _unreached_by_flag(suite, old)
        new = replace(new, label=_label([file.name for file in new.shared.system]) or new.label)
    elif not (prompts or model):
        notes += _untested_swap(suite)
    module = new.model.target.partition(":")[0]
    if old.model.code and new.model.provider == "python" and module in sys.modules:
        # What this process imported may be older than the files.
        options = {"python": sys.executable, **new.model.options}
        new = (
            new if module == "__main__" else replace(new, model=replace(new.model, options=options))
        )
    alone = tuple(case for case in suite.cases if (case.feature or case.file) in old.absent)
    todays = {case.feature or case.file: new.feature(case) for case in alone}
    return Sides(
        replace(old, features={**old.features, **todays}),
        new,
        suite.cases,
        alone,
        tuple(notes),
        changes.added.union(case.id for case in alone),
        changes.removed,
    )


def _old_tree(suite: Suite, base: str | None, prompts: Sequence[Path], model: str | None) -> Tree:
    if base and prompts:
        raise UsageError("--base and --baseline each name the old prompt; give one of them")
    swap = suite.overrides.swap
    needs_no_commit = prompts or model or (swap and not top_level(suite.root))
    tree = suite.tree if needs_no_commit and not base else base_commit(suite.tree, base)
    if swap:
        tree = tree.flagged({"swap": ()}, tree.label if tree.sha else "no swap")
    if prompts:
        names = tuple(relative_name(path, suite.root) for path in prompts)
        tree = tree.flagged({"prompt": names}, _label(names))
    if model:
        tree = tree.flagged({"model": model}, tree.label if base or prompts else "baseline model")
    return tree


def _label(prompts: Sequence[str]) -> str:
    return " + ".join(dict.fromkeys(Path(name).name for name in prompts))


def _new_prompts(suite: Suite, old: Version) -> Iterator[str]:
    if not old.absent:
        return
    problem = f"{', '.join(dict.fromkeys(old.absent.values()))} is not in {old.label}"
    if all(case.file in old.absent for case in suite.cases):
        raise UsageError(
            f"{problem}, so there is no baseline. Check a new prompt with `backslide run`, or "
            "name the prompt that it replaces with --baseline FILE."
        )
    yield f"{problem}, so its cases have no baseline, and are only checked."


def _unreached_by_flag(suite: Suite, old: Version) -> Iterator[str]:
    """A note on the case files that --baseline does not reach, as they name other prompts."""
    stand_ins = {file.name for file in old.shared.system}
    examples = {case.file: case for case in suite.cases}
    untouched = [
        name
        for name, case in examples.items()
        if stand_ins.isdisjoint(file.name for file in old.feature(case).system)
    ]
    problem = (
        f"--baseline stands in for the suite's prompt, which {', '.join(untouched)} does not use, "
        "so no change was tested there. Compare with a commit instead: --base REF."
    )
    if len(untouched) == len(examples):
        raise UsageError(problem)
    if untouched:
        yield problem


def _untested_swap(suite: Suite) -> Iterator[str]:
    own, used = suite.settings.model, suite.version.model.name
    if own and own.name != used:
        yield (
            f"--model puts {used} on both sides. To test it against the suite's model, add "
            f"--baseline-model {own.name}."
        )


def _refuse_other_syntax(old: Feature, new: Feature) -> None:
    """Refuse a prompt whose placeholder syntax changed, such as an f-string that lost its `f`."""
    for before, after in zip(old.listed, new.listed, strict=False):
        is_settled = after.template or after.fields or after.syntax
        if before.form != "source" or after.form != "source" or is_settled:
            continue
        was, now = "code" if before.fields else syntax_of(before).name, syntax_of(after).name
        if was != now and "none" not in (was, now):
            raise UsageError(
                f"{after.path}:{after.line()}: the placeholders of {after.key} are no longer "
                "written as they were, so the application may not fill them. Set `template: "
                f"{now}` if it does, or `template: none` to test the text as it stands."
            )
