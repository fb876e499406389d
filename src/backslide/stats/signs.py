"""The sign test: are there more breaks than chance explains?"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from backslide.stats.bet import Move
from backslide.stats.levels import CATEGORY_LEVEL, SUITE_LEVEL


@dataclass(frozen=True, slots=True)
class Vote:
    """How one case moved in the screen. `requests` are the keys of its two sides."""

    category: str
    requests: tuple[str, ...]
    move: Move


def sign_test(worse: int, better: int) -> float:
    """One-sided exact McNemar: the chance of this many breaks or more, from fair coins."""
    flips, term, tail = worse + better, 1, 0
    for heads in range(better + 1):
        tail += term
        term = term * (flips - heads) // (heads + 1)
    return tail / (1 << flips)


@dataclass(frozen=True, slots=True)
class Damage:
    """The sign test's counts, and where it found more breaks than chance explains."""

    worse: int = 0
    better: int = 0
    p_value: float = 1.0
    suite: bool = False
    categories: tuple[str, ...] = ()

    @property
    def found(self) -> bool:
        return self.suite or bool(self.categories)

    @property
    def groups(self) -> tuple[str | None, ...]:
        """The damaged categories, and None for the suite."""
        return (*self.categories, None) if self.suite else self.categories


def broad_damage(votes: Collection[Vote], share: float = 1.0) -> Damage:
    """The sign test on the suite, and on each category. It spends this `share` of its levels."""
    categories: dict[str, list[Vote]] = defaultdict(list)
    for vote in votes:
        categories[vote.category].append(vote)
    counts = {name: _counts(own) for name, own in categories.items()}
    # At most half of the level: a classifier's chance flips gather in its hardest labels.
    level = shared_level(map(sum, counts.values()), min(share, 0.5) * CATEGORY_LEVEL)
    hit = tuple(name for name, flips in counts.items() if sign_test(*flips) <= level)
    p_value = sign_test(*(flips := _counts(votes)))
    return Damage(*flips, p_value, p_value <= share * SUITE_LEVEL, hit)


def _counts(votes: Iterable[Vote]) -> tuple[int, int]:
    """The breaks and the fixes. A vote that shares a draw with an earlier one is not counted."""
    used: set[str] = set()
    counts: Counter[Move] = Counter()
    for vote in votes:
        if used.isdisjoint(vote.requests):
            used.update(vote.requests)
            counts[vote.move] += 1
    return counts[Move.WORSE], counts[Move.BETTER]


def shared_level(flips: Iterable[int], level: float) -> float:
    """The level for each of several sign tests, which have these numbers of flips.

    It is shared only among those with enough flips to reach their part of it (Tarone's rule). That
    is fair, since the sign test takes the number of flips as given.
    """
    least = sorted(sign_test(number, 0) for number in flips)
    return level / next(k for k in count(1) if bisect_right(least, level / k) <= k)


def visible_fall(noise: int, rows: int, share: float) -> int | None:
    """The fewest net breaks that count, beside this many flips each way."""
    possible = range(1, rows - 2 * noise + 1)
    return next((n for n in possible if sign_test(noise + n, noise) <= share * SUITE_LEVEL), None)


def rise_test(differences: Sequence[float]) -> float:
    """A bound on the chance of a total this high, if each difference could as well be negated.

    It holds for few pairs and for any length of tail, since a sum with random signs has a tail at
    most 3.18 times the normal one (Bentkus and Dzindzalieva).
    """
    total, squares = math.fsum(differences), math.fsum(gap**2 for gap in differences)
    if total <= 0:
        return 1.0
    return min(1.0, 3.18 * math.erfc(total / math.sqrt(2 * squares)) / 2)
