"""Keeps drift quiet about what the baseline's own replies also do.

Nothing here can turn a build red. Its draws are nudged, as those that confirm are, and one that
fails leaves the flag as it was.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from backslide.comparing.sampling import shuffled
from backslide.comparing.screening import Screening
from backslide.core.grades import Status
from backslide.core.types import Finding
from backslide.drift.settings import DRIFT
from backslide.engine.checker import with_findings
from backslide.engine.draws import Draw
from backslide.engine.ledger import Line, LineKind
from backslide.engine.outcome import Outcome
from backslide.stats.bet import Standing

_ROUNDS = 3
_SAMPLE = 8
"""Flags of one kind that must all last, for the rest to be listed without a rerun."""
_FEWEST_DRAWS = 3


async def quieten(screening: Screening) -> None:
    """Takes out of drift's flags what the baseline's own variety also does."""
    ledger = screening.ledger
    if not ledger.sides[1].is_live:
        return
    broken = {line.case.id for line in ledger.lines if line.regressed}
    waiting = shuffled(
        line
        for line in ledger.lines
        if line.kind is LineKind.FLAG and line.result.name == DRIFT and line.case.id not in broken
    )
    lasted, faded = Counter[str](), Counter[str]()

    async def weigh(line: Line) -> None:
        kinds = _kinds(line.result.findings)
        line.result = with_findings(line.result, await _lasting(screening, line))
        lasted.update(_kinds(line.result.findings))
        faded.update(kinds - _kinds(line.result.findings))

    while waiting:
        batch, waiting = waiting[:_SAMPLE], waiting[_SAMPLE:]
        await screening.engine.each("confirming", batch, weigh)
        proven = {kind for kind in lasted if lasted[kind] >= _SAMPLE and not faded[kind]}
        waiting = [line for line in waiting if not _kinds(line.result.findings) <= proven]
    ledger.lines = [
        line for line in ledger.lines if line.result.name != DRIFT or line.result.findings
    ]
    if ledger.sides[0].is_live:
        screening.too_varied = await _too_varied(screening)


async def _too_varied(screening: Screening) -> list[str]:
    """The cases whose baseline drifts from itself in most reruns, which no change could exceed."""
    ledger, found = screening.ledger, []
    for line in ledger.suspects:
        faded = line.bet.standing in (Standing.NOISE, Standing.UNRESOLVED)
        if line.result.name != DRIFT or not faded or len(line.bet.moves) < _FEWEST_DRAWS:
            continue
        numbers = range(Draw.CONFIRM, Draw.CONFIRM + len(line.bet.moves))
        pairs = [await ledger.pair(line.case, number) for number in numbers]
        drifted = [await line.probe.fails(baseline) for baseline, _ in pairs].count(True)
        if drifted > len(pairs) / 2:
            line.note = (
                f"The baseline drifts from itself in {drifted} of {len(pairs)} reruns, so this "
                "case varies too much for drift to see a change."
            )
            found.append(line.case.id)
    return found


async def _lasting(screening: Screening, line: Line) -> list[Finding]:
    """The findings that hold against new replies of both sides.

    Where the baseline differs from itself in the same way, only the very same finding counts.
    """
    (old, new), findings = line.pair, list(line.result.findings)
    baseline, variant = screening.ledger.sides

    async def between(one: Outcome, other: Outcome) -> Sequence[Finding] | None:
        result = await screening.probe(line.probe.check, one).read(other)
        return None if result is None or result.status is Status.ERROR else result.findings

    for number in range(Draw.VARIETY, Draw.VARIETY + _ROUNDS):
        old_again = await baseline.draw(line.case, number)
        if (against_new := await between(old_again, new)) is None:
            break
        if not (findings := [f for f in findings if f.cause in _kinds(against_new)]):
            break
        against_old = await between(old, await variant.draw(line.case, number))
        if against_old is None:
            break
        if not (findings := [f for f in findings if f.cause in _kinds(against_old)]):
            break
        own = await between(old, old_again) or ()
        repeated = _messages(against_new) & _messages(against_old) - _messages(own)
        findings = [f for f in findings if f.cause not in _kinds(own) or f.message in repeated]
        if not findings:
            break
    return findings


def _kinds(findings: Sequence[Finding]) -> set[str]:
    return {finding.cause for finding in findings}


def _messages(findings: Sequence[Finding]) -> set[str]:
    return {finding.message for finding in findings}
