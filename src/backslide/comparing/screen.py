"""Step 1 of a comparison, whatever its old side is: draws each case, and writes its lines."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from backslide.checks.registry import Check, all_checks
from backslide.comparing import excuses
from backslide.comparing.damage import vote_of
from backslide.comparing.drifting import survey
from backslide.comparing.limits import check_category_names
from backslide.comparing.screening import Screening
from backslide.core.grades import Status
from backslide.core.policy import gates
from backslide.core.types import Case, Finding
from backslide.drift.noise import choose_findings
from backslide.drift.settings import DRIFT
from backslide.engine.ledger import Ledger, Line, LineKind
from backslide.engine.outcome import Pair
from backslide.engine.probe import Probe
from backslide.stats.bet import Standing
from backslide.stats.levels import share_of_each
from backslide.stats.signs import broad_damage


async def screen(ledger: Ledger, cases: Sequence[Case], *, together: bool = False) -> Screening:
    engine = ledger.engine
    if engine.suite.whole:
        check_category_names(engine.suite)
    screening = Screening(ledger, cases)

    async def draw(case: Case) -> None:
        pairs = [await ledger.pair(case, n, together=together) for n in range(case.draws)]
        screening.pairs[case.id] = pairs
        if not excuses.is_unchanged(pairs):
            screening.changed.add(case.id)
            if ledger.is_live and len(pairs) == 1 and _judge_failed_both(ledger, pairs[0]):
                pairs.append(await ledger.pair(case, 1, together=together))

    await engine.each("screening", cases, draw)
    _choose_rated(screening)
    lines = {case.id: await own_lines(screening, case) for case in cases}

    async def compare_replies(case: Case) -> None:
        lines[case.id] += await paired_lines(screening, case, lines[case.id])

    paired = [case for case in cases if engine.checker.paired_of(case)]
    await survey(screening, lines)
    await engine.each("comparing replies", paired, compare_replies)
    ledger.lines = [line for case in cases for line in lines[case.id]]
    for case in cases:
        if vote := await vote_of(screening, case, lines[case.id]):
            screening.votes[case.id] = vote
    screening.damage = broad_damage(screening.votes.values(), screening.share)
    return screening


def _judge_failed_both(ledger: Ledger, pair: Pair) -> bool:
    """Whether the judge failed both sides alike. A slip on the baseline could hide a break."""
    checks, rated = all_checks(), ledger.engine.checker.by_rate
    old, new = (
        {
            (result.name, finding.cause)
            for result in side.checks
            for finding in result.findings
            if checks[result.name].judged and result.name not in rated
        }
        for side in pair
    )
    return not old.isdisjoint(new)


def _choose_rated(screening: Screening) -> None:
    """Finds the checks that have enough changed rows to gate on their rate."""
    engine, limits = screening.engine, len(screening.engine.suite.settings.gate.rises)
    olds = [screening.pairs[case][0][0] for case in screening.changed]
    results = {
        name: [r for old in olds if (r := old.result(name))] for name in engine.checker.by_rate
    }
    least_share = share_of_each(1 + sum(map(bool, results.values())), limits)
    for name, own in results.items():
        right = sum(result.status is Status.PASS for result in own)
        if not own or excuses.rate_can_excuse(right, least_share):
            screening.rated.append(name)
        else:
            screening.notes.append(
                f"Too few cases with {name} changed for its rate to show a fall, so each is "
                "weighed by itself."
            )
    screening.share = share_of_each(1 + sum(bool(results[n]) for n in screening.rated), limits)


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
