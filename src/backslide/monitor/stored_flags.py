"""Flagged production exchanges, and the marks that people put on them."""

from __future__ import annotations

import time
from typing import NamedTuple

from backslide.store.database import Store


class FlagRow(NamedTuple):
    """`documents` has one for the checks' failures, one for drift, or both, in that order."""

    exchange: int
    at: int
    flag: str
    name: str
    similarity: float | None
    marked: bool
    documents: tuple[str, ...]


class Mark(NamedTuple):
    week: str
    checks: list[str]
    similarity: float | None


def newest_flags(store: Store, limit: int) -> list[FlagRow]:
    sql = "SELECT DISTINCT exchange FROM monitor_flags ORDER BY at DESC, exchange DESC LIMIT ?"
    return [_row(store, exchange) for (exchange,) in store.query(sql, [limit])]


def flags_named(store: Store, name: str) -> list[FlagRow]:
    """The flags with this name, or of exchanges with this id."""
    sql = "SELECT DISTINCT exchange FROM monitor_flags WHERE ? IN (flag, name) LIMIT 100"
    return [_row(store, exchange) for (exchange,) in store.query(sql, [name])]


def _row(store: Store, exchange: int) -> FlagRow:
    rows = store.query(
        "SELECT at, flag, name, similarity, created IS NOT NULL, document FROM monitor_flags "
        "LEFT JOIN monitor_replays USING (exchange) LEFT JOIN monitor_marks USING (exchange) "
        "WHERE exchange = ? ORDER BY source",
        [exchange],
    )
    at, flag, name, similarity, marked, _ = rows[0]
    return FlagRow(exchange, at, flag, name, similarity, bool(marked), tuple(r[-1] for r in rows))


def add_mark(store: Store, exchange: int, checks: tuple[str, ...]) -> None:
    values = (exchange, time.time(), ",".join(checks))
    store.query("INSERT OR IGNORE INTO monitor_marks VALUES (?, ?, ?)", values)


def remove_mark(store: Store, exchange: int) -> None:
    store.query("DELETE FROM monitor_marks WHERE exchange = ?", [exchange])


def marks_since(store: Store, moment: float) -> list[Mark]:
    rows = store.query(
        "SELECT week, checks, similarity FROM monitor_marks m "
        "CROSS JOIN monitor_exchanges e ON e.id = m.exchange JOIN monitor_groups g ON g.id = e.grp "
        "LEFT JOIN monitor_replays r ON r.exchange = m.exchange WHERE created >= ?",
        [moment],
    )
    return [Mark(week, checks.split(","), similarity) for week, checks, similarity in rows]


def prune(store: Store, before: int) -> int:
    """Delete the text of exchanges before this microsecond, from the file too. Counts stay."""
    with store.transaction() as db:
        sql = "FROM monitor_flags WHERE at < ?"
        count: int = db.execute(f"SELECT count(DISTINCT exchange) {sql}", [before]).fetchone()[0]
        db.execute("PRAGMA secure_delete = ON")
        db.execute(f"DELETE {sql}", [before])
    store.query("PRAGMA wal_checkpoint(TRUNCATE)")
    return count
