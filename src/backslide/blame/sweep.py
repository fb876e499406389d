"""Puts the search to a comparison's regressions: to one case of a cluster, and then to the others.

A case that the answer does not fit gets a search of its own, which is how independent causes come
to have their own cases.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import compress

from backslide.blame.search import Explanation, explain
from backslide.blame.trials import NONE, DoesNotRepeat, DoesNotRun, Edits, NoEvidence, Oracle
from backslide.core.errors import UsageError
from backslide.core.version import Version
from backslide.engine.engine import Engine
from backslide.engine.ledger import Line
from backslide.engine.outcome import Draw, Outcome
from backslide.engine.side import LiveSide

Mixes = Callable[[Edits, str], Version]
"""Gives the version that has only these edits, for the cases of one file."""

_TRIES = 3
"""An error is never stored, so the same draw can be asked for again."""
Each = Callable[[Sequence[Oracle], Callable[[Oracle], Awaitable[bool]]], Awaitable[list[bool]]]

SPOT_CHECKS = 24
"""The draws spent on a cluster's other cases while they all agree."""
_MOST_DEAD_ENDS = 3
_MOST_DRAWS = 8


class Regression:
    """The `Oracle` for one line of the ledger that regressed: it draws mixes, and checks them."""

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
            raise DoesNotRun("the prompt is not valid with only some of the edits", edits)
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


@dataclass(slots=True)
class Explained:
    """Cases with one explanation. The first is the one that was searched."""

    explanation: Explanation
    tested: list[Oracle]
    untested: list[Oracle] = field(default_factory=list)
    """Cases that are here only because they fail in the same way as the tested ones."""


async def attribute(
    clusters: Sequence[Sequence[Oracle]], each: Each, *, every_case: bool = False
) -> list[Explained]:
    """Give every case a group. A cluster lists first the cases that best stand for it."""
    groups: list[Explained] = []
    for cluster in clusters:
        waiting, dead_ends, mixed = list(cluster), 0, every_case
        while waiting:
            first, *waiting = waiting
            known = dict.fromkeys(cause for group in groups for cause in group.explanation.causes)
            groups.append(group := Explained(await explain(first, list(known)), [first]))
            if group.explanation.causes:
                waiting = await _spread(group, waiting, each, mixed=mixed)
                mixed = True
            elif not isinstance(group.explanation.stopped, DoesNotRepeat):
                dead_ends += 1
                if dead_ends == _MOST_DEAD_ENDS:
                    group.untested, waiting = waiting, []
    return groups


async def _spread(
    group: Explained, others: list[Oracle], each: Each, *, mixed: bool
) -> list[Oracle]:
    """Add to a group the cases that its causes explain, and return the rest."""
    causes = group.explanation.causes

    async def cured(oracle: Oracle) -> bool:
        return await shows(oracle, oracle.edits.difference(*causes), failing=False)

    async def fits(oracle: Oracle) -> bool:
        if not await cured(oracle):
            return False
        parts = [
            cause - unit for cause in causes for unit in group.explanation.units if unit < cause
        ]
        expected = [(cause, True) for cause in causes]
        expected += [(part, False) for part in parts if oracle.request(part) is not None]
        return all([await shows(oracle, edits, failing=failing) for edits, failing in expected])

    reached = [o for o in others if all(o.request(cause) != o.request(NONE) for cause in causes)]
    sample = reached[:SPOT_CHECKS]
    uniform = not mixed and len(causes) == 1 and len(reached) > SPOT_CHECKS // 2
    if uniform and all(await each(sample, cured)):
        group.tested += sample
        group.untested += reached[SPOT_CHECKS:]
    else:
        group.tested += compress(reached, await each(reached, fits))
    placed = {*group.tested, *group.untested}
    return [oracle for oracle in others if oracle not in placed]


async def shows(oracle: Oracle, edits: Edits, *, failing: bool, sure: bool = False) -> bool:
    """Whether a mix does as expected. One draw will do, unless it surprises or `sure` is set."""
    lead = 0
    for n in range(_MOST_DRAWS):
        try:
            lead += 1 if await oracle.fails(edits, Draw.SWEEP + n) == failing else -1
        except NoEvidence:
            return False
        if lead >= (2 if n or sure else 1) or lead <= -2:
            break
    return lead > 0
