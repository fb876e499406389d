"""Replays a sample of production queries on a baseline, which gives them a reply to drift from."""

from __future__ import annotations

import heapq
from collections import Counter
from dataclasses import dataclass, field, replace

from backslide.core.errors import EndpointError, UsageError
from backslide.core.hashes import digest
from backslide.core.messages import UNSEEN, files_of
from backslide.core.redact import Redactor
from backslide.core.types import Calls, Case, Message
from backslide.core.version import Version
from backslide.drift.settings import DRIFT
from backslide.engine.checker import Checker
from backslide.engine.engine import Engine, Progress
from backslide.engine.side import LiveSide
from backslide.monitor.exchanges import Exchange, Exchanges
from backslide.monitor.masking import keep
from backslide.monitor.results import Replayed
from backslide.monitor.scoring import Sampled
from backslide.monitor.settings import MonitorSettings
from backslide.monitor.straying import Replay
from backslide.monitor.traffic import save_replay, was_replayed
from backslide.prompts.settings import FeatureSettings
from backslide.results.base import Tested
from backslide.results.publish import tested
from backslide.store.database import Store
from backslide.suite.baseline import sides_of
from backslide.suite.load import Suite
from backslide.suite.sections.model import renamed


def baseline_of(suite: Suite) -> Version | None:
    """The version that `monitor.baseline` names, if it names one."""
    if (named := suite.settings.section(MonitorSettings).baseline) is None:
        return None
    stand_in = Case("production", file="production", expect=suite.scope.expect)
    if not _drifts(Checker(suite), stand_in):
        raise UsageError("a baseline is replayed to measure drift, which the suite file turns off")
    model = suite.model or (renamed(None, named.model) if named.model else None)
    suite = replace(suite, model=model, cases=(stand_in,), files={"production": FeatureSettings()})
    prompts = [suite.root / path for path in named.prompt]
    return sides_of(suite, named.ref, prompts, named.model).baseline


def _drifts(checker: Checker, case: Case) -> bool:
    return any(check.name == DRIFT for check in checker.paired_of(case))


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
        settings = self._settings = suite.settings.section(MonitorSettings)
        self._baseline, self._store = baseline, store
        # A baseline's reply can repeat a user's words, so the store must not hold it.
        self.engine = Engine(suite, max_calls=settings.max_calls, keep=False)
        self._side = LiveSide(self.engine, baseline)
        self._side.prepare([])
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
        replays.tested = (tested(self._side),)
        return replays

    async def _replay(self, item: tuple[int, Sampled]) -> Replayed | str | None:
        """The record of one replay, or why it failed; None for one that cannot be asked."""
        (number, sampled), suite = item, self.engine.suite
        exchange = Exchanges(suite, sampled.log).again(sampled.record, sampled.entry.identity)
        case = exchange.case
        has_question = case.query.strip() or self._baseline.shared.user
        can_ask = has_question and UNSEEN not in files_of(case)
        if not (can_ask and _drifts(self.engine.checker, case)):
            self._replays.wanted -= 1
            return None
        replay = Replay(self._side, exchange, self._asked(exchange), sampled.lot)
        try:
            nearest, drift, drifted = await replay.production()
            control = await replay.control()
        except EndpointError as error:
            return None if self.engine.caller.out_of_budget else str(error)
        except UsageError as error:
            return str(error).partition(f'"{exchange.case.id}" ')[2] or str(error)
        text, hidden, at = None, replay.hidden, sampled.entry.at
        if drifted:
            text = keep(exchange, [drift], hidden, suite.scope.placed, nearest)
        save_replay(self._store, number, at, self._stamp, drift.score or 0.0, text, control)
        name = text.name if text else Redactor(hidden).text(exchange.case.id)
        return Replayed(name, exchange.case.category, drift.score or 0.0, drifted)

    def _asked(self, exchange: Exchange) -> Case:
        """The case for the baseline, which has its own tools and prompt unless it names none."""
        case = exchange.case
        results = {c.name: c.result for c in exchange.reply.tool_calls if c.result is not None}
        messages = case.messages
        if case.system and not self._baseline.shared.system:
            messages = (Message("system", case.system), *messages)
        return replace(
            case,
            messages=messages,
            tools=case.tools if exchange.record.get("tools") else None,
            tool_results={**(case.tool_results or {}), **results} or None,
        )
