"""`backslide rank`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from backslide.cli.driver import drive
from backslide.cli.options import ANY_CALLS, SUITE, CallFlags, CaseFlags
from backslide.cli.output import REPORTS, JsonFlag
from backslide.core.errors import UsageError
from backslide.core.files import write_text
from backslide.reports.terminal.rank import show_ranking
from backslide.results.base import Result
from backslide.results.rank import Ranking
from backslide.running import rank as analysis
from backslide.suite.load import load_suite


@Parameter(name="*", group=REPORTS)
@dataclass(frozen=True, kw_only=True)
class RankReports(JsonFlag):
    markdown: Path | None = None
    """Write the ranking as Markdown."""
    html: Path | None = None
    """Write a page with a plot of quality against cost, and the replies side by side."""

    def write(self, result: Result) -> None:
        super().write(result)
        assert isinstance(result, Ranking)
        if self.markdown:
            from backslide.reports.markdown.report import ranking_markdown

            write_text(self.markdown, ranking_markdown(result))
        if self.html:
            from backslide.reports.html.rank import rank_pieces

            write_text(self.html, rank_pieces(result))


_ALL_CASES, _NO_REPORTS = CaseFlags(), RankReports()


def rank(
    *,
    model: Annotated[tuple[str, ...], Parameter(group=SUITE)] = (),
    prompt: Annotated[tuple[Path, ...], Parameter(group=SUITE)] = (),
    swap: Annotated[tuple[str, ...], Parameter(group=SUITE)] = (),
    what: CaseFlags = _ALL_CASES,
    calls: CallFlags = ANY_CALLS,
    reports: RankReports = _NO_REPORTS,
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
    return drive(
        suites[0],
        calls,
        reports,
        plan=lambda engine: analysis.plan_rank(engine, suites),
        work=lambda engine: analysis.rank(engine, suites),
        show=show_ranking,
    )
