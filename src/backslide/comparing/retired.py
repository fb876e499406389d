"""An old side whose model its provider no longer knows. Its stored replies stand in for it."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from backslide.comparing.persistence import weigh_against_stored
from backslide.comparing.screening import Screening
from backslide.core.types import Case
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger
from backslide.engine.side import LiveSide, Unchecked
from backslide.suite.baseline import Sides
from backslide.text.words import some_of

_MOST_DRAWS = 8


class RetiredSide(LiveSide):
    """A case with no stored reply has no baseline, and shares the draws of the `new` side."""

    is_live = False

    def __init__(self, old: LiveSide, new: LiveSide, models: Collection[str]) -> None:
        super().__init__(old.engine, old.version)
        self.models = sorted(models)
        self.stored: dict[str, list[Unchecked]] = {}
        self.new = new

    async def recall(self, cases: Sequence[Case]) -> None:
        """Ask the old side again, in a session where no reply expires and no call can be made."""
        suite = self.engine.suite
        settings = suite.settings.model_copy(update={"cache_days": math.inf})
        async with Engine(replace(suite, settings=settings), max_calls=0) as engine:
            side = LiveSide(engine, self.version)
            side.prepare(cases)
            engine.prepare_pairs(cases)

            async def draws(case: Case) -> None:
                self.stored[case.id] = found = []
                for n in range(_MOST_DRAWS):
                    if (drawn := await side.unchecked(case, n, side.model(case))).error:
                        break
                    found.append(drawn)

            await engine.each("recalling", cases, draws)

    def key(self, case: Case) -> str:
        own = super().key(case)
        return own if self.stored[case.id] else self.new.key(case)

    async def unchecked(self, case: Case, n: int, *_: Any, **__: Any) -> Unchecked:
        return self.stored[case.id][n % len(self.stored[case.id])]

    def applied_to(self, sides: Sides) -> Sides:
        """The sides, in which the cases with no stored reply must pass their checks."""
        alone = [case for case in sides.cases if not self.stored[case.id]]
        note = f"{' and '.join(self.models)} is unknown to its provider, so the old side "
        if len(alone) < len(sides.cases):
            note += "is its stored replies, however old, and only the new side was redrawn."
        else:
            note += "cannot answer."
        if alone:
            listed = some_of([case.id for case in alone])
            note += f" With no stored reply, these cases must pass their checks: {listed}."
        return replace(
            sides,
            not_compared=tuple({case.id: case for case in (*sides.not_compared, *alone)}.values()),
            added=sides.added.union(case.id for case in alone),
            notes=(*sides.notes, note),
        )


async def weigh_against_retired(old: RetiredSide, cases: Sequence[Case]) -> Screening:
    await old.recall(cases)
    draws = {case: max(1, len(stored)) for case, stored in old.stored.items()}
    return await weigh_against_stored(Ledger(old.engine, old, old.new), cases, draws)
