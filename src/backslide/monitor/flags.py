"""Flagged exchanges in the store, false positives, and what many of those say of a threshold."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Sequence

from backslide.core.errors import UsageError
from backslide.core.grades import Severity
from backslide.core.jsontext import parse_json
from backslide.drift.settings import DRIFT
from backslide.monitor.results import Flag, Week
from backslide.monitor.times import at_microseconds, week_or_none
from backslide.monitor.weeks import weekly_history
from backslide.store.database import Store
from backslide.suite.load import Suite
from backslide.text.words import percent, some_of

_DAY, _TOO_MANY_MARKS, _MOST_LISTED = 86400, 5, 200


def newest_flags(store: Store, where: str = "1", *values: object) -> list[Flag]:
    """The newest flags that meet this condition in SQL."""
    sql = f"SELECT DISTINCT exchange FROM monitor_flags WHERE {where} ORDER BY at DESC, 1 DESC"
    return [_flag(store, row[0]) for row in store.query(f"{sql} LIMIT {_MOST_LISTED}", values)]


def _flag(store: Store, exchange: int) -> Flag:
    """Read a flag from its rows: one for failed checks, one for drift, or both."""
    rows = store.query(
        "SELECT at, flag, name, similarity, created, document FROM monitor_flags "
        "LEFT JOIN monitor_replays USING (exchange) LEFT JOIN monitor_marks USING (exchange) "
        "WHERE exchange = ? ORDER BY source",
        [exchange],
    )
    at, flag, name, similarity, marked, _ = rows[0]
    parts = [parse_json(row[-1]) for row in rows]
    text = parts[0] | {
        "checks": tuple(check for part in parts for check in part["checks"]),
        "reason": "; ".join(part["reason"] for part in parts),
        "baseline": parts[-1]["baseline"],
    }
    return Flag(
        flag=flag,
        id=name,
        timestamp=at_microseconds(at).isoformat(timespec="seconds"),
        category=text["record"]["category"],
        prompt_version=text["record"]["prompt_version"],
        similarity=similarity,
        false_positive=marked is not None,
        **text,
    )


def find_flag(store: Store, name: str) -> Flag:
    """The flag with this name, or of the exchange with this id."""
    if not (flags := newest_flags(store, "? IN (flag, name)", name.strip())):
        raise UsageError(
            f'no flag or flagged exchange is named "{name}". `backslide mark` lists the newest; '
            "one that was pruned is gone."
        )
    if len(flags) > 1:
        names = some_of([one.flag for one in flags])
        raise UsageError(f'several flagged exchanges have the id "{name}". Name a flag: {names}')
    return flags[0]


def set_mark(store: Store, flag: Flag, false_positive: bool) -> None:
    own = "FROM monitor_flags WHERE flag = ?"
    if false_positive:
        sql = f"INSERT OR IGNORE INTO monitor_marks SELECT exchange, ?, ? {own}"
        store.query(sql, (time.time(), ",".join(flag.checks), flag.flag))
    else:
        sql = f"DELETE FROM monitor_marks WHERE exchange IN (SELECT exchange {own})"
        store.query(sql, [flag.flag])


def prune(store: Store, days: float) -> str:
    """Erase the text of flags that are older than this, and say so. The counts stay."""
    before = int(max(0, time.time() - days * _DAY) * 10**6)
    store.query("PRAGMA secure_delete = ON")
    pruned = set(store.query("DELETE FROM monitor_flags WHERE at < ? RETURNING exchange", [before]))
    store.query("PRAGMA wal_checkpoint(TRUNCATE)")
    return f"pruned the text of flags older than {days:g} days: {len(pruned):,}"


def advice_on_marks(store: Store, suite: Suite) -> str | None:
    """What to change, if the last day's false positives show that the threshold is too strict."""
    lately = "exchange IN (SELECT exchange FROM monitor_marks WHERE created >= ?)"
    if len(marked := newest_flags(store, lately, time.time() - _DAY)) < _TOO_MANY_MARKS:
        return None
    said = [f"{len(marked)} false positives were marked in a day, so the threshold is too strict."]
    if similarities := [flag.similarity or 0 for flag in marked if DRIFT in flag.checks]:
        said.append(_for_drift(min(similarities), suite))
    if by_checks := [flag for flag in marked if flag.checks != (DRIFT,)]:
        said.append(_for_checks(by_checks, weekly_history(store)))
    return " ".join(said)


def _for_drift(lowest: float, suite: Suite) -> str:
    bands = suite.settings.drift.thresholds()
    if DRIFT in suite.scope.expect:
        bands = suite.scope.expect[DRIFT].thresholds(bands)
    level = min(suite.settings.gate.level.rank, Severity.HIGH.rank)
    gating = {band: below for band, below in bands.items() if band.rank >= level}
    if lowest >= max(gating.values()):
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


def _for_checks(flags: Sequence[Flag], weeks: Sequence[Week]) -> str:
    """Suggest a threshold that allows for as many false positives next week."""
    checks = Counter(check for flag in flags for check in flag.checks if check != DRIFT)
    name, marked = Counter(week_or_none(flag.timestamp) for flag in flags).most_common(1)[0]
    week, check = next(week for week in weeks if week.week == name), checks.most_common(1)[0][0]
    suggested = min(1, math.ceil(round((week.threshold + marked / week.total) * 1000, 6)) / 1000)
    return (
        f"Marks on checks are {percent(marked / week.total)} of {name}'s exchanges. Suggested "
        f"threshold: {percent(suggested)}, as `monitor: {{threshold: {suggested:g}}}`. Or loosen "
        f"`{check}`, which raised {checks[check]} of them, or stop it gating with "
        f"`severity: {{{check}: medium}}`."
    )
