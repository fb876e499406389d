"""Repeats one version, to show how much it differs from itself. It never gates."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import compress
from statistics import fmean

from backslide.checks.registry import all_checks
from backslide.core.grades import Severity, Status
from backslide.core.policy import gates
from backslide.core.types import Case, CheckResult
from backslide.drift import READER
from backslide.drift.settings import DRIFT
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger
from backslide.engine.outcome import Draw, Outcome
from backslide.engine.plan import Plan, plan_of
from backslide.engine.probe import Probe
from backslide.engine.side import LiveSide
from backslide.results.publish import stamp
from backslide.results.variance import CaseVariance, FlakyCheck, Variance
from backslide.suite.sections.drift import DEFAULT_BANDS

_NEIGHBOURS = 4
"""Each reply is held against this many later ones: every pair of five, and linear beyond."""
_SHARE_BELOW = {Severity.HIGH: 0.01, Severity.MEDIUM: 0.05, Severity.LOW: 0.25}
_MARGIN = 0.02


def plan_variance(engine: Engine, repeats: int) -> Plan:
    side = LiveSide(engine, engine.suite.version)
    return plan_of((side, c, Draw.REPEAT + n) for c in engine.suite.cases for n in range(repeats))


async def variance(engine: Engine, repeats: int) -> Variance:
    suite, side = engine.suite, LiveSide(engine, engine.suite.version)
    side.prepare(suite.cases)
    ledger = Ledger(engine, side)

    async def draw(case: Case) -> list[Outcome]:
        return [await ledger.draw(case, Draw.REPEAT + n) for n in range(repeats)]

    drawn = await engine.each("repeating", suite.cases, draw)
    drifts = await engine.each("measuring drift", drawn, partial(_drifts, ledger))
    cases = tuple(map(partial(_summary, suite.settings.gate.level), drawn, drifts))
    similarities = sorted(_similarity(drift) for own in drifts for drift in own)
    varied = compress(drawn, (case.pairs and case.distinct > 1 for case in cases))
    examples = [next(outcome.reply for outcome in own if outcome.reply) for own in varied]
    notes = engine.services.get(READER).notes(examples) if examples else ()
    return Variance(
        **stamp(ledger, "variance", suite.cases, notes=notes),
        repeats=repeats,
        mean_similarity=_mean(similarities),
        min_similarity=min(similarities, default=None),
        suggested_bands=_suggested_bands(similarities) if similarities else None,
        cases=cases,
    )


def _suggested_bands(ordered: Sequence[float]) -> dict[Severity, float]:
    """Bands that the model's own variety seldom falls below.

    They are never tighter than the defaults: a steady model says nothing of how far an honest
    rewording moves when the prompt changes.
    """
    seen = {band: ordered[int(share * len(ordered))] for band, share in _SHARE_BELOW.items()}
    return {
        band: max(0, min(DEFAULT_BANDS[band], math.floor(100 * (similarity - _MARGIN)) / 100))
        for band, similarity in seen.items()
    }


async def _drifts(ledger: Ledger, outcomes: Sequence[Outcome]) -> list[CheckResult]:
    """The drift between neighbouring replies, where the case looks at drift."""
    check = all_checks()[DRIFT]
    if check not in ledger.engine.checker.paired_of(outcomes[0].case):
        return []
    replied = [outcome for outcome in outcomes if outcome.reply]
    drifts = []
    for index, outcome in enumerate(replied):
        probe = Probe(ledger.engine, check, outcome)
        for later in replied[index + 1 : index + 1 + _NEIGHBOURS]:
            if (drift := await ledger.read(probe, later)) is None:
                return []
            drifts.append(drift)
    return drifts


def _similarity(drift: CheckResult) -> float:
    return drift.score or 0.0


def _summary(
    level: Severity, outcomes: Sequence[Outcome], drifts: Sequence[CheckResult]
) -> CaseVariance:
    texts = [outcome.reply.said for outcome in outcomes if outcome.reply]
    results = (r for outcome in outcomes for r in outcome.checks if r.mode.gates)
    counts = Counter((result.name, result.status) for result in results)
    failing = [
        FlakyCheck(name, counts[name, Status.PASS] + counts[name, Status.SKIP], failed)
        for (name, status), failed in counts.items()
        if status is Status.FAIL
    ]
    flaky = tuple(check for check in failing if check.passed)
    apart = sorted((d for d in drifts if gates(d, level)), key=_similarity)
    similarities = list(map(_similarity, drifts))
    return CaseVariance(
        id=outcomes[0].case.id,
        category=outcomes[0].case.category,
        replies=len(texts),
        distinct=len(set(texts)),
        flaky=bool(flaky or apart),
        flaky_checks=flaky,
        always_failing=tuple(check.check for check in failing if not check.passed),
        pairs=len(drifts),
        disagreements=len(apart),
        mean_similarity=_mean(similarities),
        min_similarity=min(similarities, default=None),
        reason=apart[0].reason if apart else "",
    )


def _mean(similarities: Sequence[float]) -> float | None:
    return round(fmean(similarities), 4) if similarities else None
