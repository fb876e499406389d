"""Finds where a side says something else every time, before any model time is spent there.

A story, or a field such as `confidence`, would make every case a suspect that no rerun can settle.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from backslide.core.types import Case
from backslide.drift import READER
from backslide.drift.parts import Parts
from backslide.drift.settings import DRIFT
from backslide.drift.structure import is_prose
from backslide.engine.draws import Draw
from backslide.engine.ledger import Ledger
from backslide.engine.outcome import Pair
from backslide.text.lexicon import FILLERS, concept_of
from backslide.text.statements import overlap, words_of

Screened = Sequence[tuple[Case, Pair]]

_FEWEST, _SAMPLE, _RERUNS = 4, 10, 2
_NUMBERS_DIFFER, _LABELS_DIFFER = 0.5, 0.8
"""The share of the sample in which a field must differ from itself. A label is more often the
answer, and one that is flaky in some cases must still be watched in the others."""
_REWRITTEN, _UNRELATED = 0.3, 0.67
"""The share of two passages' words that differ."""
_LONG, _DISSIMILAR = 200, 0.65
"""A passage of fewer characters may only be reworded, so its similarity must be low too."""


async def varying_fields(ledger: Ledger, screened: Screened) -> dict[str, float]:
    """How far each number or label that varies across the suite may move: twice what was seen."""
    moved = [_distances(_values(ledger, pair), prose=False) for _, pair in screened]
    present = Counter(path for distances in moved for path in distances if path)
    differ = Counter(path for distances in moved for path in distances if distances[path])
    doubted = {path for path in present if differ[path] >= max(_FEWEST, present[path] / 3)}
    own: dict[str, list[float]] = defaultdict(list)
    for (case, pair), distances in zip(screened, moved, strict=True):
        paths = doubted & distances.keys()
        # A field that has not moved in the first few cases was moved by the change.
        if any(len(own[path]) < (_SAMPLE if any(own[path]) else _FEWEST) for path in paths):
            again = _distances(_values(ledger, await _rerun(ledger, case, pair, 0)), prose=False)
            for path in paths:
                own[path].append(again.get(path, 0))
    return {path: 2 * max(seen) for path, seen in sorted(own.items()) if _varies(seen)}


def _varies(seen: Sequence[float]) -> bool:
    needed = _LABELS_DIFFER if math.inf in seen else _NUMBERS_DIFFER
    return sum(map(bool, seen)) >= needed * len(seen)


async def blind_paths(ledger: Ledger, case: Case, pair: Pair) -> set[str]:
    """Where a passage is on another topic in every rerun: all that is rewritten in each."""
    similarity = ledger.engine.services.get(READER).embedder.similarity
    rewritten = []
    for number in range(1 + _RERUNS):
        values = _values(ledger, await _rerun(ledger, case, pair, number - 1) if number else pair)
        distances = _distances(values)
        for path in (path for path, far in distances.items() if far > _UNRELATED):
            old, new = (" ".join(filter(is_prose, side)) for side in values[path])
            shortest = min(len(old), len(new))
            if shortest > _LONG or (shortest and await similarity(old, new) < _DISSIMILAR):
                break
        else:
            return set()
        rewritten.append({path for path, far in distances.items() if far > _REWRITTEN})
    return set.intersection(*rewritten[1:])


async def _rerun(ledger: Ledger, case: Case, pair: Pair, number: int) -> Pair:
    """The baseline's reply and another, or today's where the baseline is only stored."""
    side = 0 if ledger.sides[0].is_live else 1
    return pair[side], await ledger.sides[side].draw(case, Draw.VARIETY + number)


def _values(ledger: Ledger, pair: Pair) -> dict[str, tuple[list[Any], list[Any]]]:
    """What the two replies hold at each path that they share."""
    old, new = (outcome.reply for outcome in pair)
    if not (old and new):
        return {}
    ignored = ledger.engine.suite.settings.drift.endings | pair[0].case.expect[DRIFT].endings
    before, after = Parts.of(old, ignored).fields(), Parts.of(new, ignored).fields()
    return {path: (before[path], after[path]) for path in before if path in after}


def _distances(
    values: dict[str, tuple[list[Any], list[Any]]], *, prose: bool = True
) -> dict[str, float]:
    """Numbers are as far apart as they differ, labels endlessly far, and prose from 0 to 1."""
    found: dict[str, float] = {}
    for path, (old, new) in values.items():
        if all(type(value) in (int, float) for value in old + new):
            found[path] = max(abs(a - b) for a, b in zip(old, new, strict=False))
        elif not any(map(is_prose, old + new)):
            found[path] = 0 if Counter(old) == Counter(new) else math.inf
        elif prose and old != new:
            words = (set(words_of(" ".join(map(str, side)))) - FILLERS for side in (old, new))
            found[path] = 1 - overlap(*(frozenset(map(concept_of, own)) for own in words))
    return found
