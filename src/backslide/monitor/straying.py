"""One production reply against a baseline's replies, allowing for the baseline's own variety.

No number of draws shows every answer that a baseline has, so a healthy reply sometimes seems to
drift. But a healthy reply is just one more draw: if it changes places with the baseline's first,
that one seems to drift exactly as often. This control is counted, and taken off the rate.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from backslide.checks.registry import all_checks
from backslide.core.errors import EndpointError
from backslide.core.grades import Status
from backslide.core.policy import gates
from backslide.core.types import Case, CheckResult, Reply
from backslide.drift.settings import DRIFT
from backslide.engine.draws import Draw
from backslide.engine.outcome import Outcome
from backslide.engine.side import LiveSide
from backslide.monitor.exchanges import Exchange
from backslide.monitor.masking import hidden_values
from backslide.monitor.settings import MonitorSettings

_MARGIN = 0.15
"""How much less similar than the baseline's replies are to each other a drifting one is."""


class Replay:
    """Reply 0 is production's. The baseline's, from 1 on, are drawn when they are needed."""

    def __init__(self, baseline: LiveSide, exchange: Exchange, case: Case, lot: int) -> None:
        engine = self._engine = baseline.engine
        self._baseline, self._exchange, self._case = baseline, exchange, case
        self._draws = engine.suite.settings.section(MonitorSettings).draws
        self._level = engine.suite.settings.gate.level
        # Its own draw numbers, so that exchanges with one query do not share their luck.
        self._first_draw = Draw.REPLAY + lot % 10**8
        self._replies = [Outcome(case, exchange.reply)]
        self._drifts: dict[tuple[object, object], CheckResult] = {}
        checks = engine.checker.check_offline(case, exchange.reply)
        self.hidden = hidden_values(engine, exchange, checks)

    async def production(self) -> tuple[str, CheckResult, bool]:
        """The baseline's nearest reply, the drift from it, and whether that counts."""
        nearest, drifted = await self._strays(0, range(1, 2 * self._draws + 1))
        return self._replies[nearest].transcript, await self._drift(nearest, 0), drifted

    async def control(self) -> bool:
        """Whether the baseline's first reply would have drifted, in production's place."""
        if self._draws == 1:
            return False  # Production's is the only other reply, so all drift would cancel.
        return (await self._strays(1, [0, *range(2, 2 * self._draws + 1)]))[1]

    async def _strays(self, reply: int, others: Sequence[int]) -> tuple[int, bool]:
        """The nearest of the others, and whether the reply is beyond their variety."""
        seen: dict[int, float] = {}
        for other in others:
            if not gates(drift := await self._drift(other, reply), self._level):
                return other, False
            seen[other] = drift.score or 0.0
            nearest = max(seen, key=seen.__getitem__)
            if len(seen) % self._draws == 0:
                lowest, alone = await self._variety(list(seen))
                if lowest is None or seen[nearest] < lowest - _MARGIN:
                    return nearest, True
                # One odd answer may come again in the second round. More show real variety.
                if alone > (1 if len(seen) < len(others) else 0):
                    return nearest, False
        # The others kept to a few answers through a second round, and this is none of them.
        return nearest, True

    async def _variety(self, replies: Sequence[int]) -> tuple[float | None, int]:
        """The lowest similarity of replies that drift apart, and how many have no like."""
        apart = []
        matched: set[int] = set()
        for pair in combinations(replies, 2):
            if gates(drift := await self._drift(*pair), self._level):
                apart.append(drift.score or 0.0)
            else:
                matched.update(pair)
        return min(apart, default=None), len(replies) - len(matched)

    async def _drift(self, old: int, new: int) -> CheckResult:
        while len(self._replies) <= max(old, new):
            await self._draw()
        before, after = self._reply(old, beside=new), self._reply(new, beside=old)
        if (key := (before.said, after.said)) not in self._drifts:
            drift = await self._engine.check_pair(all_checks()[DRIFT], self._case, before, after)
            if drift.status is Status.ERROR:
                raise EndpointError(drift.detail)
            self._drifts[key] = drift
        return self._drifts[key]

    def _reply(self, number: int, beside: int) -> Reply:
        reply, other = self._replies[number].reply, self._replies[beside].reply
        assert reply and other
        if number == 0 and reply.tool_calls and other.tool_calls and not other.text.strip():
            # The baseline waits for results that the log does not hold.
            return replace(reply, text="")
        return reply

    async def _draw(self) -> None:
        number = self._first_draw + len(self._replies)
        outcome = await self._baseline.draw(self._case, number)
        if outcome.reply is None:
            raise EndpointError(outcome.error or "no reply")
        self.hidden |= hidden_values(self._engine, self._exchange, outcome.checks)
        self._replies.append(outcome)
