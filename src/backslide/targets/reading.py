"""What the wire formats read alike: how a reply ended, and what it used."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from backslide.core.errors import EndpointError
from backslide.core.types import Reply, ToolCall
from backslide.core.wire import UnknownFinish, finish_of
from backslide.targets.failures import BROKEN_CALL

_BROKEN_CALLS = ("malformed_function_call", "malformed_tool_use")
_SERVER_FAULTS = ("error", "abort", "insufficient_system_resource", "server_timeout")
_CALLED = ("tool_calls", "tool_use", "function_call")


def ended(reply: Reply, reason: Any) -> Reply:
    """The reply with its finish. Raises an EndpointError unless the reason is a known one."""
    word = str(reason).lower()
    if word.endswith(_BROKEN_CALLS):
        return replace(reply, tool_calls=(*reply.tool_calls, ToolCall(BROKEN_CALL, str(reason))))
    if word in _CALLED and not reply.tool_calls:
        raise ValueError("it ended for a tool call, and holds none")
    try:
        finish = finish_of(reason)
    except UnknownFinish as error:
        # Asking again for any other reason would hide how often the model fails.
        raise EndpointError(str(error), retry=word in _SERVER_FAULTS) from None
    if finish == "stop":
        return reply
    refusal = reply.refusal or (str(reason) if finish == "filtered" else None)
    return replace(reply, finish=finish, refusal=refusal)


def count(usage: Any, *path: str) -> int:
    """A count of tokens. One that is missing or makes no sense is 0."""
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return max(0, int(usage)) if isinstance(usage, int | float) else 0


def answer_tokens(billed: int, thought: int, *, reasoned: bool) -> int | None:
    """The tokens of the answer alone, where the endpoint tells them apart from reasoning."""
    if not billed or thought > billed or (reasoned and not thought):
        return None
    return billed - thought


def stated_cost(usage: Any) -> float | None:
    """Dollars, as OpenRouter states them. With the user's own key, it bills only its fee."""
    match usage:
        case {"cost": int(cost) | float(cost)} if cost >= 0 and not usage.get("is_byok"):
            return float(cost)
    return None


def listed(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError("a list was expected")
    return value
