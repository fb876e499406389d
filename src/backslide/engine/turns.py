"""A scripted conversation's turns, as one outcome."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from backslide.core.grades import Status
from backslide.core.types import Case, CheckResult
from backslide.engine.engine import Engine
from backslide.engine.outcome import Outcome
from backslide.targets.client import as_one

_GRAVITY = {Status.SKIP: 0, Status.PASS: 1, Status.ERROR: 2, Status.FAIL: 3}


def whole_conversation(engine: Engine, case: Case, turns: Sequence[Outcome]) -> Outcome:
    """The last reply, with all the turns' calls and usage, and the worst that each check found."""
    reply = as_one([turn.reply for turn in turns if turn.reply])
    found = [
        _of_turn(result, number, is_last=number == len(turns))
        for number, turn in enumerate(turns, 1)
        for result in turn.checks
    ]
    given = replace(turns[-1].case, expect=case.expect)
    if "calls" in case.expect:  # A case's own `calls` is of the whole conversation.
        found += engine.checker.check_offline(
            replace(given, expect={"calls": case.expect["calls"]}), reply
        )
    worst: dict[str, CheckResult] = {}
    for result in found:
        worst[result.name] = _worse(worst.get(result.name, result), result)
    drawn = [turn.stored_at for turn in turns]
    stored_at = None if None in drawn else drawn[0]
    return Outcome(given, reply, tuple(worst.values()), stored_at=stored_at, draw=turns[-1].draw)


def _of_turn(result: CheckResult, number: int, *, is_last: bool) -> CheckResult:
    """Only findings in the last reply keep their offsets."""
    findings = tuple(
        replace(
            finding,
            message=f"turn {number}: {finding.message}",
            start=finding.start if is_last else None,
            end=finding.end if is_last else None,
            call=None,
        )
        for finding in result.findings
    )
    return replace(result, findings=findings) if findings else result


def _worse(one: CheckResult, other: CheckResult) -> CheckResult:
    worse = max(one, other, key=lambda result: (_GRAVITY[result.status], result.severity.rank))
    if one is other or not (one.findings and other.findings):
        return worse
    return replace(worse, findings=(*one.findings, *other.findings), detail="")
