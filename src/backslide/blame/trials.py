"""What the search knows of the world: an oracle, and the draws taken from it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Protocol

from backslide.core.types import Case
from backslide.engine.outcome import Draw

Edits = frozenset[int]
"""A hybrid: the baseline with these edits applied."""
NONE: Edits = frozenset()

DECISIVE = math.log(100)
"""The evidence, as log odds, that settles whether a hybrid is broken."""
_SUREST = 0.95
"""The cap on any estimated rate, so that one draw is worth odds of 19 at most."""
_FEWEST_RERUNS, _MOST_RERUNS, _MOST_DRAWS = 5, 20, 30
_CLEAR_GAP, _SMALLEST_GAP = 0.75, 0.3


class CannotTell(Exception):
    """The search stops short. The message says why."""


class NoEvidence(CannotTell):
    """A hybrid could not be built, or a draw gave no reply that could be checked."""


class DoesNotRun(NoEvidence):
    """This mix of the edits does not load, or an application gave no reply with it."""

    def __init__(self, reason: str | None, edits: Edits) -> None:
        super().__init__(reason)
        self.edits = edits


class DoesNotRepeat(CannotTell):
    """The variant is not seen to fail again, so that there is nothing to search for."""


class Oracle(Protocol):
    """One check of one case, on any hybrid."""

    case: Case
    check: str
    edits: Edits
    code: Edits
    """The edits to an application's code, which may not run apart."""
    reruns: range
    """The draws of both sides that the comparison has already paid for."""

    def request(self, edits: Edits) -> Hashable | None:
        """Equal for hybrids that ask the model the same; None for one that cannot be built."""

    async def fails(self, edits: Edits, n: int) -> bool:
        """Whether draw `n` fails the check. Raises NoEvidence."""


class Trials:
    """Weighs a hybrid's draws: is it failing as the variant does, or as the baseline does?"""

    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle
        self.drawn: set[Edits] = set()
        self._weights = {True: 0.0, False: 0.0}
        self._seen: dict[Hashable, list[bool]] = defaultdict(list)

    async def calibrate(self) -> None:
        """Learn both sides' failure rates, from the comparison's reruns where it made any."""
        oracle = self.oracle
        old: list[bool] = []
        new: list[bool] = []
        while len(new) < max(_FEWEST_RERUNS, len(oracle.reruns)) or (
            0 < _gap(old, new) < _CLEAR_GAP and len(new) < _MOST_RERUNS
        ):
            n = oracle.reruns.start + len(new)
            new.append(await oracle.fails(oracle.edits, n))
            if not oracle.reruns and len(new) == _FEWEST_RERUNS - 1 and not any(new):
                break
            old.append(await oracle.fails(NONE, n))
        if not any(new):
            raise DoesNotRepeat("the variant did not fail again in new draws")
        if _gap(old, new) < _SMALLEST_GAP:
            raise CannotTell(
                f"the two sides are too alike: the variant failed {sum(new)} of {len(new)} draws, "
                f"and the baseline {sum(old)}"
            )
        well, broken = (_rate(draws) for draws in (old, new))
        self._weights = {True: math.log(broken / well), False: math.log((1 - broken) / (1 - well))}

    def weight(self, draws: Sequence[bool]) -> float:
        """The log odds that these draws are of a broken hybrid, against a well one."""
        return sum(self._weights[failed] for failed in draws)

    def request(self, edits: Edits) -> Hashable:
        if (request := self.oracle.request(edits)) is None:
            raise DoesNotRun("the prompt is not valid with only some of the edits", edits)
        return request

    def evidence(self, edits: Edits) -> float:
        return self.weight(self._seen[self.request(edits)])

    async def draw(self, edits: Edits) -> float:
        """One more draw of a hybrid. Returns the evidence so far."""
        seen = self._seen[self.request(edits)]
        self.drawn.add(edits)
        seen.append(await self.oracle.fails(edits, Draw.SEARCH + len(seen)))
        return self.weight(seen)

    async def broken(self, edits: Edits) -> bool:
        """Wald's sequential test. The two sides themselves are known, and cost nothing."""
        request = self.request
        if request(edits) in (request(NONE), request(self.oracle.edits)):
            return request(edits) != request(NONE)
        for _ in range(_MOST_DRAWS):
            if abs(evidence := self.evidence(edits)) >= DECISIVE:
                return evidence > 0
            await self.draw(edits)
        raise CannotTell("with only some of the edits, it fails in a way that neither side does")


def _gap(old: Sequence[bool], new: Sequence[bool]) -> float:
    return (sum(new) - sum(old)) / len(new)


def _rate(draws: Sequence[bool]) -> float:
    """Jeffreys' estimate, which a few draws cannot drive to 0 or 1."""
    return min(_SUREST, max(1 - _SUREST, (sum(draws) + 0.5) / (len(draws) + 1)))
