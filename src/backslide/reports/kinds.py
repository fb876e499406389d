"""The kinds of stored run, and how `report` shows each. Plugins add theirs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from markupsafe import Markup

from backslide.core.plugins import provided
from backslide.reports.html.report import html_pieces
from backslide.reports.junit import junit_pieces
from backslide.reports.markdown import markdown
from backslide.reports.rank import ranking_markdown, ranking_page, show_ranking
from backslide.reports.terminal.coverage import show_coverage
from backslide.reports.terminal.report import show_report
from backslide.reports.terminal.screen import Screen
from backslide.reports.terminal.variance import show_variance
from backslide.reports.tone import show_tone
from backslide.reports.view import view_of
from backslide.results.base import Result
from backslide.results.blame import Adapted, Blamed
from backslide.results.comparison import Comparison
from backslide.results.coverage import Coverage
from backslide.results.rank import Ranking
from backslide.results.run import RunResult
from backslide.results.tone import ToneResult
from backslide.results.variance import Variance
from backslide.store.database import Store
from backslide.store.runs import RunRow


class Section(NamedTuple):
    """A part of the site's front page."""

    id: str
    title: str
    html: Markup
    alert: str = ""
    """A sentence for the top of the page."""


class ResultKind(NamedTuple):
    result: type[Result]
    show: Callable[[Screen, Any], None]
    charts: str = ""
    """The title of its own pass rates on the site, if it does not test the suite."""
    is_charted: Callable[[Any], bool] = lambda _: True
    by_branch: bool = True
    """False where its runs say the same, whichever checkout made them."""
    section: Callable[[Store, Sequence[RunRow]], Section | None] | None = None
    """Makes its part of the site from the followed runs."""
    link: str = ""
    """Where the site shows such a run, if that has no page of its own."""

    @property
    def has_view(self) -> bool:
        """Whether its results have JUnit, Markdown and HTML reports."""
        return issubclass(self.result, RunResult | Comparison)


_OWN = {
    "run": ResultKind(RunResult, show_report),
    "check": ResultKind(RunResult, show_report, charts="Recorded exchanges"),
    "compare": ResultKind(Comparison, show_report),
    "blame": ResultKind(Blamed, show_report),
    "adapt": ResultKind(Adapted, show_report),
    "coverage": ResultKind(Coverage, show_coverage),
    "variance": ResultKind(Variance, show_variance),
    "rank": ResultKind(Ranking, show_ranking),
    "judge": ResultKind(ToneResult, show_tone, link="#tone"),
}
_OF_A_LATER_RELEASE = ResultKind(Result, lambda s, r: s.ending(r, "--json writes the whole result"))


@cache
def result_kinds() -> dict[str, ResultKind]:
    return _OWN | {name: kind for kinds in provided("results") for name, kind in kinds.items()}


def kind_of(row: RunRow) -> ResultKind:
    return result_kinds().get(row.command, _OF_A_LATER_RELEASE)


def pages(result: Result) -> dict[str, Callable[[], Iterable[str]]]:
    """What makes each of a result's report files, by the flag that asks for it."""
    if isinstance(result, Ranking):
        return {"markdown": lambda: ranking_markdown(result), "html": lambda: ranking_page(result)}
    makers = {"junit": junit_pieces, "markdown": markdown, "html": html_pieces}
    view = view_of(result)
    return {flag: partial(make, view) for flag, make in makers.items()}
