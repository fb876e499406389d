"""`backslide run` and `backslide check`, which check one side."""

from functools import partial
from pathlib import Path

from backslide.cli import options
from backslide.cli.driver import drive
from backslide.cli.options import ANY_CALLS, WHOLE_SUITE, CallFlags, SuiteFlags
from backslide.cli.output import NO_REPORTS, ReportFlags
from backslide.running import run as running
from backslide.running.recorded import check_recorded
from backslide.suite.load import load_settings


def run(
    *,
    what: SuiteFlags = WHOLE_SUITE,
    calls: CallFlags = ANY_CALLS,
    reports: ReportFlags = NO_REPORTS,
) -> int:
    """Check one version against its expectations.

    Example: `backslide run --category billing --json result.json`
    """
    return drive(what.load(), calls, reports, plan=running.plan_run, work=running.run)


def check(
    files: list[Path],
    /,
    *,
    what: options.ChoiceFlags = options.NO_CHOICE,
    where: options.ClusterFlags = options.ONE_PROCESS,
    reports: ReportFlags = NO_REPORTS,
) -> int:
    """Check recorded exchanges, with no model. The suite's `expect` applies, if there is a suite.

    Example: `backslide check exchanges.jsonl --mode leakage`

    Parameters
    ----------
    files
        Case files whose cases have an `output` or `tool_calls`.
    """
    work = partial(check_recorded, cluster=where.chosen())
    suite = what.select(options.recorded(load_settings(what.suite), files))
    return drive(suite, ANY_CALLS, reports, work=work)
