"""Runs work on Dask workers, each of which loads the suite for itself."""

from __future__ import annotations

import asyncio
import importlib
import logging
import sys
import tempfile
import threading
import uuid
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from backslide.checks.registry import all_checks
from backslide.core.errors import EndpointError, UsageError, missing_extra
from backslide.core.grades import Mode
from backslide.core.types import Calls
from backslide.engine.engine import Engine
from backslide.suite.load import Suite, load_settings
from backslide.suite.recorded import with_recorded
from backslide.suite.settings import SECTIONS

P = TypeVar("P")
R = TypeVar("R")
Work = Callable[[Engine, P], Awaitable[R]]

_PATIENCE = 60
"""Seconds to wait for a cluster that has no workers."""


@dataclass(frozen=True, slots=True)
class Workers:
    """A number of processes to start on this machine, or a running scheduler's address."""

    workers: int | None = None
    address: str | None = None

    def __post_init__(self) -> None:
        if self.workers and self.address:
            raise UsageError("--workers starts a cluster and --cluster names one; give one of them")
        if not find_spec("distributed"):
            raise missing_extra("--cluster" if self.address else "--workers", "cluster")


@dataclass(frozen=True, slots=True)
class _Recipe:
    """How a worker gets the suite. A suite file's compiled schemas and checks cannot be sent."""

    run: str
    source: Path | Suite
    modes: frozenset[Mode]
    sections: dict[str, Any]
    """Plugins' settings, which flags may have changed."""
    logs: Sequence[str]
    """The files whose recorded exchanges are its cases."""


@asynccontextmanager
async def on_workers(
    cluster: Workers, engine: Engine, work: Work[P, R], parts: Iterable[P], logs: Sequence[str] = ()
) -> AsyncIterator[AsyncIterator[R]]:
    """The result of `work` on each part, in the parts' order, whichever workers live to do it."""
    suite = engine.suite
    source = suite.path or replace(suite, cases=(), files={}, features={})
    sections = {key: getattr(suite.settings, key) for key in SECTIONS}
    recipe = _Recipe(uuid.uuid4().hex, source, suite.modes, sections, logs)

    async def results(client: Any) -> AsyncIterator[R]:
        # Only a few parts are out at once, so that finished ones do not pile up in memory.
        out: deque[Any] = deque()
        for part in parts:
            out.append(client.submit(_on_worker, recipe, work, part, pure=False))
            threads = await asyncio.wait_for(client.nthreads(), _PATIENCE)
            if len(out) >= 4 * max(1, sum(threads.values())):
                yield await _result(client, out.popleft(), engine.caller.calls)
        while out:
            yield await _result(client, out.popleft(), engine.caller.calls)

    async with AsyncExitStack() as stack:
        client = await _connect(cluster, stack)
        from distributed import KilledWorker

        try:
            yield results(client)
        except (KilledWorker, CancelledError, OSError, ImportError, RuntimeError) as error:
            said = str(error).partition("\n")[0].rstrip(".") or "no worker answers"
            raise EndpointError(
                f"the cluster could not finish: {said}. Its scheduler and workers must stay up, "
                "and have this version of Backslide."
            ) from None


async def _connect(cluster: Workers, stack: AsyncExitStack) -> Any:
    distributed: Any = importlib.import_module("distributed")
    # Dask logs a traceback for each failure that it recovers from, or that we report.
    stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL))
    target: Any = cluster.address
    if target is None:
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        local = distributed.LocalCluster(
            n_workers=cluster.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # With the dashboard off, Dask still serves status pages, by default to everyone.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address=None,
            local_directory=folder,
            memory_limit=None,
            silence_logs=logging.CRITICAL,
            asynchronous=True,
        )
        target = await stack.enter_async_context(local)
    try:
        client = distributed.Client(target, asynchronous=True, set_as_default=False, timeout=10)
        stack.push_async_callback(client.close)
        return await client
    except (OSError, ValueError) as error:
        raise UsageError(f"--cluster: no Dask scheduler answers at {target}: {error}") from None


async def _result(client: Any, future: Any, calls: Calls) -> Any:
    waiting = asyncio.ensure_future(future.result())
    try:
        while not (await asyncio.wait([waiting], timeout=1))[0]:
            await asyncio.wait_for(client.wait_for_workers(1), _PATIENCE)
    finally:
        waiting.cancel()
    result, spent = waiting.result()
    calls.add(spent)
    return result


def _on_worker(recipe: _Recipe, work: Work[P, R], part: P) -> tuple[R, Calls]:
    async def main() -> tuple[R, Calls]:
        async with _engine(recipe) as engine:
            return await work(engine, part), engine.caller.calls

    try:
        return asyncio.run(main())
    except UsageError as error:
        raise UsageError(f"on a worker: {error}") from None


_loading = threading.Lock()
_loaded: dict[str, Suite] = {}


def _engine(recipe: _Recipe) -> Engine:
    """An engine takes its checks when it is made, so another run's thread cannot change them."""
    with _loading:
        if recipe.run not in _loaded:
            for earlier in _loaded.values():
                _forget(earlier)
            _loaded.clear()
            suite = recipe.source
            suite = load_settings(suite) if isinstance(suite, Path) else suite
            settings = suite.settings.model_copy(update=recipe.sections)
            suite = replace(suite, settings=settings, modes=recipe.modes)
            _loaded[recipe.run] = with_recorded(suite, recipe.logs) if recipe.logs else suite
        return Engine(_loaded[recipe.run])


def _forget(suite: Suite) -> None:
    """A worker outlives a run, and must not score the next with this one's own checks."""
    checks = all_checks()
    for name, check in list(checks.items()):
        if not check.is_ours:
            sys.modules.pop(check.function.__module__, None)
            del checks[name]
    for name, module in list(sys.modules.items()):
        file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        top = name.partition(".")[0]
        if file.is_relative_to(suite.root / top) or file == suite.root / f"{top}.py":
            del sys.modules[name]
    if str(suite.root) in sys.path:
        sys.path.remove(str(suite.root))
    importlib.invalidate_caches()
    all_checks.cache_clear()  # Installed plugins register theirs again.
