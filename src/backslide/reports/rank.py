"""What `rank` shows: a table and its advice and, on its page, quality against cost."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from backslide.reports import markdown
from backslide.reports.html.page import page_pieces
from backslide.reports.site.chart import Chart, Point, round_up
from backslide.reports.table import Table
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import calls_words, count, dollars, seconds
from backslide.results.rank import Candidate, RankedCase, Ranking
from backslide.text.words import percent

_MOST_CASES = 500


def show_ranking(screen: Screen, result: Ranking) -> None:
    sizes = count(len(result.candidates), "candidate"), count(len(result.cases), "case")
    screen.title(" · ".join([*sizes, *calls_words(result.calls)]))
    screen.figures(_table(result))
    screen.ending(result, ranking_advice(result))


def ranking_markdown(result: Ranking) -> str:
    title = f"## Ranking: {markdown.prose(ranking_advice(result), 600)}"
    return "\n\n".join([title, *markdown.asides(result), markdown.figures(_table(result))]) + "\n"


def ranking_page(result: Ranking, index: str = "") -> Iterator[str]:
    return page_pieces(
        "rank.html",
        result=result,
        index=index,
        advice=ranking_advice(result),
        table=_table(result),
        plot=_plot(result.candidates),
        cases=sorted(result.cases, key=_interest)[:_MOST_CASES],
        split=sum(_interest(case) == 0 for case in result.cases),
    )


def ranking_advice(result: Ranking) -> str:
    alike = [one for one in result.candidates if one.like_best]
    if result.problems or not alike:
        return "not everything could be checked, so the order may be wrong"
    if not alike[0].passed:
        return "no winner: no candidate passes any case"
    first = _name(alike[0], result)
    if len(alike) == 1:
        return f"{first} ranks first" + (", and is clearly ahead" if result.candidates[1:] else "")
    words = f"no winner: these cases cannot tell {first} from {count(len(alike) - 1, 'other')}"
    if cheapest := next((one for one in alike if one.cheapest), None):
        known = " with a known price" if any(one.cost is None for one in alike) else ""
        words += f". The cheapest of them{known} is {_name(cheapest, result)}"
    return words


def _table(result: Ranking) -> Table:
    table = Table(["candidate", "passed", "rate", "95% interval", "cost", "latency", ""], width=200)
    for one in result.candidates:
        standing = {
            "as good" if table.rows else "best": one.like_best and one.passed,
            "cheapest": one.cheapest,
            f"{one.unchecked:,} not checked": one.unchecked,
        }
        passed, interval = f"{one.passed:,}/{one.checked:,}", f"{one.low:.0%} to {one.high:.0%}"
        figures = passed, f"{one.rate:.0%}", interval, dollars(one.cost), seconds(one.latency_p50)
        table.add(_name(one, result), *figures, ", ".join(filter(standing.get, standing)))
    return table


def _name(candidate: Candidate, result: Ranking) -> str:
    """Its model, its prompt or both: whichever tells the candidates apart."""
    if len({one.prompt for one in result.candidates}) == 1:
        return candidate.model
    models = {one.model for one in result.candidates}
    return candidate.prompt if len(models) == 1 else f"{candidate.model} on {candidate.prompt}"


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
