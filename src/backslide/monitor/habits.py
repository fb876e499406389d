"""Habits that came with a new prompt version, found in the logged replies with no replay.

Two versions answer different queries, so their replies are paired at random within a category. If
nothing changed, either reply of a pair is as likely to have a trait, which is all the test needs.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from dataclasses import replace
from datetime import timedelta

from backslide.core.types import Reply
from backslide.drift.habits import ReplyPair, merged, proven, trends_in
from backslide.drift.settings import DRIFT
from backslide.engine.engine import Engine
from backslide.engine.waivers import Waivers
from backslide.monitor.results import Week
from backslide.monitor.scoring import Checked
from backslide.monitor.times import microseconds, monday_of
from backslide.monitor.weeks import groups
from backslide.results.comparison import Habit

_SAMPLE, _MOST_SAMPLES, _FEWEST_PAIRS = 200, 200, 8


class VersionSamples:
    """A sample of the replies of each prompt version in each category, chosen by their hashes."""

    def __init__(self, engine: Engine) -> None:
        drift, own = engine.suite.settings.drift, engine.suite.scope.expect.get(DRIFT)
        self._engine, self._on = engine, own and own.habits and drift.habits and drift.enabled
        self._ignored = drift.endings | (own or drift).endings
        self._samples: dict[tuple[str, str], list[tuple[int, int, Reply]]] = {}
        self.notes: list[str] = []

    def offer(self, number: int, one: Checked) -> None:
        """Add a reply to its sample. With too many samples, drop the least recently used."""
        if self._on and one.reply:
            key = one.key.category.casefold(), one.key.prompt_version
            sample = self._samples[key] = self._samples.pop(key, [])
            add = heapq.heappush if len(sample) < _SAMPLE else heapq.heappushpop
            add(sample, (one.stamp.identity, number, one.reply))
            if len(self._samples) > _MOST_SAMPLES:
                del self._samples[next(iter(self._samples))]

    def habits(self, week: Week) -> tuple[list[Habit], Week]:
        """The newest versions' habits, and the week, which now alerts if a new one gates."""
        settings, habits = self._engine.suite.settings, []
        accepted, redactor = Waivers(self._engine).habits, self._engine.redactor()
        for (old, new, is_recent), pairs in self._changes(week).items():
            for move in merged(list(proven(trends_in(redactor.everything(pairs)))), accepted):
                habit = replace(move.habit(), cases=())
                habits.append(replace(habit, summary=f"From {old} to {new}: {habit.summary}"))
                rank = min(habit.severity.rank, settings.severity.get(DRIFT, habit.severity).rank)
                gates = rank >= settings.gate.level.rank and not accepted.issuperset(move.names)
                if gates and is_recent and not week.alert:
                    summary = f"{week.summary}, but a habit changed. {habits[-1].summary}"
                    week = replace(week, alert=True, prompt_version=new, summary=summary)
        return habits, week

    def _changes(self, week: Week) -> dict[tuple[str, str, bool], list[ReplyPair]]:
        """Pairs of replies, by their two versions and whether the newer began this week or last.

        The older is the last one from before then, so that a later edit does not hide an earlier.
        """
        recently = microseconds(monday_of(week.week) - timedelta(weeks=1))
        began: dict[str, dict[str, int]] = defaultdict(dict)
        for group in sorted(groups(self._engine.store), key=lambda group: group.first_at):
            versions = began[group.key.category.casefold()]
            versions.setdefault(group.key.prompt_version, group.first_at)
        changes: dict[tuple[str, str, bool], list[ReplyPair]] = defaultdict(list)
        for category, versions in began.items():
            sampled = [v for v in versions if len(self._sample(category, v)) >= _FEWEST_PAIRS]
            if len(sampled) == 1 and sampled[0] in week.new_versions:
                self.notes.append(f"{category}: for the habits of {sampled[0]}, add an older log.")
            if len(sampled) > 1:
                *earlier, new = sampled
                old = next((v for v in earlier[::-1] if versions[v] < recently), earlier[0])
                both = zip(self._sample(category, old), self._sample(category, new), strict=False)
                changes[old, new, versions[new] >= recently] += (
                    ReplyPair(before, after, str(number), category, ignored=self._ignored)
                    for (*_, before), (_, number, after) in both
                )
        return changes

    def _sample(self, category: str, version: str) -> list[tuple[int, int, Reply]]:
        return sorted(self._samples.get((category, version), ()))
