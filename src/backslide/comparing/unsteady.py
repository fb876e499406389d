"""Finds the JSON fields that vary by themselves, such as `confidence` or a request's id.

Each would make every case a suspect. A few cases are drawn again on the old side instead, once for
the whole suite, and drift then lets such a field move about as far as it did there.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from backslide.comparing.sampling import sample_order
from backslide.core.types import Case
from backslide.drift.parts import Parts, distance
from backslide.drift.settings import DRIFT
from backslide.engine.draws import Draw
from backslide.engine.ledger import Ledger
from backslide.engine.outcome import Outcome

_FEWEST, _SAMPLE = 4, 10
_NUMBERS_DIFFER, _LABELS_DIFFER = 0.5, 0.8
"""The share of the sample in which a field must differ from itself. A label is more often the
answer, and one that is flaky in some cases must still be watched in the others."""
_MARGIN = 2


async def unsteady_fields(ledger: Ledger, cases: Sequence[Case]) -> dict[str, float]:
    """How far each such field may move. The cases have been screened."""
    cases = sorted((case for case in cases if DRIFT in case.expect), key=sample_order)
    pairs = [await ledger.pair(case) for case in cases]
    side = next((side for side in ledger.sides if side.is_live), None)
    suite_wide = ledger.engine.suite.settings.drift.endings
    ignored = [suite_wide | case.expect[DRIFT].endings for case in cases]
    moved = [_distances(*pair, left) for pair, left in zip(pairs, ignored, strict=True)]
    present = Counter(path for distances in moved for path in distances)
    differ = Counter(path for distances in moved for path, far in distances.items() if far)
    doubted = {path for path, n in differ.items() if n >= max(_FEWEST, present[path] / 3)}
    if not (side and doubted):
        return {}
    own: dict[str, list[float]] = defaultdict(list)
    for case, pair, distances in zip(cases, pairs, moved, strict=True):
        if any(_undecided(own[path]) for path in doubted & distances.keys()):
            first = pair[ledger.sides.index(side)]
            again = await side.draw(case, Draw.VARIETY)
            again_moved = _distances(first, again)
            for path in doubted & distances.keys():
                own[path].append(again_moved.get(path, 0))
    return {path: _MARGIN * max(seen) for path, seen in sorted(own.items()) if _varies(seen)}


def _undecided(seen: Sequence[float]) -> bool:
    """A field that has not moved in the first few cases was moved by the change."""
    return len(seen) < _FEWEST or (any(seen) and len(seen) < _SAMPLE)


def _varies(seen: Sequence[float]) -> bool:
    needed = _LABELS_DIFFER if math.inf in seen else _NUMBERS_DIFFER
    return len(seen) >= _FEWEST and sum(map(bool, seen)) >= needed * len(seen)


def _distances(old: Outcome, new: Outcome, ignored: Collection[str] = ()) -> Mapping[str, float]:
    """How far each field of plain values has moved."""
    if not (old.reply and new.reply):
        return {}
    before, after = (Parts.of(reply, ignored).fields() for reply in (old.reply, new.reply))
    found = {}
    for path in before.keys() & after.keys():
        apart = [distance(a, b) for a, b in zip(before[path], after[path], strict=False)]
        if None not in apart:
            found[path] = max(far or 0 for far in apart)
    return found
