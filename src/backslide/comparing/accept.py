"""Turns the regressions of a comparison into exceptions, and finds those that can go."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from backslide.core.errors import UsageError
from backslide.core.files import read_text
from backslide.core.grades import Severity
from backslide.core.jsontext import JsonError, parse_json
from backslide.core.redact import Redactor
from backslide.drift.kinds import Change
from backslide.drift.settings import DRIFT, HABIT
from backslide.engine.findings import gravest
from backslide.engine.waivers import as_reviewed
from backslide.results.comparison import Comparison, Entry
from backslide.results.history import parsed, stored
from backslide.store.database import Store
from backslide.store.runs import list_runs
from backslide.suite.selection import matching
from backslide.suite.waivers import Waiver

_COMMANDS = ("compare", "blame")
_MARGIN = 0.05
"""Below the similarity that was seen, since the model will word the same reply differently."""


@dataclass(frozen=True, slots=True)
class Terms:
    """What the reviewer says of a change."""

    reason: str
    owner: str
    expires: date
    min_similarity: float | None = None


def last_comparison(store: Store) -> Comparison | None:
    runs = list_runs(store, _COMMANDS)
    return stored(store, runs[-1].id, Comparison) if runs else None


def comparison_in(path: Path, redactor: Redactor | None) -> Comparison:
    """The comparison that `--json` wrote."""
    try:
        document = parse_json(read_text(path, str(path)))
    except JsonError as error:
        raise UsageError(f"{path}: invalid JSON: {error}") from None
    result = parsed(document, Comparison, str(path), redactor)
    if result.command not in _COMMANDS:
        raise UsageError(f"{path} is of `{result.command}`; only a comparison can be accepted")
    return result


def chosen(
    result: Comparison, cases: Sequence[str], categories: Sequence[str], checks: Sequence[str]
) -> list[Entry]:
    """The regressions that match every filter; also the flags, if they were asked for or gated."""
    entries = result.to_accept
    if cases or categories or checks:
        entries += [flag for flag in result.flags if flag not in entries]
    if not entries and result.measures and (over := result.measures.over_limit):
        raise UsageError(f"no exception clears a higher {over[0]}. Raise gate.{over[0]} instead.")
    if not entries:
        raise UsageError("the last comparison found no regression, so there is nothing to accept")
    for field, patterns in (("case", cases), ("category", categories), ("check", checks)):
        if patterns:
            try:
                wanted = matching(field, patterns, {getattr(entry, field) for entry in entries})
            except UsageError as error:
                raise UsageError(f"among the last comparison's findings: {error}") from None
            entries = [entry for entry in entries if getattr(entry, field) in wanted]
    return entries


def waivers_for(
    entries: Sequence[Entry], terms: Terms, level: Severity, *, by_category: bool, by_case: bool
) -> list[Waiver]:
    """One for each category and check, or else for each set of cases that changed alike."""
    groups: dict[tuple[object, ...], list[Entry]] = defaultdict(list)
    habits: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for whole in _with_their_drift(entries):
        rest = tuple(finding for finding in whole.findings if finding.cause != HABIT)
        if len(rest) < len(whole.findings):
            habits[tuple(f.message for f in whole.findings if f.cause == HABIT)].append(whole)
        if not (entry := replace(whole, findings=rest)).findings:
            continue
        alike = frozenset(_reviewed(entry, level))
        key = entry.category if by_category else entry.case if _rewritten(entry, level) else alike
        groups[entry.check, key].append(entry)
    named = [
        Waiver(
            cases=tuple(entry.case for entry in group) if by_case else (),
            category=category,
            check=DRIFT,
            habits=names,
            **{name: getattr(terms, name) for name in ("reason", "owner", "expires")},
        )
        for names, group in habits.items()
        for category in {entry.category if by_category else None for entry in group}
    ]
    return [*named, *(_exception(group, terms, level, by_category) for group in groups.values())]


def of_habits(entries: Sequence[Entry], names: Sequence[str]) -> list[Entry]:
    """The entries, with only those of their habits in whose names one of these stands."""
    narrowed = []
    for entry in entries:
        habits = (f for f in (*entry.findings, *entry.changes) if f.cause == HABIT)
        if found := tuple(f for f in habits if any(n.lower() in f.message.lower() for n in names)):
            narrowed.append(replace(entry, check=DRIFT, findings=found, changes=()))
    if not narrowed:
        raise UsageError(f"the last comparison found no habit that names {' or '.join(names)}")
    return narrowed


def prunable(items: Sequence[Waiver], result: Comparison | None) -> dict[int, str]:
    """Why each can go, by index. One that was edited since the comparison may be of use."""
    unused = {use.hash for use in result.exceptions if use.status == "unused"} if result else set()
    return {
        index: "expired" if item.expired else "unused"
        for index, item in enumerate(items)
        if item.expired or item.hash in unused
    }


def _with_their_drift(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Drift that came with a failed check was reviewed with it, and would stand out without it."""
    done = {entry.case for entry in entries if entry.check == DRIFT}
    for entry in entries:
        yield entry
        clearable = entry.changes and entry.changes[0].severity is not Severity.CRITICAL
        if clearable and entry.case not in done:
            done.add(entry.case)
            yield replace(entry, check=DRIFT, findings=entry.changes)


def _reviewed(entry: Entry, level: Severity) -> list[str]:
    """The messages that tell this regression from another."""
    named = (f for f in gravest(entry.findings, level) if f.cause != Change.SIMILARITY)
    return [as_reviewed(entry.check, finding) for finding in named]


def _rewritten(entry: Entry, level: Severity) -> bool:
    """Whether drift is such that only the reply itself can say what was reviewed."""
    causes = {finding.cause for finding in entry.findings if finding.rank >= level.rank}
    return entry.check == DRIFT and not causes.isdisjoint((Change.SIMILARITY, Change.UNREAD))


def _exception(group: Sequence[Entry], terms: Terms, level: Severity, wide: bool) -> Waiver:
    first = group[0]
    findings = tuple(dict.fromkeys(m for entry in group for m in _reviewed(entry, level)))
    reply = first.variant if not wide and _rewritten(first, level) else None
    return Waiver(
        cases=() if wide else tuple(dict.fromkeys(entry.case for entry in group)),
        category=first.category if wide else None,
        check=first.check,
        reason=terms.reason,
        owner=terms.owner,
        expires=terms.expires,
        findings=findings if reply is None else None,
        min_similarity=_lowest(group, terms.min_similarity) if first.check == DRIFT else None,
        reply=reply,
    )


def _lowest(group: Sequence[Entry], given: float | None) -> float:
    least = min(group, key=lambda entry: entry.similarity or 0)
    seen = max(least.similarity or 0, 0)
    if given is not None and given > seen:
        raise UsageError(
            f"{least.case} has a similarity of {seen:g}, so --min-similarity {given:g} would not "
            "clear it"
        )
    return max(0, math.floor(100 * (seen - _MARGIN)) / 100) if given is None else given
