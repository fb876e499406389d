"""Step 1 of a comparison, whatever its old side is: draws each case, and writes its lines."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from backslide.checks.registry import Check, all_checks
from backslide.comparing import excuses
from backslide.comparing.drifting import paired_probe, survey
from backslide.comparing.limits import check_category_names
from backslide.comparing.rates import choose_rated
from backslide.comparing.screening import Screening
from backslide.core.grades import Status
from backslide.core.policy import gates
from backslide.core.types import Case, Finding
from backslide.drift.settings import DRIFT
from backslide.drift.variety import choose_findings
from backslide.engine.ledger import Line, LineKind
from backslide.engine.outcome import Outcome
from backslide.engine.probe import Probe
from backslide.stats.bet import Standing


async def screen(screening: Screening, *, together: bool = False) -> None:
    engine, cases = screening.engine, screening.cases
    if engine.suite.whole:
        check_category_names(engine.suite)

    def judged_failures(outcome: Outcome) -> set[tuple[str, str]]:
        judged = (r for r in outcome.checks if r.findings and all_checks()[r.name].judged)
        unrated = (result for result in judged if result.name not in engine.checker.by_rate)
        return {(result.name, finding.cause) for result in unrated for finding in result.findings}

    async def draw(case: Case) -> None:
        pairs = [await screening.pair(case, n, together=together) for n in range(case.draws)]
        screening.screened[case.id] = pairs
        if not excuses.is_unchanged(pairs):
            screening.changed.add(case.id)
            old, new = map(judged_failures, pairs[0])
            # Where the judge failed both sides alike, a slip on the baseline could hide a break.
            if old & new and screening.is_live and len(pairs) == 1:
                pairs.append(await screening.pair(case, 1, together=together))

    async def compare_replies(case: Case) -> None:
        lines[case.id] += await _paired_lines(screening, case, lines[case.id])

    await engine.each("screening", cases, draw)
    choose_rated(screening)
    lines = {case.id: await _own_lines(screening, case) for case in cases}
    await survey(screening, lines)
    paired = [case for case in cases if engine.checker.paired_of(case)]
    await engine.each("comparing replies", paired, compare_replies)
    screening.lines = [line for case in cases for line in lines[case.id]]


async def _own_lines(screening: Screening, case: Case) -> list[Line]:
    """The lines of the checks that read one reply."""
    results = (r for pair in screening.screened[case.id] for side in pair for r in side.checks)
    names = dict.fromkeys(r.name for r in results if r.status is not Status.PASS and r.mode.gates)
    lines = [await _line(screening, case, all_checks()[name]) for name in names]
    return [line for line in lines if line]


async def _line(screening: Screening, case: Case, check: Check) -> Line | None:
    """One check's line, from whichever of the case's pairs shows the worst change."""
    pairs = screening.screened[case.id]
    olds = (pair[0].result(check.name) for pair in pairs)
    known = {finding.cause for old in olds if old for finding in old.findings}
    groups: list[list[Line]] = [[], [], [], [], []]
    on_sight, worse, flagged, failing, fixed = groups
    for pair in pairs:
        probe = Probe(screening.engine, check, pair[0])
        old, new = [await screening.read(probe, outcome) for outcome in pair]
        if not (old and new):
            continue
        line = Line(case, probe, pair, new)
        if gates(new, screening.level) and (narrowed := await excuses.probe_for_what_is_new(line)):
            line.probe, line.result = narrowed, await narrowed.read(pair[1]) or new
            seen = check.conceals and any(f.cause not in known for f in new.findings)
            line.bet.standing = Standing.ON_SIGHT if seen else None
            (on_sight if seen else worse).append(line)
        elif new.status is Status.FAIL and old.status is not Status.FAIL:
            flagged.append(line)
        elif new.status is Status.FAIL:
            failing.append(Line(case, probe, pair, new, LineKind.ALREADY_FAILING))
        elif old.status is Status.FAIL and new.status is Status.PASS:
            fixed.append(Line(case, probe, pair, old, LineKind.FIX))
    failure = await _first_unaccepted(screening, [*on_sight, *worse, *flagged])
    return failure or next(iter(failing + fixed), None)


async def _paired_lines(screening: Screening, case: Case, own: Sequence[Line]) -> list[Line]:
    """The lines of the checks that read both replies. `own` are the case's other lines."""
    fixes = [line for line in own if line.kind is LineKind.FIX]
    suspects = [line for line in own if line.undecided or line.bet.standing is Standing.ON_SIGHT]
    kinds, lines = {line.kind for line in own if line.result.name != DRIFT}, []

    def is_unexplained(check: Check, change: Finding) -> bool:
        habits = screening.habit_probes[case.id] if check.name == DRIFT else ()
        by_a_fix = any(excuses.comes_with_fix(fix, change) for fix in fixes)
        return not (by_a_fix or any(habit.explains(change) for habit in habits))

    for check in screening.engine.checker.paired_of(case):
        if check.graded and LineKind.RATED in kinds:
            continue  # The row has changed, and its rate weighs that.
        found = []
        for n, pair in enumerate(screening.screened[case.id]):
            probe = paired_probe(screening, check, pair[0])
            if (result := await screening.read(probe, pair[1])) is None:
                continue
            screening.paired[case.id, n][check.name] = result
            if check.graded and result.findings:
                for fix in fixes:
                    fix.note = f"The reply changed with it: {result.reason}"
                probe = probe.narrowed(partial(is_unexplained, check))
                result = await probe.read(pair[1]) or result
            if result.status is Status.FAIL:
                found.append(Line(case, probe, pair, result, behind=suspects))
        found.sort(key=lambda line: -line.result.severity.rank)
        if not (line := await _first_unaccepted(screening, found)):
            continue
        if check.name == DRIFT and line.undecided and not await choose_findings(screening, line):
            screening.blind.setdefault(case.id, set())
        # What was accepted with a failed check is the same change, and is listed once.
        elif not (line.kind is LineKind.WAIVED and LineKind.WAIVED in kinds):
            lines.append(line)
    return lines


async def _first_unaccepted(screening: Screening, failures: Sequence[Line]) -> Line | None:
    """The first failure that no exception clears, or else the first that one does."""
    for line in failures:
        if not await excuses.is_accepted(screening, line):
            gating = LineKind.RATED if line.result.name in screening.rated else LineKind.SUSPECT
            line.kind = gating if gates(line.result, screening.level) else LineKind.FLAG
            return line
        line.kind, line.bet.standing = LineKind.WAIVED, None
    return next(iter(failures), None)
