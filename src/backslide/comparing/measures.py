"""What each side's replies cost, whether that moved, and the gate's limits on it.

A limit is exceeded when the total of the cases that changed rises by more, and the pairs prove a
rise. While that is in doubt, more pairs are drawn, of the cases that weigh most in it. Two times
are compared only if they were taken together.
"""

from __future__ import annotations

import heapq
import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from backslide.checks.registry import all_checks
from backslide.checks.spending import NO_PRICE
from backslide.comparing.screening import Screening
from backslide.core.grades import Status
from backslide.core.types import Case, CheckResult, Finding, Reply
from backslide.engine.draws import Draw
from backslide.engine.ledger import Line
from backslide.engine.outcome import Outcome, Pair
from backslide.engine.probe import Probe
from backslide.engine.side import drawn_apart, is_earlier
from backslide.results.measures import Measures, Moved, usage_of, word_count
from backslide.stats.levels import LIMIT_LEVEL
from backslide.stats.signs import rise_test
from backslide.text.words import set_percent

_READERS: dict[str, Callable[[Reply], float | None]] = {
    "calls": lambda reply: len(reply.steps) or None,
    "tokens_in": lambda reply: reply.input_tokens,
    "tokens_out": lambda reply: reply.tokens_out,
    "cost": lambda reply: reply.cost,
    "latency": lambda reply: reply.seconds,
    "words": word_count,
}
_ROUNDS, _FEWEST_PAIRS, _MOST_PAIRS = 3, 12, 50
"""Each round after the screen draws between this few and this many pairs."""
_EARLY_LEVEL = LIMIT_LEVEL / 10
"""The level of the test before each round. The final test gets the rest of `LIMIT_LEVEL`."""
_CLEARLY = 0.05
_WORTH_SAYING, _MOVED_LEVEL, _NOTICEABLE_SECONDS = 0.1, 0.01, 0.05
_A_LONG_WAY = ((3, 2.0), (5, 1.25))
"""A measure also counts as moved if at least this many cases all moved by this factor."""
_TICK = 0.001
_BLAMED_CASES = 3


@dataclass(slots=True)
class _Sample:
    """One measure's values on both sides, for each pair of each case."""

    measure: str
    values: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    pairs: int = 0

    def add(self, case: Case, pair: Pair) -> bool:
        old, new = (_value(self.measure, outcome) for outcome in pair)
        if old is None or new is None:
            return False
        self.values.setdefault(case.id, []).append((old, new))
        self.pairs += 1
        return True

    def _mean(self, values: Sequence[float]) -> float:
        """The mean. For times it is geometric, so that one stalled call does not decide."""
        return _geometric(values) if self.measure == "latency" else statistics.fmean(values)

    def means(self, case: str) -> tuple[float, float]:
        old, new = zip(*self.values[case], strict=True)
        return self._mean(old), self._mean(new)

    @property
    def sides(self) -> tuple[float, float]:
        """The mean for one reply, on each side."""
        old, new = zip(*map(self.means, self.values), strict=True)
        return self._mean(old), self._mean(new)

    @property
    def change(self) -> float:
        old, new = self.sides
        return round(new / old - 1, 9) if old else math.inf if new else 0.0

    def chance(self, *, by: float = 0, rise: bool = True) -> float:
        """The chance of pairs like these, if the variant were just `by` more than the baseline."""
        sign = 1 if rise else -1
        cases = (self._gaps(case, by) for case in self.values)
        return rise_test([sign * gap / len(gaps) for gaps in cases for gap in gaps])

    def next_draws(self, count: int) -> list[tuple[str, int]]:
        """The cases to draw that do most to steady the total, each with its draw's number.

        Only the size of a difference is looked at, and not its sign, which keeps the test fair.
        """
        spreads = {c: statistics.fmean(gap**2 for gap in self._gaps(c, 0)) for c in self.values}
        usual = statistics.fmean(spreads.values())  # One pair that agreed says little of the next.
        gains = (
            (max(spreads[case], usual) / (n * (n + 1)), case, n)
            for case, pairs in self.values.items()
            if spreads[case]
            for n in range(len(pairs), len(pairs) + count)
        )
        return [(case, n) for _, case, n in heapq.nlargest(count, gains)]

    def _gaps(self, case: str, by: float) -> list[float]:
        scale = _logarithm if self.measure == "latency" else float
        return [round(scale(new) - scale(old * (1 + by)), 12) for old, new in self.values[case]]


def _value(measure: str, outcome: Outcome) -> float | None:
    return _READERS[measure](outcome.reply) if outcome.reply else None


def _logarithm(seconds: float) -> float:
    return math.log(max(seconds, _TICK))


def _geometric(times: Sequence[float]) -> float:
    return math.exp(statistics.fmean(map(_logarithm, times)))


class _RiseProbe(Probe):
    """For blame: a reply fails if it is nearer to the variant's measure than to the baseline's."""

    def __init__(self, screening: Screening, sample: _Sample, case: Case) -> None:
        check = all_checks()[f"max_{sample.measure}"]
        super().__init__(screening.engine, check, screening.pairs[case.id][0][0])
        self._measure, self._bar = sample.measure, sum(sample.means(case.id)) / 2

    async def fails(self, outcome: Outcome) -> bool | None:
        value = _value(self._measure, outcome)
        return None if value is None else value > self._bar


