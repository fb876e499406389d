"""Habits, case by case: the replies that are compared, and the probe that blame can put."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from backslide.checks.registry import all_checks
from backslide.core.grades import Mode, Severity, Status
from backslide.core.types import CheckResult, Finding, Reply
from backslide.drift.habits import ReplyPair, Trend
from backslide.drift.kinds import Drift
from backslide.drift.settings import DRIFT, HABIT, ignored_in
from backslide.drift.traits import FENCE, TYPE
from backslide.engine.engine import Engine
from backslide.engine.outcome import Outcome
from backslide.engine.probe import Probe


def replies_of(engine: Engine, old: Outcome, new: Outcome) -> Iterator[ReplyPair]:
    """The two replies, and those of each step that both sides took.

    Steps are matched in order or, where one side has more of them, by their system prompts.
    """
    if not (old.reply and new.reply):
        return
    case, ignored = old.case, ignored_in(engine.suite, old.case)
    yield (whole := ReplyPair(old.reply, new.reply, case.id, case.category, ignored=ignored))
    before, after = _steps(old.reply), _steps(new.reply)
    prompts = after if len(before) == len(after) else before
    for step, (reply, prompt) in enumerate(zip(before.values(), prompts, strict=True), 1):
        if prompt in after:
            yield replace(whole, old=reply, new=after[prompt], step=step)


def _steps(reply: Reply) -> dict[str, Reply]:
    """An application's steps, by their first message. The turns of one agent's loop are one."""
    found: dict[str, Reply] = {}
    for step in reply.steps:
        if step.reply and step.messages:
            prompt = step.messages[0].content
            earlier = found[prompt].tool_calls if prompt in found else ()
            found[prompt] = replace(step.reply, tool_calls=(*earlier, *step.reply.tool_calls))
    return found


class HabitProbe(Probe):
    """Does a reply have the new value of any of these traits, which the reference lacks?"""

    def __init__(self, engine: Engine, reference: Outcome, move: Trend, severity: Severity) -> None:
        super().__init__(engine, all_checks()[DRIFT], reference)
        self.move, self.severity = move, severity

    async def read(self, outcome: Outcome) -> CheckResult | None:
        if not outcome.reply:
            return None
        move = self.move
        findings = tuple(
            Finding(name, cause=HABIT, severity=self.severity, about=trait.about)
            for pair in replies_of(self._engine, self.reference, outcome)
            for trait, name in zip(move.traits, move.names, strict=False)  # A phrase has one name.
            if pair.step == move.step and pair.have(trait) == [not move.gained, move.gained]
        )
        status = Status.FAIL if findings else Status.PASS
        return CheckResult(DRIFT, Mode.DRIFT, status, self.severity, findings)

    async def fails(self, outcome: Outcome) -> bool | None:
        return bool(result.findings) if (result := await self.read(outcome)) else None

    def explains(self, drift: Finding) -> bool:
        """Whether a finding of drift in this case is only the habit, seen once more.

        A habit that is too rare to gate must not hide a finding that would.
        """
        move, lead = self.move, self.move.traits[0]
        if (
            move.step
            or drift.rank > self.severity.rank
            or drift.cause in (Drift.UNREAD, Drift.CODE)
        ):
            return False
        if drift.about:  # The habit explains a lost field, but not a changed figure.
            same_value = lead.verb == TYPE and lead.name.endswith(("text", "number"))
            named = {word for trait in move.traits for word in trait.about if not same_value}
            return lead.kind == "refusal" or not named.isdisjoint(map(str.lower, drift.about))
        if move.severity is Severity.HIGH and lead != FENCE and lead.verb != TYPE:
            return not drift.subject[0]
        opposite = Drift.DROPPED if move.gained else Drift.ADDED
        return drift.rank < Severity.HIGH.rank and drift.cause != opposite
