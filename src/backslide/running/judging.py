"""Scores replies by their rubrics and criteria, beside people's scores and earlier ones."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from backslide.cases.scores import GivenScore
from backslide.checks.judged import AGREES
from backslide.checks.registry import Undecided
from backslide.checks.tone import Rubric
from backslide.core.errors import BackslideError, StoreError, UsageError, unknown
from backslide.core.hashes import digest
from backslide.core.types import Case
from backslide.engine.engine import Engine
from backslide.engine.ledger import Gaps, Ledger
from backslide.engine.outcome import Outcome
from backslide.engine.side import LiveSide, RecordedSide
from backslide.results import tone
from backslide.results.publish import stamp
from backslide.results.tone import PEOPLE, Score, TonePoint, ToneResult
from backslide.services.judge import INSTRUCTIONS, NO_SCORE, JudgedDraw, ModelJudge
from backslide.stats.intervals import mean_interval

_EARLIER_POINTS = 12
_WHOLE_REPLY = "(all criteria)"
_AGREES_WITH = "agrees_with"


@dataclass(slots=True)
class _Question:
    """One reply under one rubric or, with none, under the criterion that its score names."""

    outcome: Outcome
    rubric: Rubric | None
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
    ledger, people = Ledger(engine, *sides), _People(given, suite.cases)
    has_judge = needs_judge or suite.settings.judge.model
    judge: ModelJudge | None = engine.services.get("judge") if has_judge else None

    async def reply_to(case: Case) -> Outcome:
        return await (recorded if case.recorded else sides[0]).draw(case)

    outcomes = await engine.each("drawing", suite.cases, reply_to)
    redactor = engine.redactor()  # What leaked is masked before any judge, model or person, reads.
    questions = []
    for outcome in outcomes:
        case, mark = outcome.case, f"r{digest(outcome.text)[:8]}"
        if outcome.error:
            ledger.gaps.add(case.id, f"no reply: {outcome.error}")
            continue
        query, text = redactor.text(case.query or case.user), redactor.text(outcome.text)
        rubrics = [(rubric, rubric.name) for rubric in case.expect.get("rubric", ())]
        for rubric, name in (*rubrics, *((None, name) for name in criteria_of(case))):
            score = Score(case.id, case.category, name, query, text, mark)
            questions.append(_Question(outcome, rubric, people.added_to(score, rubric)))
    if judge:
        await engine.each("judging", questions, partial(_ask, judge, ledger.gaps))
    scores = tuple(question.score for question in questions if question.rubric)
    rulings = tuple(_with_whole_replies([q.score for q in questions if not q.rubric], people))
    if any(score.score is not None or score.person is not None for score in (*scores, *rulings)):
        ledger.gaps.checked()
    result = ToneResult(
        **stamp(ledger, "judge", suite.cases),
        agreement=tone.agreement(scores),
        scores=scores,
        pass_fail=tone.pass_fail_agreement(rulings),
        rulings=rulings,
    )
    points = tuple(_points(questions, judge, result.date, sides[0].version.hash if sides else ""))
    earlier, notes = _earlier(tone.tone_history(engine.store), points)
    marks = {(q.score.case, mark) for q in questions for mark in (q.score.reply_hash, "")}
    if stale := sum((g.case, g.reply_hash) not in marks for g in given):
        notes.append(
            f"{stale} of people's scores are for other cases or replies than today's: left out."
        )
    return replace(result, points=points, earlier=earlier, notes=(*result.notes, *notes))


async def _ask(judge: ModelJudge, gaps: Gaps, question: _Question) -> None:
    """Ask the judge. A criterion is worded as in its check, so both share one stored verdict."""
    score, case, reply = question.score, question.outcome.case, question.outcome.reply
    try:
        if question.rubric:
            said = await judge.score(question.rubric, score.query, score.output)
            question.score = replace(score, score=said.score, reason=said.reason)
            question.judged_by = said.model or judge.spec.target
        elif reply:
            reference = case.expect[_AGREES_WITH] if score.rubric == _AGREES_WITH else None
            criterion, first = AGREES if reference else score.rubric, judge.at(JudgedDraw(case.id))
            ruling = await first.decide(criterion, case, reply, reference=reference)
            question.score = replace(score, score=int(ruling.passed), reason=ruling.reason)
    except (StoreError, UsageError):
        raise
    except BackslideError as error:
        question.score = replace(score, error=str(error))
        is_unscored = question.rubric and isinstance(error, Undecided)
        gaps.add(case.id, NO_SCORE if is_unscored else str(error))


def _with_whole_replies(rulings: Sequence[Score], people: _People) -> Iterator[Score]:
    """Where a person labelled a reply and named no criterion, its worst ruling is added."""
    for _, group in groupby(rulings, key=lambda ruling: ruling.case):
        yield from (own := list(group))
        worst = min(own, key=lambda ruling: (0, None, 1).index(ruling.score))
        if (whole := people.added_to(replace(worst, rubric=_WHOLE_REPLY), None)).person is not None:
            yield whole


def _points(
    questions: Sequence[_Question], judge: ModelJudge | None, date: str, version: str
) -> Iterator[TonePoint]:
    """The mean of each rubric, by the judge and by people, in all and in each category."""
    groups: dict[tuple[str, str, str, tuple[int, int], str | None], list[float]] = defaultdict(list)
    spec = judge.spec if judge else None
    how = digest(spec.name, spec.params, spec.version, INSTRUCTIONS) if spec else ""
    for one in questions:
        rubric, score = one.rubric, one.score
        for who, method, value in ((one.judged_by, how, score.score), (PEOPLE, "", score.person)):
            if rubric and value is not None:
                series = digest(rubric.name, rubric.hash, who, method)[:8]
                for category in (None, score.category):
                    groups[series, rubric.name, who, rubric.scale, category].append(value)
    for key, values in groups.items():
        interval = mean_interval(values, *key[3])
        yield TonePoint(*key, date, version, len(values), statistics.fmean(values), *interval)


def _earlier(
    history: Sequence[TonePoint], points: Sequence[TonePoint]
) -> tuple[tuple[TonePoint, ...], list[str]]:
    """The last few points of today's series, and a note for each series that starts today."""
    kept = [point for point in tone.latest_a_day([*history, *points]) if point not in points]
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


