"""The screen for `rank`."""

from __future__ import annotations

from backslide.reports.figures import ranking_figures, ranking_verdict
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import calls_words, count
from backslide.results.rank import Ranking


def show_ranking(screen: Screen, result: Ranking) -> None:
    sizes = count(len(result.candidates), "candidate"), count(len(result.cases), "case")
    screen.line((" · ".join([*sizes, *calls_words(result.calls)]), "bold"))
    screen.line()
    screen.figures(ranking_figures(result))
    screen.ending(result, ranking_verdict(result))
