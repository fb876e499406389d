"""What `judge` shows: its screen, the sheet on which people score, and the site's charts."""

from __future__ import annotations

import csv
import io
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from backslide.reports.plain import visible
from backslide.reports.site.chart import Chart, Mark, Point
from backslide.reports.table import Table
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import count, headline, models_of, stamp_words, when
from backslide.results.tone import PEOPLE, TonePoint, ToneResult, latest_a_day
from backslide.text.words import excerpt

_EARLIER_SHOWN, _LOWEST_SHOWN = 5, 3
_CHANGED = "the model or prompt changed"


def show_tone(screen: Screen, result: ToneResult) -> None:
    everything = (*result.scores, *result.rulings)
    screen.title(headline(result, len({score.case for score in everything})))
    for whole in (point for point in result.points if point.category is None):
        lowest, highest = whole.scale
        screen.line((whole.rubric, "bold"), f", from {lowest} to {highest}, by {whole.judge}")
        screen.figures(_means(whole, result), left=(0, 4))
    judged = [score for score in result.scores if score.score is not None]
    for one in sorted(judged, key=lambda score: score.score or 0)[:_LOWEST_SHOWN]:
        screen.item("lowest", f"{one.case} ({one.rubric} {one.score}): {excerpt(one.reason, 160)}")
    if failed := next((score for score in everything if score.error), None):
        screen.item("error", f"{failed.case}: {failed.error}")
    if ruled := [ruling for ruling in result.rulings if ruling.score is not None]:
        met = sum(ruling.score == 1 for ruling in ruled)
        screen.item("criteria", f"the judge passed {met:,} of {len(ruled):,}")
    for words in _agreement_words(result):
        screen.item("agreement with people", words)
    disputed = [r for r in ruled if r.person is not None and abs(r.person - (r.score or 0)) > 0.5]
    for one in disputed[:_LOWEST_SHOWN]:
        said = f"{'pass' if one.score else 'fail'}: {excerpt(one.reason, 160)}"
        screen.item("disputed", f"{one.case} ({excerpt(one.rubric, 60)}), {said}")
    scored = sum(score.score is not None or score.person is not None for score in everything)
    why = "tone is a trend and never blocks" if result.scores else "this command never blocks"
    screen.ending(result, f"{count(scored, 'score')}; {why}")


def _means(whole: TonePoint, result: ToneResult) -> Table:
    """One series, and its categories if it has several. A mean has moved if no intervals meet."""
    table = Table(["category", "replies", "mean", "95% interval", "earlier means", ""])
    parts = [p for p in result.points if p.series == whole.series and p.category is not None]
    for now in [whole, *parts] if len(parts) > 1 else [whole]:
        past = [p for p in result.earlier if (p.series, p.category) == (now.series, now.category)]
        last = past[-1] if past else now
        moved = "down" if now.high < last.low else "up" if now.low > last.high else ""
        means = " ".join(f"{p.mean:.2f}" for p in past[-_EARLIER_SHOWN:]) or "none yet"
        figures = now.count, f"{now.mean:.2f}", f"{now.low:.2f} to {now.high:.2f}"
        table.add("(all)" if now.category is None else now.category, *figures, means, moved)
    return table


def _agreement_words(result: ToneResult) -> Iterator[str]:
    def kappa(value: float | None) -> str:
        return "" if value is None else f", kappa {value:.2f}"

    for one in result.agreement:
        yield (
            f"{one.rubric}, on {count(one.count, 'reply', 'replies')}: {one.exact:.0%} the same, "
            f"{one.within_one:.0%} within one{kappa(one.kappa)}; the judge's mean is "
            f"{one.bias:+.2f} from theirs"
        )
    if found := result.pass_fail:
        yield (
            f"on {count(found.count, 'label')}, {found.exact:.0%} the same{kappa(found.kappa)}; "
            f"the judge passed {found.too_lenient:,} that they failed, and failed "
            f"{found.too_strict:,} that they passed"
        )


def scoring_sheet(result: ToneResult) -> str:
    """A CSV file for people to fill in. It leaves out the judge's scores, which would sway them."""
    sheet = io.StringIO()
    sheet.write("\ufeff")  # Without it, Excel does not read the file as UTF-8.
    writer = csv.writer(sheet)
    writer.writerow(["id", "rubric", "score", "query", "reply", "reply_hash"])
    for s in (*result.scores, *result.rulings):
        writer.writerow([*map(_as_text, (s.case, s.rubric, "", s.query, s.output)), s.reply_hash])
    return sheet.getvalue()


def _as_text(cell: str) -> str:
    """A cell that no spreadsheet will take for a formula."""
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{visible(cell)}" if is_formula else visible(cell)


class Series(NamedTuple):
    """Scores that can be compared: those of one judge under one wording of one rubric."""

    last: TonePoint
    since: str
    current: bool
    charts: list[Chart]


def tone_series(results: Sequence[ToneResult]) -> list[Series]:
    """By rubric, the current series first."""
    sources = {point: result for result in results for point in result.points}
    points = latest_a_day(sources)
    members: dict[str, list[TonePoint]] = defaultdict(list)
    for point in points:
        members[point.series].append(point)
    current = {(point.rubric, point.judge == PEOPLE): point.series for point in points}.values()
    found = [
        Series(own[-1], own[0].date, name in current, list(_charts(own, sources)))
        for name, own in reversed(members.items())
    ]
    return sorted(found, key=lambda series: (series.last.rubric, not series.current))


def _charts(series: list[TonePoint], runs: Mapping[TonePoint, ToneResult]) -> Iterator[Chart]:
    at = {point: datetime.fromisoformat(point.date).timestamp() for point in series}
    means = {p: f"{p.mean:.2f} ({p.low:.2f} to {p.high:.2f})" for p in series}

    def plotted(p: TonePoint) -> Point:
        words = f"{stamp_words(runs[p])}: {means[p]} on {count(p.count, 'reply', 'replies')}"
        return Point(at[p], p.mean, words, (p.low, p.high))

    categories = sorted({point.category for point in series if point.category is not None})
    for category in [None, *categories] if len(categories) > 1 else [None]:
        if own := [point for point in series if point.category == category]:
            new = (point for before, point in pairwise(own) if before.version != point.version)
            yield Chart(
                title="All cases" if category is None else category,
                latest=means[own[-1]],
                lines=[list(map(plotted, own))],
                marks=[Mark(at[p], "V", f"{when(p.date)}: {_CHANGED}") for p in new],
                span=(at[series[0]], at[series[-1]]),
                ends=(stamp_words(runs[series[0]]), stamp_words(runs[series[-1]])),
                models=models_of(runs[point] for point in own),
                scale=own[-1].scale,
                tick="{:g}".format,
            )
