"""`backslide record`."""

import asyncio
import os
from pathlib import Path

from backslide.cli.options import ANY_CALLS, CallFlags
from backslide.core.errors import UsageError
from backslide.core.files import writing
from backslide.core.grades import Verdict
from backslide.engine.engine import Engine
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import count
from backslide.running.record import Transcriber
from backslide.suite.load import load_settings


def record(*command: str, to: Path, calls: CallFlags = ANY_CALLS) -> int:
    """Run any program, and log its calls to models.

    The program needs no change, and its output and exit status are its own. `promote`, `check` and
    `monitor` read the log.

    Example: `backslide record --to calls.jsonl -- python app.py`

    Parameters
    ----------
    command
        The program and its arguments, after `--`.
    to
        The log. Each call adds a line of JSON to it.
    """
    if not command:
        raise UsageError("name a program, as in: backslide record --to LOG -- python app.py")
    if calls.dry_run:
        Screen().line(f"dry run: {command[0]} would run, and its calls would be added to {to}.")
        return 0
    engine = Engine(load_settings(), max_calls=calls.max_calls, max_cost=calls.max_cost, keep=False)
    with writing(to):
        log = os.fdopen(os.open(to, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab", 0)
    with log:
        recorder = Transcriber(engine.caller, log)
        status = asyncio.run(recorder.run(command))
    screen = Screen(stderr=True)
    screen.line(f"backslide: {count(recorder.written, 'call')} added to {to}")
    if recorder.refused:
        screen.line(f"backslide: a call was refused: {recorder.refused}")
    return status or (Verdict.INCOMPLETE.exit_code if recorder.refused else 0)
