"""Tells a model's own variety from drift.

A finding counts if new replies keep showing it, and old ones do not. For a suspect, the gate's bet
decides that. A flag cannot stop a build, so it need only win three pairs in a row.

A story, or a field such as `confidence`, would make every case a suspect that no rerun can settle.
So where a side says something else every time is found first, before any model time is spent.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product
from statistics import fmean

from backslide.core.grades import Status
from backslide.core.types import Case
from backslide.drift import READER
from backslide.drift.alignment import shared_words
from backslide.drift.parts import Parts, is_prose
from backslide.drift.settings import DRIFT, focused, ignored_in
from backslide.engine.checker import with_findings
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger, Line
from backslide.engine.outcome import Draw, Outcome, Pair
from backslide.engine.probe import Probe, gravest
from backslide.stats.bet import Standing

Subject = tuple[str, ...]
_OLD, _NEW = 0, 1
_RERUNS, _PAIRS, _SAMPLE = 2, 3, 8
_FEWEST_CASES, _MOST_CASES = 4, 10
_NUMBERS_DIFFER, _LABELS_DIFFER = 0.5, 0.8
"""The share of the sample in which a field must differ from itself. A label is more often the
answer, and one that is flaky in some cases must still be watched in the others."""
_UNRELATED, _RELATED, _REWORDED = 1 / 3, 0.45, 0.7
"""How much of their words two passages share."""
_LONG, _DISSIMILAR = 200, 0.65


def _probe_on(probe: Probe, subjects: Collection[Subject]) -> Probe:
    narrowed = probe.narrowed(lambda finding: finding.subject in subjects)
    narrowed.reference = focused(probe.reference, only=frozenset(subjects))
    return narrowed


async def reverse_probe(ledger: Ledger, line: Line) -> Probe | None:
    """A probe that asks whether a reply differs from the variant's first, as the old one did."""
    if not line.probe.check.paired:
        return None
    today = replace(line.pair[_NEW], case=line.probe.reference.case)
    if line.result.name != DRIFT:
        return Probe(ledger.engine, line.probe.check, today)
    probe = Probe(ledger.engine, line.probe.check, focused(today, only=None))
    back, places = await probe.read(line.pair[_OLD]), {f.subject[:2] for f in line.result.findings}
    subjects = {f.subject for f in back.findings if f.subject[:2] in places} if back else set()
    return _probe_on(probe, subjects) if subjects else probe


async def similarity_of(engine: Engine, probe: Probe, outcome: Outcome) -> float | None:
    """A reply's similarity to the probe's reference. It is slow, so probes leave it out."""
    reference = focused(probe.reference, only=frozenset(), scored=True)
    result = await Probe(engine, probe.check, reference).read(outcome)
    return result.score if result else None


async def _found_in(probe: Probe, subjects: set[Subject], outcome: Outcome) -> set[Subject] | None:
    """Which of these findings also hold for this reply. None if it could not be checked."""
    result = await _probe_on(probe, subjects).read(outcome)
    if result is None or result.status is Status.ERROR:
        return None
    return {finding.subject for finding in result.findings}


async def choose_findings(ledger: Ledger, line: Line) -> bool:
    """Narrow a suspect to the findings that the baseline's own reruns show least often.

    The others would make every pair a tie. Returns False if those reruns show every finding.
    """
    level = ledger.engine.suite.settings.gate.level
    subjects = {finding.subject for finding in gravest(line.result.findings, level)}
    counts = Counter(dict.fromkeys(subjects, 0))
    reruns = _RERUNS if len(subjects) > 1 and ledger.is_live else 0
    for number in range(Draw.VARIETY, Draw.VARIETY + reruns):
        again = await ledger.half(_OLD, line.case, number)
        counts.update(await _found_in(line.probe, subjects, again) or ())
        if again.transcript == line.pair[_OLD].transcript:
            break
    least = min(counts.values())
    noise = {subject for subject in subjects if counts[subject] > least}
    kept = [finding for finding in line.result.findings if finding.subject not in noise]
    line.result = with_findings(line.result, kept)
    line.probe = _probe_on(line.probe, subjects - noise)
    return least < _RERUNS


async def was_blind(ledger: Ledger, line: Line) -> bool:
    """Whether a suspect was dismissed only because one side's replies vary too much to compare."""
    if line.bet.standing is not Standing.NOISE:
        return False
    if not ledger.is_live:
        return line.bet.repeats == len(line.bet.moves)
    numbers = range(Draw.CONFIRM, Draw.CONFIRM + len(line.bet.moves))
    own = [await line.probe.fails(await ledger.half(_OLD, line.case, n)) for n in numbers]
    return own.count(True) > max(_RERUNS, len(own) / 2)


