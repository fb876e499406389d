"""Counts what became of each record, and says where too much was skipped for a verdict."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

from backslide.monitor.logs import DAMAGED, OPEN_QUOTE, UNFINISHED, UNREADABLE, Unscored
from backslide.monitor.records import OTHER_SPAN
from backslide.monitor.results import Skipped, Week
from backslide.monitor.scoring import UNDECIDED, Batch
from backslide.monitor.times import week_of
from backslide.monitor.traffic import Checked, Scores

_MANY_SKIPPED, _EXAMPLES, _LONG_TAIL = 20, 5, 3
_TRACES_REMEMBERED = 100_000


class Totals:
    """Takes batches in the order of the logs, so that any number of workers give one result."""

    def __init__(self, scores: Scores) -> None:
        self.scores = scores
        self.scored = self.duplicates = self._zoneless = self._other_spans = 0
        self.skipped: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = defaultdict(list)
        self._skipped_by_week: Counter[str] = Counter()
        self._undated_at_end: Counter[str] = Counter()
        """By log, the records of no known time that were skipped after its last exchange."""
        self._newest: dict[str, int] = {}
        """The time of each log's latest exchange."""
        self._traces: list[set[str]] = [set(), set()]
        """Those of recent calls of a model, in two generations."""

    def take(self, batch: Batch, log: str, lines_before: int) -> list[tuple[int, Checked]]:
        """Save a batch. Gives the exchanges that are no duplicates, with their numbers."""
        if len(self._traces[-1]) > _TRACES_REMEMBERED:
            self._traces = [self._traces[-1], set()]
        self._traces[-1] |= {one.trace for _, one in batch.items if isinstance(one, Checked)} - {""}
        scored = []
        for line, one in batch.items:
            if one == OTHER_SPAN or any(one.repeats in traces for traces in self._traces):
                self._other_spans += 1
            elif isinstance(one, Unscored):
                self._skip(one, log, lines_before + line)
            else:
                scored.append(one)
                self._zoneless += one.zoneless
                self._newest[log] = max(self._newest.get(log, 0), one.at)
                self._undated_at_end[log] = 0
        new = [(n, one) for n, one in zip(self.scores.add(scored), scored, strict=True) if n]
        self.scored += len(new)
        self.duplicates += len(scored) - len(new)
        return new

    def _skip(self, bad: Unscored, log: str, line: int) -> None:
        self.skipped[bad.reason] += 1
        if bad.week:
            self._skipped_by_week[bad.week] += 1
        elif bad.reason != UNFINISHED:
            self._undated_at_end[log] += 1
        if len(self._examples[bad.reason]) < _EXAMPLES:
            self._examples[bad.reason].append(f"{log}:{line}: {bad.detail}".removesuffix(": "))

    @property
    def read(self) -> int:
        return self.scored + self.duplicates + self.skipped.total()

    def skips(self) -> Iterator[Skipped]:
        for reason, count in self.skipped.most_common():
            yield Skipped(reason, count, tuple(self._examples[reason]))

    def problems(self, latest: Week | None) -> Iterator[str]:
        if not (self.scored and latest):
            yield f"{self.read:,} records were read and none was scored"
        elif self.skipped.total() > max(self.scored, _MANY_SKIPPED):
            yield f"most records were skipped: {self.skipped.total():,} of {self.read:,}"
        else:
            yield from self._skipped_lately(latest)
        for reason in (UNDECIDED, UNREADABLE, OPEN_QUOTE, DAMAGED.reason):
            if count := self.skipped[reason]:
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

    def notes(self) -> Iterator[str]:
        if ignored := self._other_spans:
            yield f"spans that are no model's call, or repeat one, were ignored: {ignored:,}."
        if ignored and not self.scored:
            yield "to score another kind of span, name its attribute with --field output=NAME."
        if self._zoneless:
            yield f"{self._zoneless:,} timestamps have no offset, and were read as UTC."
        if self.duplicates > self.scored:
            yield "most records were duplicates. If they are distinct, give each its own id."
