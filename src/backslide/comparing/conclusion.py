"""Turns a screening whose suspects have been weighed into its result."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

from backslide.cases.files import relative_name
from backslide.comparing import excuses
from backslide.comparing.accept import stale_notes, suite_id, uses_of
from backslide.comparing.drifting import drift_notes
from backslide.comparing.limits import breaches, category_rates
from backslide.comparing.measures import measures_of
from backslide.comparing.rates import new_failures
from backslide.comparing.screening import Screening
from backslide.core.grades import Mode, Severity, Status
from backslide.core.policy import gates
from backslide.core.types import CheckResult, Reply
from backslide.drift.kinds import Drift
from backslide.drift.settings import DRIFT, HABIT
from backslide.engine.ledger import Line, LineKind
from backslide.results.comparison import ComparedCase, Comparison, Entry, Evidence, Habit, Shift
from backslide.results.given import inputs_of
from backslide.results.labels import compared_labels
from backslide.results.publish import stamp
from backslide.results.run import Cluster
from backslide.results.summary import Tallies
from backslide.results.triage import never_tested, triage
from backslide.stats.bet import Standing
from backslide.suite.baseline import Sides
from backslide.suite.settings import find_suite

_LISTS = {
    LineKind.FLAG: "flags",
    LineKind.RATED: "noise",
    LineKind.WAIVED: "accepted",
    LineKind.FIX: "fixes",
    LineKind.ALREADY_FAILING: "already_failing",
    LineKind.EXPIRED: "regressions",
    Standing.UNRESOLVED: "flags",
    Standing.NOISE: "noise",
    Standing.BORDERLINE: "borderline",
}
"""The field of the result that lists a line which did not regress, by its standing or its kind."""
_LONGEST_DIFF = 2000
"""Lines. difflib can be quadratic, and nobody reads further."""


def conclude(screening: Screening, sides: Sides | None, notes: Sequence[str]) -> Comparison:
    """Build the result. `sides` is None against saved replies, and no exception is then unused."""
    suite, cases, gate = screening.engine.suite, screening.cases, screening.settings.gate
    excuses.sort_old_failures(screening)
    if sides:
        excuses.doubt_what_was_shared(screening, sides.baseline)
    lists = _entries(screening)
    regressions, flags = lists["regressions"], lists["flags"]
    regressed = {entry.case for entry in regressions}
    unchecked = screening.gaps.cases - regressed
    checked = [case for case in cases if case.id not in unchecked]
    rates = category_rates(checked, screening.changed | regressed, regressions, flags, gate)
    rises = (lines[0].result.reason for _, lines in screening.rises.values())
    exceeded = (*breaches(rates, flags, gate), *rises)
    alone = {case.id for case in sides.not_compared} if sides else set()
    new_failing = new_failures(screening, sides.added, alone) if sides else ()
    gating = [entry.severity for entry in regressions if not excuses.is_tolerated(entry, gate)]
    gating += [Severity.HIGH] if new_failing else []
    uses = uses_of(screening, can_be_unused=bool(sides) and not screening.gaps.problems)
    notes = [*notes, *screening.notes, *drift_notes(screening), *stale_notes(uses)]
    standing = (s for s in screening.lines if s.regressed or s.kind is LineKind.EXPIRED)
    failures = [(line.case, _for_triage(line.result)) for line in standing]
    clusters = triage(failures, suite, sides.baseline if sides else None, live=bool(sides))
    tallies, is_named = _tallies(screening, alone), suite.path and suite.path != find_suite()
    return Comparison(
        **stamp(screening, "compare", cases, gating=gating, breaches=exceeded, notes=notes),
        **lists,
        total_tests=len(cases),
        regressions_found=len(regressed),
        regression_rate=len(regressed) / max(1, len(checked)),
        damage=screening.damage,
        grid=_grid(tallies, regressions, lists["fixes"]),
        categories=rates,
        breaches=exceeded,
        measures=measures_of(screening),
        rates=tuple(screening.rates),
        labels=compared_labels(map(screening.first, cases)),
        suite=relative_name(suite.path, Path.cwd()) if suite.path and is_named else "",
        suite_id=suite_id(suite),
        exceptions=uses,
        never_tested=never_tested(suite, tallies[1].by_mode),
        habits=tuple(screening.habits),
        unchecked_for_meaning=tuple(case.id for case in cases if case.id in screening.blind),
        clusters=_habits_first(clusters, screening.habits),
        new_failing=new_failing,
        compared=tuple(
            ComparedCase(c.id, c.category, c.query or c.user, *(t.passed[c.id] for t in tallies))
            for c in cases
        ),
        unchecked=tuple(case.id for case in cases if case.id in unchecked),
    )


def _entries(screening: Screening) -> dict[str, Any]:
    """Each line as an entry, by the name of its list."""
    broken = {line.case.id for line in screening.lines if line.regressed}
    lists: dict[str, list[Entry]] = {name: [] for name in _LISTS.values()}
    mask = screening.engine.redactor().text
    for line in screening.lines:
        name = "regressions" if line.regressed else _LISTS.get(line.bet.standing or line.kind)
        is_side_effect = line.kind is LineKind.FLAG and line.probe.check.paired
        if name is None or (is_side_effect and line.case.id in broken):
            continue
        if name in ("regressions", "flags"):
            line.note = line.note or screening.waivers.why_not(line.case, line.result)
        elif name == "noise" and line.kind is LineKind.RATED:
            line.note = "This check gates on its pass rate, and no fall was shown."
        if not (name in ("noise", "borderline") and line.behind):
            lists[name].append(_entry(screening, line, mask))
    lists["flags"].sort(key=lambda entry: -entry.severity.rank)
    return {name: tuple(entries) for name, entries in lists.items()}


def _entry(screening: Screening, line: Line, mask: Callable[[str], str]) -> Entry:
    """The replies are masked before they are diffed, since a diff can split a secret."""
    case, result, drift = line.case, line.result, screening.drift.get(line)
    baseline, variant = (mask(outcome.transcript) for outcome in line.pair)
    old, new = (outcome.reply or Reply("") for outcome in line.pair)
    changes = drift.findings if drift else ()
    return Entry(
        case=case.id,
        category=case.category,
        query=case.query or case.user,
        check=result.name,
        mode=result.mode,
        severity=result.severity,
        reason=result.reason,
        baseline=baseline,
        variant=variant,
        similarity=drift.score if drift else None,
        drift=tuple(dict.fromkeys(change.cause for change in changes)),
        changes=() if result.name == DRIFT else changes,
        note=line.note,
        diff=unified_diff(baseline, variant),
        findings=result.findings,
        evidence=Evidence.of(line.bet),
        file=case.file,
        line=case.line,
        given=inputs_of(screening.engine.suite, line.pair[1].case, new),
        baseline_calls=tuple(call.name for call in old.tool_calls),
        variant_calls=tuple(call.name for call in new.tool_calls),
    )


def unified_diff(baseline: str, variant: str) -> str:
    old, new = (text.split("\n")[:_LONGEST_DIFF] for text in (baseline, variant))
    return "\n".join(difflib.unified_diff(old, new, "baseline", "variant", lineterm="", n=2))


def _tallies(screening: Screening, alone: Set[str]) -> tuple[Tallies, Tallies]:
    """Both sides' first draws. A paired check fails only where its failure stood."""
    old, new = Tallies(), Tallies()
    stood = {
        (line.case.id, line.result.name): line.result
        for line in screening.lines
        if line.regressed or line.explained or line.kind is LineKind.WAIVED
        if gates(line.result, screening.level)
    }
    for case in screening.cases:
        baseline, variant = screening.first(case)
        is_blind = case.id in screening.blind and (case.id, DRIFT) not in stood
        agreed = [
            replace(result, status=Status.PASS)
            for name, result in screening.paired[case.id, 0].items()
            if case.id not in alone and not (is_blind and name == DRIFT)
        ]
        decided = [result for result in variant.checks if result.status is not Status.SKIP]
        others = [result for result in variant.checks if result.status is Status.SKIP] + agreed
        old.add(case.category, [] if case.id in alone else [*baseline.checks, *agreed], case.id)
        new.add(case.category, decided + [stood.get((case.id, r.name), r) for r in others], case.id)
    return old, new


