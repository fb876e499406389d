"""The gate: tells regressions from noise, with at most 5% false alarms a run.

A *suspect* is a case and check that got worse in the screening draws. Two tests can convict it,
and their levels add up to 0.05:

- Broad damage (0.03 for the suite, 0.01 shared among categories): an exact sign test on the
  screening pairs, one outcome for each distinct request.
- Confirmation (0.01 shared among the K suspects): a bet on new pairs. Evidence starts at 1 and is
  multiplied by 3 when the flip repeats, 0.5 on a tie and 0 when it reverses. If the variant is no
  worse, a repeat is no likelier than a reversal, so the multiplier's mean is at most 1, and by
  Ville's inequality the evidence ever reaches K / 0.01 with a chance of at most 0.01 / K.

The bound holds however suspects were chosen and whenever the betting stops, provided that the
new pairs are independent of the screen. Everything else here only saves calls.
"""

from __future__ import annotations

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from itertools import chain, compress, zip_longest

from backslide.core.types import Case

SUITE_LEVEL, CATEGORY_LEVEL, CONFIRM_LEVEL = 0.03, 0.01, 0.01
NOISE_FLOOR, MAX_PAIRS = 0.2, 20
_PER_CLUSTER, _AFTER_BROAD_DAMAGE, _LARGE_CLUSTER = 3, 5, 10
_SAMPLES = ((3, 3), (8, 6))
"""A large cluster is proven once this many of a sample of this size are confirmed: (size, many)."""


class Move(Enum):
    """What one pair of draws showed. The value multiplies the evidence."""

    WORSE = 3.0
    TIE = 0.5
    BETTER = 0.0

    @classmethod
    def between(cls, baseline_fails: bool, variant_fails: bool) -> Move:
        if baseline_fails == variant_fails:
            return cls.TIE
        return cls.WORSE if variant_fails else cls.BETTER


class Standing(StrEnum):
    """What the gate made of a suspect."""

    CONFIRMED = "confirmed"
    SEEN_ONCE = "seen once"
    """Part of a break that is already proven, so not worth more calls."""
    ON_SIGHT = "on sight"
    NOISE = "noise"
    UNRESOLVED = "unresolved"

    @property
    def regressed(self) -> bool:
        return self not in (Standing.NOISE, Standing.UNRESOLVED)


@dataclass(slots=True, eq=False)
class Suspect:
    case: Case
    check: str
    cause: str = ""
    in_sign_test: bool = True
    standing: Standing | None = None
    moves: list[Move] = field(default_factory=list)
    evidence: float = 1.0
    behind: Sequence[Suspect] = ()
    """Suspects of the same case. If one of them regressed, this one is part of that bug."""

    @property
    def regressed(self) -> bool:
        return self.standing is not None and self.standing.regressed

    @property
    def explained(self) -> bool:
        return any(other.regressed for other in self.behind)

    def bet(self, move: Move, needed: float) -> None:
        """Weigh one new pair. A case that asks for more draws is given up on later."""
        self.moves.append(move)
        self.evidence *= move.value
        if self.evidence >= needed:
            self.standing = Standing.CONFIRMED
        elif self.evidence < NOISE_FLOOR**self.case.draws:
            self.standing = Standing.NOISE
        elif len(self.moves) >= MAX_PAIRS * self.case.draws:
            self.standing = Standing.UNRESOLVED


@dataclass(frozen=True, slots=True)
class Damage:
    """The sign test's counts, and where it found more breaks than chance explains."""

    worse: int = 0
    better: int = 0
    p_value: float = 1.0
    suite: bool = False
    categories: tuple[str, ...] = ()

    def covers(self, suspect: Suspect) -> bool:
        return suspect.in_sign_test and (self.suite or suspect.case.category in self.categories)


Rerun = Callable[[Case, int, Sequence[str]], Awaitable[Mapping[str, Move]]]
"""Draws new pair number i of a case, and gives the move of each named check that it decided."""
Each = Callable[
    [Sequence[list[Suspect]], Callable[[list[Suspect]], Awaitable[None]]], Awaitable[object]
]


def sign_test(worse: int, better: int) -> float:
    """One-sided exact McNemar: the chance of this many breaks or more, from fair coins."""
    flips, term, tail = worse + better, 1, 0
    for heads in range(better + 1):
        tail += term
        term = term * (flips - heads) // (heads + 1)
    return tail / (1 << flips)


