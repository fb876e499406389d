"""What an application's steps show: its tool calls, and what no model read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from backslide.core.jsontext import dump_json
from backslide.core.types import Step, ToolCall


@dataclass(frozen=True, slots=True)
class LastRun:
    """What an application did for a case, the last time that the tap saw it run."""

    steps: int
    cost: float | None
    tools: list[str]
    """The real tools that it ran, once for each call."""


def tally(tools: Counter[str]) -> str:
    """Such as "search 12 times, refund once"."""
    return ", ".join(
        f"{name} {'once' if times == 1 else f'{times:,} times'}"
        for name, times in tools.most_common()
    )


def calls_in(steps: Sequence[Step]) -> Iterator[tuple[ToolCall, bool]]:
    """Each call with the result that was sent back, and whether a real tool got the call.

    A call that the request demanded by name, and that nothing answered, is only the way in which
    frameworks ask for JSON.
    """
    for turn, step in enumerate(steps):
        for call in step.reply.hosted if step.reply else ():
            yield replace(call, turn=turn), True
        for call in step.reply.tool_calls if step.reply else ():
            is_real = call.result is None
            result = _result(call, step, steps[turn + 1 :]) if is_real else call.result
            choice = [step.params.get(key) for key in ("tool_choice", "toolConfig")]
            if result is not None or f'"name": {dump_json(call.name)}' not in dump_json(choice):
                yield replace(call, turn=turn, result=result), is_real


def never_answered(steps: Sequence[Step]) -> Step | None:
    """A step that its provider refused, and that was not asked again with more success."""
    for at, step in enumerate(steps):
        is_refused = step.fault and not step.reply
        if is_refused and not any(_repeats(later, step) for later in steps[at:] if later.reply):
            return step
    return None


def _repeats(later: Step, step: Step) -> bool:
    """Whether a retry or a fallback held all that the step did. Embeddings show no text."""
    sent = "\n".join(message.content for message in later.messages)
    holds_all = all(message.content in sent for message in step.messages)
    return holds_all if step.messages else later.model == step.model


def _result(call: ToolCall, made_in: Step, later: Sequence[Step]) -> str | None:
    """Gemini gives a call no id, so its result is the next one of that name."""
    earlier = set(made_in.messages)
    for message in (m for step in later for m in step.messages if m.role == "tool"):
        fits = message.tool_call_id == call.id if call.id else message.name == call.name
        if fits and message not in earlier:
            return message.content
    return None
