"""Explains whole clusters: searches on one case, then tries the answer on the others.

A case that the answer does not fit gets a search of its own, which is how independent causes come
to have their own cases.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from backslide.blame.search import Explanation, explain
from backslide.blame.trials import NONE, DoesNotRepeat, Edits, NoEvidence, Oracle
from backslide.engine.draws import Draw

Each = Callable[[Sequence[Oracle], Callable[[Oracle], Awaitable[bool]]], Awaitable[list[bool]]]

SPOT_CHECKS = 24
"""The draws spent on a cluster's other cases while they all agree."""
_MOST_DEAD_ENDS = 3
_MOST_DRAWS = 8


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
        group.tested += [
            o for o, fit in zip(reached, await each(reached, fits), strict=True) if fit
        ]
    placed = {*group.tested, *group.untested}
    return [oracle for oracle in others if oracle not in placed]


async def shows(oracle: Oracle, edits: Edits, *, failing: bool, sure: bool = False) -> bool:
    """Whether a hybrid does as expected. One draw will do, unless it surprises or `sure` is set."""
    lead = 0
    for n in range(_MOST_DRAWS):
        try:
            lead += 1 if await oracle.fails(edits, Draw.SWEEP + n) == failing else -1
        except NoEvidence:
            return False
        if lead >= (2 if n or sure else 1) or lead <= -2:
            break
    return lead > 0
