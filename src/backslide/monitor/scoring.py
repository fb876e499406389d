"""Checks the exchanges of a part of a log. This is all that a worker does."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from backslide.core.grades import Status
from backslide.core.policy import gates
from backslide.core.redact import Redactor
from backslide.core.types import CheckResult, Finding
from backslide.engine.engine import Engine
from backslide.monitor.exchanges import Exchange, Exchanges
from backslide.monitor.logs import LogPart, Unscored, read
from backslide.monitor.masking import hidden_values, leaks, masked
from backslide.monitor.settings import MonitorSettings
from backslide.monitor.times import microseconds, week_of
from backslide.monitor.traffic import Checked, GroupKey
from backslide.text.words import excerpt

UNDECIDED = "a check could not decide"
_BATCH_RECORDS, _BATCH_CHARS = 500, 4_000_000
_FAILED_CALL = (Finding("the log marks this call as failed", cause="failed call"),)


class Batch(NamedTuple):
    """What became of some records, by their lines, which are counted from the start of the part."""

    items: list[tuple[int, Checked | Unscored]]
    last_line: int


async def score(engine: Engine, part: LogPart) -> AsyncIterator[Batch]:
    """Score a part in batches, to bound memory. A JSON document stays within one batch."""
    exchanges = Exchanges(engine.suite, part.name)
    waiting: list[tuple[int, Exchange | Unscored]] = []
    line = size = 0

    async def scored(item: tuple[int, Exchange | Unscored]) -> tuple[int, Checked | Unscored]:
        line, one = item
        return line, one if isinstance(one, Unscored) else await _score(engine, one)

    for line, value in read(part):
        for one in exchanges.within(value):
            waiting.append((line, one))
            if isinstance(one, Exchange):
                size += len(one.reply.text) + len(one.case.user) + len(one.case.system)
        if len(waiting) >= _BATCH_RECORDS or size >= _BATCH_CHARS:
            yield Batch(await engine.each("checking", waiting, scored), line)
            waiting, size = [], 0
            engine.checker.leaked.clear()  # Flags are already masked, and this would only grow.
    yield Batch(await engine.each("checking", waiting, scored), line)


async def score_whole(engine: Engine, part: LogPart) -> list[Batch]:
    return [batch async for batch in score(engine, part)]


async def _score(engine: Engine, logged: Exchange) -> Checked | Unscored:
    """Check an exchange. If it has several replies, the first that fails is reported."""
    suite, settings = engine.suite, engine.suite.settings.section(MonitorSettings)
    checked = [(one, await _results(engine, one)) for one in (logged, *logged.alternatives)]
    gating = partial(gates, level=suite.settings.gate.level)
    exchange, results = max(checked, key=lambda one: any(map(gating, one[1])))
    every_result = [result for _, own in checked for result in own]
    hidden, flagged = partial(hidden_values, engine, exchange, every_result), None
    if failures := list(filter(gating, results)):
        flagged = masked(exchange, failures, hidden(), suite.scope.placed)
    elif error := next((r for r in every_result if r.status is Status.ERROR), None):
        said = excerpt(Redactor(hidden()).text(error.detail), 200)
        return Unscored(UNDECIDED, f"{error.name}: {said}", week_of(logged.when))
    elif not results:
        return Unscored("no check applies", week=week_of(logged.when))
    key, call, rank = _key(exchange, results, failures), logged.call, logged.rank
    return Checked(
        at=microseconds(logged.when),
        identity=logged.identity,
        whole=logged.whole,
        rank=rank,
        key=key,
        zoneless=logged.zoneless,
        trace=call.trace,
        repeats=call.repeats,
        flagged=flagged,
        to_replay=call if settings.baseline and rank < settings.sample * 2**64 else None,
        reply=logged.reply if key.prompt_version and not leaks(every_result) else None,
    )


async def _results(engine: Engine, exchange: Exchange) -> list[CheckResult]:
    """The results of the checks that apply. A call that failed is never complete."""
    return [
        replace(result, status=Status.FAIL, findings=_FAILED_CALL)
        if exchange.call.failed and result.name == "complete"
        else result
        for result in (await engine.check(exchange.case, exchange.reply)).checks
        if result.status is not Status.SKIP
    ]


def _key(one: Exchange, results: Sequence[CheckResult], failures: list[CheckResult]) -> GroupKey:
    checked = {result.mode for result in results if result.status is not Status.ERROR}
    failed = {result.mode for result in failures}
    minor = {result.mode for result in results if result.status is Status.FAIL} - failed
    version = (one.case.prompt_version or "").strip()
    modes = (",".join(sorted(each)) for each in (checked, failed, minor))
    return GroupKey(week_of(one.when), one.case.category, version, *modes)
