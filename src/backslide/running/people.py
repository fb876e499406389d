"""People's scores and pass/fail labels, each matched to the rubric or criterion that it answers."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from backslide.cases.scores import GivenScore
from backslide.checks.tone import Rubric
from backslide.core.errors import UsageError, unknown
from backslide.core.types import Case
from backslide.results.tone import Score

WHOLE_REPLY = "(all criteria)"
AGREES_WITH = "agrees_with"


def criteria_of(case: Case) -> list[str]:
    """The names of a case's pass/fail questions."""
    named = list(case.expect.get("criteria", ()))
    if AGREES_WITH in case.expect:
        named.append(AGREES_WITH)
    return list(dict.fromkeys(named))


class People:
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
        unnamed = WHOLE_REPLY if len(criteria) > 1 else next(iter(criteria.values()))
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
