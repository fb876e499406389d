"""The search's oracle: hybrids drawn through the engine, and checked."""

from __future__ import annotations

from collections.abc import Hashable

from backslide.analysis.blame.trials import NONE, Edits, NoEvidence
from backslide.analysis.compare import FIRST_RERUN
from backslide.analysis.comparison import Entry
from backslide.analysis.drift import DRIFT, agrees
from backslide.analysis.edits.changes import Changes
from backslide.analysis.entries import transcript
from backslide.analysis.policy import gates
from backslide.checks.registry import all_checks
from backslide.core.errors import EndpointError, UsageError
from backslide.core.grades import Status
from backslide.core.types import Case
from backslide.core.version import Version
from backslide.engine.engine import Engine
from backslide.engine.outcome import Outcome

_LABEL = "mix of edits"
_TRIES = 3
"""An error is never stored, so the same draw can be asked for again."""


class Regression:
    """One check that regressed on one case."""

    def __init__(self, engine: Engine, changes: Changes, case: Case, entry: Entry) -> None:
        self.case, self.check = case, entry.check
        self.edits = frozenset(range(len(changes.edits)))
        self.reruns = range(
            FIRST_RERUN, FIRST_RERUN + (entry.evidence.pairs if entry.evidence else 0)
        )
        self._engine, self._changes = engine, changes
        self._requests: dict[Edits, str | None] = {}
        self._reference = entry.baseline
        self._known: set[str] | None = None

    def request(self, edits: Edits) -> Hashable | None:
        if edits not in self._requests:
            try:
                self._requests[edits] = self._engine.key(self._version(edits), self.case)
            except UsageError:
                self._requests[edits] = None
        return self._requests[edits]

    async def fails(self, edits: Edits, n: int) -> bool:
        if self.request(edits) is None:
            raise NoEvidence("a mix of the edits is no valid prompt")
        outcome = await self._draw(edits, n)
        if self.check == DRIFT:
            try:
                return not await agrees(
                    self._engine, self._reference, transcript(outcome), self.case
                )
            except EndpointError as error:
                raise NoEvidence(str(error)) from None
        result = outcome.result(self.check)
        if result is None or result.status is Status.ERROR:
            raise NoEvidence(f"{self.check} could not decide: {result and result.detail}")
        if not gates(result, self._engine.suite.settings.gate.level):
            return False
        if not all_checks()[self.check].on_sight:
            return True
        return not {finding.cause for finding in result.findings} <= await self._old_causes()

    async def _old_causes(self) -> set[str]:
        """What the baseline's screening draw already leaked, which is no regression."""
        if self._known is None:
            old = (await self._draw(NONE, 0)).result(self.check)
            self._known = {finding.cause for finding in old.findings} if old else set()
        return self._known

    async def _draw(self, edits: Edits, n: int) -> Outcome:
        for _ in range(_TRIES):
            outcome = await self._engine.draw(self._version(edits), self.case, n)
            if outcome.reply and not outcome.by_fallback:
                return outcome
        raise NoEvidence(outcome.error or "only the fallback model answered, which shows nothing")

    def _version(self, edits: Edits) -> Version:
        chosen = {self._changes.edits[index] for index in edits}
        return self._changes.hybrid(chosen, _LABEL, [self.case.file])
