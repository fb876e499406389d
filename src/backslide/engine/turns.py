"""A scripted conversation's turns, as one outcome."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from backslide.core.grades import Status
from backslide.core.types import Case, CheckResult, Reply
from backslide.engine.engine import Engine
from backslide.engine.outcome import Outcome
from backslide.targets.client import as_one

_GRAVITY = {Status.SKIP: 0, Status.PASS: 1, Status.ERROR: 2, Status.FAIL: 3}


def whole_conversation(engine: Engine, case: Case, turns: Sequence[Outcome]) -> Outcome:
    """The last reply, with all the turns' calls and usage, and the worst that each check found."""
    replies = [turn.reply for turn in turns if turn.reply]
    reply = as_one(replies)
    found = [
        _of_turn(result, replies[:number], reply, is_last=number == len(turns))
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


def _of_turn(
    result: CheckResult, so_far: Sequence[Reply], whole: Reply, *, is_last: bool
) -> CheckResult:
    """What a check found in the last of these replies, as it stands in the whole conversation.

    That shows every call, but only the last reply's text.
    """
    findings = []
    for finding in result.findings:
        if finding.call is not None:
            place = finding.call + sum(len(reply.tool_calls) for reply in so_far[:-1])
            shift = whole.arguments_start(place) - so_far[-1].arguments_start(finding.call)
            placed = replace(finding.shifted(shift), call=place)
        else:
            placed = finding if is_last else replace(finding, start=None, end=None)
        turn = len(so_far)
        findings.append(replace(placed, message=f"turn {turn}: {finding.message}"))
    return replace(result, findings=tuple(findings))


def _worse(one: CheckResult, other: CheckResult) -> CheckResult:
    worse = max(one, other, key=lambda result: (_GRAVITY[result.status], result.severity.rank))
    if one is other or not (one.findings and other.findings):
        return worse
    return replace(worse, findings=(*one.findings, *other.findings), detail="")
