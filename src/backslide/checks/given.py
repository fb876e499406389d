"""All that a model was given for one reply, and nothing that it was not."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence

from backslide.core.jsontext import dump_json
from backslide.core.types import Case, Reply, ToolCall
from backslide.text.figures import Known

_ABOUT_THE_ANSWER = ("meta", "expect", "expected", "ideal", "gold", "ground")


def given(case: Case, reply: Reply) -> list[str]:
    """The texts that the model had before it called any tool, the likeliest sources first."""
    texts = [case.user]
    for text in (case.query, *(f"[{p.id}] {p.text}" if p.id else p.text for p in case.context)):
        if text not in case.user:
            texts.append(text)
    texts += [case.system, *(message.content for message in case.messages)]
    texts += [dump_json([t.name, t.description, t.parameters]) for t in case.tools or ()]
    if case.variables and (case.recorded or _is_from_python(reply)):
        variables = case.variables.items()
        inputs = {key: v for key, v in variables if key.partition("_")[0] not in _ABOUT_THE_ANSWER}
        texts += [dump_json(inputs)] if inputs else []
    return [text for text in texts if text]


def tool_results(case: Case, reply: Reply) -> list[str]:
    """What tools gave back. A log may keep results without the calls that they answered."""
    results = [_result(case, call) for call in reply.tool_calls]
    if case.tool_results and case.recorded:
        results += case.tool_results.values()
    return results


def known_at_each_call(case: Case, calls: Sequence[ToolCall], known: Known) -> Iterator[Known]:
    """What each call could draw on. "ORD-99 not found" does not excuse the call that it answers."""
    answered = 0
    for index, call in enumerate(calls):
        # A log seldom says which calls were made together, so there every earlier one counts.
        if index and (case.recorded or call.turn > calls[index - 1].turn):
            known = known.also(*(_result(case, earlier) for earlier in calls[answered:index]))
            answered = index
        yield known


def _result(case: Case, call: ToolCall) -> str:
    return call.result or (case.tool_results or {}).get(call.name, "")


def _is_from_python(reply: Reply) -> bool:
    """A `python:` target is handed every variable, and answers as `module:function`."""
    module, colon, _ = reply.model.partition(":")
    return bool(colon) and module in sys.modules
