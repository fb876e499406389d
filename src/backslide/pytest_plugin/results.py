"""Turns a run or a comparison into the outcome of each pytest test, with the same verdict."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from backslide.comparing.excuses import is_tolerated
from backslide.comparing.screening import Screening
from backslide.core.grades import Mode, Status
from backslide.core.hashes import digest
from backslide.core.policy import gates
from backslide.core.redact import Redactor
from backslide.engine.ledger import Ledger
from backslide.engine.outcome import Outcome
from backslide.reports.plain import inert
from backslide.reports.terminal.report import show_report
from backslide.reports.terminal.screen import Screen, printed
from backslide.reports.view import view_of
from backslide.reports.wording import Advice, evidence_words, trajectories
from backslide.results.comparison import Comparison, Entry
from backslide.results.publish import publish
from backslide.results.run import RunResult
from backslide.text.words import excerpt

Test = tuple[Mode, str]
"""A mode, and a case's id."""

_LINES_SHOWN = 20


@dataclass(frozen=True, slots=True)
class CaseOutcome:
    """`xfailed` is for a check that failed, and does not stop a build."""

    outcome: Literal["passed", "failed", "xfailed", "skipped", "error"]
    message: str = ""


@dataclass(frozen=True, slots=True)
class SuiteResult:
    """The command line's screen, and each test's outcome. All of it is masked and safe to print."""

    summary: str
    results: dict[str, CaseOutcome]

    def result_of(self, mode: Mode, case: str) -> CaseOutcome:
        return self.results.get(_key(mode, case)) or CaseOutcome("error", "this case was not drawn")


def of_error(problem: str, tests: Sequence[Test]) -> SuiteResult:
    own = CaseOutcome("error", inert(problem))
    return SuiteResult(f"error: {own.message}", {_key(*test): own for test in tests})


def of_run(result: RunResult, ledger: Ledger, tests: Sequence[Test]) -> SuiteResult:
    redactor, shown = ledger.engine.redactor(), publish(ledger.engine, result)
    met = {rate.check for rate in result.rates if rate.is_met}

    def outcome_of(mode: Mode, case: str) -> CaseOutcome:
        seen, reasons = ledger.outcomes[case], []
        for outcome in seen:
            failed = [c for c in outcome.checks if c.mode is mode and c.status is Status.FAIL]
            own = [f"{c.name} ({c.severity}): {redactor.everything(c).reason}" for c in failed]
            if any(gates(c, result.gate_level) and c.name not in met for c in failed):
                return CaseOutcome("failed", _failure(own, outcome, redactor))
            reasons += own
        return _not_failed(mode, seen, reasons, redactor, measured=False)

    outcomes = {test: outcome_of(*test) for test in tests}
    return _suite_result(
        printed(lambda screen: show_report(screen, shown)), outcomes, shown.problems
    )


def of_comparison(result: Comparison, screening: Screening, tests: Sequence[Test]) -> SuiteResult:
    engine, outcomes = screening.engine, screening.outcomes
    redactor, gate, shown = engine.redactor(), engine.suite.settings.gate, publish(engine, result)
    steps = [step for step in view_of(shown).steps if not step.for_ci]
    within = [e for e in result.regressions if is_tolerated(e, gate) and not result.breaches]
    listed: dict[Test, list[tuple[str, Entry]]] = defaultdict(list)
    for title, entries in {
        "": [*(e for e in result.regressions if e not in within), *result.new_failures],
        "regressed, within the suite's limits": within,
        "accepted": result.accepted,
        "flagged": result.flags,
        "borderline": result.borderline,
        "within its rate": [entry for entry in result.noise if not entry.evidence],
        "already failing": result.already_failing,
    }.items():
        for entry in entries:
            listed[entry.mode, entry.case].append((title, redactor.everything(entry)))

    def outcome_of(mode: Mode, case: str) -> CaseOutcome:
        seen, entries = outcomes[case], listed[mode, case]
        if regressions := [entry for title, entry in entries if not title]:
            return CaseOutcome("failed", _regression(regressions, steps))
        if not seen:
            return CaseOutcome("skipped", "not compared: its prompt is new, so it has no baseline")
        measured = any(result.mode is mode for result in screening.paired[case, 0].values())
        rated = any(outcome.result(check) for outcome in seen for check in engine.checker.by_rate)
        if mode is Mode.DRIFT and not measured and rated and not shown.problems:
            return CaseOutcome("skipped", "drift: this row is left to its rate")
        if mode is Mode.DRIFT and not measured and all(outcome.reply for outcome in seen):
            problems = inert("; ".join(shown.problems))
            return CaseOutcome("error", f"drift was not measured: {problems}")
        known = [f"{title}: {entry.check}: {entry.reason}" for title, entry in entries]
        return _not_failed(mode, seen, known, redactor, measured=measured or mode is Mode.DRIFT)

    results = {test: outcome_of(*test) for test in tests}
    summary = printed(lambda screen: show_report(screen, shown))
    return _suite_result(summary, results, [*shown.breaches, *shown.problems])


