"""What a change does to the cases themselves: which it adds, removes or asks less of."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from backslide.cases.fields import CaseSource
from backslide.cases.files import is_case_file, parse_case_file
from backslide.cases.fixtures import Fixture
from backslide.checks.registry import all_checks
from backslide.checks.settings import as_list
from backslide.core.errors import UsageError
from backslide.core.files import Data, parse_data
from backslide.core.git import git_line
from backslide.core.hashes import digest
from backslide.core.tree import Tree
from backslide.core.types import Case
from backslide.prompts.requests import placed
from backslide.suite.load import CaseChanges, Suite, case_sources
from backslide.text.words import some_of

Sources = Mapping[str, CaseSource | None]


def case_changes(suite: Suite, tree: Tree) -> CaseChanges:
    """What today's cases add to a commit's, remove from them, and ask less of."""
    if suite.other_kind:
        return suite.other_kind.case_changes(suite, tree)
    try:
        old, new = _both_sides(suite, tree)
    except (UsageError, ValueError, AttributeError) as error:
        return CaseChanges(notes=(f"New and removed cases could not be listed: {error}",))
    before, after = _by_name(old), _by_name(new)
    files = {case.file for case in new} - {case.file for case in old}
    unknown_to_git = {name for name in files if _is_outside(suite, name)}
    added = (
        case for case in new if not _counterpart(case, before) and case.file not in unknown_to_git
    )
    removed = tuple(case.id for case in old if not _counterpart(case, after)) if suite.whole else ()
    chosen = {case.id for case in suite.cases}
    kept = [
        (other, case) for case in new if case.id in chosen and (other := _counterpart(case, before))
    ]
    notes = list(_loosened(kept))
    if removed:
        notes.append(f"This change removes {_listed(removed)}, so nothing tests that any more.")
    return CaseChanges(frozenset(case.id for case in added), removed, tuple(notes))


def counterparts_in(suite: Suite, tree: Tree) -> list[tuple[Case, Case]]:
    """Pair each of today's cases with the same case as another tree has it, if it has it."""
    try:
        old, new = _both_sides(suite, tree)
    except (UsageError, ValueError, AttributeError):
        return []  # `case_changes` says why.
    before = _by_name(old)
    return [(case, other) for case in new if (other := _counterpart(case, before))]


def suite_file_in(suite: Suite, tree: Tree) -> Data | None:
    if suite.path is None or (text := tree.text(suite.path.name)) is None:
        return None
    data = parse_data(text, tree.shown(suite.path.name))
    if not isinstance(data.value, dict):
        raise data.error((), "a suite file is a mapping")
    return data


def _both_sides(suite: Suite, tree: Tree) -> tuple[list[Case], list[Case]]:
    """The tree's cases and today's, as they are written. Both are empty if nothing differs."""
    if (written := suite_file_in(suite, tree)) is None and suite.path:
        return [], []
    old_suite = written.value if written else {}
    new_sources = case_sources(suite)
    old_sources = _old_sources(suite, tree, old_suite, new_sources)
    old_bytes = {name: tree.read(name) for name in old_sources}
    new_bytes = {name: suite.tree.read(name) for name in new_sources}
    old_expect = old_suite.get("expect") or {}
    if not old_bytes or (old_bytes, old_expect) == (new_bytes, suite.settings.expect):
        return [], []
    old = _as_written(suite, tree, old_sources, old_expect)
    return list(old), list(_as_written(suite, suite.tree, new_sources, suite.settings.expect))


def _is_outside(suite: Suite, name: str) -> bool:
    """Whether this file is ignored or outside the repository. Its cases are then never new."""
    return git_line(suite.root, "ls-files", "-co", "--exclude-standard", "--", name) is None


def _old_sources(suite: Suite, tree: Tree, old_suite: Any, today: Sources) -> Sources:
    if suite.overrides.cases:
        return {name: source for name, source in today.items() if tree.read(name)}
    found: dict[str, CaseSource | None] = {}
    for source in map(CaseSource.model_validate, as_list(old_suite.get("cases") or [])):
        if not source.file and suite.path:
            found[suite.path.name] = source
            continue
        for name in filter(is_case_file, tree.glob(source.file) + tree.glob(f"{source.file}/**")):
            found.setdefault(name, source)
    return found


def _as_written(suite: Suite, tree: Tree, sources: Sources, expect: Any) -> Iterator[Case]:
    """The cases, each with the settings of its checks as they were typed."""
    variables = suite.scope.variables.union(*map(placed, suite.every_feature))
    scope = replace(suite.scope, expect={}, unfilled=(), placed=variables, as_written=True)
    scope = replace(scope, notes={}, used=set(scope.used)).under(Data("", expect))
    fixtures = tuple(
        name.rpartition("/")[0] + "/" for name in sources if name.endswith("/expected.json")
    )
    for name, source in sources.items():
        if name.startswith(fixtures) and suite.fixtures:
            continue
        file = parse_case_file(tree.read(name) or b"", name, source)
        if not isinstance(file.settings, Fixture):
            own = scope.under(Data("", file.settings.expect))
            yield from file.cases(replace(own, needs_query=name not in suite.templated))


def _inputs(case: Case) -> str:
    asked = (case.query, case.messages, case.context, [turn.query for turn in case.turns])
    return digest(*asked, sorted(case.variables.items()))


def _by_name(cases: Iterable[Case]) -> dict[str, Case]:
    """Index cases by id and by inputs, so that one is still found after it is renamed or moved."""
    return {key: case for case in cases for key in (_inputs(case), case.id)}


def _counterpart(case: Case, others: Mapping[str, Case]) -> Case | None:
    return others.get(case.id) or others.get(_inputs(case))


def _loosened(pairs: Iterable[tuple[Case, Case]]) -> Iterator[str]:
    by_check: dict[str, list[str]] = {}
    for old, new in pairs:
        for name in {**old.expect, **new.expect}:
            usual = name in all_checks() and all_checks()[name].default
            if _asks_less(name, old.expect.get(name, usual), new.expect.get(name, usual)):
                by_check.setdefault(name, []).append(new.id)
    for name, ids in by_check.items():
        yield f"This change loosens or rewrites `{name}` for {_listed(ids)}, on both sides."


def _asks_less(check: str, old: Any, new: Any) -> bool:
    if old is False or old == new:
        return False
    if check.startswith(("min_", "max_")) and new is not False:
        old, new = (float(str(limit).strip("$s ")) for limit in (old, new))
        return bool(new < old if check.startswith("min_") else new > old)
    adds_up = check in all_checks() and all_checks()[check].adds_up
    return not (adds_up and all(item in as_list(new) for item in as_list(old)))


def _listed(ids: Iterable[str]) -> str:
    names = list(ids)
    return f"the cases {some_of(names)}" if len(names) > 1 else f"the case {names[0]}"
