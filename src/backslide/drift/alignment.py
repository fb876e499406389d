"""Matches the sentences of two replies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import product
from operator import attrgetter
from typing import TypeVar

from backslide.meaning.embedder import Embedder
from backslide.text.lexicon import FILLERS, concept_of
from backslide.text.statements import Statement, overlap, words_of

T = TypeVar("T")

MATCH = 0.45
"""Sentences that are less alike than this are about different things."""
MOST_COMPARED, MOST_READ = 400, 30_000
"""The most sentences or figures that may differ, and the most characters in those sentences."""
_SURE = 0.7


class TooMuch(Exception):
    """More differs than can be compared, since each part is held against all on the other side."""


class Alignment:
    """The sentences that only one side has. Headings count where both sides have the same ones."""

    def __init__(self, old: Sequence[Statement], new: Sequence[Statement]) -> None:
        if {statement.topic for statement in old} != {statement.topic for statement in new}:
            old, new = ([replace(said, topic=frozenset()) for said in side] for side in (old, new))
        old, new = uncancelled(old, new, lambda said: (tuple(said.text.split()), said.topic))
        self.characters = max(sum(len(said.text) for said in side) for side in (old, new))
        if self.characters > MOST_READ or max(len(old), len(new)) > MOST_COMPARED:
            raise TooMuch
        gist = attrgetter("gist", "topic")
        self.old, self.new = uncancelled(old, new, gist)
        by_gist = {gist(statement): statement for statement in old}
        twins = ((by_gist[gist(said)], said) for said in new if said not in self.new)
        self.twins = [(a, b) for a, b in twins if a.words != b.words]
        """Sentences that differ only in their small words. But "to" is not "from"."""
        pairs = product(self.old, self.new)
        self.likeness = {(a, b): overlap(a.concepts, b.concepts) for a, b in pairs}

    async def refine(self, embedder: Embedder) -> None:
        """Ask the embedder about the sentences that shared words do not match."""
        sure = {said for pair, score in self.likeness.items() if score >= _SURE for said in pair}
        sides = self.old, self.new
        old, new = ([s for s in side if not (s in sure or s.is_formula)] for side in sides)
        if old and new:
            vectors = await embedder.answers([statement.text for statement in (*old, *new)])
            cosines = (vectors[: len(old)] @ vectors[len(old) :].T).ravel().tolist()
            for pair, cosine in zip(product(old, new), cosines, strict=True):
                self.likeness[pair] = max(self.likeness[pair], cosine)

    def counterparts(self) -> list[tuple[Statement, Statement]]:
        """Sentences that are each other's best match. In a tie, those under one heading win."""
        best: dict[Statement, tuple[Statement, Statement]] = {}
        alike = [pair for pair, score in self.likeness.items() if score >= MATCH]
        for pair in sorted(alike, key=lambda p: (-self.likeness[p], p[0].topic != p[1].topic)):
            for statement in pair:
                best.setdefault(statement, pair)
        return [*(pair for pair in alike if best[pair[0]] == best[pair[1]] == pair), *self.twins]

    def unmatched(self, side: Sequence[Statement], other: Sequence[Statement]) -> list[Statement]:
        """Sentences that match none on the other side, and share under half their words with it."""
        said = frozenset().union(*(statement.concepts for statement in other))
        matched = {one for pair, score in self.likeness.items() if score >= MATCH for one in pair}
        return [
            s for s in side if s not in matched and 2 * len(s.concepts & said) < len(s.concepts)
        ]


def shared_words(old: str, new: str) -> float:
    """From 0 to 1, how much two texts' telling words overlap. No model is asked."""
    words = (set(words_of(text)) - FILLERS for text in (old, new))
    return overlap(*(frozenset(map(concept_of, own)) for own in words))


def uncancelled(
    old: Sequence[T], new: Sequence[T], key: Callable[[T], Hashable]
) -> tuple[list[T], list[T]]:
    """What is left of each side, when each item has cancelled one with its key on the other."""
    left: tuple[list[T], list[T]] = [], []
    for items, others, kept in ((old, new, left[0]), (new, old, left[1])):
        spare = Counter(map(key, others))
        for item in items:
            spare[name := key(item)] -= 1
            if spare[name] < 0:
                kept.append(item)
    return left
