"""Checks recorded exchanges, in this process or on workers."""

from __future__ import annotations

from backslide.core.errors import UsageError
from backslide.core.types import CheckResult
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger
from backslide.engine.outcome import Outcome
from backslide.engine.side import RecordedSide
from backslide.engine.workers import Workers, on_workers
from backslide.results.run import RunResult
from backslide.results.summary import run_result
from backslide.suite.recorded import as_recorded

_PARTS, _LARGEST_PART = 16, 2000
Checked = list[tuple[CheckResult, ...]]


async def check_recorded(engine: Engine, cluster: Workers | None = None) -> RunResult:
    suite, ledger = engine.suite, Ledger(engine, RecordedSide(engine))
    if bare := next((case for case in suite.cases if case.recorded is None), None):
        raise UsageError(
            f'{bare.where}: case "{bare.id}" has no "output" to check. To draw one from a model, '
            "use `backslide run`."
        )
    engine.prepare(suite.cases)
    if cluster is None:
        return run_result(ledger, "check", await engine.each("checking", suite.cases, ledger.draw))
    given = [as_recorded(case, suite) for case in suite.cases]
    checked, size = [], min(_LARGEST_PART, len(given) // _PARTS + 1)
    parts = ({case.id for case in given[at : at + size]} for at in range(0, len(given), size))
    async with on_workers(cluster, engine, _check_part, parts, list(suite.files)) as results:
        async for found, leaked in results:
            checked += found
            engine.checker.leaked |= leaked
    outcomes = [
        ledger.see(Outcome(case, case.recorded, checks))
        for case, checks in zip(given, checked, strict=True)
    ]
    return run_result(ledger, "check", outcomes)


async def _check_part(engine: Engine, ids: set[str]) -> tuple[Checked, set[str]]:
    cases = [case for case in engine.suite.cases if case.id in ids]
    outcomes = await engine.each("checking", cases, RecordedSide(engine).draw)
    return [outcome.checks for outcome in outcomes], engine.checker.leaked
