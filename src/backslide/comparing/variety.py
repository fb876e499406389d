"""Keeps drift quiet about what the baseline's own replies also do, and sums up what is left.

Nothing here can turn a build red. Its draws are those of the confirming step, so they are nudged,
and one that fails leaves the flag as it was.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median
from typing import TYPE_CHECKING

from backslide.checks.drift.kinds import Change
from backslide.checks.drift.settings import DRIFT
from backslide.core.grades import Status
from backslide.core.types import Finding
from backslide.engine.checker import with_findings
from backslide.engine.ledger import Kind, Line
from backslide.engine.outcome import Outcome
from backslide.engine.probe import Probe
from backslide.engine.side import Draw, Side
from backslide.stats.bet import CONFIRM_LEVEL, Standing
from backslide.stats.signs import sign_test
from backslide.text.words import count_words

if TYPE_CHECKING:
    from backslide.comparing.screen import Screening

_ROUNDS = 2
_SAMPLE = 8
"""Flags of one kind that must all last, for the rest to be listed without a rerun."""
_FEWEST_DRAWS = 3
_NOTABLE = 0.15
_MOST_NAMED = 5


async def quieten(screening: Screening) -> None:
    """Takes out of drift's flags what the baseline's own variety also does."""
    ledger = screening.ledger
    broken = {line.case.id for line in ledger.lines if line.regressed}
    waiting = shuffled(
        line
        for line in ledger.lines
        if line.kind is Kind.FLAG and line.result.name == DRIFT and line.case.id not in broken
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


async def _lasting(screening: Screening, line: Line) -> list[Finding]:
    """The findings that hold against new replies of both sides.

    Where the baseline differs from itself in the same way, only the very same finding counts.
    """
    (old, new), findings = line.pair, list(line.result.findings)
    baseline, variant = screening.ledger.sides

    async def between(one: Outcome, other: Outcome) -> Sequence[Finding] | None:
        result = await Probe(screening.engine, line.probe.check, one).read(other)
        return None if result is None or result.status is Status.ERROR else result.findings

    for number in range(_ROUNDS):
        old_again = await spare_draw(baseline, old, number)
        own, against_new = await between(old, old_again), await between(old_again, new)
        if own is None or against_new is None:
            break
        if not (findings := [f for f in findings if f.cause in _kinds(against_new)]):
            break
        against_old = await between(old, await spare_draw(variant, new, number))
        if against_old is None:
            break
        repeated = {finding.message for finding in (*against_new, *against_old)}
        findings = [
            finding
            for finding in findings
            if finding.cause in _kinds(against_old)
            if finding.cause not in _kinds(own)
            or finding.message in repeated - {other.message for other in own}
        ]
        if not findings:
            break
    return findings


async def spare_draw(side: Side, first: Outcome, number: int) -> Outcome:
    raise NotImplementedError


def _kinds(findings: Sequence[Finding]) -> set[str]:
    return {finding.cause for finding in findings}
