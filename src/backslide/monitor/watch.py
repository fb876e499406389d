"""One run of `monitor`: read, score, replay, roll up, tell."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime

from backslide.core.grades import Verdict
from backslide.core.types import Case
from backslide.engine.engine import Engine, Progress
from backslide.engine.workers import Workers, on_workers
from backslide.monitor import outlets
from backslide.monitor.flags import DAY, flag_of, strictness
from backslide.monitor.logs import DAMAGED, OPEN_QUOTE, UNFINISHED, UNREADABLE, Bad, Part, split
from backslide.monitor.replay import Replayer, Replays, baseline_of
from backslide.monitor.results import MonitorResult, Skipped, Week, latest, week_of
from backslide.monitor.scoring import UNDECIDED, Batch, Scored, score, score_whole
from backslide.monitor.settings import MonitorSettings
from backslide.monitor.spans import OTHER_SPAN
from backslide.monitor.stored_flags import newest_flags, prune
from backslide.monitor.traffic import Intake
from backslide.monitor.weeks import weekly_history
from backslide.results.publish import publish
from backslide.store.database import Store
from backslide.suite.git import last_edit
from backslide.suite.load import Suite

FLAGS_LISTED = 200
_MANY_SKIPPED = 20
_EXAMPLES, _LONG_TAIL = 5, 3
_TRACES_REMEMBERED = 100_000


class _Reading:
    """Takes batches in the order of the logs, so that any number of workers give one result."""

    def __init__(
        self, intake: Intake, replayer: Replayer | None, progress: Progress | None
    ) -> None:
        self.intake, self._replayer, self._progress = intake, replayer, progress
        self.scored = self.duplicates = self.zoneless = self.other_spans = 0
        self.skipped: Counter[str] = Counter()
        self.examples: dict[str, list[str]] = defaultdict(list)
        self.skipped_by_week: Counter[str] = Counter()
        self.undated_at_end: Counter[str] = Counter()
        """By log, the records of no known time that were skipped after its last exchange."""
        self.newest: dict[str, int] = {}
        """The time of each log's latest exchange."""
        self._traces: list[set[str]] = [set(), set()]

    def take(self, batch: Batch, log: str, lines_before: int = 0) -> None:
        if len(self._traces[-1]) > _TRACES_REMEMBERED:
            self._traces = [self._traces[-1], set()]
        calls = (one for _, one in batch.items if isinstance(one, Scored) and not one.of_agent)
        self._traces[-1].update(call.trace for call in calls if call.trace)
        scored = []
        for line, one in batch.items:
            if isinstance(one, Bad):
                self._skip(one, log, lines_before + line)
            elif one.of_agent and any(one.trace in traces for traces in self._traces):
                self.other_spans += 1  # It repeats a model's call that the log holds too.
            else:
                scored.append(one)
                self.zoneless += one.zoneless
                self.newest[log] = max(self.newest.get(log, 0), one.entry.at)
                self.undated_at_end[log] = 0
        for one, number in zip(scored, self.intake.add(s.entry for s in scored), strict=True):
            self.scored += number is not None
            self.duplicates += number is None
            if self._replayer and number and one.sampled:
                self._replayer.offer(number, one.sampled)
        if self._progress:
            self._progress("scoring", self.scored, self.scored + self.duplicates)

    def _skip(self, bad: Bad, log: str, line: int) -> None:
        if bad == OTHER_SPAN:
            self.other_spans += 1
            return
        self.skipped[bad.reason] += 1
        if bad.week:
            self.skipped_by_week[bad.week] += 1
        elif bad.reason != UNFINISHED:
            self.undated_at_end[log] += 1
        if len(self.examples[bad.reason]) < _EXAMPLES:
            self.examples[bad.reason].append(f"{log}:{line}: {bad.detail}".removesuffix(": "))


async def watch(engine: Engine, logs: Sequence[Part], cluster: Workers | None) -> MonitorResult:
    suite, settings = engine.suite, engine.suite.settings.section(MonitorSettings)
    webhook = outlets.address("webhook", settings.webhook)
    if otlp := outlets.address("otlp", settings.otlp):
        outlets.require_otel()
    engine.prepare([Case("production", expect=suite.scope.expect)])
    progress, engine.progress = engine.progress, None
    async with AsyncExitStack() as stack:
        replayer = None
        if baseline := baseline_of(suite):
            replayer = Replayer(suite, baseline, engine.store)
            await stack.enter_async_context(replayer.engine)
        reading = _Reading(Intake(engine.store, settings.threshold), replayer, progress)
        await _read(engine, logs, cluster, reading)
        replays = await replayer.run(progress) if replayer else Replays()
    engine.caller.calls.add(replays.calls)
    result = publish(engine, _result(suite, engine.store, reading, replays), save=False)
    week = next((week for week in result.weeks if week.week == result.latest_week), None)
    failures = []
    if week and reading.scored:
        if webhook and week.alert:
            failures.append(await outlets.post_alert(engine.store, webhook, week))
        if otlp:
            failures.append(outlets.export(engine.store, otlp, result, week))
    problems = (*result.problems, *filter(None, failures))
    alert = week and week.alert and reading.scored
    verdict = Verdict.REVIEW if alert else Verdict.INCOMPLETE if problems else Verdict.PASS
    return replace(result, verdict=verdict, problems=problems)


