"""An engine that remembers each case's draws, since a result shows only the telling ones."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from backslide.core.grades import Mode
from backslide.core.types import Case
from backslide.core.version import Version
from backslide.engine.checker import Checker
from backslide.engine.engine import Engine
from backslide.engine.outcome import Outcome, Pair


class WatchedEngine(Engine):
    @cached_property
    def seen(self) -> dict[str, list[Outcome]]:
        """Every outcome, of either side, by its case's id. They are not masked."""
        return defaultdict(list)

    async def draw(self, version: Version, case: Case, n: int = 0) -> Outcome:
        outcome = await super().draw(version, case, n)
        self._see(case, outcome)
        return outcome

    async def pair(self, baseline: Version, variant: Version, case: Case, n: int = 0) -> Pair:
        pair = await super().pair(baseline, variant, case, n)
        for outcome in pair:
            self._see(case, outcome)
        return pair

    def _see(self, case: Case, outcome: Outcome) -> None:
        self.seen[case.id].append(replace(outcome, case=case))
        # A tier that leaves leakage out still shows replies, and must not show what they leak.
        if outcome.reply and Mode.LEAKAGE not in self.suite.modes:
            self._leak_finder.check_offline(outcome.case, outcome.reply)

    @cached_property
    def _leak_finder(self) -> Checker:
        finder = Checker(replace(self.suite, modes=frozenset({Mode.LEAKAGE})))
        finder.leaked = self.checker.leaked
        return finder
