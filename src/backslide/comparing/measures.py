"""What each side's replies cost, whether that moved, and the gate's limits on it.

A limit is exceeded when the total of the cases that changed rises by more, and the pairs prove a
rise. While that is in doubt, more pairs are drawn, of the cases that weigh most in it. Two times
are compared only if they were taken together.
"""

from __future__ import annotations

import heapq
import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence

from backslide.checks.limits import NO_PRICE
from backslide.checks.registry import all_checks
from backslide.comparing.screening import Screening
from backslide.core.grades import Status
from backslide.core.types import Case, CheckResult, Finding, Reply
from backslide.engine.ledger import Line
from backslide.engine.outcome import Draw, Outcome, Pair
from backslide.engine.probe import Probe
from backslide.engine.side import drawn_apart, is_earlier
from backslide.results.measures import Measures, Moved, Usage, usage_of, word_count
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
_CLEARLY, _TICK, _BLAMED_CASES = 0.05, 0.001, 3
_WORTH_SAYING, _MOVED_LEVEL, _NOTICEABLE_SECONDS = 0.1, 0.01, 0.05
_A_LONG_WAY = ((3, 2.0), (5, 1.25))
"""A measure also counts as moved if at least this many cases all moved by this factor."""


class _Sample:
    """One measure's values on both sides, for each pair of each case.

    Times are weighed by their logarithms, so that one stalled call does not decide.
    """

    def __init__(self, measure: str, pairs: Iterable[Pair]) -> None:
        self.measure, self.is_time = measure, measure == "latency"
        self.values: dict[str, list[tuple[float, float]]] = {}
        self.unknown = [pair[1].case.id for pair in pairs if not self.add(pair)]
        """The cases whose first pair has no value."""

    def read(self, outcome: Outcome) -> float | None:
        return _READERS[self.measure](outcome.reply) if outcome.reply else None

    def add(self, pair: Pair) -> bool:
        old, new = map(self.read, pair)
        if old is None or new is None:
            return False
        self.values.setdefault(pair[1].case.id, []).append((old, new))
        return True

    def _scaled(self, value: float) -> float:
        return math.log(max(value, _TICK)) if self.is_time else value

    def means(self, pairs: Iterable[Sequence[float]]) -> list[float]:
        """The mean of each side."""
        means = (statistics.fmean(map(self._scaled, side)) for side in zip(*pairs, strict=True))
        return [math.exp(mean) if self.is_time else mean for mean in means]

    @property
    def sides(self) -> list[float]:
        """The mean for one reply, on each side. Every case counts alike."""
        return self.means(map(self.means, self.values.values())) or [0, 0]

    @property
    def change(self) -> float:
        old, new = self.sides
        return round(new / old - 1, 9) if old else math.inf if new else 0.0

    def chance(self, *, by: float = 0, rise: bool = True) -> float:
        """The chance of pairs like these, if the variant were just `by` more than the baseline."""
        sign = 1 if rise else -1
        cases = (self._gaps(case, by) for case in self.values)
        return rise_test([sign * gap / len(gaps) for gaps in cases for gap in gaps])

    def is_within(self, limit: float) -> bool:
        """Whether a change that is under its limit is clearly so."""
        if self.is_time and sum(map(len, self.values.values())) < _FEWEST_PAIRS:
            return False
        halfway = math.sqrt(1 + limit) - 1
        return self.change <= halfway or self.chance(by=limit, rise=False) <= _CLEARLY

    def next_draws(self) -> list[tuple[str, int]]:
        """The cases to draw that do most to steady the total, each with its draw's number.

        Only the size of a difference is looked at, and not its sign, which keeps the test fair.
        """
        count = min(max(len(self.values), _FEWEST_PAIRS), _MOST_PAIRS)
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
        scaled, pairs = self._scaled, self.values[case]
        return [round(scaled(new) - scaled(old * (1 + by)), 12) for old, new in pairs]


class _RiseProbe(Probe):
    """For blame: a reply fails if it is nearer to the variant's measure than to the baseline's."""

    def __init__(self, screening: Screening, sample: _Sample, case: Case) -> None:
        check = all_checks()[f"max_{sample.measure}"]
        super().__init__(screening.engine, check, screening.first(case)[0])
        self._sample, self._bar = sample, sum(sample.means(sample.values[case.id])) / 2

    async def fails(self, outcome: Outcome) -> bool | None:
        value = self._sample.read(outcome)
        return None if value is None else value > self._bar


