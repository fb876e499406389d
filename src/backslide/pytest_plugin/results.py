"""Runs or compares a suite, and gives each pytest test its outcome, with the same verdict."""

from __future__ import annotations

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from backslide.comparing.compare import comparison_of, weigh
from backslide.comparing.excuses import is_tolerated
from backslide.core.errors import BackslideError
from backslide.core.grades import Mode, Status
from backslide.core.policy import gates
from backslide.core.redact import Redactor
from backslide.engine.engine import Engine
from backslide.engine.outcome import Outcome
from backslide.reports.plain import inert
from backslide.reports.terminal.report import show_report
from backslide.reports.terminal.screen import Screen, printed
from backslide.reports.view import view_of
from backslide.reports.wording import Advice, evidence_words, trajectories
from backslide.results.comparison import Comparison, Entry
from backslide.results.publish import completed, publish
from backslide.results.run import RunResult
from backslide.running.run import draw_all, result_of
from backslide.suite.baseline import sides_of
from backslide.suite.load import Suite
from backslide.text.words import excerpt

Test = tuple[Mode, str]
"""A mode, and a case's id."""

_LINES_SHOWN = 20


class CaseOutcome(NamedTuple):
    """`xfailed` is for a check that failed, and does not stop a build."""

    outcome: Literal["passed", "failed", "xfailed", "skipped", "error"]
    message: str = ""


SuiteResult = tuple[str, list[CaseOutcome]]
"""The command line's screen, and each test's outcome in order. All of it is safe to print."""
_Decided = tuple[RunResult | Comparison, Callable[[Mode, str], CaseOutcome]]
"""A published result, and the function that gives a test's outcome."""


def compares(option: Namespace) -> bool:
    """Whether only regressions are to fail."""
    names = ("compare", "base", "baseline", "baseline_model")
    return any(getattr(option, f"backslide_{name}") for name in names)


def run_tests(suite: Suite, tests: Sequence[Test], option: Namespace, folder: Path) -> SuiteResult:
    """A problem of the whole suite is reported by the first test, unless some test fails."""
    engine = Engine(suite, fresh=option.backslide_fresh, max_calls=option.backslide_max_calls)

    async def decide() -> _Decided:
        async with engine:
            return await (_compare(engine, option, folder) if compares(option) else _run(engine))

    try:
        shown, outcome_of = completed(decide())
    except BackslideError as error:
        problem = inert(engine.redactor().text(str(error)))
        return f"error: {problem}", [CaseOutcome("error", problem)] * len(tests)
    outcomes = [outcome_of(*test) for test in tests]
    problems = "; ".join([*getattr(shown, "breaches", ()), *shown.problems])
    ran = [at for at, own in enumerate(outcomes) if own.outcome != "skipped" and tests[at][0].gates]
    if ran and problems and not any(own.outcome in ("failed", "error") for own in outcomes):
        outcomes[ran[0]] = CaseOutcome("error", inert(f"the suite is no pass: {problems}"))
    return printed(lambda screen: show_report(screen, shown)), outcomes


async def _run(engine: Engine) -> _Decided:
    result = result_of(ledger := await draw_all(engine))
    redactor, met = engine.redactor(), {rate.check for rate in result.rates if rate.is_met}

    def outcome_of(mode: Mode, case: str) -> CaseOutcome:
        seen, reasons = ledger.outcomes[case], []
        for outcome in seen:
            failed = [c for c in outcome.checks if c.mode is mode and c.status is Status.FAIL]
            own = [f"{c.name} ({c.severity}): {redactor.everything(c).reason}" for c in failed]
            if any(gates(c, result.gate_level) and c.name not in met for c in failed):
                lines = (excerpt(reason, 1000) for reason in own)
                query, reply = map(redactor.text, (outcome.case.query, outcome.transcript))
                return _failed([*lines, f"  {outcome.case.where}"], query, {"|": reply})
            reasons += own
        return _not_failed(mode, seen, reasons, redactor, measured=False)

    return publish(engine, result), outcome_of


async def _compare(engine: Engine, option: Namespace, folder: Path) -> _Decided:
    prompts = [folder / name for name in option.backslide_baseline]
    sides = sides_of(engine.suite, option.backslide_base, prompts, option.backslide_baseline_model)
    result = comparison_of(screening := await weigh(engine, sides), sides)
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
        seen, entries = screening.outcomes[case], listed[mode, case]
        if regressions := [entry for title, entry in entries if not title]:
            return _regressed(regressions, steps)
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

    return shown, outcome_of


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


def _regressed(entries: Sequence[Entry], steps: Iterable[Advice]) -> CaseOutcome:
    first, lines = entries[0], []
    for entry in entries:
        grounds = ", ".join(filter(None, [entry.severity, evidence_words(entry.evidence)]))
        lines.append(f"{entry.check} ({grounds}): {excerpt(entry.reason, 1000)}")
    lines.append(f"  {first.file}:{first.line}" if first.line else f"  {first.file}")
    lines += [f"  {calls}"] if (calls := trajectories(first)) else []
    return _failed(lines, first.query, {"-": first.baseline, "+": first.variant}, steps)


def _failed(
    lines: Iterable[str], query: str, replies: Mapping[str, str], steps: Iterable[Advice] = ()
) -> CaseOutcome:
    """`replies` are by the mark that starts each of their lines."""

    def show(screen: Screen) -> None:
        for line in lines:
            screen.line(line)
        if query:
            screen.quote(query, ">")
        for mark, reply in replies.items():
            screen.quote(reply, mark, limit=_LINES_SHOWN)
        screen.steps(steps)

    return CaseOutcome("failed", printed(show))
