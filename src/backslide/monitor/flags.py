"""Flagged exchanges: how they are masked, kept, pruned and marked as false positives.

Each leaked value and personal detail has one stand-in throughout a flag, so a reply that repeats
its context's secret still does.
"""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from sqlite3 import Connection
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.grades import Severity
from backslide.core.jsontext import dump_json, map_leaves, parse_json
from backslide.core.messages import files_of
from backslide.core.personal import DetailKind, details
from backslide.core.redact import Redactor
from backslide.core.types import CheckResult
from backslide.drift.settings import DRIFT
from backslide.engine.engine import Engine
from backslide.monitor.exchanges import Exchange
from backslide.monitor.results import Flag, Week
from backslide.monitor.settings import MAPPED_FIELDS
from backslide.monitor.times import at_microseconds, week_or_none
from backslide.monitor.weeks import weekly_history
from backslide.store.database import Store
from backslide.suite.load import Suite
from backslide.suite.secrets import listed_secrets
from backslide.text.words import excerpt, percent, some_of

LOGGED_FIELDS = (*MAPPED_FIELDS, "tool_results")
NOT_KEPT = "[FILE-NOT-KEPT]"
"""An image or a PDF cannot be masked."""
_PERSONAL = frozenset(DetailKind) - {DetailKind.IP}
_DAY, _TOO_MANY_MARKS, _MOST_LISTED = 86400, 5, 200


def hidden_values(engine: Engine, exchange: Exchange, results: Iterable[CheckResult]) -> set[str]:
    """The suite's keys, and this exchange's secrets and leaks."""
    return {*engine.caller.secrets, *listed_secrets(exchange.case.expect), *leaks(results)}


def flag_of(
    engine: Engine,
    exchange: Exchange,
    failures: Sequence[CheckResult],
    results: Iterable[CheckResult],
    baseline: str | None = None,
) -> Flag:
    """Masks what leaked in any of `results`. Of extra fields, it keeps those that a prompt uses."""
    case, kept = exchange.case, {*LOGGED_FIELDS, *engine.suite.scope.placed} - {"timestamp"}
    record = {k: v for k, v in exchange.record.items() if k in kept and v not in (None, [], "")}
    if files := {file.data or file.url for file in files_of(case)} - {""}:
        record = map_leaves(record, lambda text: NOT_KEPT if text.endswith(tuple(files)) else text)
    record |= {"id": case.id, "category": case.category, "prompt_version": case.prompt_version}
    texts = "\n;".join(_texts([record, baseline]))
    hidden = hidden_values(engine, exchange, results) | {d.value for d in details(texts, _PERSONAL)}
    stand_ins, quoting = _StandIns(hidden), Redactor((), leaked=hidden)
    leaked = [stand_ins.text(value) for value in leaks(failures)]
    record = {name: stand_ins.everything(value) for name, value in record.items()}
    return _flag(
        exchange.stamp.flag,
        exchange.stamp.at,
        record=map_leaves(record, stand_ins.number, int),
        checks=tuple(result.name for result in failures),
        reason=excerpt("; ".join(r.reason for r in quoting.everything(list(failures))), 500),
        leaked=list(dict.fromkeys(leaked)),
        query=stand_ins.text(case.query),
        output=stand_ins.text(exchange.reply.text),
        baseline=baseline and stand_ins.text(baseline),
    )


def _flag(name: str, at: int, record: dict[str, Any], **others: Any) -> Flag:
    about = {field: record[field] for field in ("id", "category", "prompt_version")}
    when = at_microseconds(at).isoformat(timespec="seconds")
    return Flag(flag=name, timestamp=when, record=record, **about, **others)


class _StandIns(Redactor):
    """Puts `[REDACTED-N]` in place of each value, with one number for all its spellings."""

    def __init__(self, values: Iterable[str]) -> None:
        super().__init__(values)
        self._numbers: dict[str, int] = {}

    def mask(self, hidden: str) -> str:
        plain = "".join(filter(str.isalnum, hidden)).casefold()
        return f"[REDACTED-{self._numbers.setdefault(plain, len(self._numbers) + 1)}]"

    def number(self, value: int) -> int | str:
        return value if (masked := self.text(str(value))) == str(value) else masked


