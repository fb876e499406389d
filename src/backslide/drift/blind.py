"""Finds where a side says something else every time, before any model time is spent there.

A story, or a field such as `confidence`, would make every case a suspect that no rerun can settle.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

from backslide.core.types import Case
from backslide.drift import READER
from backslide.drift.alignment import shared_words
from backslide.drift.parts import Parts
from backslide.drift.settings import ignored_in
from backslide.drift.structure import is_prose
from backslide.engine.draws import Draw
from backslide.engine.ledger import Ledger
from backslide.engine.outcome import Pair

_FEWEST, _SAMPLE, _RERUNS = 4, 10, 2
_NUMBERS_DIFFER, _LABELS_DIFFER = 0.5, 0.8
"""The share of the sample in which a field must differ from itself. A label is more often the
answer, and one that is flaky in some cases must still be watched in the others."""
_UNRELATED, _RELATED, _REWORDED = 1 / 3, 0.45, 0.7
"""How much of their words two passages share."""
_LONG, _DISSIMILAR = 200, 0.65


async def varying_fields(ledger: Ledger, pairs: Sequence[tuple[Case, Pair]]) -> dict[str, float]:
    """How far each number or label that varies across the suite may move: twice what was seen."""
    moved = [_gaps(ledger, pair) for _, pair in pairs]
    present = Counter(path for gaps in moved for path in gaps if path)
    differ = Counter(path for gaps in moved for path in gaps if gaps[path])
    doubted = {path for path in present if differ[path] >= max(_FEWEST, present[path] / 3)}
    own: dict[str, list[float]] = defaultdict(list)
    for (case, pair), gaps in zip(pairs, moved, strict=True):
        paths = doubted & gaps.keys()
        # A field that has not moved in the first few cases was moved by the change.
        if any(len(own[path]) < (_SAMPLE if any(own[path]) else _FEWEST) for path in paths):
            again = _gaps(ledger, await _rerun(ledger, case, pair, 0))
            for path in paths:
                own[path].append(again.get(path, 0))
    return {
        path: 2 * max(seen)
        for path, seen in sorted(own.items())
        if sum(map(bool, seen)) / len(seen)
        >= (_LABELS_DIFFER if math.inf in seen else _NUMBERS_DIFFER)
    }


async def blind_paths(ledger: Ledger, case: Case, pair: Pair, attempt: int) -> set[str]:
    """The paths that drift should skip, because one side's own reruns are unrelated there."""
    paths: set[str] = set()
    overlaps = [await _least_overlap(ledger, pair)]
    for number in range(_RERUNS):
        if max(overlaps) < _RELATED:
            again = await _rerun(ledger, case, pair, attempt * _RERUNS + number)
            overlaps.append(await _least_overlap(ledger, again))
            paths.update(path for path, gap in _gaps(ledger, again).items() if gap)
            paths.update(path for path, shared, _ in _passages(ledger, again) if shared < _REWORDED)
    return paths if max(overlaps) < _RELATED and min(overlaps[1:]) < _UNRELATED else set()


async def _least_overlap(ledger: Ledger, pair: Pair) -> float:
    """The word overlap of the least alike passage, or 1 if all are just reworded."""
    similarity = ledger.engine.services.get(READER).embedder.similarity
    for _, shared, texts in sorted(_passages(ledger, pair), key=itemgetter(1)):
        is_long = min(map(len, texts)) > _LONG
        if shared < _RELATED and all(texts) and (is_long or await similarity(*texts) < _DISSIMILAR):
            return shared
    return 1


async def _rerun(ledger: Ledger, case: Case, pair: Pair, number: int) -> Pair:
    """Two replies from one side: the baseline or, if that cannot be rerun, the variant."""
    side = 0 if ledger.sides[0].is_live else 1
    return pair[side], await ledger.sides[side].draw(case, Draw.VARIETY + number)


def _values(ledger: Ledger, pair: Pair) -> list[tuple[str, list[Any], list[Any]]]:
    """Each path that the two replies share, and what they hold there."""
    ignored = ignored_in(ledger.engine.suite, pair[0].case)
    old, new = (Parts.of(one.reply, ignored).fields() if one.reply else {} for one in pair)
    return [(path, old[path], new[path]) for path in old if path in new]


def _passages(ledger: Ledger, pair: Pair) -> Iterator[tuple[str, float, list[str]]]:
    """The prose that differs: its path, how much of its words is shared, and both texts."""
    for path, old, new in _values(ledger, pair):
        if old != new and any(map(is_prose, old + new)):
            texts = [" ".join(filter(is_prose, side)) for side in (old, new)]
            yield path, shared_words(*texts), texts


def _gaps(ledger: Ledger, pair: Pair) -> dict[str, float]:
    """By path, how far apart the two values are. Labels that differ are infinitely far."""
    found: dict[str, float] = {}
    for path, old, new in _values(ledger, pair):
        if all(type(value) in (int, float) for value in old + new):
            found[path] = max(abs(a - b) for a, b in zip(old, new, strict=False))
        elif not any(map(is_prose, old + new)):
            found[path] = 0 if Counter(old) == Counter(new) else math.inf
    return found
