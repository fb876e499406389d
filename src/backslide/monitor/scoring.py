"""Checks the exchanges of a part of a log. This is all that a worker does."""

from __future__ import annotations

import asyncio
import gc
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache

from backslide.core.grades import Mode, Status
from backslide.core.policy import gates
from backslide.core.redact import Redactor
from backslide.core.types import CheckResult
from backslide.engine.engine import Engine
from backslide.monitor.exchanges import Exchange, Exchanges, lot
from backslide.monitor.logs import UNFINISHED, Bad, Part, read
from backslide.monitor.masking import hidden_values, keep
from backslide.monitor.results import week_of
from backslide.monitor.settings import MonitorSettings
from backslide.monitor.spans import OTHER_SPAN
from backslide.monitor.times import microseconds
from backslide.monitor.traffic import Entry, KeptText, Kind
from backslide.text.words import excerpt

EXAMPLES = 5
UNDECIDED = "a check could not decide"
_BATCH_RECORDS, _BATCH_CHARS = 500, 4_000_000


@dataclass(frozen=True, slots=True)
class Sampled:
    """An exchange that may be replayed, in a form that can travel from a worker."""

    lot: int
    log: str
    record: dict[str, object]
    entry: Entry


@dataclass
class Batch:
    """What became of some records. Texts and samples are by the position of their entry."""

    entries: list[Entry] = field(default_factory=list)
    texts: dict[int, KeptText] = field(default_factory=dict)
    sampled: dict[int, Sampled] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    examples: list[tuple[int, Bad]] = field(default_factory=list)
    skipped_by_week: Counter[str] = field(default_factory=Counter)
    undated_at_end: int = 0
    """Records of no known time that were skipped after the last entry."""
    other_spans: int = 0
    traces: set[str] = field(default_factory=set)
    """Those with a model's call among the entries."""
    agents: dict[int, str] = field(default_factory=dict)
    """The trace of each entry that is an agent's span."""
    zoneless: int = 0
    last_line: int = 0
    """Lines are counted from the start of the part."""

    def skip(self, line: int, bad: Bad) -> None:
        self.skipped[bad.reason] += 1
        if bad.week:
            self.skipped_by_week[bad.week] += 1
        elif bad.reason != UNFINISHED:
            self.undated_at_end += 1
        if self.skipped[bad.reason] <= EXAMPLES:
            self.examples.append((line, bad))

    def without(self, positions: Collection[int]) -> Batch:
        kept = [position for position in range(len(self.entries)) if position not in positions]
        return replace(
            self,
            entries=[self.entries[old] for old in kept],
            texts={new: self.texts[old] for new, old in enumerate(kept) if old in self.texts},
            sampled={new: self.sampled[old] for new, old in enumerate(kept) if old in self.sampled},
            other_spans=self.other_spans + len(positions),
        )


async def score(engine: Engine, part: Part) -> AsyncIterator[Batch]:
    """A part's batches, so that memory does not grow with a log."""
    exchanges = Exchanges(engine.suite, part.name)
    waiting: list[tuple[int, Exchange | Bad]] = []
    line = size = 0
    with _rare_collections():
        for line, value in read(part):
            for item in () if value is None else exchanges.within(value):
                waiting.append((line, item))
                if isinstance(item, Exchange):
                    size += len(item.reply.text) + len(item.case.user) + len(item.case.system)
                if len(waiting) >= _BATCH_RECORDS or size >= _BATCH_CHARS:
                    yield await _batch(engine, part, waiting, line)
                    waiting, size = [], 0
        yield await _batch(engine, part, waiting, line)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """A batch's objects all die with it, and looking for cycles among them takes a tenth more."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


async def score_whole(engine: Engine, part: Part) -> list[Batch]:
    return [batch async for batch in score(engine, part)]


async def _batch(
    engine: Engine, part: Part, items: Sequence[tuple[int, Exchange | Bad]], last_line: int
) -> Batch:
    await asyncio.sleep(0)  # Checks never wait, and Ctrl-C must get through.
    suite, batch = engine.suite, Batch(last_line=last_line)
    level, settings = suite.settings.gate.level, suite.settings.section(MonitorSettings)
    cut = settings.sample * 2**64 if settings.baseline else 0
    checked = iter(await _check(engine, [item for _, item in items if isinstance(item, Exchange)]))
    for line, exchange in items:
        if exchange is OTHER_SPAN:
            batch.other_spans += 1
            continue
        if isinstance(exchange, Bad):
            batch.skip(line, exchange)
            continue
        results = next(checked)
        decided = [result for result in results if result.status is not Status.SKIP]
        others = [result for result in decided if result.status is not Status.PASS]
        failures = [result for result in others if gates(result, level)]
        error = next((result for result in others if result.status is Status.ERROR), None)
        if error and not failures:
            said = Redactor(hidden_values(engine, exchange, results)).text(error.detail)
            batch.skip(
                line, Bad(UNDECIDED, f"{error.name}: {excerpt(said, 200)}", week_of(exchange.when))
            )
            continue
        if not decided:
            batch.skip(line, Bad("no check applies", week=week_of(exchange.when)))
            continue
        position, at = len(batch.entries), microseconds(exchange.when)
        batch.entries.append(
            Entry(at, exchange.identity, exchange.whole, _kind(exchange, decided, failures))
        )
        batch.zoneless += exchange.zoneless
        batch.undated_at_end = 0
        if (span := exchange.span) and span.trace:
            if span.of_agent:
                batch.agents[position] = span.trace
            else:
                batch.traces.add(span.trace)
        if failures:
            hidden = hidden_values(engine, exchange, results)
            batch.texts[position] = keep(exchange, failures, hidden, suite.scope.placed)
        if cut and (number := lot(exchange)) < cut:
            batch.sampled[position] = Sampled(number, part.name, exchange.record, batch.entries[-1])
    engine.checker.leaked.clear()  # What is kept has been masked, and a log may leak without end.
    return batch


async def _check(engine: Engine, exchanges: Sequence[Exchange]) -> list[tuple[CheckResult, ...]]:
    checker = engine.checker
    one_of_each = {id(exchange.case.expect): exchange.case for exchange in exchanges}.values()
    chosen = (one for case in one_of_each for one in checker.checks_of(case))
    if not any(check.service or check.looks_again(setting) for check, setting in chosen):
        return [checker.check_offline(exchange.case, exchange.reply) for exchange in exchanges]
    outcomes = await engine.each("checking", exchanges, lambda e: engine.check(e.case, e.reply))
    return [outcome.checks for outcome in outcomes]


def _kind(
    exchange: Exchange, results: Sequence[CheckResult], failures: Sequence[CheckResult]
) -> Kind:
    failed = frozenset(result.mode for result in failures)
    return _shared_kind(
        week_of(exchange.when),
        exchange.case.category,
        (exchange.case.prompt_version or "").strip(),
        frozenset(result.mode for result in results if result.status is not Status.ERROR),
        failed,
        frozenset(result.mode for result in results if result.status is Status.FAIL) - failed,
    )


@lru_cache(maxsize=4096)
def _shared_kind(week: str, category: str, version: str, *modes: Iterable[Mode]) -> Kind:
    """Equal kinds are one object, which a worker sends once."""
    return Kind(week, category, version, *(",".join(sorted(each)) for each in modes))
