"""`backslide demo`."""

import shutil
import tempfile
from pathlib import Path

from backslide.analysis.compare import compare
from backslide.analysis.comparison import Comparison
from backslide.cli.compare import screening_plan
from backslide.cli.driver import drive
from backslide.cli.options import ANY_CALLS
from backslide.cli.output import NO_REPORTS, ReportFlags
from backslide.core.grades import Verdict
from backslide.reports.terminal.compare import show_comparison
from backslide.reports.terminal.screen import Screen
from backslide.suite.baseline import sides_of
from backslide.suite.load import load_suite

_SUITE = Path(__file__).parents[1] / "demo_suite"


def demo(*, reports: ReportFlags = NO_REPORTS) -> int:
    """Find a real regression on a local model, with no key.

    Example: `backslide demo`
    """
    ended: list[Comparison] = []

    def show(screen: Screen, result: Comparison) -> None:
        show_comparison(screen, result)
        ended.append(result)

    with tempfile.TemporaryDirectory() as folder:
        root = Path(shutil.copytree(_SUITE, Path(folder) / "demo"))
        suite = load_suite(root)
        sides = sides_of(suite, prompts=[suite.root / "prompts/before.txt"])
        Screen().line(f"Comparing two prompts on {sides.variant.model.target}, on this machine.\n")
        drive(
            suite,
            ANY_CALLS,
            reports,
            plan=lambda engine: screening_plan(engine, sides),
            work=lambda engine: compare(engine, sides),
            show=show,
        )
    return Verdict.INCOMPLETE.exit_code if ended[0].problems else 0
