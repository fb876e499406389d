"""The weekly regression rate in production."""

from __future__ import annotations

from collections.abc import Sequence

from backslide.reports.site.chart import Chart, Mark, Point, round_up
from backslide.results.monitor import Week, latest, monday_of
from backslide.text.words import percent


def weekly_chart(weeks: Sequence[Week]) -> Chart | None:
    """Weeks lie on the calendar, and the line breaks where one has no data."""
    if (last := latest(weeks)) is None:
        return None
    lines: list[list[Point]] = []
    for week in weeks:
        if not lines or _place(week) - lines[-1][-1].at > 1:
            lines.append([])
        words = f"Alert: {week.summary}" if week.alert else week.summary
        style = "block" if week.alert else ""
        lines[-1].append(Point(_place(week), week.rate, words, week.interval, style))
    return Chart(
        title="Exchanges that regressed, by week",
        latest=f"{percent(last.rate)} in {last.week}",
        lines=lines,
        marks=[
            Mark(_place(week), "P", f"{week.week}: prompt changed: {', '.join(week.new_versions)}")
            for week in weeks
            if week.new_versions
        ],
        span=(_place(weeks[0]), _place(weeks[-1])),
        ends=(weeks[0].week, weeks[-1].week),
        scale=(0, round_up(1.15 * max(last.threshold, *(week.rate for week in weeks)))),
        tick=percent,
        threshold=last.threshold,
    )


def _place(week: Week) -> int:
    return monday_of(week.week).toordinal() // 7