def prune_older(store: Store, days: float) -> str:
    pruned = prune(store, int(max(0, time.time() - days * DAY) * 10**6))
    return f"pruned the text of flags older than {days:g} days: {pruned:,}"


async def _read(
    engine: Engine, logs: Sequence[Part], cluster: Workers | None, reading: _Reading
) -> None:
    if cluster is None:
        for log in logs:
            async for batch in score(engine, log):
                reading.take(batch, log.name)
        return
    parts = [part for log in logs for part in split(log)]
    async with on_workers(cluster, engine, score_whole, parts) as results:
        lines = 0
        for part in parts:
            lines = lines if part.start else 0
            for batch in await anext(results):
                reading.take(batch, part.name, lines)
            lines += batch.last_line


def _result(suite: Suite, store: Store, reading: _Reading, replays: Replays) -> MonitorResult:
    """The result, but for its verdict."""
    days, skipped = suite.settings.section(MonitorSettings).keep_days, reading.skipped.total()
    pruned = None if days is None else f"{prune_older(store, days)}."
    week = latest(history := weekly_history(store))
    weeks = tuple(_with_commit(each, suite) if each is week else each for each in history)
    skips = tuple(
        Skipped(reason, count, tuple(reading.examples[reason]))
        for reason, count in sorted(reading.skipped.items(), key=lambda pair: (-pair[1], pair[0]))
    )
    notes = [*_notes(suite, reading, replays, weeks), strictness(store, suite), pruned]
    result = MonitorResult(
        verdict=Verdict.INCOMPLETE,
        calls=replays.calls,
        tested=replays.tested,
        notes=tuple(filter(None, notes)),
        read=reading.scored + reading.duplicates + skipped,
        scored=reading.scored,
        duplicates=reading.duplicates,
        skipped=skipped,
        seen_before=reading.intake.seen_before,
        skips=skips,
        latest_week=week.week if week else None,
        weeks=weeks,
        replays=tuple(replays.done),
        flags=tuple(map(flag_of, newest_flags(store, FLAGS_LISTED))),
    )
    return replace(result, problems=tuple(_problems(result, reading, replays)))


def _with_commit(week: Week, suite: Suite) -> Week:
    """Where the log names no version, git tells what was last done to the prompt."""
    if not week.alert or week.prompt_version:
        return week
    edit = last_edit(suite.root, [file.path for file in suite.shared.files])
    known = f"; the prompt's last edit is {edit}" if edit else ""
    return replace(week, summary=f"{week.summary}. The log names no prompt version{known}")


def _problems(result: MonitorResult, reading: _Reading, replays: Replays) -> Iterator[str]:
    if not result.scored:
        yield f"{result.read:,} records were read and none was scored"
    elif result.skipped > max(result.scored, _MANY_SKIPPED):
        yield f"most records were skipped: {result.skipped:,} of {result.read:,}"
    else:
        yield from _unread_lately(result, reading)
    for skip in result.skips:
        if skip.reason in (UNDECIDED, UNREADABLE, OPEN_QUOTE, DAMAGED.reason):
            yield f"{skip.reason} ({skip.count:,}), as at {skip.examples[0]}"
    for error, count in replays.errors.most_common(3):
        yield f"{count:,} of the sample could not be replayed: {error}"


def _unread_lately(result: MonitorResult, reading: _Reading) -> Iterator[str]:
    """The verdict is on the latest week, so a good past must not stand in for it."""
    totals, now = {week.week: week.total for week in result.weeks}, week_of(datetime.now(UTC))
    for week, skipped in sorted(reading.skipped_by_week.items()):
        if week == result.latest_week and skipped > max(totals[week], _MANY_SKIPPED):
            yield f"most records of {week} were skipped: {skipped:,}"
        elif (result.latest_week or "") < week <= now:
            yield f"no record of {week} could be scored, and {skipped:,} were skipped"
    for log, skipped in reading.undated_at_end.items():
        if log not in reading.newest and skipped:
            yield f"no record of {log} could be scored, and they may be the latest"
        elif skipped >= _LONG_TAIL and reading.newest[log] == max(reading.newest.values()):
            yield f"the last {skipped:,} records of {log} were skipped, and they may be the latest"


def _notes(
    suite: Suite, reading: _Reading, replays: Replays, weeks: Sequence[Week]
) -> Iterable[str]:
    settings, week = suite.settings.section(MonitorSettings), latest(weeks)
    if reading.other_spans:
        note = "spans that are no model's call, or repeat one, were ignored: "
        note += f"{reading.other_spans:,}."
        if not reading.scored:
            note += " To score another kind, name its attribute with --field output=NAME."
        yield note
    if reading.zoneless:
        yield f"{reading.zoneless:,} timestamps have no offset, and were read as UTC."
    if reading.duplicates > reading.scored:
        yield "most records were duplicates. If they are distinct exchanges, give each its own id."
    if week and week is not weeks[-1]:
        yield f"{weeks[-1].week} has not begun, so the verdict is on {week.week}. Is a clock wrong?"
    if replays.wanted > len(replays.done) and not replays.errors:
        yield (
            f"the budget of {settings.max_calls:,} calls replayed {len(replays.done):,} of the "
            f"{replays.wanted:,} sampled exchanges, and the rate "
            "is weighted for that."
        )
    if settings.baseline and week and not week.replayed:
        yield f"no exchange of {week.week} was replayed, so its rate leaves drift out."
