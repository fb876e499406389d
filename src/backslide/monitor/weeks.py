"""The weekly history, from the store.

Checks see every exchange, so their failures are counted. Only a sample is replayed, so drift is
estimated: an exchange that was not replayed gets the drift rate of the replayed ones most like it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from backslide.core.grades import Mode
from backslide.monitor.results import ENOUGH_EXCHANGES, Rate, Week
from backslide.stats.intervals import wilson
from backslide.store.database import Store
from backslide.text.words import percent

_ENOUGH_REGRESSIONS = 5
_GROUPS = """
    SELECT week, category, prompt_version, checked, failed, minor, intake, exchanges, first_at,
        marked, replayed, drifted, controls, similarity
    FROM monitor_groups LEFT JOIN (
        SELECT grp, count(created) AS marked, count(drifted) AS replayed,
            sum(drifted AND created IS NULL) AS drifted, total(similarity) AS similarity,
            sum(control) - sum(drifted AND created IS NOT NULL) AS controls
        FROM (SELECT exchange FROM monitor_replays UNION SELECT exchange FROM monitor_marks)
        LEFT JOIN monitor_replays USING (exchange) LEFT JOIN monitor_marks USING (exchange)
        CROSS JOIN monitor_exchanges ON id = exchange GROUP BY grp
    ) ON grp = id WHERE exchanges > 0 ORDER BY week, id
"""


class GroupKey(NamedTuple):
    """All of an exchange that a rate depends on. The last three list modes, with commas."""

    week: str
    category: str
    prompt_version: str
    checked: str
    failed: str
    minor: str


@dataclass(slots=True)
class Cohort:
    """Exchanges with one key that were first seen by one run of `monitor`."""

    key: GroupKey
    run: int
    exchanges: int
    first_at: int
    marked: int = 0
    """False positives."""
    replayed: int = 0
    drifted: int = 0
    """Of those replayed, false positives aside."""
    controls: int = 0
    """The drift that the baseline's variety accounts for, less what was marked as false."""
    similarity_sum: float = 0
    drifting: float = 0
    """An estimate of how many of all its exchanges drift."""
    weight: float = 0
    """How many exchanges each of its replays stands for."""

    @property
    def failures(self) -> int:
        return self.exchanges - self.marked if self.key.failed else 0

    @property
    def regressions(self) -> float:
        return self.failures if self.key.failed else self.drifting


def groups(store: Store) -> list[Cohort]:
    """The whole history, oldest week first."""
    found, spellings = [], dict[str, str]()
    for week, category, version, checked, failed, minor, *counts in store.query(_GROUPS):
        # Categories that differ only in letter case are one, spelled as it was first seen.
        category = spellings.setdefault(category.casefold(), category)
        key = GroupKey(week, category, version, checked, failed, minor)
        found.append(Cohort(key, *(count or 0 for count in counts)))
    return found


def weekly_history(store: Store) -> tuple[Week, ...]:
    """Every week with data, oldest first, at the threshold that `monitor` last ran with."""
    runs = store.query("SELECT threshold FROM monitor_intakes ORDER BY id DESC LIMIT 1")
    everything = groups(store)
    categories = sorted({group.key.category for group in everything})
    since: dict[str, str] = {}
    for group in sorted(everything, key=lambda group: group.first_at):
        since.setdefault(group.key.prompt_version, group.key.week)
    changes = [version for version in list(since)[1:] if version]
    weeks: list[Week] = []
    for name, members in groupby(everything, key=lambda group: group.key.week):
        week = week_from(list(members), runs[0][0], categories)
        new = tuple(version for version in changes if since[version] == name)
        week = replace(week, new_versions=new, change=week.rate - weeks[-1].rate if weeks else None)
        weeks.append(replace(week, summary=_summary(week, weeks)))
    return tuple(weeks)


def week_from(week: list[Cohort], threshold: float, categories: Iterable[str] = ()) -> Week:
    """It alerts if the rate reaches the threshold with enough data: as counted, or as estimated."""
    _estimate_drift(week)
    whole, size = _rate("", week), _effective_size(week)
    counted = sum(g.failures if g.key.failed else min(g.drifted, g.drifting) for g in week)
    rate, drifted = whole.rate or 0.0, sum(group.drifted for group in week)
    alert = counted > 0 and (
        threshold == 0
        or _reaches(counted / whole.total, whole.total, threshold)
        or _reaches(rate, size, threshold)
    )
    by_category, by_version = defaultdict(list), defaultdict(list)
    for group in week:
        by_category[group.key.category].append(group)
        by_version[group.key.prompt_version].append(group)
    versions = [_rate(version, by_version[version]) for version in sorted(by_version)]
    # The rise is owed to the version with the most regressions beyond its allowance.
    named = max(versions, key=lambda v: v.total * ((v.rate or 0) - threshold if alert else 1))
    return Week(
        week=week[0].key.week,
        total=whole.total,
        regressions=whole.regressions,
        rate=rate,
        alert=alert,
        prompt_version=named.name or None,
        interval=wilson(rate * size, size),
        threshold=threshold,
        replayed=whole.replayed,
        drifted=drifted,
        baseline_drifted=min(drifted, max(0, sum(group.controls for group in week))),
        similarity=sum(g.similarity_sum for g in week) / whole.replayed if whole.replayed else None,
        categories=tuple(_rate(category, by_category[category]) for category in categories),
        modes=tuple(_mode_rate(mode, week) for mode in Mode if mode is not Mode.TONE),
        versions=tuple(version for version in versions if version.name),
    )


