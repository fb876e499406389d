"""Step 1 of a comparison, whatever its old side is: draws each case, and writes its lines."""

from __future__ import annotations

from collections.abc import Sequence

from backslide.checks.registry import all_checks
from backslide.comparing import excuses
from backslide.comparing.damage import vote_of
from backslide.comparing.drifting import survey
from backslide.comparing.limits import check_category_names
from backslide.comparing.lines import own_lines, paired_lines
from backslide.comparing.screening import Screening
from backslide.core.grades import Status
from backslide.core.types import Case
from backslide.engine.ledger import Ledger
from backslide.engine.outcome import Pair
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
    """Such a case is drawn once more, since a slip on the baseline would hide a real break."""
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
