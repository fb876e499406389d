"""An engine that remembers each case's draws, since a result shows only the telling ones."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

from backslide.core.types import Case
from backslide.core.version import Version
from backslide.engine.engine import Engine
from backslide.engine.outcome import Outcome, Pair


class WatchedEngine(Engine):
    @cached_property
    def seen(self) -> dict[str, list[Outcome]]:
        """Every outcome, of either side, by its case's id. They are not masked."""
        return defaultdict(list)

    async def draw(self, version: Version, case: Case, n: int = 0) -> Outcome:
        outcome = await super().draw(version, case, n)
        self.seen[case.id].append(replace(outcome, case=case))
        return outcome

    async def pair(self, baseline: Version, variant: Version, case: Case, n: int = 0) -> Pair:
        pair = await super().pair(baseline, variant, case, n)
        self.seen[case.id] += [replace(outcome, case=case) for outcome in pair]
        return pair