def criteria_of(case: Case) -> list[str]:
    """The names of a case's pass/fail questions."""
    agrees = [_AGREES_WITH] if _AGREES_WITH in case.expect else []
    return list(dict.fromkeys([*case.expect.get("criteria", ()), *agrees]))


class _People:
    """People's scores and labels, each matched to the rubric or criterion that it answers."""

    def __init__(self, given: Sequence[GivenScore], cases: Sequence[Case]) -> None:
        by_id = {case.id: case for case in cases}
        self._given: dict[tuple[str, str, bool], list[GivenScore]] = defaultdict(list)
        for one in given:
            if one.case in by_id:
                self._given[one.case, *_question_of(one, by_id[one.case])].append(one)

    def added_to(self, score: Score, rubric: Rubric | None) -> Score:
        """With the mean of what people gave this very reply."""
        own = self._given[score.case, score.rubric, rubric is None]
        theirs = [one.score for one in own if one.reply_hash in ("", score.reply_hash)]
        return replace(score, person=statistics.fmean(theirs) if theirs else None)


def _question_of(one: GivenScore, case: Case) -> tuple[str, bool]:
    """The name of what a row answers, and whether that is a criterion."""
    rubrics = {_plain(rubric.name): rubric for rubric in case.expect.get("rubric", ())}
    criteria, named = {_plain(name): name for name in criteria_of(case)}, _plain(one.rubric)
    if one.pass_fail or named in criteria or not rubrics:
        if not criteria:
            raise UsageError(f'{one.where}: "{case.id}" has no criteria to pass or fail')
        if one.score not in (0, 1):
            raise UsageError(f"{one.where}: {one.score:g} is neither pass nor fail")
        if named and named not in criteria:
            raise UsageError(f"{one.where}: {unknown('criterion', one.rubric, criteria.values())}")
        unnamed = _WHOLE_REPLY if len(criteria) > 1 else next(iter(criteria.values()))
        return criteria.get(named, unnamed), True
    if not named and len(rubrics) > 1:
        raise UsageError(f'{one.where}: "{one.case}" has several rubrics; name one in "rubric"')
    if (rubric := rubrics.get(named or next(iter(rubrics)))) is None:
        names = [rubric.name for rubric in rubrics.values()]
        raise UsageError(f"{one.where}: {unknown('rubric', one.rubric, names)}")
    lowest, highest = rubric.scale
    if not lowest <= one.score <= highest:
        raise UsageError(f"{one.where}: {one.score:g} is not from {lowest} to {highest}")
    return rubric.name, False


def _plain(name: str) -> str:
    """Without the apostrophe that keeps a sheet's cell from being a formula."""
    return " ".join(name.lstrip("'").casefold().split())
