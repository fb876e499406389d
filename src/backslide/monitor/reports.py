"""What the monitor shows: its screens, and the site's section on production."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from backslide.core.grades import Verdict
from backslide.monitor.flags import newest_flags
from backslide.monitor.results import Flag, MonitorResult, Rate, Week, latest
from backslide.monitor.times import monday_of, week_of, week_or_none
from backslide.monitor.weeks import weekly_history
from backslide.reports.html.page import fragment
from backslide.reports.kinds import ResultKind, Section
from backslide.reports.site.chart import Chart, Mark, Point, round_up
from backslide.reports.table import Table
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import count
from backslide.results.history import stored
from backslide.store.database import Store
from backslide.store.runs import RunRow
from backslide.text.words import excerpt, percent

_WEEKS, _CATEGORIES, _FLAGS, _WEEK = 12, 15, 5, timedelta(weeks=1)


def show_monitor(screen: Screen, result: MonitorResult) -> None:
    screen.line((_headline(result), "bold"))
    for skip in result.skips:
        screen.line(f"  skipped {skip.count:,}: {skip.reason}")
        for example in skip.examples[:3]:
            screen.line((f"    {excerpt(example, 200)}", "dim"))
    screen.line()
    for habit in result.habits:
        screen.line((f"habit ({habit.severity}): ", "yellow"), habit.summary)
    if (week := latest(result.weeks)) and result.scored:
        screen.figures(_weeks(result.weeks[-_WEEKS:]), left=(0, 5))
        worst = sorted(week.categories, key=lambda rate: (-rate.regressions, -rate.total))
        screen.figures(_rates(f"category, {week.week}", worst).cut(_CATEGORIES))
        screen.figures(_rates(f"mode, {week.week}", week.modes))
        if week.similarity is not None:
            own = f" (about {week.baseline_drifted:,} by the baseline's own variety)"
            screen.line(
                f"replayed {week.replayed:,} of {week.total:,}: {week.drifted:,} drifted"
                f"{own if week.baseline_drifted else ''}, mean similarity {week.similarity:.2f}\n"
            )
        show_flags(screen, [flag for flag in result.flags if not flag.false_positive][:_FLAGS])
    if week is None or result.verdict is Verdict.INCOMPLETE:
        screen.ending(result, "not everything could be checked, so this is not healthy")
    else:
        screen.ending(result, f"{'alert' if week.alert else 'no alert'}: {week.summary}")


def show_flags(screen: Screen, flags: Sequence[Flag]) -> None:
    if not flags:
        return
    screen.line(("newest flags", "bold"), (", for `backslide mark` and `backslide promote`", "dim"))
    for flag in flags:
        marked = " (marked as a false positive)" if flag.false_positive else ""
        said = f"{excerpt(flag.id)} · {', '.join(flag.checks)}: {excerpt(flag.reason, 120)}"
        screen.line(f"  {flag.flag}  {said}", (marked, "dim"))
    screen.line()


def _headline(result: MonitorResult) -> str:
    again = f" ({result.seen_before:,} counted before)" if result.seen_before else ""
    parts = [f"{result.read:,} read", f"{result.scored:,} scored{again}"]
    parts += [count(result.duplicates, "duplicate"), f"{result.skipped:,} skipped"]
    if result.tested:
        replayed = f"{len(result.replays):,} replayed on {result.tested[0].label}"
        parts.append(f"{replayed} in {count(result.calls.made, 'call')}")
    return " · ".join(parts)


def _weeks(weeks: Sequence[Week]) -> Table:
    table = Table(["week", "exchanges", "regressed", "rate", "change", "prompt", ""])
    for before, week in zip([weeks[0], *weeks], weeks, strict=False):
        first, last = week_of(monday_of(before.week) + _WEEK), week_of(monday_of(week.week) - _WEEK)
        if first <= last:
            table.add(first if first == last else f"{first} to {last}", "no data")
        points = 100 * (week.change or 0)
        change = f"{points:+.1f} points" if abs(points) >= 0.05 else "no change"
        version = excerpt(week.prompt_version or "", 40)
        version += " (new)" if week.prompt_version in week.new_versions else ""
        remarks = "" if week.change is None else change, version, "ALERT" if week.alert else ""
        table.add(week.week, week.total, week.regressions, percent(week.rate), *remarks)
    return table


def _rates(title: str, rates: Sequence[Rate]) -> Table:
    table = Table([title, "exchanges", "regressed", "rate", ""])
    for one in rates:
        if one.rate is None:
            table.add(one.name, "no data")
        else:
            minor = f"{one.minor:,} more below the gate" if one.minor else ""
            table.add(one.name, one.total, one.regressions, percent(one.rate), minor)
    return table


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
    html = fragment(Path(__file__).with_suffix(".html"), **values)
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
