"""Matches the sentences of two replies."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, product
from operator import attrgetter
from typing import TypeVar

from backslide.services.embedder import Embedder
from backslide.text.statements import Statement, overlap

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
    twins: Sequence[tuple[Statement, Statement]] = ()
    """Sentences with one gist. Their small words differ, and "to" is not "from"."""
    cut: bool = False
    """Something that differs was left out of the comparison."""

    def capped(self, items: Sequence[T]) -> Sequence[T]:
        self.cut |= len(items) > MOST_COMPARED
        return items[:MOST_COMPARED]

    def likeness(self, one: Statement, other: Statement) -> float:
        return self.scores.get((one, other)) or self.scores.get((other, one), 0.0)

    def counterparts(self) -> list[tuple[Statement, Statement]]:
        """Sentences that are each other's best match. In a tie, those under one heading win."""
        best: dict[Statement, tuple[Statement, Statement]] = {}
        alike = [pair for pair, score in self.scores.items() if score >= MATCH]
        for pair in sorted(alike, key=lambda p: (-self.scores[p], p[0].topic != p[1].topic)):
            for statement in pair:
                best.setdefault(statement, pair)
        return [*(pair for pair in alike if best[pair[0]] == best[pair[1]] == pair), *self.twins]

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
        old, new = ([replace(said, topic=frozenset()) for said in side] for side in (old, new))
    differing = _uncancelled(old, new, lambda said: (tuple(said.text.split()), said.topic))
    old, new = map(readable, differing)
    aligned = Alignment((), (), {}, cut=(old, new) != differing)
    gist = attrgetter("gist", "topic")
    by_gist = {gist(statement): statement for statement in old}
    left = _uncancelled(old, new, gist)
    twins = [(by_gist[gist(said)], said) for said in surplus(new, left[1], id)]
    aligned.twins = [(a, b) for a, b in twins if a.words != b.words]
    aligned.old, aligned.new = map(aligned.capped, left)
    aligned.scores = await _likeness(aligned.old, aligned.new, embedder)
    return aligned


async def _likeness(
    old: Sequence[Statement], new: Sequence[Statement], embedder: Embedder
) -> dict[tuple[Statement, Statement], float]:
    scores = {(a, b): overlap(a.concepts, b.concepts) for a in old for b in new}
    sure = {statement for pair, score in scores.items() if score >= _SURE for statement in pair}
    old, new = ([s for s in side if not (s in sure or s.is_formula)] for side in (old, new))
    if old and new:
        vectors = await embedder.embed([statement.text for statement in (*old, *new)])
        cosines = (vectors[: len(old)] @ vectors[len(old) :].T).ravel().tolist()
        for pair, cosine in zip(product(old, new), cosines, strict=True):
            scores[pair] = max(scores[pair], cosine)
    return scores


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
