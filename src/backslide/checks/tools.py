"""Tools: the right calls, with usable arguments, and an end to them."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter

from backslide.checks.accuracy import same_json
from backslide.checks.registry import Skip, Undecided, check
from backslide.checks.schemas import compile_schema
from backslide.checks.settings import NOT_TRUE, ONE_OR_MORE, Options, Phrase
from backslide.core.errors import unknown
from backslide.core.grades import Mode
from backslide.core.jsonspans import span_of
from backslide.core.jsontext import JsonError, dump_json, json_or, map_leaves, parse_json
from backslide.core.types import Case, Finding, Reply, Tool, ToolCall

_LOOP = 3
"""A second identical call can be a retry. A third is a loop."""


def _parsed(raw: Any) -> Any:
    return parse_json(raw) if isinstance(raw, str) else raw


class Expected(Options):
    """A call. A bare name stands for a call with any arguments."""

    shorthand = "name"

    name: Phrase = Field(description="The tool.")
    arguments: Annotated[dict[str, Any], BeforeValidator(_parsed)] = Field(
        default_factory=dict, description="Arguments that the call must have. It may have more."
    )


Calls = Annotated[tuple[Expected, ...], ONE_OR_MORE, NOT_TRUE]


class Trajectory(Options):
    """What an agent must and must not do on its way. Any other call is allowed."""

    in_order: Calls = Field((), description="Calls that come in this order, with any between.")
    include: Calls = Field((), description="Calls that come in any order.")
    never: Calls = Field((), description="Calls that must not come.")


def _setting(raw: Any) -> Trajectory | tuple[Expected, ...]:
    if isinstance(raw, dict) and "name" not in raw and "arguments" not in raw:
        trajectory = Trajectory.model_validate(raw)
        if not (trajectory.in_order or trajectory.include or trajectory.never):
            raise ValueError("needs a call under in_order, include or never")
        return trajectory
    return _listed().validate_python(raw)


@cache
def _listed() -> TypeAdapter[tuple[Expected, ...]]:
    return TypeAdapter(Calls)


Setting = Annotated[Any, PlainValidator(_setting, json_schema_input_type=Calls | Trajectory)]


@check(mode=Mode.TOOLS, of_the_answer=True)
def calls(case: Case, reply: Reply, expected: Setting) -> Iterator[Finding]:
    """The model makes these calls and no others, in any order. `[]` means no call.

    For an agent, `{in_order, include, never}` names a subsequence, a subset and what is forbidden.
    """
    never = getattr(expected, "never", ())
    if reply.opaque and not any(is_forbidden(never, call) for call in reply.tool_calls):
        raise Undecided(
            "its tool calls are unknown: the tap read no step, or not all, and the application "
            "returned no `tool_calls`"
        )
    if isinstance(expected, Trajectory):
        return _off_course(expected, reply)
    return _not_exactly(expected, reply)


def is_forbidden(never: Iterable[Expected], call: ToolCall) -> bool:
    """To a ban, "5" is 5 and "true" is true, since a tool may read them so."""
    own = [map_leaves(ban.arguments, _spelt) for ban in never if ban.name == call.name]
    given = map_leaves(_arguments(call), _spelt) if any(own) else None
    return any(not listed or _first_wrong(given, listed) is None for listed in own)


def _spelt(text: str) -> Any:
    return json_or(text, text)


def idle_bans(cases: Iterable[Case], tools: Iterable[Tool]) -> Iterator[tuple[Case, str]]:
    """Each `never` that cannot fail with these tools, with its case and the reason."""
    offered: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    for tool in tools:
        offered[tool.name].append(tool.parameters.get("properties") or {})
    for case in cases:
        for expect in (case.expect, *(turn.expect for turn in case.turns)):
            for ban in getattr(expect.get("calls"), "never", ()):
                if ban.name not in offered:
                    yield case, f"calls: `never` cannot fail: {unknown('tool', ban.name, offered)}"
                elif all(offered[ban.name]):
                    known = {key for properties in offered[ban.name] for key in properties}
                    for key in ban.arguments.keys() - known:
                        yield case, f"calls: `never` cannot fail: {unknown('argument', key, known)}"


def _off_course(wanted: Trajectory, reply: Reply) -> Iterator[Finding]:
    made = reply.tool_calls
    for index, call in enumerate(made):
        if is_forbidden(wanted.never, call):
            message = f"forbidden call of {call.name}"
            yield Finding(message, cause=message, call=index)
    absent = [*_unmatched(wanted.include, made)[0], *_unmatched(wanted.in_order, made)[0]]
    for one in absent:
        alike = [i for i, call in enumerate(made) if call.name == one.name and not _fits(call, one)]
        yield _wrong_arguments(one, reply, alike[0]) if alike else _no_call(one)
    left = iter(made)
    in_order = all(any(_fits(call, one) for call in left) for one in wanted.in_order)
    if not (in_order or _unmatched(wanted.in_order, made)[0]):
        order, taken = (" > ".join(c.name for c in listed) for listed in (wanted.in_order, made))
        yield Finding(f"wrong order: {taken}; expected {order}", cause="calls in another order")


def _no_call(wanted: Expected) -> Finding:
    listed = f" with {dump_json(wanted.arguments)}" if wanted.arguments else ""
    message = f"no call where one was needed: expected {wanted.name}{listed}"
    return Finding(message, cause=f"no call of {wanted.name}")


def _wrong_arguments(wanted: Expected, reply: Reply, index: int) -> Finding:
    """The finding for a call with other arguments. It points to the first that is wrong."""
    call = reply.tool_calls[index]
    got = f"{wanted.name} got {call.arguments}; expected {dump_json(wanted.arguments)}"
    finding = Finding(f"wrong arguments: {got}", cause=f"wrong arguments for {wanted.name}")
    if path := _first_wrong(_arguments(call), wanted.arguments):
        start, end = span_of(call.arguments, path)
        finding = replace(finding, start=start, end=end)
    return finding.in_call(reply, index)


def _first_wrong(given: Any, listed: Any) -> list[str | int] | None:
    """The keys and indexes that lead to the first value which is not as listed. None if all are.

    An object may have more keys than are listed, at any depth.
    """
    if isinstance(given, dict) and isinstance(listed, dict):
        steps: Sequence[str | int] = [key for key in listed if key in given]
    elif isinstance(given, list) and isinstance(listed, list) and len(given) == len(listed):
        steps = range(len(listed))
    else:
        return None if same_json(given, listed) else []
    for step in steps:
        if (below := _first_wrong(given[step], listed[step])) is not None:
            return [step, *below]
    return None if len(steps) == len(listed) else []


def _fits(call: ToolCall, wanted: Expected) -> bool:
    if call.name != wanted.name:
        return False
    return not wanted.arguments or _first_wrong(_arguments(call), wanted.arguments) is None


def _not_exactly(expected: Sequence[Expected], reply: Reply) -> Iterator[Finding]:
    place = reply.tool_calls.index
    if expected and not reply.tool_calls:
        names = ", ".join(dict.fromkeys(call.name for call in expected))
        yield Finding(f"no call where one was needed: expected {names}", cause="no call")
        return
    missing, extra = _unmatched(expected, reply.tool_calls)
    absent = []
    for wanted in missing:
        if made := next((call for call in extra if call.name == wanted.name), None):
            extra.remove(made)
            yield _wrong_arguments(wanted, reply, place(made))
        else:
            absent.append(wanted)
    for wanted, made in zip(absent, extra, strict=False):
        message = f"wrong tool: {made.name} in place of {wanted.name}"
        yield Finding(message, cause=message, call=place(made))
    yield from map(_no_call, absent[len(extra) :])
    for name, made in {made.name: made for made in extra[len(absent) :]}.items():
        message = f"unexpected call of {name}"
        yield Finding(message, cause=message, call=place(made))


@check(mode=Mode.TOOLS, default=True)
def valid_arguments(case: Case, reply: Reply) -> Iterator[Finding]:
    """Each call names a tool that was offered, with JSON arguments that fit the tool's schema."""
    if not reply.tool_calls:
        raise Skip("no tool was called")
    offered = {tool.name: tool for tool in case.tools or ()}
    hosted = {call.name for call in reply.hosted}
    for index, call in enumerate(reply.tool_calls):
        if offered and call.name not in offered and call.name not in hosted:
            message = f"wrong tool: there is no tool named {call.name}"
            yield Finding(message, cause=message, call=index)
        else:
            for fault in _faults(call, offered.get(call.name)):
                yield fault.in_call(reply, index)


