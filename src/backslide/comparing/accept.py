"""Exceptions: finds the comparison to accept, records its findings, and says which are stale."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from backslide.cases.files import relative_name
from backslide.checks.registry import all_checks
from backslide.comparing.screening import Screening
from backslide.core.errors import UsageError
from backslide.core.files import read_data
from backslide.core.grades import Severity
from backslide.drift.kinds import Drift
from backslide.drift.settings import DRIFT, HABIT
from backslide.engine.probe import gravest
from backslide.engine.waivers import as_reviewed
from backslide.results.comparison import Comparison, Entry, WaiverUse
from backslide.results.history import parsed, stored
from backslide.store.database import Store
from backslide.store.runs import list_runs
from backslide.suite.git import checked_out
from backslide.suite.load import Suite, load_suite
from backslide.suite.secrets import todays_redactor
from backslide.suite.selection import matching
from backslide.suite.waivers import Waiver

_COMMANDS = ("compare", "blame")
_MARGIN = 0.05
"""How far below the observed similarity to set the minimum, since wording varies."""


def suite_id(suite: Suite) -> str:
    """The suite's path in its repository, which is the same on every machine."""
    return relative_name((suite.path or suite.root).resolve(), suite.tree.top)


def from_store(suite: Suite, run: str | None) -> Comparison | None:
    """The suite's comparison with this id or number, or else its latest."""
    with Store(suite.root, todays_redactor(suite.path)[0]) as store:
        for row in reversed(list_runs(store, _COMMANDS)):
            result = stored(store, row.id, Comparison)
            if run in (None, result.id, str(row.id)) and result.suite_id in ("", suite_id(suite)):
                return result
    if run:
        raise UsageError(
            f"--run: this suite has no stored comparison {run}. If it ran elsewhere, name its JSON "
            "result with --from."
        )
    return None


def from_file(suite: Suite, run: str | None, path: Path) -> Comparison:
    """The comparison that `--json` wrote."""
    redactor = todays_redactor(suite.path)[0]
    result = parsed(read_data(path).value, Comparison, str(path), redactor)
    if result.command not in _COMMANDS:
        raise UsageError(f"{path} is of `{result.command}`; only a comparison can be accepted")
    if run not in (None, result.id):
        raise UsageError(f"{path} is the result of comparison {result.id}, and not of {run}")
    if result.suite_id not in ("", suite_id(suite)):
        raise UsageError(f"{path} is of another suite, {result.suite_id}. Name it with --suite.")
    with suppress(UsageError):  # A suite that needs flags does not load.
        suite = load_suite(suite.path)
    known, files = {(c.file, c.id) for c in suite.cases}, {case.file for case in suite.cases}
    for entry in result.to_accept if result.tested else ():
        file, case = entry.file, entry.case
        if not ((file, case) in known if file in files else (suite.root / file).exists()):
            raise UsageError(f'{path} is of another suite: here, there is no "{case}" in {file}')
    return result


def refuse_other_branch(suite: Suite, result: Comparison) -> None:
    commit, _, branch = checked_out(suite.root)
    if result.branch and result.branch != branch and result.commit != commit:
        raise UsageError(
            f"the last comparison ran on the branch {result.branch}. Compare again here, or name "
            f"it with --run {result.id}."
        )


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


def uses_of(screening: Screening, *, can_be_unused: bool) -> tuple[WaiverUse, ...]:
    """Each exception's status. One is unused only if all that it could clear was compared."""
    waivers, suite = screening.waivers, screening.engine.suite
    ids = {case.id for case in screening.cases}
    whole = suite.whole and len(ids) == len(suite.cases)

    def status(item: Waiver) -> str:
        if item.expired or item.hash in waivers.used:
            return "expired" if item.expired else "used"
        tried = can_be_unused and (whole or (item.cases and ids.issuperset(item.cases)))
        return "unused" if tried and all_checks()[item.check].mode in suite.modes else "not tried"

    return tuple(
        WaiverUse(
            status=status(item),
            cases=item.cases,
            category=item.category,
            check=item.check,
            reason=item.reason,
            owner=item.owner,
            expires=item.expires.isoformat(),
            file=waivers.file.name,
            line=waivers.file.line(index),
            hash=item.hash,
        )
        for index, item in enumerate(waivers.file.items)
    )


def stale_notes(uses: Sequence[WaiverUse]) -> Iterator[str]:
    for status, words in (("expired", "expired"), ("unused", "unused, since it cleared nothing")):
        if stale := [use for use in uses if use.status == status]:
            first = stale[0]
            scope = first.category or ", ".join(first.cases[:3]) or "every case"
            more = f" (and {len(stale) - 1} more)" if len(stale) > 1 else ""
            yield (
                f"{first.file}:{first.line}: the exception for {first.check} on {scope} "
                f"({first.owner}, until {first.expires}) is {words}{more}. "
                "Remove with `backslide accept --prune`."
            )
