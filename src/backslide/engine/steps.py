"""A draw of several calls, as checks see it: an application's steps, and a conversation's turns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from backslide.checks.tools import Expected, is_forbidden
from backslide.core.errors import nearest
from backslide.core.grades import Status
from backslide.core.steps import calls_in
from backslide.core.types import Case, CheckResult, Reply, Tool, ToolCall
from backslide.core.version import Request
from backslide.engine.engine import Engine
from backslide.engine.nudge import nudged_text
from backslide.engine.outcome import Outcome, is_nudged
from backslide.services.rules import Rules
from backslide.targets.client import as_one

_READ_THE_STEPS = ("complete", "calls", "no_loop")
_ALIKE = 0.8
_NAMESPACE = re.compile(r".*(__|[./:])")


def rules_for(engine: Engine, case: Case, request: Request, n: int, turn: int) -> Rules:
    settings = engine.suite.settings
    expects = [case.expect, *(one.expect for one in case.turns[turn : turn + 1])]
    never = [call for expect in expects for call in getattr(expect.get("calls"), "never", ())]
    return Rules(
        case=case.id,
        draw=n,
        turn=turn,
        timed=settings.gate.latency is not None or case.has_check("max_latency"),
        nudge=partial(nudged_text, case=case, n=n)
        if is_nudged(n) and engine.nudges(case)
        else None,
        forbids=partial(is_forbidden, never) if never else None,
        tool_results=request.tool_results or {},
        misspelling=partial(_misspelling, request, never),
        max_turns=settings.max_turns,
    )


def _misspelling(
    request: Request, never: Sequence[Expected], call: ToolCall, offered: Mapping[str, Tool]
) -> str | None:
    """The slip in `tool_results` or `never`, if one of them was meant to stop this call."""
    guarded = {*(request.tool_results or ()), *(ban.name for ban in never)}
    unseen = guarded - offered.keys() - {tool.name for tool in request.tools}
    bare = _NAMESPACE.sub("", call.name.lower())
    for name in sorted(unseen) if call.name not in guarded else ():
        if bare.startswith(name.lower()) or nearest(name, [call.name.lower(), bare], _ALIKE):
            both = f'If both tools exist, list "{name}" under `tools`'
            return f'no step offers "{name}". Did you mean "{call.name}"? {both}'
    known = offered.get(call.name, Tool(call.name)).parameters.get("properties") or {}
    for key in (key for ban in never if ban.name == call.name for key in ban.arguments):
        if key not in known and (meant := nearest(key, known, _ALIKE)):
            return f'{call.name} takes no "{key}". Did you mean "{meant}"?'
    return None


def as_seen(case: Case, reply: Reply) -> tuple[Case, Reply]:
    """The case with what the application's models were given, and the reply with their calls."""
    if reply.hosted and not reply.steps:
        return case, replace(reply, tool_calls=(*reply.hosted, *reply.tool_calls))
    if not reply.steps:
        return case, reply
    prompts = (m.content for step in reply.steps for m in step.messages if m.sets_rules)
    system = "\n\n".join(filter(None, dict.fromkeys([case.system, *prompts])))
    calls = tuple(call for call, _ in calls_in(reply.steps))
    # Its code may call tools too, which no model asked for and only its own report shows.
    made = Counter(call.name for call in calls)
    own = tuple(call for call in reply.tool_calls if call.name not in made)
    is_whole = own and made <= Counter(call.name for call in reply.tool_calls)
    tools = {tool.name: tool for step in reply.steps for tool in step.tools}
    for call in calls:  # Two agents may each have a tool of one name.
        tools |= {t.name: t for t in reply.steps[call.turn].tools if t.name == call.name}
    if tools:
        tools = {c.name: Tool(c.name) for c in own} | {t.name: t for t in case.tools or ()} | tools
    hosted = tuple(call for step in reply.steps if step.reply for call in step.reply.hosted)
    return (
        replace(case, system=system, tools=tuple(tools.values()) or case.tools),
        replace(reply, tool_calls=reply.tool_calls if is_whole else calls + own, hosted=hosted),
    )


def cause_of_crash(outcome: Outcome) -> Outcome:
    """For an application that crashed: the checks that its steps fail, or else an error."""
    shown = (r for r in outcome.checks if r.name in _READ_THE_STEPS and r.status is Status.FAIL)
    return replace(outcome, checks=failed) if (failed := tuple(shown)) else unexcused(outcome)


def unexcused(outcome: Outcome) -> Outcome:
    """Turn a crash into an error, so that one on the baseline cannot excuse the variant's."""
    crash = outcome.reply.crash if outcome.reply else ""
    return Outcome(outcome.case, error=crash) if crash else outcome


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
    worse = max(one, other, key=lambda result: (result.status.rank, result.severity.rank))
    if one is other or not (one.findings and other.findings):
        return worse
    return replace(worse, findings=(*one.findings, *other.findings), detail="")
