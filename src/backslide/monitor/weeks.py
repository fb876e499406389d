"""The weekly history, from the store."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from backslide.core.grades import Mode
from backslide.monitor.rates import Share, alerts, effective_size, shares_of
from backslide.monitor.results import ENOUGH_EXCHANGES, Rate, Week
from backslide.monitor.traffic import Kind, groups, last_threshold
from backslide.stats.intervals import wilson
from backslide.store.database import Store
from backslide.text.words import percent


def weekly_history(store: Store) -> tuple[Week, ...]:
    """Every week with data, oldest first, at the threshold that `monitor` last ran with."""
    threshold, everything = last_threshold(store) or 0.0, groups(store)
    categories = sorted({group.kind.category for group in everything})
    since: dict[str, str] = {}
    for group in sorted(everything, key=lambda group: group.first_at):
        since.setdefault(group.kind.prompt_version, group.kind.week)
    changes = [version for version in list(since)[1:] if version]
    weeks: list[Week] = []
    for name, members in groupby(everything, key=lambda group: group.kind.week):
        week = _week(name, shares_of(list(members)), threshold, categories)
        week = replace(
            week,
            change=week.rate - weeks[-1].rate if weeks else None,
            new_versions=tuple(version for version in changes if since[version] == name),
        )
        weeks.append(replace(week, summary=_summary(week, weeks)))
    return tuple(weeks)


def _week(name: str, shares: list[Share], threshold: float, categories: Iterable[str]) -> Week:
    whole, size = _rate("", shares), effective_size(shares)
    rate, alert = whole.rate or 0.0, alerts(shares, threshold)
    by_category = _split(shares, lambda kind: kind.category)
    by_version = _split(shares, lambda kind: kind.prompt_version)
    versions = [_rate(version, by_version[version]) for version in sorted(by_version)]
    # The rise is owed to the version with the most regressions beyond its allowance.
    named = max(versions, key=lambda v: v.total * ((v.rate or 0) - threshold if alert else 1))
    measured = sum(share.group.similarities for share in shares)
    drifted = sum(share.group.drifted for share in shares)
    return Week(
        week=name,
        total=whole.total,
        regressions=whole.regressions,
        rate=rate,
        alert=alert,
        prompt_version=named.name or None,
        interval=wilson(rate * size, size),
        threshold=threshold,
        replayed=whole.replayed,
        drifted=drifted,
        baseline_drifted=min(drifted, max(0, sum(share.group.controls for share in shares))),
        similarity=sum(s.group.similarity_sum for s in shares) / measured if measured else None,
        categories=tuple(_rate(category, by_category[category]) for category in categories),
        modes=tuple(_mode_rate(mode, shares) for mode in Mode if mode is not Mode.TONE),
        versions=tuple(version for version in versions if version.name),
    )


def _split(shares: Iterable[Share], by: Callable[[Kind], str]) -> dict[str, list[Share]]:
    parts = defaultdict(list)
    for share in shares:
        parts[by(share.group.kind)].append(share)
    return parts


def _rate(name: str, shares: Sequence[Share]) -> Rate:
    minor = (s.group.exchanges for s in shares if s.group.kind.minor and not s.group.kind.failed)
    return _counted(name, shares, sum(share.regressions for share in shares), sum(minor))


def _mode_rate(mode: Mode, shares: Sequence[Share]) -> Rate:
    if mode is Mode.DRIFT:
        sampled = [share for share in shares if share.weight]
        return _counted(mode.value, sampled, sum(share.drifting for share in sampled), 0)
    checked = [share for share in shares if mode in share.group.kind.checked.split(",")]
    failures = sum(s.failures for s in checked if mode in s.group.kind.failed.split(","))
    minor = sum(s.group.exchanges for s in checked if mode in s.group.kind.minor.split(","))
    return replace(_counted(mode.value, checked, failures, minor), replayed=0)


def _counted(name: str, shares: Sequence[Share], regressions: float, minor: int) -> Rate:
    total = sum(share.group.exchanges for share in shares)
    replayed = sum(share.group.replayed for share in shares)
    rate = regressions / total if total else None
    return Rate(name, total, round(regressions), rate, minor, replayed)


def _summary(week: Week, earlier: Sequence[Week]) -> str:
    estimated = week.baseline_drifted or (week.drifted and week.replayed < week.total)
    about = "about " if estimated else ""
    said = (
        f"{about}{week.regressions:,} of {week.total:,} exchanges regressed in {week.week} "
        f"({percent(week.rate)}; the threshold is {percent(week.threshold)})"
    )
    if week.alert:
        return f"{said}{_cause(week, earlier)}"
    if week.regressions and week.rate >= week.threshold:
        return f"{said}, on too little data for an alert"
    return said


def _cause(week: Week, earlier: Sequence[Week]) -> str:
    if (version := week.prompt_version) is None:
        return ""
    uses = [(w, v) for w in (*earlier, week) for v in w.versions if v.name == version]
    rate = next(v.rate for v in week.versions if v.name == version) or 0
    if calm := [w for w, v in uses if v.total >= ENOUGH_EXCHANGES and _below(v, week.threshold)]:
        return (
            f". Prompt version {version} is at {percent(rate)}, but was under the threshold in "
            f"{calm[-1].week}: look at the model and the traffic too"
        )
    return (
        f". The rise came with prompt version {version}, at {percent(rate)}, first seen in "
        f"{uses[0][0].week}"
    )


def _below(rate: Rate, threshold: float) -> bool:
    return not rate.regressions or (rate.rate or 0) < threshold
