"""The page of `rank`: quality against cost, and each case's replies side by side."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backslide.reports.figures import ranking_figures, ranking_verdict
from backslide.reports.html.page import page_pieces
from backslide.reports.html.replies import readable
from backslide.reports.wording import dollars
from backslide.results.rank import Candidate, RankedCase, Ranking

_MOST_CASES = 500
_MARGIN = 8


@dataclass(frozen=True, slots=True)
class Plot:
    """Places are percentages. Costs differ tenfold and more, so their scale is logarithmic."""

    title: str
    points: list[tuple[int, float, Candidate]]
    """A candidate's rank and its place from the left."""
    ticks: list[tuple[float, str]]
    floor: float

    def y(self, rate: float) -> float:
        return round(100 * (1 - rate) / (1 - self.floor), 2)


def rank_pieces(result: Ranking, index: str = "") -> Iterator[str]:
    cases = sorted(result.cases, key=_interest)
    return page_pieces(
        "rank.html",
        ["report.css", "site.css"],
        [],
        result=result,
        index=index,
        advice=ranking_verdict(result),
        table=ranking_figures(result).table,
        plot=_plot(result.candidates),
        cases=cases[:_MOST_CASES],
        split=sum(_interest(case) == 0 for case in cases),
        readable=readable,
    )


def _interest(case: RankedCase) -> int:
    """Cases that tell the candidates apart come first, and those that all pass last."""
    outcomes = {reply.passed for reply in case.replies}
    return 0 if len(outcomes) > 1 else 2 if outcomes == {True} else 1


def _plot(candidates: Sequence[Candidate]) -> Plot | None:
    """Against latency, where no cost is known."""
    priced = any(one.cost is not None for one in candidates)
    values = ((one.cost if priced else one.latency_p50) for one in candidates)
    known = {
        rank: value
        for rank, value in enumerate(values, 1)
        if value is not None and candidates[rank - 1].checked
    }
    if not known:
        return None
    least, most = min(known.values()), max(known.values())
    zero = min(filter(None, known.values()), default=1) / 10  # Where a free model stands.
    low, high = (math.log(value or zero) for value in (least, most))

    def x(value: float) -> float:
        share = (math.log(value or zero) - low) / (high - low) if high > low else 0.5
        return round(_MARGIN + share * (100 - 2 * _MARGIN), 2)

    ticks = {least, most, math.exp((low + high) / 2)} if high > low else {least}
    return Plot(
        title="cost, on a log scale" if priced else "median latency, as no cost is known",
        points=[(rank, x(value), candidates[rank - 1]) for rank, value in known.items()],
        ticks=[(x(v), dollars(v) if priced else f"{v:.2g} s") for v in sorted(ticks)],
        floor=min(0.8, math.floor(5 * min(candidates[rank - 1].low for rank in known)) / 5),
    )
