"""Replays a sample of production queries on a baseline, to see whether their replies drifted.

No number of draws shows every answer that a baseline has, so a healthy reply sometimes seems to
drift. But a healthy reply is just one more draw: if it changes places with the baseline's first,
that one seems to drift exactly as often. This control is counted, and taken off the rate.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from backslide.checks.registry import all_checks
from backslide.core.errors import EndpointError, UsageError
from backslide.core.grades import Status
from backslide.core.hashes import digest
from backslide.core.messages import UNSEEN, files_of
from backslide.core.policy import gates
from backslide.core.redact import Redactor
from backslide.core.types import Case, CheckResult, Message, Reply
from backslide.drift.settings import DRIFT
from backslide.engine.engine import Engine, Progress
from backslide.engine.outcome import Draw
from backslide.engine.side import LiveSide
from backslide.monitor.exchanges import Exchange, Exchanges
from backslide.monitor.flags import flag_of, hidden_values, save_flag
from backslide.monitor.results import MonitorResult, Replayed, latest
from backslide.monitor.scoring import Checked
from backslide.monitor.settings import MonitorSettings, ReplayBaseline
from backslide.prompts.settings import FeatureSettings
from backslide.results.publish import tested
from backslide.store.database import Store
from backslide.suite.baseline import sides_of
from backslide.suite.load import Suite
from backslide.suite.sections.model import renamed

_MARGIN = 0.15
"""Where the baseline's replies differ, production's drifts if it is this much less similar."""


class Replayer:
    """Is offered the sample as it is read, keeps what the budget can pay for, and replays that.

    Exchanges are taken in their random order, so a sample that is cut short is still random.
    """

    def __init__(self, suite: Suite, named: ReplayBaseline, store: Store) -> None:
        settings = self._settings = suite.settings.section(MonitorSettings)
        # A baseline's reply can repeat a user's words, so the store must not hold it.
        self.engine = Engine(suite, max_calls=settings.max_calls, keep=False)
        case = Case("production", file="production", expect=suite.scope.expect)
        if not any(check.name == DRIFT for check in self.engine.checker.paired_of(case)):
            raise UsageError("a baseline is replayed to measure drift, which the suite turns off")
        model = suite.model or (renamed(None, named.model) if named.model else None)
        suite = replace(suite, model=model, cases=(case,), files={"production": FeatureSettings()})
        prompts = [suite.root / path for path in named.prompt]
        baseline = sides_of(suite, named.ref, prompts, named.model).baseline
        self.side, self._store = LiveSide(self.engine, baseline), store
        self.side.prepare([])
        drift = (suite.settings.drift.model_dump_json(), repr(suite.scope.expect[DRIFT]))
        self._stamp = digest(baseline.hash, drift, suite.settings.gate.level, settings.draws)[:12]
        self._sample: list[tuple[int, int, Checked, str]] = []
        self.wanted = 0
        self.done: list[Replayed] = []
        self.errors: Counter[str] = Counter()

    def offer(self, number: int, one: Checked, log: str) -> None:
        sql = "SELECT 1 FROM monitor_replays WHERE exchange = ? AND baseline = ?"
        if one.to_replay and not self._store.query(sql, (number, self._stamp)):
            self.wanted += 1
            heapq.heappush(self._sample, (-one.stamp.rank, number, one, log))
            if len(self._sample) > self._settings.max_calls:
                heapq.heappop(self._sample)

    async def run(self, progress: Progress | None) -> None:
        queue, done = sorted(self._sample, reverse=True), 0
        # A suspect takes more draws than a reply that agrees at once, so to drop those that the
        # budget cuts off would hide drift. Waves shrink, and at most the very last is cut off.
        while done < len(queue) and (
            left := self._settings.max_calls - self.engine.caller.calls.made
        ):
            size = max(1, min(100, left // (2 * self._settings.draws)))
            wave, errors = queue[done : done + size], self.errors.total()
            results = await self.engine.each("replaying", wave, lambda one: self._replay(*one[1:]))
            self.done += filter(None, results)
            done += len(wave)
            if progress:
                progress("replaying", done, len(queue))
            if self.errors.total() - errors == len(wave) > 10:
                break

    async def _replay(self, number: int, one: Checked, log: str) -> Replayed | None:
        suite = self.engine.suite
        exchange = one.to_replay and Exchanges(suite, log).of_call(one.to_replay)
        assert isinstance(exchange, Exchange)
        case = exchange.case
        if not (case.query.strip() or self.side.version.shared.user) or UNSEEN in files_of(case):
            self.wanted -= 1
            return None
        replay, draws = _Replay(self.side, exchange), self._settings.draws
        try:
            nearest, drifted = await replay.drifts(0, range(1, 2 * draws + 1))
            # With one draw, production's is the only other reply, so all drift would cancel.
            control = draws > 1 and (await replay.drifts(1, [0, *range(2, 2 * draws + 1)]))[1]
        except (EndpointError, UsageError) as error:
            if not self.engine.caller.out_of_budget:
                said = str(error).partition(f'"{case.id}" ')[2] or str(error)
                self.errors[self.engine.redactor().text(said)] += 1
            return None
        drift, baseline = await replay.drift(nearest, 0), replay.replies[nearest].transcript
        similarity, text = drift.score or 0.0, None
        if drifted:
            text = flag_of(self.engine, exchange, [drift], replay.results, baseline)
        with self._store.transaction() as db:
            row = (number, self._stamp, similarity, drifted, control)
            db.execute("INSERT OR REPLACE INTO monitor_replays VALUES (?, ?, ?, ?, ?)", row)
            save_flag(db, number, "drift", one.stamp.at, text)
        masking = Redactor(hidden_values(self.engine, exchange, replay.results))
        name = text.id if text else masking.text(case.id)
        return Replayed(name, case.category, similarity, drifted)

    def added_to(self, result: MonitorResult) -> MonitorResult:
        notes, problems = list(result.notes), list(result.problems)
        for why, count in self.errors.most_common(3):
            problems.append(f"{count:,} of the sample could not be replayed: {why}")
        if self.wanted > len(self.done) and not self.errors:
            notes.append(
                f"the budget of calls replayed {len(self.done):,} of the {self.wanted:,} "
                "sampled exchanges, and the rate is weighted for that."
            )
        if (week := latest(result.weeks)) and not week.replayed:
            notes.append(f"no exchange of {week.week} was replayed, so its rate leaves drift out.")
        result = replace(result, tested=(tested(self.side),), replays=tuple(self.done))
        return replace(result, notes=tuple(notes), problems=tuple(problems))


class _Replay:
    """Reply 0 is production's. The baseline's, from 1 on, are drawn when they are needed."""

    def __init__(self, baseline: LiveSide, exchange: Exchange) -> None:
        engine, case, reply = baseline.engine, exchange.case, exchange.reply
        self._engine, self._baseline, self._exchange = engine, baseline, exchange
        self._level = engine.suite.settings.gate.level
        # The baseline has its own prompt and tools, unless it names none.
        if case.system and not baseline.version.shared.system:
            case = replace(case, messages=(Message("system", case.system), *case.messages))
        results = {call.name: call.result for call in reply.tool_calls if call.result is not None}
        self._case = replace(
            case,
            tools=case.tools if exchange.record.get("tools") else None,
            tool_results={**(case.tool_results or {}), **results} or None,
        )
        self.replies = [reply]
        self.results = list(engine.checker.check_offline(case, reply))
        """Those of every reply, which show what must be masked."""
        self._drifts: dict[object, CheckResult] = {}

    async def drifts(self, reply: int, others: Sequence[int]) -> tuple[int, bool]:
        """The nearest of the others, and whether the reply differs from them more than they vary.

        The first half of the others decides, unless just one of those is unlike all the rest.
        """
        seen: dict[int, float] = {}
        for other in others:
            if not gates(drift := await self.drift(other, reply), self._level):
                return other, False
            seen[other] = drift.score or 0.0
            nearest = max(seen, key=seen.__getitem__)
            if len(seen) % (len(others) // 2) == 0:
                pairs = {pair: await self.drift(*pair) for pair in combinations(seen, 2)}
                unlike = {p: r.score or 0.0 for p, r in pairs.items() if gates(r, self._level)}
                if not unlike or seen[nearest] < min(unlike.values()) - _MARGIN:
                    return nearest, True
                alone = set(seen).difference(*(pairs.keys() - unlike.keys()))
                if len(alone) > (1 if len(seen) < len(others) else 0):
                    return nearest, False
        # The others kept to a few answers, and this is none of them.
        return nearest, True

    async def drift(self, old: int, new: int) -> CheckResult:
        while len(self.replies) <= max(old, new):
            # Its own draw numbers, so that exchanges with one query do not share their luck.
            number = Draw.REPLAY + self._exchange.stamp.rank % 10**8 + len(self.replies)
            outcome = await self._baseline.draw(self._case, number)
            if outcome.reply is None:
                raise EndpointError(outcome.error or "no reply")
            self.results += outcome.checks
            self.replies.append(outcome.reply)
        before, after = self._reply(old, beside=new), self._reply(new, beside=old)
        if (key := (before.said, after.said)) not in self._drifts:
            drift = await self._engine.check_pair(all_checks()[DRIFT], self._case, before, after)
            if drift.status is Status.ERROR:
                raise EndpointError(drift.detail)
            self._drifts[key] = drift
        return self._drifts[key]

    def _reply(self, number: int, beside: int) -> Reply:
        reply, other = self.replies[number], self.replies[beside]
        if number == 0 and reply.tool_calls and other.tool_calls and not other.text.strip():
            return replace(reply, text="")  # The baseline waits for results that the log lacks.
        return reply