def _for_triage(result: CheckResult) -> CheckResult:
    """Prepare drift for clustering: keep its gravest changes, with their kind as the cause."""
    if result.name != DRIFT:
        return result
    first, *rest = (finding for finding in result.findings if finding.severity is result.severity)
    cause = result.detail if first.cause == HABIT else Drift(first.cause).words
    return replace(result, findings=(replace(first, cause=cause), *rest), detail="")


def _habits_first(clusters: Sequence[Cluster], habits: Sequence[Habit]) -> tuple[Cluster, ...]:
    """Sort clusters by severity, with habits first within each severity."""
    places = {habit.summary: place for place, habit in enumerate(habits)}
    named = (replace(c, summary=c.cause) if c.cause in places else c for c in clusters)
    return tuple(sorted(named, key=lambda c: (-c.severity.rank, places.get(c.cause, len(places)))))


def _grid(
    tallies: tuple[Tallies, Tallies], regressions: Iterable[Entry], fixes: Iterable[Entry]
) -> tuple[Shift, ...]:
    def cases(entries: Iterable[Entry]) -> Counter[tuple[str, Mode]]:
        return Counter(key for key, _ in {((e.category, e.mode), e.case) for e in entries})

    old, new = ({(t.category, t.mode): (t.passed, t.checked) for t in s.grid} for s in tallies)
    worse, fixed, failing = cases(regressions), cases(fixes), tallies[1].failing
    return tuple(
        Shift(*k, *old.get(k, (0, 0)), *new.get(k, (0, 0)), worse[k], fixed[k], tuple(failing[k]))
        for k in sorted({*old, *new})
    )
