"""What a change does to the cases themselves: which it adds, removes or asks less of."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from backslide.cases.files import is_case_file, parse_case_file
from backslide.cases.fixtures import Fixture
from backslide.cases.scope import Reading
from backslide.cases.source import CaseSource
from backslide.checks.registry import all_checks
from backslide.checks.settings import as_list
from backslide.core.errors import UsageError
from backslide.core.files import Data, reading
from backslide.core.git import git_line
from backslide.core.hashes import digest
from backslide.core.types import Case
from backslide.prompts.requests import placed
from backslide.suite.git import Commit
from backslide.suite.load import Suite, case_sources
from backslide.text.words import some_of

Sources = Mapping[str, CaseSource | None]


@dataclass(frozen=True, slots=True)
class CaseChanges:
    added: frozenset[str] = frozenset()
    removed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def case_changes(suite: Suite, commit: Commit, old_suite: Any) -> CaseChanges:
    """`old_suite` is the suite file's value at the commit."""
    new_sources = case_sources(suite)
    try:
        old_sources = _old_sources(suite, commit, old_suite, new_sources)
        old_bytes = {name: commit.read_bytes(name) or b"" for name in old_sources}
        new_bytes = {name: _bytes(suite, name) for name in new_sources}
        old_expect = old_suite.get("expect") or {}
        if not old_bytes or (old_bytes, old_expect) == (new_bytes, suite.settings.expect):
            return CaseChanges()
        old = list(_as_written(suite, old_sources, old_bytes.__getitem__, old_expect))
        new = list(_as_written(suite, new_sources, new_bytes.__getitem__, suite.settings.expect))
    except (UsageError, ValueError, AttributeError) as error:
        return CaseChanges(notes=(f"New and removed cases are not told apart: {error}",))
    before, after = _by_name(old), _by_name(new)
    unknown_to_git = {
        name for name in new_sources if name not in old_sources and _is_outside(suite, name)
    }
    added = (case for case in new if not _twin(case, before) and case.file not in unknown_to_git)
    removed = tuple(case.id for case in old if not _twin(case, after)) if suite.whole else ()
    chosen = {case.id for case in suite.cases}
    kept = [(twin, case) for case in new if case.id in chosen and (twin := _twin(case, before))]
    notes = list(_loosened(kept))
    if removed:
        notes.append(f"This change removes {_listed(removed)}, so nothing tests that any more.")
    return CaseChanges(frozenset(case.id for case in added), removed, tuple(notes))


def _bytes(suite: Suite, name: str) -> bytes:
    with reading(name):
        return (suite.root / name).read_bytes()


def _is_outside(suite: Suite, name: str) -> bool:
    """Whether git could not hold this file, so that its cases are no part of any change."""
    return git_line(suite.root, "ls-files", "-co", "--exclude-standard", "--", name) is None


def _old_sources(suite: Suite, commit: Commit, old_suite: Any, today: Sources) -> Sources:
    if suite.overrides.cases:
        return {name: source for name, source in today.items() if commit.read_bytes(name)}
    found: dict[str, CaseSource | None] = {}
    for source in map(CaseSource.model_validate, as_list(old_suite.get("cases") or [])):
        pattern = source.file.removeprefix("./").rstrip("/")
        for name in commit.files_under(pattern.partition("*")[0].rpartition("/")[0] or "."):
            globbed = fnmatchcase(name, pattern) and name.count("/") == pattern.count("/")
            deep = "**" in pattern and fnmatchcase(name, pattern.replace("**/", "*"))
            if is_case_file(name) and (globbed or deep or name.startswith(f"{pattern}/")):
                found.setdefault(name, source)
    return found


def _as_written(
    suite: Suite, sources: Sources, read: Callable[[str], bytes], expect: Mapping[str, Any]
) -> Iterator[Case]:
    """The cases, each with the settings of its checks as they were typed."""
    nowhere, features = Data("", {}), suite.every_feature
    used = {*suite.scope.variables, *(name for feature in features for name in placed(feature))}
    scope = replace(suite.scope, expect={}, waiting=(), placed=used, as_written=True)
    scope = replace(scope, reading=Reading(used=set(suite.scope.reading.used)))
    fixtures = tuple(
        name.rpartition("/")[0] + "/" for name in sources if name.endswith("/expected.json")
    )
    for name, source in sources.items():
        if name.startswith(fixtures) and suite.fixtures:
            continue
        file = replace(parse_case_file(read(name), name), source=source)
        if not isinstance(file.settings, Fixture):
            own = scope.under(expect, nowhere, ()).under(file.settings.expect, nowhere, ())
            yield from file.cases(replace(own, needs_query=name not in suite.templated))


def _inputs(case: Case) -> str:
    asked = (case.query, case.messages, case.context, [turn.query for turn in case.turns])
    return digest(*asked, sorted(case.variables.items()))


def _by_name(cases: Iterable[Case]) -> dict[str, Case]:
    """By id, and by inputs, so that a case is known again when it is renamed or moved."""
    return {key: case for case in cases for key in (_inputs(case), case.id)}


def _twin(case: Case, others: Mapping[str, Case]) -> Case | None:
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
