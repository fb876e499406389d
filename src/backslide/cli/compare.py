"""`backslide compare`."""

from pathlib import Path

from backslide.analysis import compare as analysis
from backslide.analysis.gate import pairs_to_confirm
from backslide.cli.driver import drive, plan_words
from backslide.cli.options import (
    ANY_CALLS,
    GIT_BASELINE,
    WHOLE_SUITE,
    BaselineFlags,
    CallFlags,
    SuiteFlags,
)
from backslide.cli.output import NO_REPORTS, ReportFlags
from backslide.engine.engine import Engine
from backslide.reports.terminal.compare import show_comparison
from backslide.suite.baseline import Sides


def compare(
    *,
    what: SuiteFlags = WHOLE_SUITE,
    against: BaselineFlags = GIT_BASELINE,
    blame: bool = False,
    patch: Path | None = None,
    calls: CallFlags = ANY_CALLS,
    reports: ReportFlags = NO_REPORTS,
) -> int:
    """Tell whether a change made things worse.

    Example: `backslide compare --baseline v1.txt --prompt v2.txt --cases queries.jsonl
    --model openai:gpt-4.1-mini`

    Parameters
    ----------
    blame
        Also find the edit that caused each regression.
    patch
        Write a patch that undoes the blamed edits. Implies --blame.
    """
    if blame or patch:
        from backslide.cli.blame import blame as find_cause

        return find_cause(what=what, against=against, calls=calls, reports=reports, patch=patch)
    suite = what.load()
    sides = against.sides(suite)
    return drive(
        suite,
        calls,
        reports,
        plan=lambda engine: screening_plan(engine, sides),
        work=lambda engine: analysis.compare(engine, sides),
        show=show_comparison,
    )


def screening_plan(engine: Engine, sides: Sides) -> str:
    screen = plan_words(analysis.plan_compare(engine, sides), len(sides.cases))
    return f"{screen} Confirming a regression takes {2 * pairs_to_confirm(1)} or more on top."