async def weigh_flags(ledger: Ledger, waiting: Sequence[Line]) -> None:
    """Drop flags' findings that do not repeat. A kind that always repeats is only sampled."""
    lasted, faded = Counter[str](), Counter[str]()

    async def weigh(line: Line) -> None:
        lasting = await _lasting(ledger, line)
        for cause, lasts in {(f.cause, f.subject in lasting) for f in line.result.findings}:
            (lasted if lasts else faded)[cause] += 1
        kept = [finding for finding in line.result.findings if finding.subject in lasting]
        line.result = with_findings(line.result, kept)

    while waiting:
        await ledger.engine.each("confirming", waiting[:_SAMPLE], weigh)
        proven = {cause for cause in lasted if lasted[cause] >= _SAMPLE and not faded[cause]}
        waiting = [s for s in waiting[_SAMPLE:] if {f.cause for f in s.result.findings} - proven]


async def _lasting(ledger: Ledger, line: Line) -> set[Subject]:
    """The findings that new replies repeat and old ones lack. An error ends the test early."""
    subjects = {finding.subject for finding in line.result.findings}
    for number, side in product(range(Draw.VARIETY, Draw.VARIETY + _PAIRS), (_OLD, _NEW)):
        found = await _found_in(line.probe, subjects, await ledger.half(side, line.case, number))
        if found is None or not (subjects := found if side == _NEW else subjects - found):
            break
    return subjects


class _Differences:
    """How two replies differ, at each path that both have."""

    def __init__(self, ledger: Ledger, pair: Pair) -> None:
        self.gaps: dict[str, float] = {}
        """How far apart the numbers are. Labels that differ are infinitely far."""
        self.passages: dict[str, list[str]] = {}
        """Both texts of the prose that differs."""
        ignored = ignored_in(ledger.engine.suite, pair[0].case)
        olds, news = (Parts.of(one.reply, ignored).fields() if one.reply else {} for one in pair)
        for path, old, new in ((path, olds[path], news[path]) for path in olds if path in news):
            if all(type(value) in (int, float) for value in old + new):
                self.gaps[path] = max(abs(a - b) for a, b in zip(old, new, strict=False))
            elif not any(map(is_prose, old + new)):
                self.gaps[path] = 0 if Counter(old) == Counter(new) else math.inf
            elif old != new:
                self.passages[path] = [" ".join(filter(is_prose, side)) for side in (old, new)]


async def _of_one_side(ledger: Ledger, case: Case, pair: Pair, number: int) -> _Differences:
    """How a rerun differs from its own side: the baseline or, if that is stored, the variant."""
    side = _OLD if ledger.sides[_OLD].is_live else _NEW
    again = await ledger.sides[side].draw(case, Draw.VARIETY + number)
    return _Differences(ledger, (pair[side], again))


async def varying_fields(ledger: Ledger, pairs: Sequence[tuple[Case, Pair]]) -> dict[str, float]:
    """How far each number or label that varies across the suite may move: twice what was seen."""
    moved = [_Differences(ledger, pair).gaps for _, pair in pairs]
    present = Counter(path for gaps in moved for path in gaps if path)
    differ = Counter(path for gaps in moved for path in gaps if gaps[path])
    doubted = {path for path in present if differ[path] >= max(_FEWEST_CASES, present[path] / 3)}
    own: dict[str, list[float]] = defaultdict(list)
    for (case, pair), gaps in zip(pairs, moved, strict=True):
        paths = doubted & gaps.keys()
        # A field that has not moved in the first few cases was moved by the change.
        if any(len(own[p]) < (_MOST_CASES if any(own[p]) else _FEWEST_CASES) for p in paths):
            again = await _of_one_side(ledger, case, pair, 0)
            for path in paths:
                own[path].append(again.gaps.get(path, 0))
    return {
        path: 2 * max(seen)
        for path, seen in sorted(own.items())
        if fmean(map(bool, seen)) >= (_LABELS_DIFFER if math.inf in seen else _NUMBERS_DIFFER)
    }


async def blind_paths(ledger: Ledger, case: Case, pair: Pair, attempt: int) -> set[str]:
    """The paths that drift should skip, because one side's own reruns are unrelated there."""
    paths: set[str] = set()
    overlaps = [await _least_overlap(ledger, _Differences(ledger, pair))]
    for number in range(_RERUNS):
        if max(overlaps) < _RELATED:
            again = await _of_one_side(ledger, case, pair, attempt * _RERUNS + number)
            overlaps.append(await _least_overlap(ledger, again))
            paths.update(path for path, gap in again.gaps.items() if gap)
            paths.update(
                p for p, texts in again.passages.items() if shared_words(*texts) < _REWORDED
            )
    return paths if max(overlaps) < _RELATED and min(overlaps[1:]) < _UNRELATED else set()


async def _least_overlap(ledger: Ledger, differences: _Differences) -> float:
    """The word overlap of the least alike passage, or 1 if all are just reworded."""
    similarity = ledger.engine.services.get(READER).embedder.similarity
    for shared, texts in sorted((shared_words(*t), t) for t in differences.passages.values()):
        is_long = min(map(len, texts)) > _LONG
        if shared < _RELATED and all(texts) and (is_long or await similarity(*texts) < _DISSIMILAR):
            return shared
    return 1
