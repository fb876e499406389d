"""`backslide rank`, `variance` and `coverage`, which measure the models and the suite."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators
from pydantic import TypeAdapter

from backslide.blame.coverage import run as covering
from backslide.checks.settings import Share
from backslide.cli import options
from backslide.cli.driver import drive, plan_words
from backslide.cli.options import ANY_CALLS, SUITE, WHOLE_SUITE, CallFlags, SuiteFlags
from backslide.cli.output import NO_JSON, NO_PAGES, JsonFlag, PageFlags
from backslide.core.errors import UsageError
from backslide.engine.engine import Engine
from backslide.reports.rank import show_ranking
from backslide.reports.terminal.coverage import show_coverage
from backslide.reports.terminal.variance import show_variance
from backslide.reports.wording import count
from backslide.running import rank as ranking
from backslide.running import variance as varying
from backslide.stats.bet import pairs_to_confirm
from backslide.suite.load import load_suite


def rank(
    *,
    model: Annotated[tuple[str, ...], Parameter(group=SUITE)] = (),
    prompt: Annotated[tuple[Path, ...], Parameter(group=SUITE)] = (),
    swap: Annotated[tuple[str, ...], Parameter(group=SUITE)] = (),
    what: options.CaseFlags = options.ALL_CASES,
    calls: CallFlags = ANY_CALLS,
    reports: PageFlags = NO_PAGES,
) -> int:
    """Rank models and prompts by pass rate, cost and latency.

    Every model is tried on every prompt. It names the candidates that the cases cannot tell from
    the best, and the cheapest of those. It never blocks.

    Example: `backslide rank --model openai:gpt-6-luna --model anthropic:claude-haiku-4-5`

    Parameters
    ----------
    model
        A model to try. Repeat it for each. Default: the suite's.
    prompt
        A prompt's file to try. Repeat it for each. Default: the suite's.
    swap
        OLD=NEW. Also try the application with NEW where it asks the model OLD. Repeat it for each.
    """
    choices = (
        replace(what.overrides, model=name, prompt=files, swap=swapped)
        for name in dict.fromkeys(model) or [None]
        for files in [[file] for file in dict.fromkeys(prompt)] or [[]]
        for swapped in [[], *([one] for one in dict.fromkeys(swap))]
    )
    suites = [what.select(load_suite(what.suite, choice)) for choice in choices]
    own = suites[0].settings.model
    if own and own.spec.is_application and not all(s.version.model.is_application for s in suites):
        raise UsageError(
            "--model would put a bare model in the application's place. To try the application on "
            "another model, use --swap OLD=NEW."
        )
    plan, work = partial(ranking.plan_rank, suites=suites), partial(ranking.rank, suites=suites)
    return drive(suites[0], calls, reports, plan=plan, work=work, show=show_ranking)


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
    plan = partial(varying.plan_variance, repeats=repeats)
    work = partial(varying.variance, repeats=repeats)
    return drive(what.load(), calls, reports, plan=plan, work=work, show=show_variance)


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
        instructions, draws = covering.Survey(engine).plan()
        if not instructions:
            return f"{plan_words(draws, len(suite.cases))} {covering.UNKNOWN_PROMPTS}"
        return (
            f"{count(instructions, 'instruction')}. If none is guarded, "
            f"{plan_words(draws, len(suite.cases))} A guarded one stops early, after "
            f"{pairs_to_confirm(1)} or more pairs of calls to confirm it."
        )

    work = partial(covering.coverage, minimum=minimum)
    return drive(suite, calls, reports, plan=plan, work=work, show=show_coverage)


def _share(written: str) -> float:
    """A fraction, or a percentage: with its sign, or above 1."""
    bare_percentage = re.fullmatch(r"\d+\.?\d*", written.strip()) and float(written) > 1
    with suppress(ValueError):
        return TypeAdapter(Share).validate_python(f"{written}%" if bare_percentage else written)
    raise UsageError(f'--min-guarded: "{written}" should be a share, such as 80% or 0.8')
