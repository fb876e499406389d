"""The store's count of production exchanges: each once, in groups that weekly rates are made of."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import NamedTuple

from backslide.core.jsontext import dump_json
from backslide.core.types import Reply
from backslide.monitor.records import Logged
from backslide.monitor.results import Flag
from backslide.store.database import Store


class GroupKey(NamedTuple):
    """All of an exchange that a rate depends on. The last three list modes, with commas."""

    week: str
    category: str
    prompt_version: str
    checked: str
    failed: str
    minor: str


class Checked(NamedTuple):
    """What is left of an `Exchange` once it is checked. `at` is its time in microseconds."""

    at: int
    identity: int
    whole: int
    rank: int
    key: GroupKey
    zoneless: bool
    trace: str
    repeats: str
    flagged: Flag | None
    to_replay: Logged | None
    reply: Reply | None
    """Only where it may show the habits of a prompt version. It is never stored."""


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


class Scores:
    """Saves one run's scores. They replace an earlier run's, so that checks can be changed."""

    def __init__(self, store: Store, threshold: float) -> None:
        self._store, self.seen_before = store, 0
        self._groups: dict[tuple[int, GroupKey], int] = {}
        # Text that a new score replaces must not linger in the file, out of pruning's reach.
        store.query("PRAGMA secure_delete = ON")
        sql = "INSERT INTO monitor_intakes (threshold) VALUES (?) RETURNING id"
        self._run: int = store.query(sql, [threshold])[0][0]

    def add(self, batch: Sequence[Checked]) -> list[int | None]:
        """Each exchange's number, or None if this run has had it already."""
        added: Counter[int] = Counter()
        with self._store.transaction() as db:
            numbers = [self._put(db, one, added) for one in batch]
            sql = "UPDATE monitor_groups SET exchanges = exchanges + ?2 WHERE id = ?1"
            db.executemany(sql, added.items())
        return numbers

    def _put(self, db: Connection, one: Checked, added: Counter[int]) -> int | None:
        known = db.execute(_FIND, one[:3]).fetchone()
        number, old_group, first_run, last_run = known or (0, 0, self._run, 0)
        if last_run == self._run:
            return None
        if (group := self._groups.get((first_run, one.key))) is None:
            group = db.execute(_GROUP, (first_run, *one.key, one.at)).fetchone()[0]
            self._groups[first_run, one.key] = group
        added[group] += 1
        if known:
            self.seen_before += 1
            added[old_group] -= 1
            db.execute(_UPDATE, (group, self._run, one.identity, number))
        else:
            number = db.execute(_INSERT, (*one[:3], group, self._run, self._run)).lastrowid or 0
        if known or one.flagged:
            set_flag(db, number, "checks", one.at, one.flagged)
        return int(number)


def set_flag(db: Connection, exchange: int, source: str, at: int, flag: Flag | None) -> None:
    """Replace the text that is kept of an exchange. `source` is "checks" or "drift"."""
    db.execute("DELETE FROM monitor_flags WHERE exchange = ? AND source = ?", (exchange, source))
    if flag:
        names = ("record", "checks", "reason", "leaked", "query", "output", "baseline")
        document = dump_json({name: getattr(flag, name) for name in names})
        row = (exchange, source, at, flag.flag, flag.id, document)
        db.execute("INSERT INTO monitor_flags VALUES (?, ?, ?, ?, ?, ?)", row)


def groups(store: Store) -> list[Cohort]:
    """The whole history, oldest week first."""
    found, spellings = [], dict[str, str]()
    for week, category, version, checked, failed, minor, *counts in store.query(_GROUPS):
        # Categories that differ only in letter case are one, spelled as it was first seen.
        category = spellings.setdefault(category.casefold(), category)
        key = GroupKey(week, category, version, checked, failed, minor)
        found.append(Cohort(key, *(count or 0 for count in counts)))
    return found


_COLUMNS = "SELECT id, grp, intake, last_intake FROM monitor_exchanges"
_FIND = (
    f"{_COLUMNS} WHERE at = ?1 AND identity = ?2 UNION ALL {_COLUMNS} WHERE at = ?1 AND record = ?3"
)
_INSERT = "INSERT INTO monitor_exchanges VALUES (NULL, ?, ?, ?, ?, ?, ?)"
_UPDATE = "UPDATE monitor_exchanges SET grp = ?, last_intake = ?, identity = ? WHERE id = ?"
_GROUP = """
    INSERT INTO monitor_groups
        (intake, week, category, prompt_version, checked, failed, minor, first_at, exchanges)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)
    ON CONFLICT DO UPDATE SET first_at = min(first_at, excluded.first_at) RETURNING id
"""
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
