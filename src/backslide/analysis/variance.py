"""Repeats one version, to show how much it differs from itself. It never gates."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from backslide.analysis.drift import Drift, drift_applies, drift_between, language_notes
from backslide.analysis.entries import transcript
from backslide.analysis.policy import Gaps, verdict_of
from backslide.analysis.results import Result, cases_hash, fallback_notes, tested
from backslide.checks.drift import DEFAULT_BANDS
from backslide.core.errors import EndpointError
from backslide.core.grades import Mode, Severity, Status
from backslide.core.types import Case
from backslide.engine.engine import Engine, Plan
from backslide.engine.outcome import Outcome

FIRST_REPEAT = 70_000
_NEIGHBOURS = 4
"""Each reply is held against this many later ones: every pair of five, and linear beyond."""
_SHARE_BELOW = {Severity.HIGH: 0.01, Severity.MEDIUM: 0.05, Severity.LOW: 0.25}
_MARGIN = 0.02


@dataclass(frozen=True, slots=True)
class FlakyCheck:
    check: str
    passed: int
    failed: int


@dataclass(frozen=True, slots=True, kw_only=True)
class CaseVariance:
    """One case's repeats. `disagreements` counts the pairs of replies whose drift would gate."""

    id: str
    category: str
    replies: int
    distinct: int
    flaky: bool
    flaky_checks: tuple[FlakyCheck, ...]
    always_failing: tuple[str, ...]
    pairs: int
    disagreements: int
    mean_similarity: float | None
    min_similarity: float | None
    reason: str = ""
    """How the least alike of the disagreeing replies differ."""


@dataclass(frozen=True, kw_only=True)
class Variance(Result):
    """The result of `variance`."""

    repeats: int
    mean_similarity: float | None
    min_similarity: float | None
    suggested_bands: dict[Severity, float] | None
    cases: tuple[CaseVariance, ...]


def plan_variance(engine: Engine, repeats: int) -> Plan:
    version, numbers = engine.suite.version, range(FIRST_REPEAT, FIRST_REPEAT + repeats)
    return engine.plan((version, case, n) for case in engine.suite.cases for n in numbers)


async def variance(engine: Engine, repeats: int) -> Variance:
    suite, version, gaps = engine.suite, engine.suite.version, Gaps()
    engine.prepare([version], suite.cases)
    similarities: list[float] = []
    varied: dict[str, str] = {}

    async def draw(case: Case) -> list[Outcome]:
        outcomes = [await engine.draw(version, case, FIRST_REPEAT + n) for n in range(repeats)]
        for outcome in outcomes:
            gaps.see(outcome)
        return outcomes

    async def measure(outcomes: Sequence[Outcome]) -> CaseVariance:
        case, drifts = outcomes[0].case, []
        texts = [transcript(outcome) for outcome in outcomes if outcome.reply]
        try:
            if drift_applies(suite, case):
                drifts = [await drift_between(engine, *p, case, redactor) for p in _pairs(texts)]
        except EndpointError as error:
            gaps.add(case.id, str(error))
        if drifts:
            gaps.checked()
            similarities.extend(drift.similarity for drift in drifts)
            varied.update({case.id: texts[0]} if len(set(texts)) > 1 else {})
        return _summary(outcomes, texts, drifts, suite.settings.gate.level)

    drawn = await engine.each("repeating", suite.cases, draw)
    redactor = engine.redactor()
    cases = await engine.each("measuring drift", drawn, measure)
    result = Variance(
        command="variance",
        verdict=verdict_of((), gaps.problems),
        calls=engine.caller.calls,
        tested=(tested(engine, version),),
        cases_hash=cases_hash(suite.cases),
        problems=gaps.problems,
        notes=(*suite.notes, *fallback_notes(engine, [version]), *language_notes(engine, varied)),
        repeats=repeats,
        mean_similarity=_mean(similarities),
        min_similarity=min(similarities, default=None),
        suggested_bands=suggested_bands(similarities) if similarities else None,
        cases=tuple(cases),
    )
    return redactor.everything(result)


def suggested_bands(similarities: Sequence[float]) -> dict[Severity, float]:
    """Bands that the model's own variety seldom falls below.

    They are never tighter than the defaults: a steady model says nothing of how far an honest
    rewording moves when the prompt changes.
    """
    ordered = sorted(similarities)
    seen = {band: ordered[int(share * len(ordered))] for band, share in _SHARE_BELOW.items()}
    return {
        band: max(0, min(DEFAULT_BANDS[band], math.floor(100 * (similarity - _MARGIN)) / 100))
        for band, similarity in seen.items()
    }


def _pairs(texts: Sequence[str]) -> Iterator[tuple[str, str]]:
    for index, text in enumerate(texts):
        yield from ((text, later) for later in texts[index + 1 : index + 1 + _NEIGHBOURS])


def _summary(
    outcomes: Sequence[Outcome], texts: Sequence[str], drifts: Sequence[Drift], level: Severity
) -> CaseVariance:
    results = (r for outcome in outcomes for r in outcome.checks if r.mode is not Mode.TONE)
    counts = Counter((result.name, result.status) for result in results)
    failing = [
        FlakyCheck(name, counts[name, Status.PASS] + counts[name, Status.SKIP], failed)
        for (name, status), failed in counts.items()
        if status is Status.FAIL
    ]
    flaky = tuple(check for check in failing if check.passed)
    apart = sorted((d for d in drifts if d.gates(level)), key=lambda drift: drift.similarity)
    similarities = [drift.similarity for drift in drifts]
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
