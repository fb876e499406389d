"""One run of `monitor`: score the logs, replay a sample, sum up the weeks, and send the result."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

from backslide.core.grades import Verdict
from backslide.core.types import Case
from backslide.engine.engine import Engine
from backslide.engine.workers import Workers
from backslide.monitor import outlets
from backslide.monitor.flags import advice_on_marks, newest_flags, prune
from backslide.monitor.habits import VersionSamples
from backslide.monitor.intake import Intake
from backslide.monitor.logs import LogPart
from backslide.monitor.replay import Replayer
from backslide.monitor.results import MonitorResult, latest
from backslide.monitor.scoring import scored
from backslide.monitor.settings import MonitorSettings
from backslide.monitor.weeks import weekly_history
from backslide.results.publish import publish
from backslide.suite.git import last_edit


async def watch(engine: Engine, logs: Sequence[LogPart], cluster: Workers | None) -> MonitorResult:
    suite, settings = engine.suite, engine.suite.settings.section(MonitorSettings)
    webhook, otlp = outlets.addresses(settings)
    engine.prepare([Case("production", expect=suite.scope.expect)])
    progress, engine.progress = engine.progress, None
    replayer = Replayer(suite, settings.baseline, engine.store) if settings.baseline else None
    intake, samples = Intake(engine.store, settings.threshold), VersionSamples(engine)
    async with replayer.engine if replayer else nullcontext():
        async for log, batch in scored(engine, logs, cluster):
            for number, one in intake.take(log, batch):
                samples.offer(number, one)
                if replayer:
                    replayer.offer(number, one, log)
            if progress:
                progress("scoring", intake.scored, intake.read)
        if replayer:
            await replayer.run(progress)
            engine.caller.calls.add(replayer.engine.caller.calls)
    result = _summed_up(engine, intake, samples)
    result = publish(engine, replayer.added_to(result) if replayer else result, save=False)
    problems, week = list(result.problems), latest(result.weeks) if result.scored else None
    if week and week.alert and webhook:
        problems += await outlets.post_alert(engine.store, webhook, week)
    if week and otlp:
        problems += outlets.export(engine.store, otlp, result, week)
    unalerted = Verdict.INCOMPLETE if problems else Verdict.PASS
    verdict = Verdict.REVIEW if week and week.alert else unalerted
    return replace(result, verdict=verdict, problems=tuple(problems))


def _summed_up(engine: Engine, intake: Intake, samples: VersionSamples) -> MonitorResult:
    suite, store, weeks = engine.suite, engine.store, list(weekly_history(engine.store))
    result = intake.result(week := latest(weeks))
    notes = [*result.notes, *advice_on_marks(store, suite)]
    if (days := suite.settings.section(MonitorSettings).keep_days) is not None:
        notes.append(f"{prune(store, days)}.")
    if week:
        if (at := weeks.index(week)) < len(weeks) - 1:
            wrong = f"{weeks[-1].week} has not begun, so the verdict is on {week.week}."
            notes.append(f"{wrong} Is a clock wrong?")
        if week.alert and not week.prompt_version:
            edit = last_edit(suite.root, [file.path for file in suite.shared.files])
            known = f"; the prompt's last edit is {edit}" if edit else ""
            week = replace(week, summary=f"{week.summary}. The log names no prompt version{known}")
        habits, weeks[at] = samples.habits(week)
        result = replace(result, habits=tuple(habits))
    flags = tuple(newest_flags(store))
    return replace(result, weeks=tuple(weeks), flags=flags, notes=(*notes, *samples.notes))
