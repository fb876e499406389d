"""`backslide adapt`."""

from pathlib import Path

from backslide.adapting import run as analysis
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
from backslide.engine.engine import Engine
from backslide.reports.terminal.report import show_report
from backslide.suite.load import load_suite


def adapt(
    *,
    patch: Path = Path("adapt.patch"),
    what: SuiteFlags = WHOLE_SUITE,
    against: BaselineFlags = GIT_BASELINE,
    calls: CallFlags = ANY_CALLS,
    reports: ReportFlags = NO_REPORTS,
) -> int:
    """Keep a change, and find the fewest lines that get back to green.

    Compares as `compare` does. The writer then proposes lines for the prompt, and Backslide keeps
    those that are needed. It succeeds if the patched version passes against the old one.

    Example: `backslide adapt --base main --patch adapt.patch`

    Parameters
    ----------
    patch
        Where to write the patch, for `git apply`. Default: adapt.patch.
    """
    everything = load_suite(what.suite, what.overrides)
    sides = against.sides(everything)
    check_writable(patch)

    def plan(engine: Engine) -> str:
        return (
            f"{screening_plan(engine, sides)} Each group of regressions then takes about 50, and "
            f"proving a patch about {4 * len(sides.cases):,}."
        )

    return drive(
        what.select(everything),
        calls,
        reports,
        plan=plan,
        work=lambda engine: analysis.adapt(engine, sides, patch),
        show=show_report,
    )