def broad_damage(screen: Iterable[tuple[str, str, Move]]) -> Damage:
    """Step 2, on `(category, request, move)`. Cases with one request share a draw, and a vote."""
    suite: dict[str, Move] = {}
    categories: dict[str, dict[str, Move]] = defaultdict(dict)
    for category, request, move in screen:
        suite.setdefault(request, move)
        categories[category].setdefault(request, move)

    def test(moves: Mapping[str, Move]) -> tuple[int, int, float]:
        counts = Counter(moves.values())
        worse, better = counts[Move.WORSE], counts[Move.BETTER]
        return worse, better, sign_test(worse, better)

    worse, better, p_value = test(suite)
    level = CATEGORY_LEVEL / max(1, len(categories))
    hit = tuple(name for name, moves in categories.items() if test(moves)[2] <= level)
    return Damage(worse, better, p_value, p_value <= SUITE_LEVEL, hit)


async def confirm(suspects: Sequence[Suspect], damage: Damage, rerun: Rerun, each: Each) -> None:
    """Step 3: give a standing to every suspect that needs one.

    A suspect that is `behind` others is weighed only if none of those regressed.
    """
    needed = len(suspects) / CONFIRM_LEVEL

    async def weigh(of_one_case: list[Suspect]) -> None:
        while waiting := [suspect for suspect in of_one_case if suspect.standing is None]:
            moves = await rerun(waiting[0].case, len(waiting[0].moves), [s.check for s in waiting])
            for suspect in waiting:
                if suspect.check in moves:
                    suspect.bet(moves[suspect.check], needed)
                else:
                    suspect.standing = Standing.UNRESOLVED

    async def settle(undecided: Sequence[Suspect]) -> None:
        covered = [suspect for suspect in undecided if damage.covers(suspect)]
        await each(_by_case(_examples(covered)), weigh)
        clusters = _clusters(suspect for suspect in undecided if not damage.covers(suspect))
        large = [c for c in clusters if len(c) > (_PER_CLUSTER if covered else _LARGE_CLUSTER)]
        small = [suspect for cluster in clusters[len(large) :] for suspect in cluster]
        for size, enough in _SAMPLES:
            samples = [spread(cluster)[:size] for cluster in large]
            await each(_by_case(s for s in chain(small, *samples) if s.standing is None), weigh)
            proven = [sum(s.standing is Standing.CONFIRMED for s in c) >= enough for c in samples]
            rest = (s for cluster in compress(large, proven) for s in cluster if s.standing is None)
            covered += rest
            large = [cluster for cluster, done in zip(large, proven, strict=True) if not done]
        for suspect in covered:
            if suspect.standing is not Standing.CONFIRMED:
                suspect.standing = Standing.SEEN_ONCE
        await each(_by_case(suspect for suspect in undecided if suspect.standing is None), weigh)

    await settle([s for s in suspects if s.standing is None and not s.behind])
    await settle([s for s in suspects if s.standing is None and not s.explained])


def pairs_to_confirm(suspects: int) -> int:
    """The fewest new pairs that can confirm one of this many suspects."""
    return math.ceil(math.log(suspects / CONFIRM_LEVEL, Move.WORSE.value))


def _examples(covered: Sequence[Suspect]) -> list[Suspect]:
    """The suspects of a few cases, taken from each cluster in turn."""
    turns = zip_longest(*(cluster[:_PER_CLUSTER] for cluster in _clusters(covered)))
    cases = list(dict.fromkeys(s.case.id for turn in turns for s in turn if s))
    chosen = set(cases[:_AFTER_BROAD_DAMAGE])
    return [suspect for suspect in covered if suspect.case.id in chosen]


def spread(cluster: Sequence[Suspect]) -> list[Suspect]:
    """In a fixed order that has nothing to do with the files, so its start is a fair sample."""
    return sorted(cluster, key=lambda suspect: zlib.crc32(suspect.case.id.encode(errors="replace")))


def _clusters(suspects: Iterable[Suspect]) -> list[list[Suspect]]:
    clusters = defaultdict(list)
    for suspect in suspects:
        clusters[suspect.check, suspect.cause].append(suspect)
    return sorted(clusters.values(), key=len, reverse=True)


def _by_case(suspects: Iterable[Suspect]) -> list[list[Suspect]]:
    cases = defaultdict(list)
    for suspect in suspects:
        cases[suspect.case.id].append(suspect)
    return list(cases.values())
