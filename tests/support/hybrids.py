"""Blame's search, run against simulated replies."""

import random
from dataclasses import dataclass

from backslide.blame.sweep import attribute
from backslide.core.types import Case
from backslide.stats.bet import Bet, Move, Standing

RERUNS = 1000


class Coins:
    """One case. `fail_rate` is a function of the edits applied. A draw is paid for once."""

    check, code = "simulated", frozenset()

    def __init__(self, name, size, fail_rate, seed):
        self.case, self.edits = Case(name), frozenset(range(size))
        self.reruns = range(RERUNS, RERUNS)
        self.drawn, self._fail_rate = {}, fail_rate
        self._random = random.Random(f"{seed} {name}")

    def request(self, edits):
        return edits

    async def fails(self, edits, n):
        if (edits, n) not in self.drawn:
            self.drawn[edits, n] = self._random.random() < self._fail_rate(edits)
        return self.drawn[edits, n]

    async def confirm(self):
        """Rerun both sides, as the comparison does. Returns whether the regression stands."""
        bet = Bet()
        while bet.standing is None:
            pair = [await self.fails(side, self.reruns.stop) for side in (frozenset(), self.edits)]
            bet.add(Move.between(*pair), 100)
            self.reruns = range(RERUNS, self.reruns.stop + 1)
        return bet.standing is Standing.CONFIRMED


def breaks(*causes, broken=0.97, sound=0.03):
    """A case that fails when it has all the edits of any one cause."""
    return lambda edits: broken if any(edits >= set(cause) for cause in causes) else sound


async def in_turn(items, work):
    return [await work(item) for item in items]


@dataclass
class Figures:
    exact: float
    innocent: float
    untold: float
    median_calls: int
    most_calls: int


async def simulate(shape, *, size=24, cases=6, runs=200, **rates):
    """Blame random causes of these sizes, each enough to break every case."""
    exact = innocent = untold = 0
    calls = []
    for seed in range(runs):
        guilty = random.Random(seed).sample(range(size), sum(shape))
        picks = iter(guilty)
        causes = {frozenset(next(picks) for _ in range(length)) for length in shape}
        cluster = [Coins(str(i), size, breaks(*causes, **rates), seed) for i in range(cases)]
        if not await cluster[0].confirm():
            cluster.append(cluster.pop(0))
        paid = sum(len(coins.drawn) for coins in cluster)
        groups = await attribute([cluster], in_turn)
        named = {cause for group in groups for cause in group.explanation.causes}
        exact += named == causes
        innocent += any(not cause <= set(guilty) for cause in named)
        untold += not named
        calls.append(sum(len(coins.drawn) for coins in cluster) - paid)
    calls.sort()
    return Figures(exact / runs, innocent / runs, untold / runs, calls[runs // 2], calls[-1])
