"""Checks recorded exchanges, in this process or on workers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from backslide.cases.files import CaseFile, read_case_file
from backslide.core.errors import UsageError
from backslide.core.files import JSON_LINES
from backslide.core.types import Case, CheckResult
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger
from backslide.engine.outcome import Outcome
from backslide.engine.side import RecordedSide
from backslide.engine.workers import Workers, on_workers
from backslide.results.run import RunResult
from backslide.results.summary import run_result
from backslide.suite.load import Suite, with_cases
from backslide.suite.recorded import as_recorded

_PARTS, _LARGEST_PART = 16, 2000


async def check_recorded(engine: Engine, cluster: Workers | None = None) -> RunResult:
    suite, ledger = engine.suite, Ledger(engine, RecordedSide(engine))
    if bare := next((case for case in suite.cases if case.recorded is None), None):
        raise UsageError(
            f'{bare.where}: case "{bare.id}" has no "output" to check. To draw one from a model, '
            "use `backslide run`."
        )
    engine.prepare(suite.cases)
    given = [as_recorded(case, suite) for case in suite.cases]
    if cluster is None:
        checked = await _check(engine, given)
    else:
        checked = []
        async with on_workers(cluster, engine, _check_part, _parts(suite)) as results:
            async for found, leaked in results:
                checked += found
                engine.checker.leaked |= leaked
    outcomes = [
        ledger.see(Outcome(case, case.recorded, checks))
        for case, checks in zip(given, checked, strict=True)
    ]
    return run_result(ledger, "check", outcomes)


Checked = list[tuple[CheckResult, ...]]


async def _check(engine: Engine, cases: Sequence[Case]) -> Checked:
    async def check(case: Case) -> tuple[CheckResult, ...]:
        assert case.recorded
        return (await engine.check(case, case.recorded)).checks

    return await engine.each("checking", cases, check)


@dataclass(frozen=True, slots=True)
class _Part:
    """Some cases of one file, which a worker finds by their lines or, failing those, their ids."""

    file: str
    ids: tuple[str, ...]
    lines: tuple[int, ...]


def _parts(suite: Suite) -> Iterator[_Part]:
    size = min(_LARGEST_PART, len(suite.cases) // _PARTS + 1)
    for name, members in groupby(suite.cases, key=lambda case: case.file):
        cases = list(members)
        by_line = name.lower().endswith(JSON_LINES)
        # Any other format is parsed whole, so one worker takes all of it.
        step = size if by_line else len(cases)
        for start in range(0, len(cases), step):
            some = cases[start : start + step]
            lines = tuple(case.line for case in some) if by_line else ()
            yield _Part(name, tuple(case.id for case in some), lines)


async def _check_part(engine: Engine, part: _Part) -> tuple[Checked, set[str]]:
    root = engine.suite.root
    if part.lines:
        file, lines = _lines(root, part.file, (root / part.file).stat().st_mtime_ns)
        text = "\n".join(lines[number - 1] for number in part.lines)
        suite = with_cases(engine.suite, [replace(file, data=replace(file.data, text=text))])
        own = zip(suite.cases, part.ids, part.lines, strict=True)
        cases = [replace(case, id=name, line=line) for case, name, line in own]
    else:
        suite = with_cases(engine.suite, [read_case_file(root, part.file)])
        by_id = {case.id: case for case in suite.cases}
        cases = [
            replace(by_id.get(name.removesuffix(f"@{part.file}")) or by_id[name], id=name)
            for name in part.ids
        ]
    return await _check(engine, [as_recorded(c, suite) for c in cases]), engine.checker.leaked


@lru_cache(maxsize=1)
def _lines(root: Path, name: str, changed: int) -> tuple[CaseFile, list[str]]:
    file = read_case_file(root, name)
    return replace(file, data=replace(file.data, text="")), file.data.text.split("\n")
