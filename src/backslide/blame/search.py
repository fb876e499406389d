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

**Code.** A mix of code edits may not run, and is then no evidence. So all the code is one unit at
first, beside the sentences. Only if it is guilty is it split, into parts that run by themselves.

Nothing here is trusted: a wrong answer costs a failed verification, and a search in another order.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from backslide.blame.trials import NONE, CannotTell, DoesNotRun, Edits, NoEvidence, Oracle, Trials
from backslide.blame.verify import ATTEMPTS, verified
from backslide.engine.draws import Draw
from backslide.stats.bisection import chances_of

_SURE = 0.99
_MOST_HUNKS_TRIED = 16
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

    async def builds(edits: Edits) -> bool:
        return oracle.request(edits) is not None

    async def runs(edits: Edits) -> bool:
        try:
            await oracle.fails(edits, Draw.SEARCH)
        except NoEvidence:
            return False
        return True

    code = NONE.union(*oracle.code)
    parts = [*_singly(oracle.edits - code), *filter(None, [code])]
    found = await _explain(oracle, known, await units(oracle, parts, builds))
    if isinstance(found.stopped, DoesNotRun):
        found = await _explain(oracle, known, await units(oracle, parts, runs))
    tried: set[Edits] = set()
    while lumps := _guilty_code(found, code) - tried:
        tried.update(lumps)
        finer = [part for lump in sorted(lumps, key=min) for part in _split(lump, oracle.code)]
        others = [unit for unit in found.units if unit not in lumps]
        parts = [*others, *await units(oracle, finer, runs)]
        closer = await _explain(oracle, known, parts) if len(parts) > len(found.units) else found
        found = closer if closer.causes else found
    return found


def _guilty_code(found: Explanation, code: Edits) -> set[Edits]:
    """The units of several code edits that are part of a cause."""
    guilty = NONE.union(*found.causes)
    return {unit for unit in found.units if unit <= guilty and len(unit & code) > 1}


def _singly(edits: Edits) -> list[Edits]:
    return [frozenset([edit]) for edit in sorted(edits)]


def _split(lump: Edits, by_file: Sequence[Edits]) -> list[Edits]:
    files = [lump & own for own in by_file if lump & own]
    if len(lump) > _MOST_HUNKS_TRIED and len(files) > 1:
        return [*files, *_singly(lump.difference(*files))]
    return _singly(lump)


async def _explain(oracle: Oracle, known: Sequence[Edits], parts: list[Edits]) -> Explanation:
    search = _Search(oracle, parts)
    try:
        await search.trials.calibrate()
    except CannotTell as stopped:
        return search.gave_up(NoEvidence(*stopped.args) if type(stopped) is DoesNotRun else stopped)
    reason = CannotTell()
    for attempt in range(ATTEMPTS):
        try:
            causes = await search.causes(() if attempt else known, backwards=bool(attempt))
            if await verified(search.trials, causes, search.units, attempt):
                return Explanation(causes, units=tuple(parts))
            search.forget()
            reason = CannotTell("the likeliest edits did not hold up in new draws")
        except CannotTell as stopped:
            reason = stopped
    return search.gave_up(reason)


async def units(
    oracle: Oracle, parts: Sequence[Edits], works: Callable[[Edits], Awaitable[bool]]
) -> list[Edits]:
    """The parts that reach the model in this case.

    Those that do not work apart, such as the two ends of a template block or of a rename, are one.
    """
    everything, request = oracle.edits, oracle.request
    sides = (request(NONE), request(everything))
    found, tied, idle = [], NONE, NONE

    async def stands_alone(unit: Edits) -> bool:
        return await works(unit) and await works(everything - unit)

    for unit in parts:
        if not await stands_alone(unit):
            unit = tied = tied | unit
            if not await stands_alone(unit):
                continue
            tied = NONE
        if (request(unit), request(everything - unit)) == sides:
            idle |= unit
        else:
            found.append(unit)
    if request(everything - idle) != sides[1]:
        found.append(idle)  # None of them shows alone, but together they do.
    return [*found, tied] if tied else found


class _Search:
    def __init__(self, oracle: Oracle, parts: list[Edits]) -> None:
        self.trials = Trials(oracle)
        self.units = parts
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
        # The baseline is known to be well. Edits already found needed are, half the time, enough.
        prior = [float(last) if prefixes[0] else 0.0] + [1.0] * last
        evidence = [*map(trials.evidence, prefixes[:-1]), 0.0]
        for _ in range(_DRAWS_PER_HALVING * (last.bit_length() + 1)):
            chances = chances_of(prior, evidence)
            is_broken = list(accumulate(chances))
            self._learn(prefixes, is_broken)
            if max(chances) >= _SURE:
                return chances.index(max(chances))
            unsure = min(range(last), key=lambda index: abs(is_broken[index] - 0.5))
            evidence[unsure] = await trials.draw(prefixes[unsure])
        raise CannotTell("the replies vary too much to single out an edit")

    def _learn(self, prefixes: Sequence[Edits], is_broken: Sequence[float]) -> None:
        for prefix, chance in zip(prefixes, is_broken, strict=True):
            if chance >= _SURE:
                self._suspects = min(self._suspects, prefix, key=len)
            elif chance <= 1 - _SURE:
                self._harmless = max(self._harmless, prefix, key=len)
