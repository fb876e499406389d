"""The page of `rank`: quality against cost, and each case's replies side by side."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from backslide.reports.figures import ranking_figures, ranking_verdict, seconds
from backslide.reports.html.page import page_pieces
from backslide.reports.html.replies import readable
from backslide.reports.site.chart import Chart, Point, round_up
from backslide.reports.wording import dollars
from backslide.results.rank import Candidate, RankedCase, Ranking
from backslide.text.words import percent

_MOST_CASES = 500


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


def _plot(candidates: Sequence[Candidate]) -> Chart | None:
    """Against cost or, where none is known, latency. Both differ tenfold, so on a log scale."""
    priced = any(one.cost is not None for one in candidates)
    values = {one: one.cost if priced else one.latency_p50 for one in candidates if one.checked}
    if not (known := {one: value for one, value in values.items() if value is not None}):
        return None
    zero = min(filter(None, known.values()), default=1) / 10  # Where a free model stands.
    words, points = dollars if priced else seconds, []
    for one, value in known.items():
        rank, style = str(candidates.index(one) + 1), "pass" if one.like_best else "log"
        about = f"{one.model}: {percent(one.rate)}, {words(value)}"
        at = math.log(value or zero)
        points.append(Point(at, one.rate, about, (one.low, one.high), style, label=rank))
    return Chart(
        title=f"Cases passed, against {'cost' if priced else 'median latency'} on a log scale",
        loose=points,
        span=(min(point.at for point in points), max(point.at for point in points)),
        ends=(words(min(known.values())), words(max(known.values()))),
        scale=(1 - round_up(max(0.2, 1 - min(one.low for one in known))), 1),
        tick=percent,
    )
