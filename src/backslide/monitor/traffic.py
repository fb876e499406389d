"""Production exchanges, each counted once, in groups that weekly rates are made from."""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from backslide.store.database import Store


class Kind(NamedTuple):
    """All of an exchange that a rate depends on. Modes are comma-separated."""

    week: str
    category: str
    prompt_version: str
    checked: str
    failed: str
    minor: str


class KeptText(NamedTuple):
    """A flagged exchange's masked text, and the two names that it goes by."""

    flag: str
    name: str
    document: str


class Entry(NamedTuple):
    """A scored exchange. `at` is in microseconds; either hash makes it the same as another."""

    at: int
    identity: int
    record: int
    kind: Kind
    text: KeptText | None


@dataclass(slots=True)
class Group:
    """Exchanges of one kind that one run saw first."""

    kind: Kind
    intake: int
    exchanges: int
    first_at: int
    marked: int = 0
    """False positives."""
    replayed: int = 0
    drifted: int = 0
    """False positives aside."""
    controls: int = 0
    """The drift that the baseline's variety accounts for, less what was marked as false."""
    similarities: int = 0
    similarity_sum: float = 0


@dataclass
class Intake:
    """One run's writing. A later score replaces an earlier one, so checks can be changed."""

    store: Store
    threshold: float
    seen_before: int = 0
    _groups: dict[tuple[int, Kind], int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Text that a new score replaces must not linger in the file, out of pruning's reach.
        self.store.query("PRAGMA secure_delete = ON")
        sql = "INSERT INTO monitor_intakes (threshold) VALUES (?) RETURNING id"
        self._id: int = self.store.query(sql, [self.threshold])[0][0]

    def add(self, entries: Iterable[Entry]) -> list[int | None]:
        """Each entry's number, or None if this run has had it already."""
        numbers: list[int | None] = []
        counts: Counter[int] = Counter()
        with self.store.transaction() as db:
            for entry in entries:
                numbers.append(number := self._put(db, entry, counts))
                if number and entry.text:
                    db.execute(_KEEP_TEXT, (number, "checks", entry.at, *entry.text))
            db.executemany(
                "UPDATE monitor_groups SET exchanges = exchanges + ? WHERE id = ?",
                [(count, group) for group, count in counts.items()],
            )
        return numbers

    def _put(self, db: sqlite3.Connection, entry: Entry, counts: Counter[int]) -> int | None:
        known = db.execute(_FIND, entry[:3]).fetchone()
        if known is None:
            counts[group := self._group(db, self._id, entry)] += 1
            return db.execute(_INSERT, (*entry[:3], group, self._id, self._id)).lastrowid
        number, old_group, intake, last_intake = known
        if last_intake == self._id:
            return None
        self.seen_before += 1
        counts[old_group] -= 1
        counts[group := self._group(db, intake, entry)] += 1
        db.execute(_UPDATE, (group, self._id, entry.identity, number))
        db.execute("DELETE FROM monitor_flags WHERE exchange = ? AND source = 'checks'", [number])
        return int(number)

    def _group(self, db: sqlite3.Connection, intake: int, entry: Entry) -> int:
        key = (intake, entry.kind)
        if key not in self._groups:
            self._groups[key] = db.execute(_GROUP, (intake, *entry.kind, entry.at)).fetchone()[0]
        return self._groups[key]


def groups(store: Store) -> list[Group]:
    """The whole history, oldest week first."""
    found: dict[int, Group] = {}
    spellings: dict[str, str] = {}
    for number, intake, exchanges, first_at, week, category, *rest in store.query(_GROUPS):
        # Categories that differ only in letter case are one, spelled as it was first seen.
        kind = Kind(week, spellings.setdefault(category.casefold(), category), *rest)
        found[number] = Group(kind, intake, exchanges, first_at)
    for number, marked in store.query(_MARKED):
        if group := found.get(number):
            group.marked = marked
    for number, *replays in store.query(_REPLAYED):
        if group := found.get(number):
            group.replayed, group.drifted, group.controls = replays[:3]
            group.similarities, group.similarity_sum = replays[3:]
    return list(found.values())


def last_threshold(store: Store) -> float | None:
    rows = store.query("SELECT threshold FROM monitor_intakes ORDER BY id DESC LIMIT 1")
    return rows[0][0] if rows else None


def was_replayed(store: Store, exchange: int, baseline: str) -> bool:
    sql = "SELECT 1 FROM monitor_replays WHERE exchange = ? AND baseline = ?"
    return bool(store.query(sql, (exchange, baseline)))


def save_replay(
    store: Store,
    exchange: int,
    at: int,
    baseline: str,
    similarity: float | None,
    drift: KeptText | None,
    control: bool,
) -> None:
    with store.transaction() as db:
        db.execute(
            "INSERT OR REPLACE INTO monitor_replays VALUES (?, ?, ?, ?, ?)",
            (exchange, baseline, similarity, drift is not None, control),
        )
        db.execute("DELETE FROM monitor_flags WHERE exchange = ? AND source = 'drift'", [exchange])
        if drift:
            db.execute(_KEEP_TEXT, (exchange, "drift", at, *drift))


def claim_post(store: Store, week: str) -> bool:
    """True for the first to ask, of any number of runs."""
    return bool(store.query("INSERT OR IGNORE INTO monitor_posts VALUES (?) RETURNING 1", [week]))


def release_post(store: Store, week: str) -> None:
    store.query("DELETE FROM monitor_posts WHERE week = ?", [week])


_COLUMNS = "SELECT id, grp, intake, last_intake FROM monitor_exchanges"
_FIND = (
    f"{_COLUMNS} WHERE at = ?1 AND identity = ?2 UNION ALL {_COLUMNS} WHERE at = ?1 AND record = ?3"
)
_INSERT = "INSERT INTO monitor_exchanges VALUES (NULL, ?, ?, ?, ?, ?, ?)"
_UPDATE = "UPDATE monitor_exchanges SET grp = ?, last_intake = ?, identity = ? WHERE id = ?"
_KEEP_TEXT = "INSERT OR REPLACE INTO monitor_flags VALUES (?, ?, ?, ?, ?, ?)"
_GROUP = """
    INSERT INTO monitor_groups
        (intake, week, category, prompt_version, checked, failed, minor, first_at, exchanges)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)
    ON CONFLICT DO UPDATE SET first_at = min(first_at, excluded.first_at) RETURNING id
"""
_GROUPS = """
    SELECT id, intake, exchanges, first_at, week, category, prompt_version, checked, failed, minor
    FROM monitor_groups WHERE exchanges > 0 ORDER BY week, id
"""
_MARKED = """
    SELECT grp, count(*) FROM monitor_marks CROSS JOIN monitor_exchanges ON id = exchange
    GROUP BY grp
"""
_REPLAYED = """
    SELECT grp, count(*), sum(drifted AND m.exchange IS NULL),
        sum(control) - sum(drifted AND m.exchange IS NOT NULL), count(similarity), total(similarity)
    FROM monitor_replays r CROSS JOIN monitor_exchanges e ON e.id = r.exchange
    LEFT JOIN monitor_marks m ON m.exchange = r.exchange
    GROUP BY grp
"""
