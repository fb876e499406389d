"""Narrows a suite to some of its cases and modes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from backslide.checks.registry import all_checks
from backslide.core.errors import UsageError, unknown
from backslide.core.grades import Mode
from backslide.suite.load import Suite


def select(
    suite: Suite, ids: Sequence[str] = (), categories: Sequence[str] = (), modes: Sequence[str] = ()
) -> Suite:
    """The cases that match every filter. Ids and categories may hold `*` and `?`."""
    cases = suite.cases
    if ids:
        wanted = matching("case", ids, (case.id for case in suite.cases))
        cases = tuple(case for case in cases if case.id in wanted)
    if categories:
        wanted = matching("category", categories, (case.category for case in suite.cases))
        cases = tuple(case for case in cases if case.category in wanted)
    if modes:
        chosen = frozenset(map(Mode, matching("mode", modes, map(str, Mode))))
        suite = replace(suite, modes=chosen)
        checks = {name for name, check in all_checks().items() if check.mode in chosen}
        cases = tuple(case for case in cases if not checks.isdisjoint(case.expect))
    if not cases:
        raise UsageError("no case matches these filters, so nothing would be checked")
    return replace(suite, cases=cases, whole=suite.whole and not (ids or categories or modes))


def matching(kind: str, patterns: Sequence[str], names: Iterable[str]) -> set[str]:
    """The names that the patterns stand for. One that matches none is a UsageError."""
    known, found = set(names), set()
    for written in patterns:
        for pattern in [written] if written in known else map(str.strip, written.split(",")):
            exact = {pattern} & known
            if not (hits := exact or {n for n in known if fnmatchcase(n.lower(), pattern.lower())}):
                raise UsageError(unknown(kind, pattern, known))
            found |= hits
    return found