def _estimate_drift(week: Sequence[Cohort]) -> None:
    """Set each group's `drifting` and `weight`, from the narrowest stratum that has replays."""
    totals: dict[object, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for group in week:
        for stratum in _strata(group):
            own = (group.exchanges, group.replayed, group.drifted, group.controls)
            totals[stratum] = [a + b for a, b in zip(totals[stratum], own, strict=True)]
    expected = 0.0  # The drift that the baseline would show against itself.
    for group in week:
        if like := next((totals[s] for s in _strata(group) if totals[s][1]), None):
            exchanges, replayed, drifted, controls = like
            scale = (group.exchanges - group.replayed) / replayed
            group.drifting, group.weight = group.drifted + scale * drifted, exchanges / replayed
            expected += group.controls + scale * controls
    # It is taken off the week as a whole. Stopping each small group at 0 would leave most of it in.
    drifting = sum(group.drifting for group in week)
    for group in week if drifting and expected > 0 else ():
        group.drifting *= max(0, 1 - expected / drifting)


def _strata(group: Cohort) -> list[object]:
    """The sets that a group belongs to, narrowest first. Runs differ in their sample and budget."""
    alike = (bool(group.key.failed), group.key.prompt_version, group.run, group.key.category)
    return [alike[:width] for width in (4, 3, 2, 1)]


def _effective_size(week: Sequence[Cohort]) -> float:
    """How many exchanges, all of them replayed, would pin the rate down as well as these do."""
    total = sum(group.exchanges for group in week)
    passing = [group for group in week if not group.key.failed]
    size, replayed = sum(g.exchanges for g in passing), sum(g.replayed for g in passing)
    if replayed in (0, size):
        return total
    # Kish's formula: unequal weights make a sample worth less than its size.
    worth = sum(group.replayed * group.weight for group in passing) ** 2
    worth /= sum(group.replayed * group.weight**2 for group in passing)
    # Pulled off 0 and 1, where a few replays would seem to have no error at all.
    drift = (sum(group.drifting for group in passing) / size * worth + 1) / (worth + 2)
    rate = (sum(group.failures for group in week) + size * drift) / total
    spread = rate * (1 - rate)
    sampling = (size / total) ** 2 * drift * (1 - drift) / worth * (1 - replayed / size)
    return spread / (spread / total + sampling)


def _reaches(rate: float, size: float, threshold: float) -> bool:
    enough = round(rate * size, 6) >= _ENOUGH_REGRESSIONS or size >= ENOUGH_EXCHANGES
    return enough and round(rate, 9) >= round(threshold, 9)


def _rate(name: str, some: Sequence[Cohort]) -> Rate:
    minor = sum(group.exchanges for group in some if group.key.minor and not group.key.failed)
    return _counted(name, some, sum(group.regressions for group in some), minor)


def _mode_rate(mode: Mode, week: Sequence[Cohort]) -> Rate:
    if mode is Mode.DRIFT:
        sampled = [group for group in week if group.weight]
        return _counted(mode.value, sampled, sum(group.drifting for group in sampled), 0)
    checked = [group for group in week if mode in group.key.checked.split(",")]
    failures = sum(group.failures for group in checked if mode in group.key.failed.split(","))
    minor = sum(group.exchanges for group in checked if mode in group.key.minor.split(","))
    return replace(_counted(mode.value, checked, failures, minor), replayed=0)


def _counted(name: str, some: Sequence[Cohort], regressions: float, minor: int) -> Rate:
    total, replayed = sum(g.exchanges for g in some), sum(g.replayed for g in some)
    rate = regressions / total if total else None
    return Rate(name, total, round(regressions), rate, minor, replayed)


def _summary(week: Week, earlier: Sequence[Week]) -> str:
    estimated = week.baseline_drifted or (week.drifted and week.replayed < week.total)
    said = (
        f"{'about ' if estimated else ''}{week.regressions:,} of {week.total:,} exchanges regressed"
        f" in {week.week} ({percent(week.rate)}; the threshold is {percent(week.threshold)})"
    )
    if week.alert and week.prompt_version:
        return f"{said}. {_cause(week, earlier)}"
    if not week.alert and week.regressions and week.rate >= week.threshold:
        return f"{said}, on too little data for an alert"
    return said


def _cause(week: Week, earlier: Sequence[Week]) -> str:
    version = week.prompt_version
    uses = [(w.week, v) for w in (*earlier, week) for v in w.versions if v.name == version]
    rate = percent(uses[-1][1].rate or 0)
    for name, use in reversed(uses):
        is_below = not use.regressions or (use.rate or 0) < week.threshold
        if is_below and use.total >= ENOUGH_EXCHANGES:
            return (
                f"Prompt version {version} is at {rate}, but was under the threshold in {name}: "
                "look at the model and the traffic too"
            )
    return f"The rise came with prompt version {version}, at {rate}, first seen in {uses[0][0]}"
