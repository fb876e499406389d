"""Turns a screening whose suspects have been weighed into its result."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from backslide.cases.files import relative_name
from backslide.comparing import excuses
from backslide.comparing.drifting import drift_notes
from backslide.comparing.entries import entry_for
from backslide.comparing.limits import breaches, category_rates
from backslide.comparing.measures import measures_of
from backslide.comparing.rates import excused_new_rows
from backslide.comparing.reviewed import suite_id
from backslide.comparing.screening import Screening
from backslide.comparing.waivers import stale_notes, uses_of
from backslide.core.grades import Mode, Severity, Status
from backslide.core.policy import gates
from backslide.core.types import CheckResult
from backslide.core.version import Version
from backslide.drift.kinds import Drift
from backslide.drift.settings import DRIFT, HABIT
from backslide.engine.ledger import Line, LineKind
from backslide.results.comparison import ComparedCase, Comparison, Entry, Habit, Shift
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


def conclude(screening: Screening, sides: Sides | None, notes: Sequence[str]) -> Comparison:
    """Build the result. `sides` is None against a stored run, and no waiver is then unused."""
    ledger, suite, cases = screening.ledger, screening.engine.suite, screening.cases
    _settle_old_failures(screening)
    if sides:
        _doubt_what_was_shared(screening, sides.baseline)
    gate, lists = suite.settings.gate, _entries(screening)
    regressions = lists["regressions"]
    flags = sorted(lists["flags"], key=lambda entry: -entry.severity.rank)
    regressed = {entry.case for entry in regressions}
    unchecked = ledger.gaps.cases - regressed
    checked = [case for case in cases if case.id not in unchecked]
    rates = category_rates(checked, screening.changed | regressed, regressions, flags, gate)
    rises = (words for _, words in screening.over_limit.values())
    exceeded = (*breaches(rates, flags, gate), *rises)
    new_failing = _new_failing(screening, sides)
    gating = [entry.severity for entry in regressions if not excuses.is_tolerated(entry, gate)]
    if new_failing:
        gating.append(Severity.HIGH)
    complete = not ledger.gaps.problems
    whole = suite.whole and complete and len(cases) == len(suite.cases)
    tried = cases if sides and complete else ()
    uses = uses_of(screening.waivers, tried, suite.modes, whole=whole)
    notes = [*notes, *screening.notes, *drift_notes(screening), *stale_notes(uses)]
    standing = (line for line in ledger.lines if line.regressed or line.kind is LineKind.EXPIRED)
    failures = [(line.case, _for_triage(line.result)) for line in standing]
    clusters = triage(failures, suite, sides.baseline if sides else None, live=bool(sides))
    tallies, is_named = _tallies(screening, sides), suite.path and suite.path != find_suite()
    return Comparison(
        **stamp(ledger, "compare", cases, gating=gating, breaches=exceeded, notes=notes),
        total_tests=len(cases),
        regressions_found=len(regressed),
        regression_rate=len(regressed) / max(1, len(checked)),
        damage=screening.damage,
        grid=_grid(tallies, regressions, lists["fixes"]),
        categories=rates,
        breaches=exceeded,
        measures=measures_of(screening),
        rates=tuple(screening.rates),
        labels=compared_labels(screening.pairs[case.id][0] for case in cases),
        suite=relative_name(suite.path, Path.cwd()) if suite.path and is_named else "",
        suite_id=suite_id(suite),
        exceptions=uses,
        never_tested=never_tested(suite, tallies[1].by_mode),
        habits=tuple(screening.habits),
        unchecked_for_meaning=tuple(case.id for case in cases if case.id in screening.blind),
        clusters=_habits_first(clusters, screening.habits),
        regressions=tuple(regressions),
        flags=tuple(flags),
        accepted=tuple(lists["accepted"]),
        fixes=tuple(lists["fixes"]),
        already_failing=tuple(lists["already_failing"]),
        noise=tuple(lists["noise"]),
        borderline=tuple(lists["borderline"]),
        new_failing=new_failing,
        compared=tuple(
            ComparedCase(c.id, c.category, c.query or c.user, *(t.passed[c.id] for t in tallies))
            for c in cases
        ),
        unchecked=tuple(case.id for case in cases if case.id in unchecked),
    )


def _entries(screening: Screening) -> dict[str, list[Entry]]:
    """Each line as an entry, by the name of its list."""
    lines, redactor = screening.ledger.lines, screening.engine.redactor()
    broken = {line.case.id for line in lines if line.regressed}
    lists: dict[str, list[Entry]] = defaultdict(list)
    for line in lines:
        name = "regressions" if line.regressed else _LISTS.get(line.bet.standing or line.kind)
        part_of_a_bug = (
            line.kind is LineKind.FLAG and line.probe.check.paired and line.case.id in broken
        )
        if name is None or part_of_a_bug or (name in ("noise", "borderline") and line.behind):
            continue
        if name in ("regressions", "flags"):
            line.note = line.note or screening.waivers.why_not(line.case, line.result)
        elif name == "noise" and line.kind is LineKind.RATED:
            line.note = "It gates on its rate, and this row is within chance."
        lists[name].append(
            entry_for(screening.engine.suite, line, redactor, _drift_of(screening, line))
        )
    return lists


def _drift_of(screening: Screening, line: Line) -> CheckResult | None:
    pairs = screening.pairs[line.case.id]
    place = next(place for place, pair in enumerate(pairs) if pair is line.pair)
    if line.pair[0].transcript == line.pair[1].transcript:
        return None
    return next((r for r in screening.paired[line.case.id, place] if r.name == DRIFT), None)


def _settle_old_failures(screening: Screening) -> None:
    """Sorts the checks that fail on both sides into accepted, expired and already failing."""
    for line in screening.ledger.lines:
        faded = line.bet.standing in (Standing.NOISE, Standing.BORDERLINE)
        if line.kind is LineKind.ALREADY_FAILING or (faded and line.probe.old_failure):
            line.result = line.pair[1].result(line.result.name) or line.result
            line.kind, line.bet.standing = excuses.old_failure(line, screening.waivers), None


def _doubt_what_was_shared(screening: Screening, baseline: Version) -> None:
    ledger = screening.ledger
    failing = [line.case for line in ledger.lines if line.kind is LineKind.ALREADY_FAILING]
    if problem := excuses.change_on_both_sides(baseline.model):
        failing = list(screening.cases)
    elif not (problem := excuses.borrowed_from_today(map(baseline.model_for, failing))):
        return
    for case in failing:
        ledger.gaps.add(case.id, problem)


def _new_failing(screening: Screening, sides: Sides | None) -> tuple[str, ...]:
    excused = set(excused_new_rows(screening, sides)) if sides else set()
    ids = (
        line.case.id
        for line in screening.ledger.lines
        if sides and excuses.is_new_failure(line, sides.added)
        if (line.case.id, line.result.name) not in excused
    )
    return tuple(dict.fromkeys(ids))


def _tallies(screening: Screening, sides: Sides | None) -> tuple[Tallies, Tallies]:
    """Both sides' first draws. A paired check fails only where its failure stood."""
    old, new = Tallies(), Tallies()
    alone = {case.id for case in sides.not_compared} if sides else set()
    stood = {
        (line.case.id, line.result.name): line.result
        for line in screening.ledger.lines
        if line.regressed or line.explained or line.kind is LineKind.WAIVED
        if gates(line.result, screening.level)
    }
    for case in screening.cases:
        baseline, variant = screening.pairs[case.id][0]
        agreed = [replace(result, status=Status.PASS) for result in screening.paired[case.id, 0]]
        if case.id in screening.blind and (case.id, DRIFT) not in stood:
            agreed = [result for result in agreed if result.name != DRIFT]
        paired = [stood.get((case.id, result.name), result) for result in agreed]
        checks = [
            stood.get((case.id, r.name), r) if r.status is Status.SKIP else r
            for r in variant.checks
        ]
        old.add(case.category, [] if case.id in alone else [*baseline.checks, *agreed], case.id)
        new.add(case.category, checks if case.id in alone else [*checks, *paired], case.id)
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
