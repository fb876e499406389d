"""`backslide run`."""

from backslide.cli.driver import drive, plan_words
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
    suite = what.load()
    return drive(
        suite,
        calls,
        reports,
        plan=lambda engine: plan_words(analysis.plan_run(engine), len(suite.cases)),
        work=analysis.run,
        show=show_report,
    )
