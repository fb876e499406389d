"""The screens for `monitor` and `mark`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import timedelta

from backslide.core.grades import Verdict
from backslide.monitor.results import Flag, MonitorResult, Rate, Week, latest
from backslide.monitor.times import monday_of, week_of
from backslide.reports.terminal.screen import Part, Screen
from backslide.reports.wording import count
from backslide.text.words import excerpt, percent

_WEEKS, _CATEGORIES, _FLAGS = 12, 15, 5
_NO_DATA: Part = ("no data", "dim")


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
        header = ["week", "exchanges", "regressed", "rate", "change", "prompt", ""]
        screen.table([header, *_week_rows(result.weeks[-_WEEKS:])], left=(0, 5, 6))
        screen.line()
        worst = sorted(week.categories, key=lambda rate: (-rate.regressions, -rate.total))
        _rates(screen, f"category, {week.week}", worst[:_CATEGORIES])
        if hidden := worst[_CATEGORIES:]:
            screen.line(f"  and {len(hidden):,} more: see --json")
        _rates(screen, f"mode, {week.week}", week.modes)
        if week.similarity is not None:
            own = f" (about {week.baseline_drifted:,} by the baseline's own variety)"
            screen.line(
                f"replayed {week.replayed:,} of {week.total:,}: {week.drifted:,} drifted"
                f"{own if week.baseline_drifted else ''}, mean similarity {week.similarity:.2f}"
            )
            screen.line()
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


def _week_rows(weeks: Sequence[Week]) -> Iterator[list[Part]]:
    for before, week in zip([None, *weeks], weeks, strict=False):
        if before:
            first = week_of(monday_of(before.week) + timedelta(weeks=1))
            last = week_of(monday_of(week.week) - timedelta(weeks=1))
            if first <= last:
                yield [(first if first == last else f"{first} to {last}", "dim"), _NO_DATA]
        version = excerpt(week.prompt_version or "", 40)
        yield [
            *(week.week, f"{week.total:,}", f"{week.regressions:,}", percent(week.rate)),
            _change(week.change),
            f"{version} (new)" if week.prompt_version in week.new_versions else version,
            ("ALERT" if week.alert else "", "bold red"),
        ]


def _change(change: float | None) -> str:
    if change is None:
        return ""
    return f"{change * 100:+.1f} points" if abs(change) >= 0.0005 else "no change"


def _rates(screen: Screen, title: str, rates: Sequence[Rate]) -> None:
    rows: list[Sequence[Part]] = [[title, "exchanges", "regressed", "rate", ""]]
    for rate in rates:
        name = excerpt(rate.name, 40)
        if rate.rate is None:
            rows.append([(name, "dim"), _NO_DATA])
            continue
        minor = f"{rate.minor:,} more below the gate" if rate.minor else ""
        counts = (f"{rate.total:,}", f"{rate.regressions:,}", percent(rate.rate))
        rows.append([name, *counts, (minor, "yellow")])
    screen.table(rows, left=(0, 4))
    screen.line()
