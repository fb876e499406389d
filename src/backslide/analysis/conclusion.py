"""Turns a trial whose suspects have been weighed into its result."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from backslide.analysis.categories import breaches, category_rates, tolerated
from backslide.analysis.comparison import Comparison, Entry, Shift
from backslide.analysis.drift import DRIFT, language_notes
from backslide.analysis.entries import Seen, entry_for
from backslide.analysis.exceptions import stale_notes
from backslide.analysis.gate import Standing, Suspect
from backslide.analysis.meaning.kinds import Change
from backslide.analysis.policy import verdict_of
from backslide.analysis.results import cases_hash
from backslide.analysis.run import Tallies
from backslide.analysis.screen import Screened
from backslide.analysis.triage import never_tested, triage
from backslide.analysis.trial import Trial
from backslide.core.grades import Mode
from backslide.core.redact import Redactor
from backslide.core.types import CheckResult
from backslide.core.version import Version


def conclude(trial: Trial, baseline: Version | None, notes: Sequence[str]) -> Comparison:
    """All but what is particular to the two sides. Not yet masked.

    With no `baseline` the old side is a stored run, which cannot show an exception to be unused.
    """
    suite, problems = trial.engine.suite, trial.gaps.problems
    gate, redactor = suite.settings.gate, trial.engine.redactor()
    lists: dict[str, list[Entry]] = defaultdict(list)
    for one in trial.found:
        for name, entry in _entries(trial, one, redactor):
            lists[name].append(entry)
    regressions = lists["regressions"]
    flags = sorted(lists["flags"], key=lambda entry: -entry.severity.rank)
    rates = category_rates(trial.cases, regressions, flags, gate)
    passed_limits = tuple(breaches(rates, flags, gate))
    gating = (entry.severity for entry in regressions if not tolerated(entry, gate))
    whole = trial.whole and not problems and len(trial.cases) == len(suite.cases)
    uses = trial.exceptions.uses(trial.cases if baseline and not problems else (), whole=whole)
    failures = [(s.case, _for_triage(seen.result)) for s, seen in trial.suspects if s.regressed]
    replies = {case: new for (case, _, new), drift in trial.drifts.items() if drift.similarity < 1}
    regressed = len({entry.case for entry in regressions})
    return Comparison(
        command="compare",
        verdict=verdict_of(gating, problems, passed_limits),
        calls=trial.engine.caller.calls,
        cases_hash=cases_hash(trial.cases),
        problems=problems,
        notes=(*suite.notes, *notes, *language_notes(trial.engine, replies), *stale_notes(uses)),
        total_tests=len(trial.cases),
        regressions_found=regressed,
        regression_rate=regressed / len(trial.cases),
        grid=_grid(trial.tallies, regressions, lists["fixes"]),
        categories=rates,
        breaches=passed_limits,
        exceptions=uses,
        never_tested=never_tested(suite, trial.tallies[1].by_mode),
        clusters=triage(failures, suite, baseline, live=baseline is not None),
        regressions=tuple(regressions),
        flags=tuple(flags),
        accepted=tuple(lists["accepted"]),
        fixes=tuple(lists["fixes"]),
        already_failing=tuple(lists["already_failing"]),
        noise=tuple(lists["noise"]),
    )


def _entries(trial: Trial, one: Screened, redactor: Redactor) -> Iterable[tuple[str, Entry]]:
    """A case's entries, each with the name of its list."""
    case = one.case

    def entry(seen: Seen, suspect: Suspect | None = None) -> Entry:
        drift = trial.drifts.get((case.id, seen.baseline, seen.variant))
        return entry_for(case, seen, redactor, drift, suspect)

    def standing(seen: Seen) -> Seen:
        return replace(seen, note=seen.note or trial.exceptions.why_not(case, seen.result))

    for suspect, seen in one.suspects:
        if suspect.regressed:
            yield "regressions", entry(standing(seen), suspect)
        elif suspect.standing is Standing.UNRESOLVED:
            yield "flags", entry(standing(seen), suspect)
        elif suspect.standing is Standing.NOISE and not suspect.behind:
            yield "noise", entry(seen, suspect)
    broken = any(suspect.regressed for suspect, _ in one.suspects)
    for seen in one.flags:
        if not (broken and seen.result.name == DRIFT):
            yield "flags", entry(standing(seen))
    for name in ("accepted", "fixes", "already_failing"):
        yield from ((name, entry(seen)) for seen in getattr(one, name))


def _for_triage(result: CheckResult) -> CheckResult:
    """Drift clusters by its kind, and is told by its gravest changes."""
    if result.name != DRIFT:
        return result
    first, *rest = (finding for finding in result.findings if finding.severity is result.severity)
    return replace(result, findings=(replace(first, cause=Change(first.cause).words), *rest))


def _grid(
    tallies: tuple[Tallies, Tallies], regressions: Iterable[Entry], fixes: Iterable[Entry]
) -> tuple[Shift, ...]:
    def cases(entries: Iterable[Entry]) -> Counter[tuple[str, Mode]]:
        return Counter(key for key, _ in {((e.category, e.mode), e.case) for e in entries})

    old, new = ({(t.category, t.mode): (t.passed, t.checked) for t in s.grid} for s in tallies)
    worse, fixed = cases(regressions), cases(fixes)
    return tuple(
        Shift(*key, *old.get(key, (0, 0)), *new.get(key, (0, 0)), worse[key], fixed[key])
        for key in sorted({*old, *new})
    )
