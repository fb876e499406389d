"""Finds the smallest sets of edits that break one case. A pure algorithm over an oracle.

**One cause.** Keep `needed`, which starts empty, and an ordered `pool`, with the invariant that
together they break the case. Find the shortest prefix of the pool that breaks it along with
`needed`. That prefix's last edit is needed, since the case is well without it, and the edits after
it are not, since it is broken without them. So that edit moves to `needed`, the pool shrinks to
what came before it, and the invariant holds again. When the empty prefix is enough, `needed` is a
cause. A cause of k edits among n takes about k log n draws.

**Noise.** Plain bisection is lost for good after one odd reply. This one keeps the probability of
each prefix being the shortest, always draws the prefix that splits that probability in half, and
stops when one has 99% (Horstein's probabilistic bisection). An odd reply only shifts the odds, and
later draws shift them back. Since a draw is worth odds of 19 at most, the prefix that wins was
seen broken at least twice, and the one before it well at least twice, unless they are the ends.

**Several causes.** If the variant without the causes so far is still broken, what is left holds
another, and the search runs again on that.

**Mixes that do not work.** Half of a rename, or of a template block, is no evidence. When the
search meets such a mix, it bisects for the two edits that belong together, joins them into one
*unit*, and starts again on the draws that it has. All of an application's code is one unit at
first, beside the sentences, and is split only if it is guilty. No mix is loaded or started before
the search asks about it, so both grow with the logarithm of the number of edits.

Nothing here is trusted: a wrong answer costs a failed verification, and a search in another order.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from backslide.blame.trials import NONE, CannotTell, DoesNotRun, Edits, NoEvidence, Oracle, Trials
from backslide.blame.verify import ATTEMPTS, verified
from backslide.engine.outcome import Draw

_SURE = 0.99
_MOST_UNITS_JOINED = 40
_DRAWS_PER_HALVING = 12
_MOST_CAUSES, _LARGEST_CAUSE = 8, 6


@dataclass(frozen=True, slots=True)
class Explanation:
    """Verified causes, each enough on its own; or with none, why not and what was learnt."""

    causes: tuple[Edits, ...] = ()
    stopped: CannotTell | None = None
    not_needed: Edits = NONE
    """The case was seen to break without any of these."""
    harmless: Edits = NONE
    """The case was seen to be well with all of these, and no others, applied."""
    units: tuple[Edits, ...] = ()
    """The sets of edits that were never taken apart."""


async def explain(oracle: Oracle, known: Sequence[Edits] = ()) -> Explanation:
    """The causes of one case's regression. Those `known` from other cases are tried first."""
    code = oracle.code
    found = await _joining(oracle, known, [*_singly(oracle.edits - code), *filter(None, [code])])
    if len(code) < 2 or not any(code <= cause for cause in found.causes):
        return found
    finer = [part for unit in found.units for part in (_singly(unit) if unit & code else [unit])]
    closer = await _joining(oracle, known, finer)
    return closer if closer.causes else found


def _singly(edits: Edits) -> list[Edits]:
    return [frozenset([edit]) for edit in sorted(edits)]


async def _joining(oracle: Oracle, known: Sequence[Edits], units: list[Edits]) -> Explanation:
    """Search, and join the units that turn out not to work apart."""
    for _ in range(_MOST_UNITS_JOINED):
        found = await _explain(oracle, known, units)
        if not isinstance(found.stopped, DoesNotRun) or len(units) < 2:
            break
        units = await _joined(oracle, units, found.stopped.edits)
    return found


async def _joined(oracle: Oracle, units: list[Edits], failed: Edits) -> list[Edits]:
    """The units, with two made one: a unit of the failed mix, and the one that it lacked."""
    loads = oracle.request(failed) is not None

    async def works(mix: Sequence[Edits]) -> bool:
        if not loads:
            return oracle.request(NONE.union(*mix)) is not None
        try:
            await oracle.fails(NONE.union(*mix), Draw.SEARCH)
        except NoEvidence:
            return False
        return True

    async def turning_point(order: Sequence[Edits], low: int, high: int, *, at_low: bool) -> int:
        """The index of a unit with which the mixes start to work, or stop working."""
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if await works(order[:middle]) == at_low else (low, middle)
        return low

    inside = [unit for unit in units if unit <= failed]
    first = await turning_point(inside, 0, len(inside), at_low=True)
    order = list(
        dict.fromkeys([*inside[: first + 1], *(u for u in units if u not in inside), *units])
    )
    second = await turning_point(order, first + 1, len(order), at_low=False)
    joined = order[first] | order[min(second, len(order) - 1)]
    return list(dict.fromkeys(joined if unit <= joined else unit for unit in units))


