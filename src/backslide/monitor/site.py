"""The site's section on production: the weekly regression rate, and examples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from backslide.monitor.flags import newest_flags
from backslide.monitor.results import MonitorResult, Week, latest
from backslide.monitor.terminal import show_monitor
from backslide.monitor.times import monday_of, week_or_none
from backslide.monitor.weeks import weekly_history
from backslide.reports.html.page import fragment
from backslide.reports.html.replies import readable
from backslide.reports.kinds import ResultKind, Section
from backslide.reports.site.chart import Chart, Mark, Point, round_up
from backslide.results.history import stored
from backslide.store.database import Store
from backslide.store.runs import RunRow
from backslide.text.words import percent


def _section(store: Store, rows: Sequence[RunRow]) -> Section | None:
    weeks, flags = weekly_history(store), newest_flags(store)
    if store.redactor:
        weeks, flags = store.redactor.everything((weeks, flags))
    if not (week := latest(weeks)):
        return None
    # The week's newest flag of each of its commonest kinds.
    flags = [f for f in flags if not f.false_positive and week_or_none(f.timestamp) == week.week]
    kinds = Counter(flag.checks for flag in flags).most_common(3)
    examples = [next(flag for flag in flags if flag.checks == kind) for kind, _ in kinds]
    last = [row.id for row in rows if row.command == "monitor"][-1:]
    habits = [habit for run in last for habit in stored(store, run, MonitorResult).habits]
    values = {"weeks": weeks, "weekly": _chart(weeks, week), "examples": examples, "habits": habits}
    html = fragment(Path(__file__).with_suffix(".html"), readable=readable, **values)
    alert = f"In production, {week.summary}." if week.alert else ""
    return Section("production", "Production", html, alert)


RESULTS = {
    "monitor": ResultKind(
        MonitorResult, show_monitor, by_branch=False, section=_section, link="#production"
    )
}


def _chart(weeks: Sequence[Week], last: Week) -> Chart:
    """Weeks lie on the calendar, and the line breaks where one has no data."""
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
