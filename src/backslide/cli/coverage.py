"""`backslide coverage`."""

import re
from contextlib import suppress

from pydantic import TypeAdapter

from backslide.blame.coverage import run as analysis
from backslide.checks.settings import Share
from backslide.cli.driver import drive, plan_words
from backslide.cli.options import ANY_CALLS, WHOLE_SUITE, CallFlags, SuiteFlags
from backslide.cli.output import NO_JSON, JsonFlag
from backslide.core.errors import UsageError
from backslide.engine.engine import Engine
from backslide.reports.terminal.coverage import show_coverage
from backslide.reports.wording import count
from backslide.stats.bet import pairs_to_confirm


def coverage(
    *,
    what: SuiteFlags = WHOLE_SUITE,
    calls: CallFlags = ANY_CALLS,
    reports: JsonFlag = NO_JSON,
    min_guarded: str | None = None,
) -> int:
    """Show which instructions no test guards.

    Removes each instruction of the prompt in turn, and looks for a check and case that notice.

    Example: `backslide coverage --min-guarded 80% --max-calls 2000`

    Parameters
    ----------
    min_guarded
        Exit 1 if a smaller share of the instructions is guarded: 80% or 0.8.
    """
    minimum = None if min_guarded is None else _share(min_guarded)
    suite = what.load()

    def plan(engine: Engine) -> str:
        instructions, draws = analysis.Survey(engine).plan()
        if not instructions:
            return f"{plan_words(draws, len(suite.cases))} {analysis.UNKNOWN_PROMPTS}"
        return (
            f"{count(instructions, 'instruction')}. If none is guarded, "
            f"{plan_words(draws, len(suite.cases))} A guarded one stops early, after "
            f"{pairs_to_confirm(1)} or more pairs of calls to confirm it."
        )

    return drive(
        suite,
        calls,
        reports,
        plan=plan,
        work=lambda engine: analysis.coverage(engine, minimum),
        show=show_coverage,
    )


def _share(written: str) -> float:
    """A fraction, or a percentage: with its sign, or above 1."""
    bare_percentage = re.fullmatch(r"\d+\.?\d*", written.strip()) and float(written) > 1
    with suppress(ValueError):
        return TypeAdapter(Share).validate_python(f"{written}%" if bare_percentage else written)
    raise UsageError(f'--min-guarded: "{written}" should be a share, such as 80% or 0.8')
