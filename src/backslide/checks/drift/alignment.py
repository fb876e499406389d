"""Matches the sentences of two replies."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import attrgetter
from typing import TypeVar

from backslide.checks.drift.embedding import Embedder
from backslide.checks.drift.statements import Statement, overlap

T = TypeVar("T")

MATCH = 0.45
"""Sentences that are less alike than this are about different things."""
MOST_COMPARED = 400
"""Of the sentences, clauses or figures that differ. Each is held against all on the other side."""
MOST_READ = 30_000
"""The characters of one reply's differing sentences that are read."""
_SURE = 0.7


@dataclass(slots=True)
class Alignment:
    """The sentences that only one side has, and how alike each pair of them is."""

    old: Sequence[Statement]
    new: Sequence[Statement]
    scores: dict[tuple[Statement, Statement], float]
    cut: bool = False
    """Something that differs was left out of the comparison."""

    def capped(self, items: Sequence[T]) -> Sequence[T]:
        self.cut |= len(items) > MOST_COMPARED
        return items[:MOST_COMPARED]

    def likeness(self, one: Statement, other: Statement) -> float:
        return self.scores.get((one, other)) or self.scores.get((other, one), 0.0)

    def unmatched(self, side: Sequence[Statement], other: Sequence[Statement]) -> list[Statement]:
        """Sentences with no counterpart, whose words were not spread over others either."""
        said = frozenset().union(*(statement.concepts for statement in other))
        return [
            statement
            for statement in side
            if 2 * len(statement.concepts & said) < len(statement.concepts)
            and all(self.likeness(statement, candidate) < MATCH for candidate in other)
        ]


async def align(
    old: Sequence[Statement], new: Sequence[Statement], embedder: Embedder
) -> Alignment:
    """Shared words settle most pairs, so the embedder is asked only where they do not.

    Headings count only where both replies have the same ones.
    """
    if {statement.topic for statement in old} != {statement.topic for statement in new}:
        old, new = ([Statement(statement.text) for statement in side] for side in (old, new))
    differing = _uncancelled(old, new, lambda said: (tuple(said.text.split()), said.topic))
    old, new = map(readable, differing)
    aligned = Alignment((), (), {}, cut=(old, new) != differing)
    old, new = map(aligned.capped, _uncancelled(old, new, attrgetter("gist", "topic")))
    scores = {(a, b): overlap(a.concepts, b.concepts) for a in old for b in new}
    sure = {statement for pair, score in scores.items() if score >= _SURE for statement in pair}
    if scores and len(sure) < len(old) + len(new):
        vectors = await embedder.embed([statement.text for statement in (*old, *new)])
        cosines = (vectors[: len(old)] @ vectors[len(old) :].T).ravel().tolist()
        scores = {pair: max(scores[pair], c) for pair, c in zip(scores, cosines, strict=True)}
    return replace(aligned, old=old, new=new, scores=scores)


def readable(side: Sequence[Statement]) -> Sequence[Statement]:
    """The first sentences, as far as `MOST_READ` goes."""
    return side[: bisect_right(list(accumulate(len(said.text) for said in side)), MOST_READ)]


def _uncancelled(
    old: Sequence[T], new: Sequence[T], key: Callable[[T], Hashable]
) -> tuple[list[T], list[T]]:
    return surplus(old, new, key), surplus(new, old, key)


def surplus(items: Sequence[T], others: Sequence[T], key: Callable[[T], Hashable]) -> list[T]:
    """The items that are left when each of the others has cancelled one with its key."""
    spare, left = Counter(map(key, others)), []
    for item in items:
        spare[name := key(item)] -= 1
        if spare[name] < 0:
            left.append(item)
    return left
