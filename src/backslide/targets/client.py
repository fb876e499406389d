"""What every kind of model offers the engine."""

from __future__ import annotations

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from backslide.core.providers import PROVIDERS
from backslide.core.types import Reply
from backslide.core.version import ModelSpec, Request

Params = Mapping[str, Any]
Spend = Callable[[], None]
"""Called before each call to the model. It raises an EndpointError to forbid the call."""
Meter = Callable[[dict[str, Any], Callable[[], Awaitable[Reply]]], Awaitable[Reply]]
"""Given a call's body and the function that sends it, makes the call within a budget."""


class Client(ABC):
    """One model at one address."""

    endpoint: str
    """The address as reports show it, without credentials."""
    secrets: tuple[str, ...] = ()
    meter: Meter | None = None

    def identity(self, request: Request, params: Params) -> Any:
        """All that the reply can depend on, besides the model's name and endpoint.

        Raises a UsageError for a request that cannot be sent as it is.
        """
        return request, params

    def takes(self, *fields: str) -> bool:
        """Whether an application may read any of these of the fields that it is offered."""
        return True

    def names(self, variable: str) -> bool:
        """Whether an application asks for this variable by name, and is not merely offered it."""
        return False

    def prepare(self) -> None:  # noqa: B027 (most have nothing to prepare)
        """Raise a UsageError, before any call is paid for, if no call could work."""

    @abstractmethod
    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply: ...

    async def close(self) -> None:  # noqa: B027
        """Release connections and processes."""


def with_totals(reply: Reply, calls: list[Reply]) -> Reply:
    """The reply with what all these calls used."""
    if len(calls) == 1:
        return reply
    costs = [call.cost for call in calls if call.cost is not None]
    return replace(
        reply,
        input_tokens=sum(call.input_tokens or 0 for call in calls) or None,
        cached_input_tokens=sum(call.cached_input_tokens or 0 for call in calls) or None,
        billed_output_tokens=sum(call.billed_output_tokens or 0 for call in calls) or None,
        seconds=round(sum(call.seconds or 0 for call in calls), 4),
        usage=tuple(used for call in calls for used in call.usage),
        cost=sum(costs) if len(costs) == len(calls) else None,
    )


def as_one(turns: list[Reply]) -> Reply:
    """The last reply, with the earlier ones' text, calls and usage."""
    if len(turns) == 1:
        return turns[0]
    earlier = [text for turn in turns[:-1] for text in (*turn.interim, turn.text) if text.strip()]
    return replace(
        with_totals(turns[-1], turns),
        tool_calls=tuple(call for turn in turns for call in turn.tool_calls),
        hosted=tuple(call for turn in turns for call in turn.hosted),
        steps=tuple(step for turn in turns for step in turn.steps),
        opaque=any(turn.opaque for turn in turns),
        interim=(*earlier, *turns[-1].interim),
    )


def connect(spec: ModelSpec, root: Path) -> Client:
    """Nothing is called or loaded yet. Local files and modules are looked for in `root`."""
    client: Client = pkgutil.resolve_name(PROVIDERS[spec.provider].connect)(spec, root)
    return client
