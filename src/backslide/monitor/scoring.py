"""Checks the exchanges of some logs, in this process or on workers."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from backslide.core.grades import Status
from backslide.core.policy import gates
from backslide.core.redact import Redactor
from backslide.core.types import CheckResult, Finding, Reply
from backslide.engine.engine import Engine
from backslide.engine.workers import Workers, on_workers
from backslide.monitor.exchanges import Exchange, Exchanges, Stamp
from backslide.monitor.flags import flag_of, hidden_values, leaks
from backslide.monitor.logs import LogPart, Unscored, read, split
from backslide.monitor.records import Logged
from backslide.monitor.results import Flag
from backslide.monitor.settings import MonitorSettings
from backslide.monitor.times import at_microseconds, week_of
from backslide.monitor.weeks import GroupKey
from backslide.text.words import excerpt

UNDECIDED = "a check could not decide"
_BATCH_RECORDS, _BATCH_CHARS = 500, 4_000_000
_FAILED_CALL = (Finding("the log marks this call as failed", cause="failed call"),)


class Checked(NamedTuple):
    """What is left of an exchange once it is checked. A worker can send all of it."""

    stamp: Stamp
    key: GroupKey
    trace: str
    repeats: str
    flagged: Flag | None
    to_replay: Logged | None
    reply: Reply | None
    """Only where it may show the habits of a prompt version. It is never stored."""


Batch = list[tuple[int, Checked | Unscored]]
"""What became of some records, each with its line."""


async def scored(
    engine: Engine, logs: Sequence[LogPart], cluster: Workers | None
) -> AsyncIterator[tuple[str, Batch]]:
    """Each batch with its log's name, in order, so that any number of workers give one result."""
    if cluster is None:
        for log in logs:
            async for batch in _batches(engine, log):
                yield log.name, batch
        return
    parts = [part for log in logs for part in split(log)]
    async with on_workers(cluster, engine, _all_batches, parts) as results:
        for part in parts:
            for batch in await anext(results):
                yield part.name, batch


async def _all_batches(engine: Engine, part: LogPart) -> list[Batch]:
    return [batch async for batch in _batches(engine, part)]


async def _batches(engine: Engine, part: LogPart) -> AsyncIterator[Batch]:
    """Batches bound the memory. A JSON document stays within one."""
    exchanges, size = Exchanges(engine.suite, part.name), 0
    settings = engine.suite.settings.section(MonitorSettings)
    sample = settings.sample if settings.baseline else 0
    waiting: list[tuple[int, Exchange | Unscored]] = []

    async def score(item: tuple[int, Exchange | Unscored]) -> tuple[int, Checked | Unscored]:
        line, one = item
        return line, one if isinstance(one, Unscored) else await _checked(engine, one, sample)

    for line, value in read(part):
        for one in exchanges.within(value):
            waiting.append((line, one))
            if isinstance(one, Exchange):
                size += len(one.reply.text) + len(one.case.user) + len(one.case.system)
        if len(waiting) >= _BATCH_RECORDS or size >= _BATCH_CHARS:
            yield await engine.each("checking", waiting, score)
            waiting, size = [], 0
            engine.checker.leaked.clear()  # Flags are already masked, and this would only grow.
    yield await engine.each("checking", waiting, score)


async def _checked(engine: Engine, logged: Exchange, sample: float) -> Checked | Unscored:
    """Of several replies, the first that fails is reported. `sample` is the share to replay."""
    stamp, call, level = logged.stamp, logged.call, engine.suite.settings.gate.level
    week, flagged = week_of(at_microseconds(stamp.at)), None
    checked = [(one, await _results(engine, one)) for one in (logged, *logged.alternatives)]
    faults = [r for _, own in checked for r in own if r.findings or r.status is not Status.PASS]
    if failures := [result for result in faults if gates(result, level)]:
        exchange, results = next(one for one in checked if failures[0] in one[1])
        failures = [result for result in results if gates(result, level)]
        flagged = flag_of(engine, exchange, failures, faults)
    elif error := next((result for result in faults if result.status is Status.ERROR), None):
        said = Redactor(hidden_values(engine, logged, faults)).text(error.detail)
        return Unscored(UNDECIDED, f"{error.name}: {excerpt(said, 200)}", week)
    elif not (results := checked[0][1]):
        return Unscored("no check applies", week=week)
    decided = {result.mode for result in results if result.status is not Status.ERROR}
    failed = {result.mode for result in failures}
    minor = {result.mode for result in faults if result.status is Status.FAIL} - failed
    version = (logged.case.prompt_version or "").strip()
    modes = (",".join(sorted(each)) for each in (decided, failed, minor))
    key = GroupKey(week, logged.case.category, version, *modes)
    to_replay = call if sample and stamp.rank < sample * 2**64 else None
    reply = logged.reply if version and not leaks(faults) else None
    return Checked(stamp, key, call.trace, call.repeats, flagged, to_replay, reply)


async def _results(engine: Engine, exchange: Exchange) -> list[CheckResult]:
    """The results of the checks that apply. A call that failed is never complete."""
    return [
        replace(result, status=Status.FAIL, findings=_FAILED_CALL)
        if exchange.call.failed and result.name == "complete"
        else result
        for result in (await engine.check(exchange.case, exchange.reply)).checks
        if result.status is not Status.SKIP
    ]
