"""Runs a suite's selected cases once for a whole pytest run, however many workers it has."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

import pytest
from filelock import FileLock
from pydantic import TypeAdapter

from backslide.comparing.compare import comparison_of, weigh
from backslide.core.errors import BackslideError
from backslide.core.files import read_text, write_text
from backslide.core.hashes import digest
from backslide.core.jsontext import dump_json
from backslide.engine.engine import Engine
from backslide.pytest_plugin.results import SuiteResult, Test, of_comparison, of_error, of_run
from backslide.results.publish import completed
from backslide.running.run import draw_all, result_of
from backslide.suite.baseline import sides_of
from backslide.suite.load import Suite


def compares(config: pytest.Config) -> bool:
    """Whether only regressions are to fail."""
    options = ("compare", "base", "baseline", "baseline_model")
    return any(config.getoption(f"backslide_{option}") for option in options)


def run_once(config: pytest.Config, suite: Suite, tests: Sequence[Test]) -> SuiteResult:
    """Under xdist, the first worker to ask runs all tests, and the others read what it found.

    Sharing replies through the store would not do: errors, and the replies of a `python:` target
    with no version, are not reused from it, and the gate needs all cases in one place.
    """
    if not (worker := getattr(config, "workerinput", None)):
        return _run(config, suite, tests)
    own_folder = config.getoption("basetemp", None)
    folder = Path(own_folder).parent if own_folder else Path(tempfile.gettempdir())
    shared = folder / f"backslide-{digest(worker['testrunuid'], str(suite.path))[:32]}.json"
    with FileLock(shared.with_suffix(".lock")):
        if not shared.exists():
            write_text(shared, dump_json(_run(config, suite, tests)))
        return TypeAdapter(SuiteResult).validate_json(read_text(shared))


def _run(config: pytest.Config, suite: Suite, tests: Sequence[Test]) -> SuiteResult:
    option = config.option
    engine = Engine(suite, fresh=option.backslide_fresh, max_calls=option.backslide_max_calls)

    async def draw() -> SuiteResult:
        async with engine:
            if not compares(config):
                ledger = await draw_all(engine)
                return of_run(result_of(ledger), ledger, tests)
            prompts = [config.invocation_params.dir / name for name in option.backslide_baseline]
            sides = sides_of(suite, option.backslide_base, prompts, option.backslide_baseline_model)
            screening = await weigh(engine, sides)
            return of_comparison(comparison_of(screening, sides), screening, tests)

    try:
        return completed(draw())
    except BackslideError as error:
        return of_error(engine.redactor().text(str(error)), tests)
