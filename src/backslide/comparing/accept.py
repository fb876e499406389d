"""Chooses a comparison's findings, and turns them into exceptions."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from backslide.core.errors import UsageError
from backslide.core.grades import Severity
from backslide.drift.kinds import Drift
from backslide.drift.settings import DRIFT, HABIT
from backslide.engine.findings import gravest
from backslide.engine.waivers import as_reviewed
from backslide.results.comparison import Comparison, Entry
from backslide.suite.selection import matching

_MARGIN = 0.05
"""How far below the observed similarity to set the minimum, since wording varies."""


def chosen(result: Comparison, findings: Sequence[str], **filters: Sequence[str]) -> list[Entry]:
    """The regressions whose fields match every filter; also the flags, if asked for or gated."""
    entries = result.to_accept
    if findings or any(filters.values()):
        entries += [flag for flag in result.flags if flag not in entries]
    if not entries and result.measures and (over := result.measures.over_limit):
        raise UsageError(f"no exception clears a higher {over[0]}. Raise gate.{over[0]} instead.")
    if not entries:
        raise UsageError("the comparison found no regression, so there is nothing to accept")
    for field, patterns in filters.items():
        try:
            wanted = matching(field, patterns or ["*"], {getattr(e, field) for e in entries})
        except UsageError as error:
            raise UsageError(f"among the comparison's findings: {error}") from None
        entries = [entry for entry in entries if getattr(entry, field) in wanted]
    return _narrowed(list(_with_drift(entries)), findings) if findings else entries


def _narrowed(entries: Sequence[Entry], texts: Sequence[str]) -> list[Entry]:
    """Keep the findings whose message equals one of these texts, or else contains it."""
    messages, wanted = {f.message for entry in entries for f in entry.findings}, set()
    for text in texts:
        found = messages & {text} or {m for m in messages if text.lower() in m.lower()}
        if not found:
            raise UsageError(f'the comparison has no finding that says "{text}"')
        wanted |= found
    kept = ((e, tuple(f for f in e.findings if f.message in wanted)) for e in entries)
    return [replace(entry, findings=own, changes=()) for entry, own in kept if own]


def _with_drift(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Add each entry's drift, which would otherwise gate once its failed check is accepted."""
    done = {entry.case for entry in entries if entry.check == DRIFT}
    for entry in entries:
        yield entry
        clearable = entry.changes and entry.changes[0].severity is not Severity.CRITICAL
        if clearable and entry.case not in done:
            done.add(entry.case)
            yield replace(entry, check=DRIFT, findings=entry.changes)


def exceptions_for(
    entries: Sequence[Entry], level: Severity, scope: str | None, min_similarity: float | None
) -> Iterator[dict[str, object]]:
    """What each exception clears. `scope` is "case" or "category", if the reviewer chose by one.

    There is one for each category and check, or else for each set of cases that changed alike.
    A habit is accepted for the whole suite, unless there is a scope.
    """
    groups: dict[tuple[object, ...], list[Entry]] = defaultdict(list)
    habits: dict[tuple[tuple[str, ...], str | None], list[str]] = defaultdict(list)
    wide = scope == "category"
    for whole in _with_drift(entries):
        if names := tuple(f.message for f in whole.findings if f.cause == HABIT):
            habits[names, whole.category if wide else None].append(whole.case)
        if rest := tuple(f for f in whole.findings if f.cause != HABIT):
            entry = replace(whole, findings=rest)
            alike = entry.case if _is_rewritten(entry, level) else frozenset(_seen(entry, level))
            groups[entry.check, entry.category if wide else alike].append(entry)
    for (names, category), cases in habits.items():
        own = cases if scope == "case" else []
        yield {"check": DRIFT, "habits": names, "category": category, "cases": own}
    for group in groups.values():
        first, cases = group[0], list(dict.fromkeys(entry.case for entry in group))
        findings = tuple(dict.fromkeys(m for entry in group for m in _seen(entry, level)))
        by_reply = not wide and _is_rewritten(first, level)
        yield {
            "check": first.check,
            **({"category": first.category} if wide else {"cases": cases}),
            **({"reply": first.variant} if by_reply else {"findings": findings}),
            "min_similarity": _lowest(group, min_similarity) if first.check == DRIFT else None,
        }


def _seen(entry: Entry, level: Severity) -> list[str]:
    """The messages that tell this regression from another."""
    named = (f for f in gravest(entry.findings, level) if f.cause != Drift.SIMILARITY)
    return [as_reviewed(entry.check, finding) for finding in named]


def _is_rewritten(entry: Entry, level: Severity) -> bool:
    """Whether the reply changed so much that the exception must hold the reply itself."""
    causes = {finding.cause for finding in entry.findings if finding.rank >= level.rank}
    return entry.check == DRIFT and not causes.isdisjoint((Drift.SIMILARITY, Drift.UNREAD))


def _lowest(group: Sequence[Entry], given: float | None) -> float:
    least = min(group, key=lambda entry: entry.similarity or 0)
    seen = max(least.similarity or 0, 0)
    if given is not None and given > seen:
        raise UsageError(
            f"{least.case} has a similarity of {seen:g}, so --min-similarity {given:g} would not "
            "clear it"
        )
    return max(0, math.floor(100 * (seen - _MARGIN)) / 100) if given is None else given
