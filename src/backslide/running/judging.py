"""Scores replies against their rubrics, and sets today's means beside earlier ones."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from backslide.cases.scores import GivenScore
from backslide.checks.registry import Undecided
from backslide.checks.tone import Rubric
from backslide.core.errors import BackslideError, StoreError, UsageError, unknown
from backslide.core.hashes import digest
from backslide.core.types import Case
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger
from backslide.engine.outcome import Outcome
from backslide.engine.side import LiveSide, RecordedSide
from backslide.results.publish import stamp
from backslide.results.tone import (
    PEOPLE,
    Score,
    TonePoint,
    ToneResult,
    agreement,
    latest_a_day,
    pass_fail_agreement,
    tone_history,
)
from backslide.running.rulings import is_label, rulings_on
from backslide.services.judge import INSTRUCTIONS, NO_SCORE, ModelJudge
from backslide.stats.intervals import mean_interval

_EARLIER_POINTS = 12


@dataclass(slots=True)
class _Item:
    """One reply under one rubric, while it is being scored."""

    rubric: Rubric
    score: Score
    judged_by: str = ""


async def judge_tone(
    engine: Engine, given: Sequence[GivenScore] = (), *, needs_judge: bool = True
) -> ToneResult:
    """Score each case's recorded reply, or else today's, by the judge and by people's scores."""
    suite, recorded = engine.suite, RecordedSide(engine)
    live = [case for case in suite.cases if case.recorded is None]
    sides = [LiveSide(engine, suite.version)] if live else []
    for side in sides:
        side.prepare(live)
    ledger = Ledger(engine, *sides)
    gaps = ledger.gaps
    has_judge = needs_judge or suite.settings.judge.model
    judge: ModelJudge | None = engine.services.get("judge") if has_judge else None
    cases = {case.id: case for case in suite.cases}
    labels = [one for one in given if one.case in cases and is_label(one, cases[one.case])]
    labelled = set(labels)
    people = _by_case([one for one in given if one not in labelled], suite.cases)

    async def reply_to(case: Case) -> Outcome:
        return await (recorded if case.recorded else sides[0]).draw(case)

    outcomes = await engine.each("drawing", suite.cases, reply_to)
    redactor = engine.redactor()  # What leaked is masked before any judge, model or person, reads.
    replies, items = [], []
    for outcome in outcomes:
        case, mark = outcome.case, f"r{digest(outcome.text)[:8]}"
        if outcome.error:
            gaps.add(case.id, f"no reply: {outcome.error}")
            continue
        query, text = redactor.text(case.query or case.user), redactor.text(outcome.text)
        replies.append((outcome, blank := Score(case.id, case.category, "", query, text, mark)))
        for rubric in case.expect.get("rubric", ()):
            theirs = [g.score for g in people[case.id, rubric.name] if g.reply_hash in ("", mark)]
            person = statistics.fmean(theirs) if theirs else None
            items.append(_Item(rubric, replace(blank, rubric=rubric.name, person=person)))
    rulings = await rulings_on(engine, judge, replies, labels, gaps)

    async def ask(item: _Item) -> None:
        assert judge
        try:
            said = await judge.score(item.rubric, item.score.query, item.score.output)
        except (StoreError, UsageError):
            raise
        except BackslideError as error:
            item.score = replace(item.score, error=str(error))
            kind = NO_SCORE if isinstance(error, Undecided) else str(error)
            gaps.add(item.score.case, kind)
        else:
            item.score = replace(item.score, score=said.score, reason=said.reason)
            item.judged_by = said.model or judge.spec.target

    await engine.each("judging", items if judge else [], ask)
    scores = tuple(item.score for item in items)
    if any(score.score is not None or score.person is not None for score in (*scores, *rulings)):
        gaps.checked()
    result = ToneResult(
        **stamp(ledger, "judge", suite.cases),
        agreement=agreement(scores),
        scores=scores,
        pass_fail=pass_fail_agreement(rulings),
        rulings=rulings,
    )
    points = tuple(_points(items, judge, result.date, sides[0].version.hash if sides else ""))
    earlier, notes = _earlier(tone_history(engine.store), points)
    marks = {(blank.case, mark) for _, blank in replies for mark in (blank.reply_hash, "")}
    if stale := sum((g.case, g.reply_hash) not in marks for g in given):
        notes.append(
            f"{stale} of people's scores are for other cases or replies than today's: left out."
        )
    return replace(result, points=points, earlier=earlier, notes=(*result.notes, *notes))


def _by_case(
    given: Sequence[GivenScore], cases: Sequence[Case]
) -> dict[tuple[str, str], list[GivenScore]]:
    """People's scores by case and rubric, each checked against its rubric's scale."""
    rubrics = {case.id: {r.name: r for r in case.expect.get("rubric", ())} for case in cases}
    found = defaultdict(list)
    for one in given:
        if (own := rubrics.get(one.case)) is None:
            continue
        if not one.rubric and len(own) > 1:
            raise UsageError(f'{one.where}: "{one.case}" has several rubrics; name one in "rubric"')
        names = {name.lower(): name for name in own}
        if (name := names.get(one.rubric.lower() or next(iter(names)))) is None:
            raise UsageError(f"{one.where}: {unknown('rubric', one.rubric, own)}")
        lowest, highest = own[name].scale
        if not lowest <= one.score <= highest:
            raise UsageError(f"{one.where}: {one.score:g} is not from {lowest} to {highest}")
        found[one.case, name].append(one)
    return found


def _points(
    items: Sequence[_Item], judge: ModelJudge | None, date: str, version: str
) -> Iterator[TonePoint]:
    groups: dict[tuple[str, str, str, tuple[int, int], str | None], list[float]] = defaultdict(list)
    how = (
        digest(judge.spec.name, judge.spec.params, judge.spec.version, INSTRUCTIONS)
        if judge
        else ""
    )
    for item in items:
        rubric, score = item.rubric, item.score
        for who, method, value in ((item.judged_by, how, score.score), (PEOPLE, "", score.person)):
            series = digest(rubric.name, rubric.hash, who, method)[:8]
            for category in (None, score.category) if value is not None else ():
                groups[series, rubric.name, who, rubric.scale, category].append(value or 0)
    for (series, name, who, scale, category), values in groups.items():
        mean, (low, high) = statistics.fmean(values), mean_interval(values, *scale)
        yield TonePoint(
            series, name, who, scale, category, date, version, len(values), mean, low, high
        )


def _earlier(
    history: Sequence[TonePoint], points: Sequence[TonePoint]
) -> tuple[tuple[TonePoint, ...], list[str]]:
    """The last few points of today's series, and a note for each series that starts today."""
    kept = [point for point in latest_a_day([*history, *points]) if point not in points]
    earlier, notes = [], []
    for point in points:
        same = [p for p in kept if (p.series, p.category) == (point.series, point.category)]
        earlier += same[-_EARLIER_POINTS:]
        kin = (p for p in history if p.rubric == point.rubric)
        known = {p.series for p in kin if (p.judge == PEOPLE) == (point.judge == PEOPLE)}
        if point.category is None and known and point.series not in known:
            notes.append(
                f"{point.rubric}: the judge or the rubric changed, so a new series starts."
            )
    return tuple(earlier), notes
