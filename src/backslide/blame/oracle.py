"""The search's oracle: hybrids drawn through the engine, and checked."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from backslide.blame.trials import NONE, DoesNotRun, Edits, NoEvidence
from backslide.core.errors import UsageError
from backslide.core.version import Version
from backslide.engine.draws import Draw
from backslide.engine.engine import Engine
from backslide.engine.ledger import Line
from backslide.engine.outcome import Outcome
from backslide.engine.side import LiveSide

Mixes = Callable[[Edits, str], Version]
"""Gives the version that has only these edits, for the cases of one file."""

_TRIES = 3
"""An error is never stored, so the same draw can be asked for again."""


class Regression:
    """One line of the ledger that regressed."""

    def __init__(
        self, engine: Engine, line: Line, version: Mixes, edits: int, code: Edits = NONE
    ) -> None:
        self.case, self.check = line.case, line.result.name
        self.edits, self.code = frozenset(range(edits)), code
        self.reruns = range(Draw.CONFIRM, Draw.CONFIRM + len(line.bet.moves))
        self._engine, self._version, self._line = engine, version, line
        self._keys: dict[Edits, str | None] = {}
        self._drawn: dict[Edits, LiveSide] = {}

    def request(self, edits: Edits) -> Hashable | None:
        if edits not in self._keys:
            try:
                self._keys[edits] = self._side(edits).key(self.case)
            except UsageError:
                self._keys[edits] = None
        return self._keys[edits]

    async def fails(self, edits: Edits, n: int) -> bool:
        if self.request(edits) is None:
            raise DoesNotRun("a mix of the edits is no valid prompt", edits)
        return await self._is_failure(await self._draw(edits, n))

    async def _is_failure(self, outcome: Outcome) -> bool:
        if (failed := await self._line.probe.fails(outcome)) is None:
            result = await self._line.probe.read(outcome)
            raise NoEvidence(f"{self.check} could not decide: {result and result.detail}")
        return failed

    async def _draw(self, edits: Edits, n: int) -> Outcome:
        side = self._drawn[edits] = self._drawn.get(edits) or self._side(edits)
        is_mix = getattr(side.model(self.case).code, "is_mix", False)
        for _ in range(1 if is_mix else _TRIES):
            outcome = await side.draw(self.case, n)
            if outcome.reply and not outcome.by_fallback:
                return outcome
        if is_mix and not self._engine.caller.out_of_budget:
            raise DoesNotRun(outcome.error, edits)
        raise NoEvidence(outcome.error or "only the fallback model answered, which shows nothing")

    def _side(self, edits: Edits) -> LiveSide:
        return LiveSide(self._engine, self._version(edits, self.case.file))
