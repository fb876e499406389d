"""Reads a case's screening pairs, and writes a line for each check that did not simply pass."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from backslide.checks.registry import Check, all_checks
from backslide.comparing import excuses
from backslide.comparing.screening import Screening
from backslide.core.grades import Status
from backslide.core.policy import gates
from backslide.core.types import Case, Finding
from backslide.drift.noise import choose_findings
from backslide.drift.settings import DRIFT
from backslide.engine.ledger import Line, LineKind
from backslide.engine.probe import Probe
from backslide.stats.bet import Standing


async def own_lines(screening: Screening, case: Case) -> list[Line]:
    """The lines of the checks that read one reply."""
    results = (r for pair in screening.pairs[case.id] for side in pair for r in side.checks)
    names = dict.fromkeys(r.name for r in results if r.status is not Status.PASS)
    checks = (all_checks()[name] for name in names)
    lines = [await _line(screening, case, check) for check in checks if check.mode.gates]
    return [line for line in lines if line]


async def _line(screening: Screening, case: Case, check: Check) -> Line | None:
    """One check's line, from whichever of the case's pairs shows the worst change."""
    pairs = screening.pairs[case.id]
    olds = (pair[0].result(check.name) for pair in pairs)
    known = {finding.cause for old in olds if old for finding in old.findings}
    groups: list[list[Line]] = [[], [], [], [], []]
    on_sight, worse, flagged, failing, fixed = groups
    for pair in pairs:
        probe = Probe(screening.engine, check, pair[0])
        old, new = [await screening.ledger.read(probe, outcome) for outcome in pair]
        if not (old and new):
            continue
        line = Line(case, probe, pair, new)
        if gates(new, screening.level) and (narrowed := await excuses.probe_for_what_is_new(line)):
            line.probe, line.result = narrowed, await narrowed.read(pair[1]) or new
            seen = check.on_sight and any(f.cause not in known for f in new.findings)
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


async def paired_lines(screening: Screening, case: Case, own: Sequence[Line]) -> list[Line]:
    """The lines of the checks that read both replies. `own` are the case's other lines."""
    fixes = [line for line in own if line.kind is LineKind.FIX]
    suspects = [line for line in own if line.undecided or line.bet.standing is Standing.ON_SIGHT]
    habits = screening.habit_probes[case.id]
    kinds, lines = {line.kind for line in own if line.result.name != DRIFT}, []
    for check in screening.engine.checker.paired_of(case):
        if check.graded and LineKind.RATED in kinds:
            continue  # The row has changed, and its rate weighs that.
        found = []
        for place, pair in enumerate(screening.pairs[case.id]):
            probe = screening.probe(check, pair[0])
            if (result := await screening.ledger.read(probe, pair[1])) is None:
                continue
            screening.paired[case.id, place].append(result)
            if fixes and check.graded and result.findings:
                for fix in fixes:
                    fix.note = f"The reply changed with it: {result.reason}"
                probe = probe.narrowed(partial(_stands_beside, fixes))
                result = await probe.read(pair[1]) or result
            if habits and check.name == DRIFT:
                probe = probe.narrowed(lambda found: not any(h.explains(found) for h in habits))
                result = await probe.read(pair[1]) or result
            if result.status is Status.FAIL:
                found.append(Line(case, probe, pair, result, behind=suspects))
        found.sort(key=lambda line: -line.result.severity.rank)
        line = await _first_unaccepted(screening, found)
        is_suspect = check.name == DRIFT and line and line.undecided
        if line and is_suspect and not await choose_findings(screening.ledger, line):
            screening.blind.setdefault(case.id, set())
            continue
        # What was waived with a failed check is the same change, and is listed once.
        if line and not (line.kind is LineKind.WAIVED and LineKind.WAIVED in kinds):
            lines.append(line)
    return lines


def _stands_beside(fixes: Sequence[Line], change: Finding) -> bool:
    return not any(excuses.comes_with_fix(fix, change) for fix in fixes)


async def _first_unaccepted(screening: Screening, failures: Sequence[Line]) -> Line | None:
    """The first failure that no waiver clears, or else the first that one does."""
    for line in failures:
        if not await excuses.is_accepted(screening.ledger, screening.waivers, line):
            gating = LineKind.RATED if line.result.name in screening.rated else LineKind.SUSPECT
            line.kind = gating if gates(line.result, screening.level) else LineKind.FLAG
            return line
        line.kind, line.bet.standing = LineKind.WAIVED, None
    return next(iter(failures), None)
