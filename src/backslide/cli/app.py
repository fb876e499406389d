"""The `backslide` command. A command's module is imported only when it runs."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import Path
from types import FrameType

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from backslide.core.errors import BackslideError, EndpointError
from backslide.core.files import is_our_report
from backslide.core.plugins import Command, plugins
from backslide.reports.plain import PipeConsole

USAGE, INCOMPLETE, INTERRUPTED = 2, 3, 130

_OWN = {
    "init:init": "Write a suite to start from.",
    "run:run": "Check one version against its expectations.",
    "compare:compare": "Tell whether a change made things worse.",
    "compare:blame": "Find the edit that caused a regression.",
    "compare:adapt": "Keep a change, and find the fewest lines that get back to green.",
    "accept:accept": "Record an intended change as a reviewed exception.",
    "measure:rank": "Rank models and prompts by pass rate, cost and latency.",
    "run:check": "Check recorded exchanges, with no model.",
    "record:record": "Run any program, and log its calls to models.",
    "measure:coverage": "Show which instructions no test guards.",
    "measure:variance": "Show which cases are flaky, and suggest drift bands.",
    "judge:judge": "Score tone as a trend, and check the judge against people's scores.",
    "report:report": "Write reports from the store.",
    "demo:demo": "Find a real regression on a local model, with no key.",
}
"""Each command's module and function, and its line in --help."""
COMMANDS = {at.partition(":")[2]: Command(line, f"backslide.cli.{at}") for at, line in _OWN.items()}
COMMANDS |= {name: one for plugin in plugins() for name, one in plugin.commands.items()}
_REPORT_FLAGS = ("--json", "--junit", "--markdown", "--html")


def build_app(chosen: Sequence[str] = ()) -> App:
    """The `chosen` commands take their help from their docstrings, which imports them."""
    app = App(
        name="backslide",
        help="Regression tests for prompts.\n\nExample: `backslide compare --base main --blame`",
        default_parameter=Parameter(negative=(), show_default=False),
        console=PipeConsole(),
        result_action="return_value",
        exit_on_error=False,
        print_error=False,
        suppress_keyboard_interrupt=False,
    )
    for order, (name, command) in enumerate(COMMANDS.items()):
        short = None if name in chosen else command.summary
        app.command(command.function, name=name, help=short, sort_key=order)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if arguments is None:
        arguments = sys.argv[1:]
        # Modules, cases and results live until the end, so collections would only rescan them.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
        for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has it ignored.
                signal.signal(number, _interrupt)
    try:
        remove_old_reports(arguments)
        return int(build_app(arguments[:1])(arguments) or 0)
    except UnusedCliTokensError as error:
        words = " ".join(error.unused_tokens or ())
        _complain(f'error: "{words}" needs a flag before it, such as --cases; see --help')
        return USAGE
    except (BackslideError, CycloptsError) as error:
        _complain(f"error: {error}")
        return INCOMPLETE if isinstance(error, EndpointError) else USAGE
    except KeyboardInterrupt:
        _complain("interrupted: a rerun reuses the replies that are in the store.")
        return INTERRUPTED
    except BaseException as error:
        # A panic in a Rust library, or a user's sys.exit, is no Exception.
        _complain(f"error: {crashed(error, arguments)}")
        return INCOMPLETE


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Do what Ctrl-C would do now, so that children end and temporary trees are removed."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(number, frame)


def _complain(message: str) -> None:
    from backslide.core.redact import Redactor
    from backslide.reports.terminal.screen import Screen

    Screen(stderr=True).line(Redactor(()).text(message))


def report_paths(arguments: Sequence[str]) -> dict[str, Path]:
    """The reports that are asked for. It reads the bare words, since they may not parse."""
    words: list[str] = []
    for word in takewhile("--".__ne__, arguments):  # The rest are another program's.
        words += word.split("=", 1) if word.startswith("--") else [word]
    named = pairwise(words)
    return {flag[2:]: Path(value) for flag, value in named if flag in _REPORT_FLAGS}


def remove_old_reports(arguments: Sequence[str]) -> None:
    """An earlier run's report must not be taken for this one's. Any other file is left."""
    if {"--dry-run", "--help", "-h"} & set(arguments):
        return
    for path in report_paths(arguments).values():
        with suppress(OSError):
            if is_our_report(path):
                path.resolve().unlink()


def crashed(error: BaseException, arguments: Sequence[str]) -> str:
    """Keep the traceback, write the reports as incomplete, and say so in short."""
    from backslide.cli.output import ReportFlags
    from backslide.core.grades import Verdict
    from backslide.core.redact import Redactor
    from backslide.results.run import RunResult

    said = Redactor(()).text(getattr(error, "masked", None) or str(error)).partition("\n")[0]
    problem = f"Backslide crashed, so nothing was decided: {type(error).__name__}: {said[:300]}"
    with suppress(Exception):
        result = RunResult(command=arguments[0], verdict=Verdict.INCOMPLETE, problems=(problem,))
        ReportFlags(**report_paths(arguments)).write(result)
    with suppress(OSError):
        handle, name = tempfile.mkstemp(".txt", "backslide-crash-")
        with os.fdopen(handle, "w", encoding="utf-8", errors="replace") as file:
            file.writelines([*traceback.format_tb(error.__traceback__), problem, "\n"])
        return f"{problem}. The traceback is in {name}."
    return problem
