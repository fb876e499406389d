"""`backslide variance`."""

from typing import Annotated

from cyclopts import Parameter, validators

from backslide.cli.driver import drive
from backslide.cli.options import ANY_CALLS, WHOLE_SUITE, CallFlags, SuiteFlags
from backslide.cli.output import NO_JSON, JsonFlag
from backslide.reports.terminal.variance import show_variance
from backslide.running import variance as analysis


def variance(
    *,
    repeats: Annotated[int, Parameter(validator=validators.Number(gte=2, lte=1000))] = 5,
    what: SuiteFlags = WHOLE_SUITE,
    calls: CallFlags = ANY_CALLS,
    reports: JsonFlag = NO_JSON,
) -> int:
    """Show which cases are flaky, and suggest drift bands. It never gates.

    Example: `backslide variance --repeats 10 --category billing`

    Parameters
    ----------
    repeats
        Replies to draw for each case. Default: 5.
    """
    return drive(
        what.load(),
        calls,
        reports,
        plan=lambda engine: analysis.plan_variance(engine, repeats),
        work=lambda engine: analysis.variance(engine, repeats),
        show=show_variance,
    )
