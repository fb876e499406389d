"""`backslide blame`."""

import os
from pathlib import Path

from backslide.blame import run as analysis
from backslide.blame.edits.changes import Changes
from backslide.cli.driver import drive
from backslide.cli.options import (
    ANY_CALLS,
    GIT_BASELINE,
    WHOLE_SUITE,
    BaselineFlags,
    CallFlags,
    SuiteFlags,
)
from backslide.cli.output import NO_REPORTS, ReportFlags
from backslide.cli.screening import screening_plan
from backslide.core.files import check_writable
from backslide.core.git import top_level
from backslide.engine.engine import Engine
from backslide.reports.annotations import workflow_commands
from backslide.reports.terminal.report import show_report
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import count
from backslide.results.blame import Blamed
from backslide.suite.load import load_suite


def blame(
    *,
    what: SuiteFlags = WHOLE_SUITE,
    against: BaselineFlags = GIT_BASELINE,
    calls: CallFlags = ANY_CALLS,
    reports: ReportFlags = NO_REPORTS,
    patch: Path | None = None,
) -> int:
    """Find the edit that caused a regression.

    Compares as `compare` does, and reuses its draws. Then it searches for the smallest set of
    edits that causes each regression, and verifies them both ways.

    Example: `backslide blame --base main --patch fix.patch`

    Parameters
    ----------
    patch
        Write a patch for `git apply` that reverts only the guilty edits, and check it on every
        case of the suite.
    """
    everything = load_suite(what.suite, what.overrides)
    suite = what.select(everything)
    sides = against.sides(suite)
    changes = Changes(suite, sides)
    if patch:
        check_writable(patch)
        if suite.cases != everything.cases:
            changes = Changes(everything, against.sides(everything))

    def plan(engine: Engine) -> str:
        edits = len(changes.edits)
        return (
            f"{screening_plan(engine, sides)} Finding a guilty edit among {count(edits, 'edit')} "
            f"takes about {14 + 2 * edits.bit_length()} more, and one or two for each other case."
        )

    def show(screen: Screen, result: Blamed) -> None:
        show_report(screen, result)
        if os.environ.get("GITHUB_ACTIONS") == "true":
            top = top_level(suite.root) or Path.cwd()
            for command in workflow_commands(result.blame, suite.root, top):
                print(command)  # Screen would escape a workflow command.

    return drive(
        suite,
        calls,
        reports,
        plan=plan,
        work=lambda engine: analysis.blame(engine, sides, changes, patch),
        show=show,
    )
