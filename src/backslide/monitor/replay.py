"""Replays a sample of production queries on a baseline, which gives them a reply to drift from."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from backslide.analysis.drift import DRIFT, Drift, drift_applies, drift_between
from backslide.analysis.entries import transcript
from backslide.analysis.results import Tested, tested
from backslide.core.errors import EndpointError, UsageError
from backslide.core.jsontext import digest
from backslide.core.redact import Redactor
from backslide.core.types import Case, Message, Reply
from backslide.core.version import Version
from backslide.engine.caller import Calls
from backslide.engine.engine import Engine, Progress
from backslide.engine.outcome import Outcome
from backslide.monitor.exchanges import Exchange, Exchanges
from backslide.monitor.masking import hidden_values, keep
from backslide.monitor.result import Replayed
from backslide.monitor.scoring import Sampled
from backslide.store.database import Store
from backslide.store.replies import Replies
from backslide.store.traffic import save_replay, was_replayed
from backslide.suite.baseline import sides_of
from backslide.suite.load import Suite
from backslide.suite.sections.feature import FeatureSettings
from backslide.suite.sections.model import renamed

_FIRST_DRAW = 1_000_000
_MARGIN = 0.15
"""How much less similar than the baseline's replies are to each other a drifting one is."""


def baseline_of(suite: Suite) -> Version | None:
    """The version that `monitor.baseline` names, if it names one."""
    if (named := suite.settings.monitor.baseline) is None:
        return None
    stand_in = Case("production", file="production", expect=suite.scope.expect)
    if not drift_applies(suite, stand_in):
        raise UsageError("a baseline is replayed to measure drift, which the suite file turns off")
    model = suite.model or (renamed(None, named.model) if named.model else None)
    suite = replace(suite, model=model, cases=(stand_in,), files={"production": FeatureSettings()})
    prompts = [suite.root / path for path in named.prompt]
    return sides_of(suite, named.ref, prompts, named.model).baseline


class _Unsaved(Replies):
    """A baseline's reply can repeat a user's words, so the store must not hold it."""

    def __init__(self) -> None:
        pass

    def get(self, key: str) -> None:
        return None

    def put(self, key: str, reply: Reply) -> None:
        pass


@dataclass
class Replays:
    """What one run's replay did."""

    done: list[Replayed] = field(default_factory=list)
    wanted: int = 0
    errors: Counter[str] = field(default_factory=Counter)
    calls: Calls = field(default_factory=Calls)
    tested: tuple[Tested, ...] = ()


