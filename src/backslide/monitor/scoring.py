"""Checks the exchanges of a part of a log. This is all that a worker does."""

from __future__ import annotations

import gc
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

from backslide.core.grades import Mode, Status
from backslide.core.policy import gates
from backslide.core.redact import Redactor
from backslide.core.types import CheckResult, Finding
from backslide.engine.engine import Engine
from backslide.monitor.exchanges import Exchange, Exchanges, lot
from backslide.monitor.logs import Bad, Part, read
from backslide.monitor.masking import hidden_values, keep
from backslide.monitor.results import week_of
from backslide.monitor.times import microseconds
from backslide.monitor.traffic import Entry, Kind
from backslide.text.words import excerpt

UNDECIDED = "a check could not decide"
_BATCH_RECORDS, _BATCH_CHARS = 500, 4_000_000
_BROKEN_OFF: dict[str, Any] = {
    "status": Status.FAIL,
    "findings": (Finding("the log marks this call as failed", cause="failed call"),),
}


class Sampled(NamedTuple):
    """An exchange that may be replayed, in a form that can travel from a worker."""

    lot: int
    log: str
    record: dict[str, object]
    entry: Entry


class Scored(NamedTuple):
    """What is left of an exchange once it is checked."""

    entry: Entry
    sampled: Sampled | None
    zoneless: bool
    trace: str
    of_agent: bool


class Batch(NamedTuple):
    """What became of some records, by their lines, which are counted from the start of the part."""

    items: list[tuple[int, Scored | Bad]]
    last_line: int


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
    async def scored(item: tuple[int, Exchange | Bad]) -> tuple[int, Scored | Bad]:
        line, one = item
        return line, one if isinstance(one, Bad) else await _score(engine, part.name, one)

    batch = Batch(await engine.each("checking", items, scored), last_line)
    engine.checker.leaked.clear()  # What is kept has been masked, and a log may leak without end.
    return batch


async def _score(engine: Engine, log: str, logged: Exchange) -> Scored | Bad:
    """Of several replies to one request, the first that fails speaks for the exchange."""
    suite, settings = engine.suite, engine.suite.settings.monitor
    checked = [(one, await _results(engine, one)) for one in (logged, *logged.alternatives)]
    gating = partial(gates, level=suite.settings.gate.level)
    exchange, results = max(checked, key=lambda one: any(map(gating, one[1])))
    failures = list(filter(gating, results))
    every_result = [result for _, own in checked for result in own]
    error = next((result for result in every_result if result.status is Status.ERROR), None)
    if error and not failures:
        said = Redactor(hidden_values(engine, exchange, every_result)).text(error.detail)
        return Bad(UNDECIDED, f"{error.name}: {excerpt(said, 200)}", week_of(logged.when))
    if not results:
        return Bad("no check applies", week=week_of(logged.when))
    text = None
    if failures:
        hidden = hidden_values(engine, exchange, every_result)
        text = keep(exchange, failures, hidden, suite.scope.placed)
    kind = _kind(exchange, results, failures)
    entry = Entry(microseconds(logged.when), logged.identity, logged.whole, kind, text)
    sampled = None
    if settings.baseline and (number := lot(logged)) < settings.sample * 2**64:
        sampled = Sampled(number, log, logged.record, entry)
    return Scored(entry, sampled, logged.zoneless, logged.trace, logged.of_agent)


async def _results(engine: Engine, exchange: Exchange) -> list[CheckResult]:
    """Those of the checks that apply."""
    results = (await engine.check(exchange.case, exchange.reply)).checks
    decided = [result for result in results if result.status is not Status.SKIP]
    if not exchange.failed:
        return decided
    return [replace(r, **_BROKEN_OFF) if r.name == "complete" else r for r in decided]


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
