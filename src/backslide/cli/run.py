"""`backslide run`."""

from backslide.cli.driver import drive
from backslide.cli.options import ANY_CALLS, WHOLE_SUITE, CallFlags, SuiteFlags
from backslide.cli.output import NO_REPORTS, ReportFlags
from backslide.reports.terminal.report import show_report
from backslide.running import run as analysis


def run(
    *,
    what: SuiteFlags = WHOLE_SUITE,
    calls: CallFlags = ANY_CALLS,
    reports: ReportFlags = NO_REPORTS,
) -> int:
    """Check one version against its expectations.

    Example: `backslide run --category billing --json result.json`
    """
    return drive(
        what.load(), calls, reports, plan=analysis.plan_run, work=analysis.run, show=show_report
    )
