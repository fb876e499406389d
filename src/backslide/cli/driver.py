"""What commands that call a model do alike: progress, the dry run, the store and the reports."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

from backslide.cli.options import CallFlags
from backslide.cli.output import JsonFlag
from backslide.core.planning import planning
from backslide.core.steps import tally
from backslide.engine.engine import Engine, Progress
from backslide.engine.plan import Plan
from backslide.reports.terminal.report import show_report
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import count, dollars
from backslide.results.base import Result
from backslide.results.publish import Work, driven
from backslide.suite.load import Suite

R = TypeVar("R", bound=Result)


def drive(
    suite: Suite,
    calls: CallFlags,
    reports: JsonFlag,
    *,
    plan: Callable[[Engine], Plan | str] = str,
    work: Work[R],
    show: Callable[[Screen, R], None] = show_report,
    save: bool = True,
) -> int:
    """Do a command's `work`, or under --dry-run say its `plan`. Returns the exit status."""
    reports.check()
    engine = calls.engine(suite)
    if calls.dry_run:
        asyncio.run(_say_plan(engine, plan))
        return 0
    results: list[R] = []

    async def main() -> None:
        # Not returned: on its way out, asyncio.run takes the whole repr of a task's result.
        results.append(await driven(engine, work, save=save))

    with progress_bar() as engine.progress:
        asyncio.run(main())
    (result,) = results
    reports.write(result)
    if result.command == "run":
        result = replace(result, notes=(*result.notes, f"Stored as run {result.number}."))
    show(Screen(), result)
    return result.verdict.exit_code


async def _say_plan(engine: Engine, plan: Callable[[Engine], Plan | str]) -> None:
    async with engine:
        with planning():
            found = plan(engine)
        words = found if isinstance(found, str) else plan_words(found, len(engine.suite.cases))
        Screen().line(f"dry run: {words}")


def plan_words(plan: Plan, cases: int) -> str:
    calls = count(plan.to_make, "call")
    words = f"{calls} would be made for {count(cases, 'case')} ({plan.cached:,} cached)."
    if plan.runs:
        words = (
            f"the application would run {count(plan.runs, 'time')}. Going by its last run, that is "
            f"{calls}, less those that are stored, and real tools would run: "
            f"{tally(plan.real_tools) or 'none'}."
        )
    if plan.unseen:
        words += (
            " An application counts as one call, and may run real tools, until a run shows more."
        )
    if plan.to_judge:
        words += f" The judge would take up to {plan.to_judge:,} more."
    if not (plan.to_make or plan.to_judge):
        return words
    if plan.cost is None:
        return f"{words} The cost is unknown."
    basis = "" if plan.runs else f", at {plan.output:,} tokens a reply"
    return f"{words} That is about {dollars(plan.cost)}{basis}."


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """A bar on standard error that leaves no trace, if that is a terminal."""
    console = Screen(stderr=True).console
    if not console.is_terminal:
        yield None
        return
    from rich import progress

    text_and_bar = progress.Progress.get_default_columns()[:2]
    columns = (*text_and_bar, progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=console, transient=True) as bar:
        update = partial(bar.update, bar.add_task("starting", total=None))
        yield lambda stage, done, total: update(description=stage, completed=done, total=total)