@check(mode=Mode.TOOLS, default=True)
def no_loop(case: Case, reply: Reply) -> Iterator[Finding]:
    """The model makes no call three times over, and answers before `max_turns` runs out."""
    if not reply.tool_calls:
        raise Skip("no tool was called")
    counts = Counter(
        (call.name, json.dumps(_arguments(call), sort_keys=True), _task(call, reply))
        for call in reply.tool_calls
    )
    (name, *_), times = counts.most_common(1)[0]
    if times >= _LOOP:
        message = f"a loop: {name} was called {times} times with the same arguments"
        yield Finding(message, cause=f"a loop on {name}")
    elif reply.finish == "turn_limit":
        last = reply.tool_calls[-1]
        message = f"a loop: still calling {last.name} at turn {last.turn + 1}, the last allowed"
        yield Finding(message, cause=f"a loop on {last.name}")


def _task(call: ToolCall, reply: Reply) -> str:
    """The first user message of the call's step, which tells one sub-agent from another."""
    messages = reply.steps[call.turn].messages if call.turn < len(reply.steps) else ()
    return next((message.content for message in messages if message.role == "user"), "")


def _faults(call: ToolCall, tool: Tool | None) -> Iterator[Finding]:
    subject = f"the arguments of {call.name}"
    try:
        arguments = parse_json(call.arguments.strip() or "{}")
    except JsonError as error:
        yield Finding(f"{subject} are not JSON: {error}", cause=f"{subject} are not JSON")
        return
    if not isinstance(arguments, dict):
        yield Finding(f"{subject} are not a JSON object", cause=f"{subject} are not JSON")
    elif tool:
        try:
            shape = compile_schema(dump_json(tool.parameters))
        except ValueError as error:
            raise Undecided(f'"parameters" of the tool {tool.name} {error}') from None
        for fault in shape.violations(arguments, call.arguments.strip() and call.arguments):
            message = f"{subject} break its schema: {fault.message}"
            yield replace(fault, message=message, cause=f"{subject}: {fault.cause}")


def _arguments(call: ToolCall) -> Any:
    """The call's arguments; their text, where that is not JSON."""
    return json_or(call.arguments.strip() or "{}", call.arguments)


def _unmatched(
    expected: Sequence[Expected], made: Sequence[ToolCall]
) -> tuple[list[Expected], list[ToolCall]]:
    """What a largest one-to-one matching leaves over on each side.

    Taking the first call that fits is not enough: a loose expectation could use up the only call
    that fits a strict one. So an earlier match gives way when it has another to go to.
    """
    fits = [[i for i, call in enumerate(made) if _fits(call, wanted)] for wanted in expected]
    holder: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        for index in sorted(fits[wanted], key=holder.__contains__):
            if index not in tried:
                tried.add(index)
                if index not in holder or place(holder[index], tried):
                    holder[index] = wanted
                    return True
        return False

    missing = [wanted for index, wanted in enumerate(expected) if not place(index, set())]
    return missing, [call for index, call in enumerate(made) if index not in holder]
