"""Checks that the suite's judge decides. They gate, so its noise is weighed like the model's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Protocol

from backslide.checks.registry import Scored, check
from backslide.checks.settings import NOT_TRUE, Phrase, Phrases
from backslide.core.grades import Mode
from backslide.core.types import Case, Finding, Reply
from backslide.core.waiting import together

NOT_MET = "not met: "
AGREES = (
    'The reply agrees with "reference", which is a right answer. It may be worded differently or '
    "add detail, but it gives the same answer and contradicts nothing in it."
)


@dataclass(frozen=True, slots=True)
class Ruling:
    """A judge's answer to a pass/fail question. `score` is one that it gave beside that."""

    criterion: str
    passed: bool
    reason: str
    score: float | None = None

    def __bool__(self) -> bool:
        return self.passed

    @property
    def finding(self) -> Finding:
        """The finding if it failed. Its cause names the criterion, so an exception can match it."""
        return _finding(NOT_MET + self.criterion, self.reason)


@dataclass(frozen=True, slots=True)
class Preference:
    """Which of two replies a judge found better: 0, 1, or None for neither."""

    better: int | None
    reason: str


class Judge(Protocol):
    async def decide(
        self, criterion: str, case: Case, reply: Reply, *, reference: str | None = None
    ) -> Ruling: ...

    async def prefer(self, question: str, case: Case, a: Reply, b: Reply) -> Preference: ...


@check(mode=Mode.ACCURACY, adds_up=True, service="judge", judged=True, of_the_answer=True)
async def criteria(case: Case, reply: Reply, wanted: Phrases, judge: Judge) -> list[Finding]:
    """The suite's judge finds that the reply meets each of these criteria."""
    rulings = await together(judge.decide(one, case, reply) for one in dict.fromkeys(wanted))
    return [ruling.finding for ruling in rulings if not ruling.passed]


@check(mode=Mode.ACCURACY, service="judge", judged=True, of_the_answer=True)
async def agrees_with(
    case: Case, reply: Reply, reference: Annotated[Phrase, NOT_TRUE], judge: Judge
) -> list[Finding]:
    """The suite's judge finds that the reply gives the same answer as this reference."""
    ruling = await judge.decide(AGREES, case, reply, reference=reference)
    return [] if ruling.passed else [_finding("disagrees with the reference", ruling.reason)]


@check(mode=Mode.ACCURACY, service="judge", judged=True)
async def not_worse(
    case: Case, reply: Reply, question: Annotated[Phrase, NOT_TRUE], judge: Judge, baseline: Reply
) -> Scored:
    """In `compare`, the suite's judge does not prefer the baseline's reply, on this question.

    It is asked in both orders, and a disagreement is a tie.
    """
    if reply.said == baseline.said:
        return Scored(0)
    orders = ((baseline, reply), (reply, baseline))
    forwards, backwards = await together(judge.prefer(question, case, *two) for two in orders)
    if (forwards.better, backwards.better) == (0, 1):
        return Scored(-1, [_finding(f'worse on "{question}"', forwards.reason)])
    return Scored(1 if (forwards.better, backwards.better) == (1, 0) else 0)


def _finding(cause: str, reason: str) -> Finding:
    return Finding(f"{cause} (the judge: {reason})" if reason else cause, cause=cause)
