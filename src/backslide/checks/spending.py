"""Limits on what one reply may cost, in dollars and in seconds."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from backslide.checks.registry import Skip, Undecided, check
from backslide.checks.settings import NOT_TRUE
from backslide.core.grades import Mode
from backslide.core.types import Case, Finding, Reply

NO_PRICE = "a reply's cost is unknown. It needs a count of tokens, and a price: set model.price"
_DURATION = re.compile(r"\s*([\d.]+)\s*(m?s)\s*")


def _dollars(value: Any) -> Any:
    return value.strip().removeprefix("$") if isinstance(value, str) else value


def _seconds(value: Any) -> Any:
    if isinstance(value, str) and (written := _DURATION.fullmatch(value)):
        return float(written[1]) / (1000 if written[2] == "ms" else 1)
    return value


_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Dollars = Annotated[_Amount, BeforeValidator(_dollars), NOT_TRUE]
Seconds = Annotated[_Amount, BeforeValidator(_seconds), NOT_TRUE]


@check(mode=Mode.INSTRUCTION)
def max_cost(case: Case, reply: Reply, limit: Dollars) -> Iterator[Finding]:
    """The reply cost at most this many dollars. An unknown price leaves the run incomplete."""
    if reply.cost is None:
        raise Skip("it was recorded with no cost") if case.recorded else Undecided(NO_PRICE)
    if reply.cost > limit:
        yield Finding(f"cost ${reply.cost:.6f}; the limit is ${limit:.6f}", cause="too dear")


@check(mode=Mode.INSTRUCTION)
def max_latency(case: Case, reply: Reply, limit: Seconds) -> Iterator[Finding]:
    """The reply took at most this many seconds, when it was drawn."""
    if reply.seconds is None:
        raise (Skip if case.recorded else Undecided)("the reply was not timed")
    if reply.seconds > limit:
        yield Finding(f"took {reply.seconds:.3f} s; the limit is {limit:g} s", cause="too slow")
