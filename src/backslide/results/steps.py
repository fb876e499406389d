"""An application's calls to models, as results show them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from backslide.core.types import Reply, ToolCall
from backslide.results.base import Input


@dataclass(frozen=True, slots=True)
class StepResult:
    model: str
    status: int
    """The provider's HTTP status, or 0 where none came."""
    cached: bool
    tokens_in: int | None
    tokens_out: int | None
    cost: float | None
    tool_calls: tuple[ToolCall, ...]
    error: str = ""
    sent: tuple[Input, ...] = ()
    """The messages that no earlier step had, each under its role."""
    output: str = ""


@dataclass(frozen=True, slots=True)
class StepsCompared:
    """One case's steps on both sides."""

    case: str
    baseline: tuple[StepResult, ...]
    variant: tuple[StepResult, ...]


def steps_of(reply: Reply | None, *, with_texts: bool) -> tuple[StepResult, ...]:
    results, seen = [], set[Input]()
    for step in reply.steps if reply else ():
        said = step.reply or Reply()
        used = said.input_tokens, said.tokens_out, said.cost
        result = StepResult(
            step.model, step.status, step.cached, *used, said.tool_calls, step.error
        )
        if with_texts:
            sent = [Input(m.role, m.content) for m in step.messages if m.role != "assistant"]
            result = replace(result, sent=tuple(m for m in sent if m not in seen), output=said.text)
            seen.update(sent)
        results.append(result)
    return tuple(results)