def leaks(results: Iterable[CheckResult]) -> list[str]:
    return [value for result in results for finding in result.findings for value in finding.leaked]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            # With its key, since a label is what tells a card number from an order's.
            yield from (f"{key}: {text}" for text in _texts(item))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)


def save_flag(db: Connection, exchange: int, source: str, at: int, flag: Flag | None) -> None:
    """Replace the text that is kept of an exchange. `source` is "checks" or "drift"."""
    db.execute("DELETE FROM monitor_flags WHERE exchange = ? AND source = ?", (exchange, source))
    if flag:
        names = ("record", "checks", "reason", "leaked", "query", "output", "baseline")
        document = dump_json({name: getattr(flag, name) for name in names})
        row = (exchange, source, at, flag.flag, flag.id, document)
        db.execute("INSERT INTO monitor_flags VALUES (?, ?, ?, ?, ?, ?)", row)


def newest_flags(store: Store, where: str = "1", *values: object) -> list[Flag]:
    """The newest flags that meet this condition in SQL."""
    sql = f"SELECT DISTINCT exchange FROM monitor_flags WHERE {where} ORDER BY at DESC, 1 DESC"
    return [_stored(store, row[0]) for row in store.query(f"{sql} LIMIT {_MOST_LISTED}", values)]


def _stored(store: Store, exchange: int) -> Flag:
    """Read a flag from its rows: one for failed checks, one for drift, or both."""
    rows = store.query(
        "SELECT at, flag, similarity, created, document FROM monitor_flags "
        "LEFT JOIN monitor_replays USING (exchange) LEFT JOIN monitor_marks USING (exchange) "
        "WHERE exchange = ? ORDER BY source",
        [exchange],
    )
    (at, name, similarity, marked, _), parts = rows[0], [parse_json(row[-1]) for row in rows]
    text = parts[0] | {
        "checks": tuple(check for part in parts for check in part["checks"]),
        "reason": "; ".join(part["reason"] for part in parts),
        "baseline": parts[-1]["baseline"],
    }
    return _flag(name, at, **text, similarity=similarity, false_positive=marked is not None)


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


def prune(store: Store, days: float) -> str:
    """Erase the text of flags that are older than this, and say so. The counts stay."""
    before = int(max(0, time.time() - days * _DAY) * 10**6)
    store.query("PRAGMA secure_delete = ON")
    pruned = set(store.query("DELETE FROM monitor_flags WHERE at < ? RETURNING exchange", [before]))
    store.query("PRAGMA wal_checkpoint(TRUNCATE)")
    return f"pruned the text of flags older than {days:g} days: {len(pruned):,}"


def set_mark(store: Store, flag: Flag, false_positive: bool) -> None:
    own = "FROM monitor_flags WHERE flag = ?"
    if false_positive:
        sql = f"INSERT OR IGNORE INTO monitor_marks SELECT exchange, ?, ? {own}"
        store.query(sql, (time.time(), ",".join(flag.checks), flag.flag))
    else:
        sql = f"DELETE FROM monitor_marks WHERE exchange IN (SELECT exchange {own})"
        store.query(sql, [flag.flag])


def advice_on_marks(store: Store, suite: Suite) -> Iterator[str]:
    """What to change, if the last day's false positives show that the threshold is too strict."""
    lately = "exchange IN (SELECT exchange FROM monitor_marks WHERE created >= ?)"
    if len(marked := newest_flags(store, lately, time.time() - _DAY)) < _TOO_MANY_MARKS:
        return
    said = [f"{len(marked)} false positives were marked in a day, so the threshold is too strict."]
    if similarities := [flag.similarity or 0 for flag in marked if DRIFT in flag.checks]:
        said.append(_for_drift(min(similarities), suite))
    if by_checks := [flag for flag in marked if flag.checks != (DRIFT,)]:
        said.append(_for_checks(by_checks, weekly_history(store)))
    yield " ".join(said)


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