async def _explain(oracle: Oracle, known: Sequence[Edits], units: list[Edits]) -> Explanation:
    search = _Search(oracle, units)
    try:
        await search.trials.calibrate()
    except CannotTell as stopped:
        return search.gave_up(NoEvidence(*stopped.args) if type(stopped) is DoesNotRun else stopped)
    reason = CannotTell()
    for attempt in range(ATTEMPTS):
        try:
            causes = await search.causes(() if attempt else known, backwards=bool(attempt))
            if await verified(search.trials, causes, units, attempt):
                return Explanation(causes, units=tuple(units))
            search.forget()
            reason = CannotTell("the likeliest edits did not hold up in new draws")
        except DoesNotRun as stopped:
            return search.gave_up(stopped)
        except CannotTell as stopped:
            reason = stopped
    return search.gave_up(reason)


class _Search:
    def __init__(self, oracle: Oracle, units: list[Edits]) -> None:
        self.trials = Trials(oracle)
        self.units = units
        self.forget()

    def forget(self) -> None:
        """Drop what was concluded, though not what was drawn."""
        self._suspects, self._harmless = NONE.union(*self.units), NONE

    def gave_up(self, reason: CannotTell) -> Explanation:
        not_needed = self.trials.oracle.edits - self._suspects
        return Explanation((), reason, not_needed, self._harmless - not_needed)

    async def causes(self, known: Sequence[Edits], *, backwards: bool) -> tuple[Edits, ...]:
        pool = self.units[::-1] if backwards else self.units
        waiting = list(known)
        found: list[Edits] = []
        while len(found) < _MOST_CAUSES:
            cause = None
            while waiting and cause is None:
                parts = [unit for unit in pool if unit <= waiting[0]]
                if NONE.union(*parts) == waiting.pop(0) and await self._is_cause(parts):
                    cause = NONE.union(*parts)
            found.append(cause := cause or await self._cause(pool))
            pool = [unit for unit in pool if not unit <= cause]
            if not await self.trials.broken(NONE.union(*pool)):
                return tuple(found)
        raise CannotTell(f"more than {_MOST_CAUSES} of the edits each break it")

    async def _is_cause(self, parts: Sequence[Edits]) -> bool:
        whole = NONE.union(*parts)
        if not await self.trials.broken(whole):
            return False
        return not any([await self.trials.broken(whole - part) for part in parts])

    async def _cause(self, pool: Sequence[Edits]) -> Edits:
        needed = NONE
        for _ in range(_LARGEST_CAUSE):
            prefixes = list(accumulate(pool, frozenset.union, initial=needed))
            if (length := await self._shortest_broken(prefixes)) == 0:
                return needed
            needed, pool = needed | pool[length - 1], pool[: length - 1]
            if not pool:
                return needed
        raise CannotTell(f"it takes {_LARGEST_CAUSE} or more of the edits together")

    async def _shortest_broken(self, prefixes: Sequence[Edits]) -> int:
        """The index of the first broken hybrid, given that the last one is broken."""
        trials, last = self.trials, len(prefixes) - 1
        # The baseline passes. Give even odds that the edits found so far are the whole cause.
        prior = [float(last) if prefixes[0] else 0.0] + [1.0] * last
        evidence = [0.0] * len(prefixes)
        asked: dict[Hashable, int] = {}

        def is_news(index: int) -> bool:
            """False if an earlier prefix sent the same request, which rules out edits between."""
            twin = asked.setdefault(trials.request(prefixes[index]), index)
            for idle in range(min(twin, index) + 1, max(twin, index) + 1):
                prior[idle] = 0.0
            if not any(prior):
                raise CannotTell("none of the edits changes what the model is asked")
            return twin == index

        for index in (last, 0, *(i for i in range(last) if prefixes[i] in trials.drawn)):
            if is_news(index) and index < last:
                evidence[index] = trials.evidence(prefixes[index])
        for _ in range(_DRAWS_PER_HALVING * (last.bit_length() + 1)):
            chances = chances_of(prior, evidence)
            is_broken = list(accumulate(chances))
            self._learn(prefixes, is_broken)
            if max(chances) >= _SURE:
                return chances.index(max(chances))
            # Among equally good prefixes, prefer one that is already loaded.
            looked_at = set(asked.values())
            unsure = min(range(last), key=lambda i: (abs(is_broken[i] - 0.5), i not in looked_at))
            if is_news(unsure):
                evidence[unsure] = await trials.draw(prefixes[unsure])
        raise CannotTell("the replies vary too much to single out an edit")

    def _learn(self, prefixes: Sequence[Edits], is_broken: Sequence[float]) -> None:
        for prefix, chance in zip(prefixes, is_broken, strict=True):
            if chance >= _SURE:
                self._suspects = min(self._suspects, prefix, key=len)
            elif chance <= 1 - _SURE:
                self._harmless = max(self._harmless, prefix, key=len)


def chances_of(prior: Sequence[float], evidence: Sequence[float]) -> list[float]:
    """For each index, the probability that the hybrids are broken from there on."""
    from_here = list(accumulate(reversed(evidence)))[::-1]
    top = max(score for score, weight in zip(from_here, prior, strict=True) if weight)
    weights = [w and w * math.exp(score - top) for score, w in zip(from_here, prior, strict=True)]
    total = sum(weights)
    return [weight / total for weight in weights]
