"""What a command leaves behind when it reaches no verdict."""

from __future__ import annotations

import os
import tempfile
import traceback
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import Path

from backslide.core.files import is_our_report

_REPORT_FLAGS = ("--json", "--junit", "--markdown", "--html")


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
