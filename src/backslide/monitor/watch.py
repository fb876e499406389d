"""One run of `monitor`: score the logs, replay a sample, sum up the weeks, and send the result."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace

from backslide.core.grades import Verdict
from backslide.core.types import Case
from backslide.engine.engine import Engine
from backslide.engine.workers import Workers, on_workers
from backslide.monitor import outlets
from backslide.monitor.flags import advice_on_marks, newest_flags, prune
from backslide.monitor.habits import VersionSamples
from backslide.monitor.logs import LogPart, split
from backslide.monitor.replay import Replayer
from backslide.monitor.results import MonitorResult, Week, latest
from backslide.monitor.scoring import Batch, score, score_whole
from backslide.monitor.settings import MonitorSettings
from backslide.monitor.tally import Totals
from backslide.monitor.traffic import Scores
from backslide.monitor.weeks import weekly_history
from backslide.results.comparison import Habit
from backslide.results.publish import publish, tested
from backslide.suite.git import last_edit


async def watch(engine: Engine, logs: Sequence[LogPart], cluster: Workers | None) -> MonitorResult:
    suite, settings = engine.suite, engine.suite.settings.section(MonitorSettings)
    webhook = outlets.address("webhook", settings.webhook)
    if otlp := outlets.address("otlp", settings.otlp):
        outlets.require_otel()
    engine.prepare([Case("production", expect=suite.scope.expect)])
    progress, engine.progress = engine.progress, None
    replayer = Replayer(suite, settings.baseline, engine.store) if settings.baseline else None
    tally, samples = Totals(Scores(engine.store, settings.threshold)), VersionSamples(engine)
    async with replayer.engine if replayer else nullcontext():
        async for batch, log, lines_before in _batches(engine, logs, cluster):
            for number, one in tally.take(batch, log, lines_before):
                samples.offer(number, one)
                if replayer:
                    replayer.offer(number, one, log)
            if progress:
                progress("scoring", tally.scored, tally.read)
        if replayer:
            await replayer.run(progress)
            engine.caller.calls.add(replayer.engine.caller.calls)
    result = publish(engine, _result(engine, tally, samples, replayer), save=False)
    problems, week = list(result.problems), latest(result.weeks) if result.scored else None
    if week and week.alert and webhook:
        problems += await outlets.post_alert(engine.store, webhook, week)
    if week and otlp:
        problems += outlets.export(engine.store, otlp, result, week)
    unalerted = Verdict.INCOMPLETE if problems else Verdict.PASS
    verdict = Verdict.REVIEW if week and week.alert else unalerted
    return replace(result, verdict=verdict, problems=tuple(problems))


async def _batches(
    engine: Engine, logs: Sequence[LogPart], cluster: Workers | None
) -> AsyncIterator[tuple[Batch, str, int]]:
    """Each batch in order, with the name of its log and the number of lines before its part."""
    if cluster is None:
        for log in logs:
            async for batch in score(engine, log):
                yield batch, log.name, 0
        return
    parts, lines = [part for log in logs for part in split(log)], 0
    async with on_workers(cluster, engine, score_whole, parts) as results:
        for part in parts:
            lines = lines if part.start else 0
            for batch in await anext(results):
                yield batch, part.name, lines
            lines += batch.last_line


def _result(
    engine: Engine, tally: Totals, samples: VersionSamples, replayer: Replayer | None
) -> MonitorResult:
    """The result, but for its verdict."""
    store, days = engine.store, engine.suite.settings.section(MonitorSettings).keep_days
    notes = [*tally.notes(), advice_on_marks(store, engine.suite)]
    if days is not None:
        notes.append(f"{prune(store, days)}.")
    weeks, habits = list(weekly_history(store)), list[Habit]()
    if week := latest(weeks):
        notes += _notes(week, weeks[-1], replayer)
        habits, weeks[weeks.index(week)] = samples.habits(_with_commit(engine, week))
    errors = replayer.errors.most_common(3) if replayer else ()
    unreplayed = (f"{count:,} of the sample could not be replayed: {why}" for why, count in errors)
    return MonitorResult(
        verdict=Verdict.INCOMPLETE,
        tested=(tested(replayer.side),) if replayer else (),
        problems=(*tally.problems(week), *unreplayed),
        notes=tuple(filter(None, [*notes, *samples.notes])),
        read=tally.read,
        scored=tally.scored,
        duplicates=tally.duplicates,
        skipped=tally.skipped.total(),
        seen_before=tally.scores.seen_before,
        skips=tuple(tally.skips()),
        latest_week=week.week if week else None,
        weeks=tuple(weeks),
        habits=tuple(habits),
        replays=tuple(replayer.done if replayer else ()),
        flags=tuple(newest_flags(store)),
    )


def _with_commit(engine: Engine, week: Week) -> Week:
    """If an alert names no prompt version, add the prompt's last edit from git."""
    if not week.alert or week.prompt_version:
        return week
    edit = last_edit(engine.suite.root, [file.path for file in engine.suite.shared.files])
    known = f"; the prompt's last edit is {edit}" if edit else ""
    return replace(week, summary=f"{week.summary}. The log names no prompt version{known}")


def _notes(week: Week, last: Week, replayer: Replayer | None) -> Iterator[str]:
    if week is not last:
        yield f"{last.week} has not begun, so the verdict is on {week.week}. Is a clock wrong?"
    if replayer and replayer.wanted > len(replayer.done) and not replayer.errors:
        yield (
            f"the budget of calls replayed {len(replayer.done):,} of the {replayer.wanted:,} "
            "sampled exchanges, and the rate is weighted for that."
        )
    if replayer and not week.replayed:
        yield f"no exchange of {week.week} was replayed, so its rate leaves drift out."
