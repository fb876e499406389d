"""Takes in one run's scores: saves each exchange once, and counts what could not be scored."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from sqlite3 import Connection

from backslide.core.grades import Verdict
from backslide.monitor.flags import save_flag
from backslide.monitor.logs import DAMAGED, OPEN_QUOTE, UNFINISHED, UNREADABLE, Unscored
from backslide.monitor.records import OTHER_SPAN
from backslide.monitor.results import MonitorResult, Skipped, Week
from backslide.monitor.scoring import UNDECIDED, Batch, Checked
from backslide.monitor.times import week_of
from backslide.monitor.weeks import GroupKey
from backslide.store.database import Store

_MANY_SKIPPED, _EXAMPLES, _LONG_TAIL, _TRACES_REMEMBERED = 20, 5, 3, 100_000
_KNOWN = "SELECT id, grp, intake, last_intake FROM monitor_exchanges WHERE at = ?1"
_FIND = f"{_KNOWN} AND identity = ?2 UNION ALL {_KNOWN} AND record = ?3"
_INSERT = "INSERT INTO monitor_exchanges VALUES (NULL, ?, ?, ?, ?, ?, ?)"
_UPDATE = "UPDATE monitor_exchanges SET grp = ?, last_intake = ?, identity = ? WHERE id = ?"
_COUNT = "UPDATE monitor_groups SET exchanges = exchanges + ?2 WHERE id = ?1"
_GROUP = """
    INSERT INTO monitor_groups
        (intake, week, category, prompt_version, checked, failed, minor, first_at, exchanges)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)
    ON CONFLICT DO UPDATE SET first_at = min(first_at, excluded.first_at) RETURNING id
"""


class Intake:
    """Its scores replace an earlier run's, so that checks can be changed."""

    def __init__(self, store: Store, threshold: float) -> None:
        # Text that a new score replaces must not linger in the file, out of pruning's reach.
        store.query("PRAGMA secure_delete = ON")
        sql = "INSERT INTO monitor_intakes (threshold) VALUES (?) RETURNING id"
        self._store, self._run = store, store.query(sql, [threshold])[0][0]
        self._groups: dict[tuple[int, GroupKey], int] = {}
        self.scored = self._duplicates = self._seen_before = self._zoneless = self._ignored = 0
        self._skipped, self._skipped_by_week = Counter[str](), Counter[str]()
        self._examples: dict[str, list[str]] = defaultdict(list)
        self._undated_at_end: Counter[str] = Counter()
        """By log, the records of no known time that were skipped after its last exchange."""
        self._newest: dict[str, int] = {}
        """The time of each log's latest exchange."""
        self._traces, self._older_traces = set[str](), set[str]()
        """Those of recent calls of a model."""

    @property
    def read(self) -> int:
        return self.scored + self._duplicates + self._skipped.total()

    def take(self, log: str, batch: Batch) -> list[tuple[int, Checked]]:
        """Save a batch. Gives the exchanges that are no duplicates, with their numbers."""
        if len(self._traces) > _TRACES_REMEMBERED:
            self._traces, self._older_traces = set(), self._traces
        self._traces |= {one.trace for _, one in batch if isinstance(one, Checked)} - {""}
        new, added = [], Counter[int]()
        with self._store.transaction() as db:
            for line, one in batch:
                is_repeated = one.repeats in self._traces or one.repeats in self._older_traces
                if is_repeated or one == OTHER_SPAN:
                    self._ignored += 1
                elif isinstance(one, Unscored):
                    self._skip(one, log, line)
                elif number := self._save(db, one, log, added):
                    new.append((number, one))
            db.executemany(_COUNT, added.items())
        return new

    def _skip(self, bad: Unscored, log: str, line: int) -> None:
        self._skipped[bad.reason] += 1
        if bad.week:
            self._skipped_by_week[bad.week] += 1
        elif bad.reason != UNFINISHED:
            self._undated_at_end[log] += 1
        if len(self._examples[bad.reason]) < _EXAMPLES:
            self._examples[bad.reason].append(f"{log}:{line}: {bad.detail}".removesuffix(": "))

    def _save(self, db: Connection, one: Checked, log: str, added: Counter[int]) -> int | None:
        """Its number, or None if this run has had it already. `added` counts by group."""
        at, identity, whole, zoneless = one.stamp
        self._zoneless += zoneless
        self._newest[log], self._undated_at_end[log] = max(self._newest.get(log, 0), at), 0
        known = db.execute(_FIND, (at, identity, whole)).fetchone()
        number, old_group, first_run, last_run = known or (0, 0, self._run, 0)
        if last_run == self._run:
            self._duplicates += 1
            return None
        if (group := self._groups.get((first_run, one.key))) is None:
            group = db.execute(_GROUP, (first_run, *one.key, at)).fetchone()[0]
            self._groups[first_run, one.key] = group
        self.scored += 1
        added[group] += 1
        if known:
            self._seen_before += 1
            added[old_group] -= 1
            db.execute(_UPDATE, (group, self._run, identity, number))
        else:
            number = db.execute(_INSERT, (*one.stamp[:3], group, first_run, first_run)).lastrowid
        if known or one.flagged:
            save_flag(db, number or 0, "checks", at, one.flagged)
        return number

    def result(self, latest: Week | None) -> MonitorResult:
        """With the counts, and with the problems that they show. It has no verdict yet."""
        skips = self._skipped.most_common()
        return MonitorResult(
            verdict=Verdict.INCOMPLETE,
            problems=tuple(self._problems(latest)),
            notes=tuple(self._notes()),
            read=self.read,
            scored=self.scored,
            duplicates=self._duplicates,
            skipped=self._skipped.total(),
            seen_before=self._seen_before,
            skips=tuple(Skipped(why, n, tuple(self._examples[why])) for why, n in skips),
            latest_week=latest.week if latest else None,
        )

    def _problems(self, latest: Week | None) -> Iterator[str]:
        if not (self.scored and latest):
            yield f"{self.read:,} records were read and none was scored"
        elif self._skipped.total() > max(self.scored, _MANY_SKIPPED):
            yield f"most records were skipped: {self._skipped.total():,} of {self.read:,}"
        else:
            yield from self._skipped_lately(latest)
        for reason in (UNDECIDED, UNREADABLE, OPEN_QUOTE, DAMAGED.reason):
            if count := self._skipped[reason]:
                yield f"{reason} ({count:,}), as at {self._examples[reason][0]}"

    def _skipped_lately(self, latest: Week) -> Iterator[str]:
        """Why skipped records leave the latest week's verdict in doubt."""
        for week, count in sorted(self._skipped_by_week.items()):
            if week == latest.week and count > max(latest.total, _MANY_SKIPPED):
                yield f"most records of {week} were skipped: {count:,}"
            elif latest.week < week <= week_of(datetime.now(UTC)):
                yield f"no record of {week} could be scored, and {count:,} were skipped"
        for log, count in self._undated_at_end.items():
            if log not in self._newest:
                yield f"no record of {log} could be scored, and they may be the latest"
            elif count >= _LONG_TAIL and self._newest[log] == max(self._newest.values()):
                yield f"the last {count:,} records of {log} were skipped, and may be the latest"

    def _notes(self) -> Iterator[str]:
        if ignored := self._ignored:
            yield f"spans that are not model calls, or repeat one, were ignored: {ignored:,}."
        if ignored and not self.scored:
            yield "to score another kind of span, name its attribute with --field output=NAME."
        if self._zoneless:
            yield f"{self._zoneless:,} timestamps have no offset, and were read as UTC."
        if self._duplicates > self.scored:
            yield "most records were duplicates. If they are distinct, give each its own id."
