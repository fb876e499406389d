"""Flags as people see them, false positives, and what many of those say about a threshold."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Sequence

from backslide.core.errors import UsageError
from backslide.core.grades import Severity
from backslide.drift.settings import DRIFT
from backslide.monitor.masking import read_kept
from backslide.monitor.results import Flag, Week, week_of
from backslide.monitor.stored_flags import FlagRow, Mark, flags_named, marks_since, newest_flags
from backslide.monitor.times import at_microseconds
from backslide.monitor.weeks import weekly_history
from backslide.store.database import Store
from backslide.suite.load import Suite
from backslide.text.words import percent, some_of

DAY = 86400
TOO_MANY_MARKS = 5
_FLAGS_LOOKED_AT, _EXAMPLES = 200, 3


def flag_of(row: FlagRow) -> Flag:
    parts = [read_kept(document) for document in row.documents]
    record = parts[0].record
    return Flag(
        flag=row.flag,
        id=row.name,
        timestamp=at_microseconds(row.at).isoformat(timespec="seconds"),
        category=record["category"],
        prompt_version=record["prompt_version"],
        checks=tuple(check for part in parts for check in part.checks),
        reason="; ".join(part.reason for part in parts),
        query=parts[0].query,
        output=parts[0].output,
        baseline=parts[-1].baseline,
        similarity=row.similarity,
        false_positive=row.marked,
    )


def examples_of(store: Store, week: Week | None) -> list[Flag]:
    """The week's newest flag of each of its commonest kinds, leaving out false positives."""
    rows = (row for row in newest_flags(store, _FLAGS_LOOKED_AT) if not row.marked)
    flags = [flag_of(row) for row in rows if week and week_of(at_microseconds(row.at)) == week.week]
    kinds = Counter(flag.checks for flag in flags).most_common(_EXAMPLES)
    return [next(flag for flag in flags if flag.checks == kind) for kind, _ in kinds]


def find_flag(store: Store, name: str) -> FlagRow:
    if not (rows := flags_named(store, name.strip())):
        raise UsageError(
            f'no flag or flagged exchange is named "{name}". `backslide mark` lists the newest; '
            "one that was pruned is gone."
        )
    if len(rows) > 1:
        flags = some_of([row.flag for row in rows])
        raise UsageError(f'several flagged exchanges have the id "{name}". Name a flag: {flags}')
    return rows[0]


def strictness(store: Store, suite: Suite) -> str | None:
    """What to change, if the last day's false positives show that the threshold is too strict."""
    marks = marks_since(store, time.time() - DAY)
    if len(marks) < TOO_MANY_MARKS:
        return None
    advice = [_for_drift(marks, suite), _for_checks(marks, weekly_history(store))]
    return " ".join(
        [f"{len(marks)} false positives were marked in a day, so the threshold is too strict."]
        + [each for each in advice if each]
    )


def _for_drift(marks: Sequence[Mark], suite: Suite) -> str | None:
    drifts = [m.similarity for m in marks if DRIFT in m.checks and m.similarity is not None]
    if not drifts:
        return None
    bands = suite.settings.drift.thresholds()
    if DRIFT in suite.scope.expect:
        bands = suite.scope.expect[DRIFT].thresholds(bands)
    level = min(suite.settings.gate.level, Severity.HIGH, key=lambda severity: severity.rank)
    gating = {band: below for band, below in bands.items() if band.rank >= level.rank}
    if (lowest := min(drifts)) >= max(gating.values()):
        return (
            "The marked drift is in figures or meaning, which no similarity threshold governs: "
            "make the baseline the version that production should match."
        )
    suggested = max(0, math.ceil(lowest * 100 - 1) / 100)
    setting = ", ".join(f"{band}: {min(below, suggested):g}" for band, below in gating.items())
    return (
        f"The lowest marked similarity is {lowest:.2f}. Suggested threshold: {suggested:g}, as "
        f"`drift: {{bands: {{{setting}}}}}`."
    )


def _for_checks(marks: Sequence[Mark], weeks: Sequence[Week]) -> str | None:
    """Marks leave the rate, but the same share will be flagged next week, and needs room."""
    if not (marks := [mark for mark in marks if mark.checks != [DRIFT]]):
        return None
    checks = Counter(check for mark in marks for check in mark.checks if check != DRIFT)
    name, marked = Counter(mark.week for mark in marks).most_common(1)[0]
    week, check = next(week for week in weeks if week.week == name), checks.most_common(1)[0][0]
    suggested = min(1, math.ceil(round((week.threshold + marked / week.total) * 1000, 6)) / 1000)
    return (
        f"Marks on checks are {percent(marked / week.total)} of {name}'s exchanges. Suggested "
        f"threshold: {percent(suggested)}, as `monitor: {{threshold: {suggested:g}}}`. Or loosen "
        f"`{check}`, which raised {checks[check]} of them, or stop it gating with "
        f"`severity: {{{check}: medium}}`."
    )
