"""`backslide promote`."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from backslide.core.errors import UsageError
from backslide.drift.settings import DRIFT
from backslide.engine.engine import Engine
from backslide.monitor import promotion
from backslide.monitor.flags import find_flag
from backslide.reports.terminal.screen import Screen
from backslide.suite.load import load_settings


def promote(*flags: str, to: Path | None = None, suite: Path | None = None) -> int:
    """Turn a production failure into a regression case.

    Leaked values and personal details are replaced by stand-ins, such as `[REDACTED-1]`.

    Example: `backslide promote 3f9a1c07be42 --to fixtures/production.jsonl`

    Parameters
    ----------
    flags
        Flags as `backslide monitor` shows them, or the ids of flagged exchanges.
    to
        The .jsonl or .yaml file to add the case to. Default: one that the suite loads.
    suite
        The suite file. Default: backslide.yaml in this folder or above.
    """
    if not flags:
        raise UsageError("name a flag to promote. `backslide mark` lists the newest.")

    async def main() -> None:
        async with Engine(load_settings(suite)) as engine:
            for row in [find_flag(engine.store, name) for name in flags]:
                for line in _words(await promotion.promote(engine, row, to)):
                    Screen().line(line)

    asyncio.run(main())
    return 0


def _words(case: promotion.Promoted) -> Iterator[str]:
    yield f"{case.id} {'was added to' if case.new else 'is already in'} {case.file}."
    if case.fails:
        yield f"  The reply from production fails it: {', '.join(case.fails)}."
    elif case.flagged == (DRIFT,):
        yield (
            "  That reply only drifted, which `backslide compare` measures. For `backslide run` to "
            "catch it, add an `expect`."
        )
    else:
        yield (
            f"  warning: that reply failed {', '.join(case.flagged)}, but passes this case with "
            "today's suite and the stand-ins. Add an `expect` that catches it."
        )
    if not case.in_suite:
        yield f'  The suite does not load {case.file} yet: add it to "cases" in backslide.yaml.'