async def weigh_limits(screening: Screening) -> None:
    """Fills `screening.over_limit`, and `screening.risen` for blame."""
    for measure, limit in screening.engine.suite.settings.gate.rises.items():
        sample = _Sample(measure)
        for case, pair in _firsts(screening):
            if screening.changed and case.id not in screening.changed:
                continue
            if not sample.add(case, pair):
                why = NO_PRICE if measure == "cost" else "a reply was not timed"
                screening.ledger.gaps.add(case.id, f"gate.{measure} could not decide: {why}")
        if not sample.pairs:
            continue
        screening.ledger.gaps.checked()
        proven = await _exceeds(screening, sample, limit)
        words = f"{measure} rose by {sample.change:.0%}, over its limit of +{set_percent(limit)}"
        if proven:
            screening.over_limit[measure] = sample.change, words
            screening.risen.append(list(_lines(screening, sample, words)))
        elif sample.change > limit:
            screening.notes.append(f"The {words}, but the pairs vary too much to prove a rise.")


def untested_limits(screening: Screening) -> Iterator[str]:
    """Notes for a comparison whose old side cannot be drawn again."""
    for measure in screening.engine.suite.settings.gate.rises:
        yield f"gate.{measure} was not tested: it needs both sides drawn together."


async def _exceeds(screening: Screening, sample: _Sample, limit: float) -> bool:
    cases = {case.id: case for case in screening.cases}
    size = min(max(len(sample.values), _FEWEST_PAIRS), _MOST_PAIRS)

    async def draw(which: tuple[str, int]) -> tuple[Case, Pair]:
        case, n = cases[which[0]], Draw.MEASURE + which[1]
        return case, await screening.ledger.pair(case, n, together=True)

    for _ in range(_ROUNDS):
        over = sample.change > limit
        if over and sample.chance(by=limit) <= _EARLY_LEVEL:
            return True
        if not over and _is_within(sample, limit):
            return False
        drawn = await screening.engine.each("measuring", sample.next_draws(size), draw)
        if not all(sample.add(case, pair) for case, pair in drawn):
            break  # A pair without a value would be asked for again.
    return sample.change > limit and sample.chance() <= LIMIT_LEVEL - _ROUNDS * _EARLY_LEVEL


def _is_within(sample: _Sample, limit: float) -> bool:
    """Whether a change that is under its limit is clearly so."""
    if sample.measure == "latency" and sample.pairs < _FEWEST_PAIRS:
        return False
    halfway = math.sqrt(1 + limit) - 1
    return sample.change <= halfway or sample.chance(by=limit, rise=False) <= _CLEARLY


def _lines(screening: Screening, sample: _Sample, words: str) -> Iterator[Line]:
    """The cases that best show a rise: a large one, and not one stalled call."""

    def rise(case: Case) -> float:
        pairs = sample.values[case.id]
        old, new = max(pair[0] for pair in pairs), min(pair[1] for pair in pairs)
        return (new - old) / ((new + old) or 1)

    risen = sorted((c for c in screening.cases if c.id in sample.values), key=rise, reverse=True)
    for case in risen[:_BLAMED_CASES]:
        probe = _RiseProbe(screening, sample, case)
        mode, severity = probe.check.mode, probe.check.severity
        result = CheckResult(sample.measure, mode, Status.FAIL, severity, (Finding(words),))
        if case is risen[0] or rise(case) > 0:
            yield Line(case, probe, screening.pairs[case.id][0], result)


def measures_of(screening: Screening) -> Measures:
    engine, firsts = screening.engine, _firsts(screening)
    timed = [(case, pair) for case, pair in firsts if not drawn_apart(engine, pair)]
    usages = []
    for side in (0, 1):
        outcomes = [pair[side] for _, pair in firsts]
        # If no pair was timed together, give only the times measured in this run.
        clocked = [p[side] for _, p in timed] or [o for o in outcomes if not is_earlier(engine, o)]
        usages.append(
            usage_of(*([o.reply for o in some if o.reply] for some in (outcomes, clocked)))
        )
    samples = {measure: _Sample(measure) for measure in _READERS}
    for measure, sample in samples.items():
        for case, pair in timed if measure == "latency" else firsts:
            sample.add(case, pair)
    changes = {name: one.change for name, one in samples.items() if _has_moved(one, samples)}
    # A limit's own figure rests on more pairs.
    changes |= {name: change for name, (change, _) in screening.over_limit.items()}
    moved = tuple(Moved(name, change) for name, change in changes.items() if change < math.inf)
    return Measures(usages[0], usages[1], moved, tuple(screening.over_limit))


def _has_moved(sample: _Sample, samples: Mapping[str, _Sample]) -> bool:
    if not sample.pairs or abs(change := sample.change) < _WORTH_SAYING:
        return False
    old, new = sample.sides
    if sample.measure == "latency" and abs(new - old) < _NOTICEABLE_SECONDS:
        return False
    if sample.measure == "calls":
        return True
    # Input tokens are not random, so a change in them, or in their cost, needs no test.
    sent = samples["tokens_in"].change if samples["tokens_in"].pairs else 0
    if sample.measure in ("tokens_in", "cost") and sent / change >= 1:
        return True
    # A few cases are too few for the test, unless all of them moved a long way.
    pairs = (sample.means(case)[:: 1 if change > 0 else -1] for case in sample.values)
    least = min(more / less if less else math.inf if more else 1 for less, more in pairs)
    by_far = any(len(sample.values) >= cases and least >= by for cases, by in _A_LONG_WAY)
    return by_far or sample.chance(rise=change > 0) <= _MOVED_LEVEL


def _firsts(screening: Screening) -> list[tuple[Case, Pair]]:
    """The first pair of each case that both sides answered."""
    pairs = ((case, screening.pairs[case.id][0]) for case in screening.cases)
    return [(case, pair) for case, pair in pairs if pair[0].reply and pair[1].reply]
