"""Holds the judge's pass/fail rulings against people's labels."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from backslide.cases.scores import GivenScore
from backslide.checks.judged import AGREES
from backslide.core.errors import BackslideError, StoreError, UsageError, unknown
from backslide.core.types import Case
from backslide.engine.engine import Engine
from backslide.engine.gaps import Gaps
from backslide.engine.outcome import Outcome
from backslide.results.tone import Score
from backslide.services.judge import JudgedDraw, ModelJudge

WHOLE_REPLY = "(all criteria)"
_AGREES_WITH = "agrees_with"


def criteria_of(case: Case) -> list[str]:
    """The names of a case's pass/fail questions."""
    named = list(case.expect.get("criteria", ()))
    if _AGREES_WITH in case.expect:
        named.append(_AGREES_WITH)
    return list(dict.fromkeys(named))


def is_label(given: GivenScore, case: Case) -> bool:
    """Whether a person's row is about the case's criteria, and not about a rubric."""
    if given.pass_fail or "rubric" not in case.expect:
        return True
    return _plain(given.rubric) in map(_plain, criteria_of(case))


async def rulings_on(
    engine: Engine,
    judge: ModelJudge | None,
    replies: Sequence[tuple[Outcome, Score]],
    labels: Sequence[GivenScore],
    gaps: Gaps,
) -> tuple[Score, ...]:
    """A score of 1 or 0 for each criterion. A reply's `Score` says which reply it is."""
    by_case: dict[str, list[GivenScore]] = defaultdict(list)
    for label in labels:
        by_case[label.case].append(label)
    people = {
        blank.case: _people(outcome.case, by_case[blank.case], blank.reply_hash)
        for outcome, blank in replies
    }

    async def rule(item: tuple[Outcome, Score]) -> list[Score]:
        outcome, blank = item
        scores = [replace(blank, rubric=name) for name in criteria_of(outcome.case)]
        if judge:
            scores = [await _ruled(engine, judge, outcome, score, gaps) for score in scores]
        return list(_with_people(scores, people[blank.case]))

    return tuple(score for own in await engine.each("judging", replies, rule) for score in own)


async def _ruled(
    engine: Engine, judge: ModelJudge, outcome: Outcome, score: Score, gaps: Gaps
) -> Score:
    """Asks just as the check does on a first draw, so that they share the stored verdict."""
    case, agrees = outcome.case, score.rubric == _AGREES_WITH
    assert outcome.reply
    try:
        ruling = await judge.at(JudgedDraw(case.id)).decide(
            AGREES if agrees else score.rubric,
            case,
            outcome.reply,
            reference=case.expect[_AGREES_WITH] if agrees else None,
        )
    except (StoreError, UsageError):
        raise
    except BackslideError as error:
        gaps.add(case.id, str(error))
        return replace(score, error=str(error))
    return replace(score, score=int(ruling.passed), reason=ruling.reason)


def _people(case: Case, labels: Sequence[GivenScore], reply_hash: str) -> dict[str, float]:
    """The share of people who passed the reply, by criterion."""
    names = {_plain(name): name for name in criteria_of(case)}
    found: dict[str, list[float]] = defaultdict(list)
    for label in labels:
        if not names:
            raise UsageError(f'{label.where}: "{case.id}" has no criteria to pass or fail')
        if label.score not in (0, 1):
            raise UsageError(f"{label.where}: {label.score:g} is neither pass nor fail")
        if label.rubric and _plain(label.rubric) not in names:
            raise UsageError(f"{label.where}: {unknown('criterion', label.rubric, names.values())}")
        unnamed = WHOLE_REPLY if len(names) > 1 else next(iter(names.values()))
        if label.reply_hash in ("", reply_hash):
            found[names[_plain(label.rubric)] if label.rubric else unnamed].append(label.score)
    return {name: statistics.fmean(given) for name, given in found.items()}


def _with_people(scores: Sequence[Score], people: dict[str, float]) -> Iterator[Score]:
    yield from (replace(score, person=people.get(score.rubric)) for score in scores)
    if WHOLE_REPLY in people:
        worst = min(scores, key=lambda score: (0, None, 1).index(score.score))
        yield replace(worst, rubric=WHOLE_REPLY, person=people[WHOLE_REPLY])


def _plain(name: str) -> str:
    """Without the apostrophe that keeps a sheet's cell from being a formula."""
    return " ".join(name.lstrip("'").casefold().split())
