"""The sign test: are there more breaks than chance explains?"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from backslide.stats.bet import Move

SUITE_LEVEL, CATEGORY_LEVEL = 0.03, 0.01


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

    def covers(self, category: str) -> bool:
        return self.suite or category in self.categories


def broad_damage(votes: Sequence[Vote], share: float = 1.0) -> Damage:
    """The sign test on the suite, and on each category. It spends this `share` of its levels."""
    categories: dict[str, list[Vote]] = defaultdict(list)
    for vote in votes:
        categories[vote.category].append(vote)
    level = share * CATEGORY_LEVEL / max(1, len(categories))
    hit = tuple(name for name, own in categories.items() if sign_test(*_counts(own)) <= level)
    worse, better = _counts(votes)
    p_value = sign_test(worse, better)
    return Damage(worse, better, p_value, p_value <= share * SUITE_LEVEL, hit)


def independent(votes: Iterable[Vote]) -> Iterator[Vote]:
    """The votes that share no draw with an earlier one. Which they are does not depend on luck."""
    used: set[str] = set()
    for vote in votes:
        if used.isdisjoint(vote.requests):
            used.update(vote.requests)
            yield vote


def _counts(votes: Iterable[Vote]) -> tuple[int, int]:
    counts = Counter(vote.move for vote in independent(votes))
    return counts[Move.WORSE], counts[Move.BETTER]
