"""Limits on one reply: its length, its cost and its time."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from backslide.checks.given import answer
from backslide.checks.registry import Skip, Undecided, check
from backslide.checks.settings import NOT_TRUE, Count
from backslide.core.grades import Mode
from backslide.core.types import Case, Finding, Reply
from backslide.text.content import Content
from backslide.text.sentences import sentences
from backslide.text.words import count_words

NO_PRICE = "a reply's cost is unknown. It needs a count of tokens, and a price: set model.price"
_DURATION = re.compile(r"\s*([\d.]+)\s*(m?s)\s*")


def _dollars(value: Any) -> Any:
    return value.strip().removeprefix("$") if isinstance(value, str) else value


def _seconds(value: Any) -> Any:
    if isinstance(value, str) and (written := _DURATION.fullmatch(value)):
        return float(written[1]) / (1000 if written[2] == "ms" else 1)
    return value


def _above_zero(limit: int) -> int:
    if not limit:
        raise ValueError("any reply has at least 0, so this cannot fail. `false` turns a check off")
    return limit


Minimum = Annotated[Count, AfterValidator(_above_zero)]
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


def _limits(name: str, unit: str, count: Callable[[Content], int], remark: str = ".") -> None:
    """Register `min_<name>` and `max_<name>`, for a way to count what a reply says."""

    def at_least(case: Case, reply: Reply, limit: Minimum) -> Iterator[Finding]:
        if (found := count(answer(reply))) < limit:
            yield _finding(found, unit, f"the minimum is {limit}", "few")

    def at_most(case: Case, reply: Reply, limit: Count) -> Iterator[Finding]:
        if (found := count(answer(reply))) > limit:
            yield _finding(found, unit, f"the limit is {limit}", "many")

    for function, prefix, bound in ((at_least, "min", "least"), (at_most, "max", "most")):
        function.__doc__ = f"The reply has at {bound} this many {unit}s{remark}"
        check(mode=Mode.INSTRUCTION, name=f"{prefix}_{name}")(function)


def _finding(count: int, unit: str, rule: str, too: str) -> Finding:
    return Finding(f"{count} {unit}{'' if count == 1 else 's'}; {rule}", cause=f"too {too} {unit}s")


_A_SENTENCE = ". A list item or a heading is one."
_limits("words", "word", lambda said: count_words(said.text))
_limits("sentences", "sentence", lambda said: len(sentences(said.text)), _A_SENTENCE)
_limits("chars", "character", lambda said: said.length, ", outer white space aside.")


@check(mode=Mode.INSTRUCTION)
def max_tokens(case: Case, reply: Reply, limit: Count) -> Iterator[Finding]:
    """The reply has at most this many tokens, as the endpoint counts them, without reasoning.

    If the endpoint gives no count, it is skipped unless the reply is clearly over or under.
    """
    if reply.output_tokens is not None:
        if reply.output_tokens > limit:
            yield _finding(reply.output_tokens, "token", f"the limit is {limit}", "many")
    elif (fewest := len(reply.text.split())) > limit:
        yield Finding(f"at least {fewest} tokens; the limit is {limit}", cause="too many tokens")
    elif reply.tool_calls or len(reply.text.encode(errors="replace")) > limit:
        raise Skip("the reply came with no count of its tokens")