class Replayer:
    """Is offered the sample as it is read, keeps what the budget can pay for, and replays that.

    Exchanges are taken in the order of their lots, so a sample that is cut short is still random.
    """

    def __init__(self, suite: Suite, baseline: Version, store: Store) -> None:
        settings = self._settings = suite.settings.monitor
        self._baseline, self._store = baseline, store
        self.engine = Engine(suite, max_calls=settings.max_calls)
        self.engine.replies = _Unsaved()
        self.engine.prepare([baseline], [])
        drift = (suite.settings.drift.model_dump_json(), repr(suite.scope.expect[DRIFT]))
        self._stamp = digest(baseline.hash, drift, suite.settings.gate.level, settings.draws)[:12]
        self._lowest: list[tuple[int, int, Sampled]] = []
        self._replays = Replays(calls=self.engine.caller.calls)

    def offer(self, number: int, sampled: Sampled) -> None:
        if was_replayed(self._store, number, self._stamp):
            return
        self._replays.wanted += 1
        heapq.heappush(self._lowest, (-sampled.lot, number, sampled))
        if len(self._lowest) > self._settings.max_calls:
            heapq.heappop(self._lowest)

    async def run(self, progress: Progress | None) -> Replays:
        queue = [(number, sampled) for _, number, sampled in sorted(self._lowest, reverse=True)]
        replays, done = self._replays, 0
        # A suspect takes more draws than a reply that agrees at once, so to drop those that the
        # budget cuts off would hide drift. Waves shrink, and at most the very last is cut off.
        while left := self._settings.max_calls - replays.calls.made:
            size = max(1, left // (2 * self._settings.draws))
            if not (wave := queue[done : done + min(size, 100)]):
                break
            outcomes = await self.engine.each("replaying", wave, self._replay)
            replays.done += [each for each in outcomes if isinstance(each, Replayed)]
            errors = [each for each in outcomes if isinstance(each, str)]
            replays.errors.update(map(self.engine.redactor().text, errors))
            done += len(wave)
            if progress:
                progress("replaying", done, len(queue))
            if len(errors) == len(wave) > 10:
                break
        replays.tested = (tested(self.engine, self._baseline),)
        return replays

    async def _replay(self, item: tuple[int, Sampled]) -> Replayed | str | None:
        """The record of one replay, or why it failed; None for one that cannot be asked."""
        (number, sampled), suite = item, self.engine.suite
        exchange = Exchanges(suite, sampled.log).again(sampled.record, sampled.entry.identity)
        if not drift_applies(suite, exchange.case) or not (
            exchange.case.query.strip() or self._baseline.shared.user
        ):
            self._replays.wanted -= 1
            return None
        try:
            nearest, drift, drifted, hidden = await self._compare(exchange, sampled.lot)
        except EndpointError as error:
            return None if self.engine.caller.out_of_budget else str(error)
        except UsageError as error:
            return str(error).partition(f'"{exchange.case.id}" ')[2] or str(error)
        text = None
        if drifted:
            text = keep(exchange, [drift.result], hidden, suite.scope.placed, nearest)
        save_replay(self._store, number, sampled.entry.at, self._stamp, drift.similarity, text)
        name = text.name if text else Redactor(hidden).text(exchange.case.id)
        return Replayed(name, exchange.case.category, drift.similarity, drifted)

    async def _compare(self, exchange: Exchange, lot: int) -> tuple[str, Drift, bool, set[str]]:
        """The baseline's nearest reply, the drift from it, whether that counts, what to hide."""
        engine, case, draws = self.engine, self._asked(exchange), self._settings.draws
        level = engine.suite.settings.gate.level
        hidden = hidden_values(engine, exchange, engine.checker.check_offline(case, exchange.reply))
        seen: list[tuple[str, Drift]] = []
        for draw in range(2 * draws):
            # Its own draw numbers, so that exchanges with one query do not share their luck.
            outcome = await engine.draw(self._baseline, case, _FIRST_DRAW + lot % 10**8 + draw)
            if outcome.reply is None:
                raise EndpointError(outcome.error or "no reply")
            hidden |= hidden_values(engine, exchange, outcome.checks)
            reply = exchange.reply
            if reply.tool_calls and outcome.reply.tool_calls and not outcome.text.strip():
                reply = replace(reply, text="")  # It waits for results that the log does not hold.
            old, new = transcript(outcome), transcript(Outcome(case, reply))
            drift = await drift_between(engine, old, new, case, Redactor(hidden))
            if not drift.gates(level):
                return old, drift, False, hidden
            seen.append((old, drift))
            if len(seen) % draws == 0:
                old, drift = max(seen, key=lambda pair: pair[1].similarity)
                lowest, settled = await self._variety([t for t, _ in seen], case, Redactor(hidden))
                if lowest is None or drift.similarity < lowest - _MARGIN:
                    return old, drift, True, hidden
                if not settled:
                    return old, drift, False, hidden
        # The baseline kept to a few answers through a second round, and this is none of them.
        return old, drift, True, hidden

    async def _variety(
        self, texts: Sequence[str], case: Case, redactor: Redactor
    ) -> tuple[float | None, bool]:
        """The lowest similarity of replies that drift apart, and whether each has its like."""
        level, apart = self.engine.suite.settings.gate.level, []
        matched = {text for text in texts if texts.count(text) > 1}
        for one, other in combinations(dict.fromkeys(texts), 2):
            drift = await drift_between(self.engine, one, other, case, redactor)
            if drift.gates(level):
                apart.append(drift.similarity)
            else:
                matched |= {one, other}
        return min(apart, default=None), matched == set(texts)

    def _asked(self, exchange: Exchange) -> Case:
        """The case for the baseline, which has its own tools and prompt unless it names none."""
        case = exchange.case
        results = {c.name: c.result for c in exchange.reply.tool_calls if c.result is not None}
        own_prompt = case.system and not self._baseline.shared.system
        return replace(
            case,
            messages=(Message("system", case.system), *case.messages)
            if own_prompt
            else case.messages,
            tools=case.tools if exchange.record.get("tools") else None,
            tool_results={**(case.tool_results or {}), **results} or None,
        )