async def weigh_limits(screening: Screening) -> None:
    """Test `gate.cost` and `gate.latency`, and fill `screening.rises`."""
    changed = screening.changed or screening.screened
    for measure, limit in screening.settings.gate.rises.items():
        if not screening.is_live:
            screening.notes.append(
                f"gate.{measure} was not tested: it needs both sides drawn together."
            )
            continue
        sample = _Sample(measure, (p for p in _answered(screening) if p[1].case.id in changed))
        why = "a reply was not timed" if sample.is_time else NO_PRICE
        for case in sample.unknown:
            screening.gaps.add(case, f"gate.{measure} could not decide: {why}")
        if not sample.values:
            continue
        screening.gaps.checked()
        proven = await _exceeds(screening, sample, limit)
        words = f"{measure} rose by {sample.change:.0%}, over its limit of +{set_percent(limit)}"
        if proven:
            screening.rises[measure] = sample.change, list(_lines(screening, sample, words))
        elif sample.change > limit:
            screening.notes.append(f"The {words}, but the pairs vary too much to prove a rise.")


async def _exceeds(screening: Screening, sample: _Sample, limit: float) -> bool:
    cases = {case.id: case for case in screening.cases}

    async def draw(which: tuple[str, int]) -> Pair:
        return await screening.pair(cases[which[0]], Draw.MEASURE + which[1], together=True)

    for _ in range(_ROUNDS):
        over = sample.change > limit
        if over and sample.chance(by=limit) <= _EARLY_LEVEL:
            return True
        if not over and sample.is_within(limit):
            return False
        drawn = await screening.engine.each("measuring", sample.next_draws(), draw)
        if not all(map(sample.add, drawn)):
            break  # A pair without a value would be asked for again.
    return sample.change > limit and sample.chance() <= LIMIT_LEVEL - _ROUNDS * _EARLY_LEVEL


def _lines(screening: Screening, sample: _Sample, words: str) -> Iterator[Line]:
    """The cases that best show a rise: a large one, and not one stalled call."""

    def rise(case: Case) -> float:
        olds, news = zip(*sample.values[case.id], strict=True)
        return float(min(news) - max(olds)) / float((min(news) + max(olds)) or 1)

    risen = sorted((c for c in screening.cases if c.id in sample.values), key=rise, reverse=True)
    for case in risen[:_BLAMED_CASES]:
        probe = _RiseProbe(screening, sample, case)
        mode, severity = probe.check.mode, probe.check.severity
        result = CheckResult(sample.measure, mode, Status.FAIL, severity, (Finding(words),))
        if case is risen[0] or rise(case) > 0:
            yield Line(case, probe, screening.first(case), result)


def measures_of(screening: Screening) -> Measures:
    engine, pairs = screening.engine, _answered(screening)
    timed = [pair for pair in pairs if not drawn_apart(engine, pair)]

    def usage(side: int) -> Usage:
        outcomes = [pair[side] for pair in pairs]
        # If no pair was timed together, give only the times measured in this run.
        clocked = [p[side] for p in timed] or [o for o in outcomes if not is_earlier(engine, o)]
        return usage_of(*([o.reply for o in some if o.reply] for some in (outcomes, clocked)))

    samples = {name: _Sample(name, timed if name == "latency" else pairs) for name in _READERS}
    sent = samples["tokens_in"].change
    changes = {name: one.change for name, one in samples.items() if _has_moved(one, sent)}
    # A limit's own figure rests on more pairs.
    changes |= {name: change for name, (change, _) in screening.rises.items()}
    moved = tuple(Moved(name, change) for name, change in changes.items() if change < math.inf)
    return Measures(usage(0), usage(1), moved, tuple(screening.rises))


def _has_moved(sample: _Sample, sent: float) -> bool:
    """`sent` is the change in input tokens. They are not random, so what they explain is real."""
    change, (old, new) = sample.change, sample.sides
    if abs(change) < _WORTH_SAYING or (sample.is_time and abs(new - old) < _NOTICEABLE_SECONDS):
        return False
    is_of_input = sample.measure in ("tokens_in", "cost") and sent / change >= 1
    # A few cases are too few for the test, unless all of them moved a long way.
    pairs = (sample.means(own)[:: 1 if change > 0 else -1] for own in sample.values.values())
    least = min(more / less if less else math.inf if more else 1 for less, more in pairs)
    by_far = any(len(sample.values) >= cases and least >= by for cases, by in _A_LONG_WAY)
    is_plain = sample.measure == "calls" or is_of_input or by_far
    return is_plain or sample.chance(rise=change > 0) <= _MOVED_LEVEL


def _answered(screening: Screening) -> list[Pair]:
    """The first pair of each case that both sides answered."""
    return [
        (old, new) for old, new in map(screening.first, screening.cases) if old.reply and new.reply
    ]