def _suite_result(
    summary: str, results: dict[Test, CaseOutcome], problems: Sequence[str]
) -> SuiteResult:
    """A problem of the whole suite is reported by the first test, unless some test fails."""
    ran = (test for test, own in results.items() if own.outcome != "skipped")
    first = next((test for test in ran if test[0].gates), None)
    if first and problems and not any(e.outcome in ("failed", "error") for e in results.values()):
        results[first] = CaseOutcome("error", inert(f"the suite is no pass: {'; '.join(problems)}"))
    return SuiteResult(summary, {_key(*test): own for test, own in results.items()})


def _not_failed(
    mode: Mode, seen: Sequence[Outcome], reasons: Sequence[str], redactor: Redactor, measured: bool
) -> CaseOutcome:
    """The outcome where nothing stops the build. It passes only if something was checked."""
    for outcome in seen:
        if outcome.error:
            return CaseOutcome("error", inert(redactor.text(f"no reply: {outcome.error}")))
        for check in (check for check in outcome.checks if check.mode is mode):
            measured |= check.status is not Status.SKIP
            if check.status is Status.ERROR:
                message = inert(redactor.text(f"{check.name} could not decide: {check.detail}"))
                return CaseOutcome("error" if mode.gates else "skipped", message)
    if reasons:
        return CaseOutcome("xfailed", inert(excerpt("; ".join(reasons), 400)))
    if measured:
        return CaseOutcome("passed")
    return CaseOutcome("skipped", f"{mode}: never tested: none of its checks applied here")


def _failure(reasons: Sequence[str], outcome: Outcome, redactor: Redactor) -> str:
    def show(screen: Screen) -> None:
        for reason in reasons:
            screen.line(excerpt(reason, 1000))
        screen.line(f"  {outcome.case.where}")
        if outcome.case.query:
            screen.quote(redactor.text(outcome.case.query), ">")
        screen.quote(redactor.text(outcome.transcript), limit=_LINES_SHOWN)

    return printed(show)


def _regression(entries: Sequence[Entry], steps: Sequence[Advice]) -> str:
    def show(screen: Screen) -> None:
        for entry in entries:
            grounds = ", ".join(filter(None, [entry.severity, evidence_words(entry.evidence)]))
            screen.line(f"{entry.check} ({grounds}): {excerpt(entry.reason, 1000)}")
        first = entries[0]
        screen.line(f"  {first.file}:{first.line}" if first.line else f"  {first.file}")
        screen.quote(first.query, ">")
        if calls := trajectories(first):
            screen.line(f"  {calls}")
        screen.quote(first.baseline, "-", limit=_LINES_SHOWN)
        screen.quote(first.variant, "+", limit=_LINES_SHOWN)
        screen.steps(steps)

    return printed(show)


def _key(mode: Mode, case: str) -> str:
    """A test's key, hashed since an id can hold a secret and workers share keys in a file."""
    return f"{mode}:{digest(case)}"
