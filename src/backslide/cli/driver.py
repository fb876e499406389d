"""What commands that call a model do alike: progress, the dry run, the store and the reports."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from backslide.analysis.history import record
from backslide.analysis.results import Result
from backslide.cli.options import CallFlags
from backslide.cli.output import JsonFlag
from backslide.engine.engine import Engine, Plan, Progress
from backslide.reports.plain import count
from backslide.reports.terminal.screen import Screen
from backslide.suite.load import Suite

R = TypeVar("R", bound=Result)


def drive(
    suite: Suite,
    calls: CallFlags,
    reports: JsonFlag,
    *,
    plan: Callable[[Engine], str],
    work: Callable[[Engine], Awaitable[R]],
    show: Callable[[Screen, R], None],
) -> int:
    """Do a command's `work`, or under --dry-run say its `plan`. Returns the exit status."""
    reports.check()

    async def main() -> int:
        async with Engine(suite, fresh=calls.fresh, max_calls=calls.max_calls) as engine:
            if calls.dry_run:
                Screen().line(f"dry run: {plan(engine)}")
                return 0
            with progress_bar() as engine.progress:
                result = await work(engine)
            show(Screen(), result)
            reports.write(result)
            number = record(engine.store, result)
            if result.command == "run":
                Screen().line((f"Stored as run {number}.", "dim"))
            return result.verdict.exit_code

    return asyncio.run(main())


def plan_words(plan: Plan, cases: int) -> str:
    calls = count(plan.to_make, "call")
    return f"{calls} would be made for {count(cases, 'case')} ({plan.cached:,} cached)."


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """A bar on standard error that leaves no trace, if that is a terminal."""
    console = Screen(stderr=True).console
    if not console.is_terminal:
        yield None
        return
    from rich import progress

    columns = (*progress.Progress.get_default_columns()[:2], progress.MofNCompleteColumn())
    with progress.Progress(
        *columns, progress.TimeElapsedColumn(), console=console, transient=True
    ) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total
        )
