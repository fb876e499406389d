"""The bet that one side is worse than another, settled on new pairs of draws.

The evidence starts at 1, and is the sum of two stakes, which each pair multiplies:

| the stake                           | the flip repeats | a tie | it reverses |
| 0.8 on a side that always fails     | 3                | 0.5   | 0           |
| 0.2 on one that fails now and then  | 2                | 1     | 0           |

If the side is no worse, a repeat is no likelier than a reversal, so each multiplier's mean is at
most 1, and by Ville's inequality the evidence ever reaches E with a chance of at most 1 / E.
That holds however the bet was chosen and whenever it stops, provided that its pairs are new.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from itertools import count

from backslide.stats.levels import CONFIRM_LEVEL

MAX_PAIRS = 20
"""How long to watch a change on which no bet can be made."""
_FEWEST_PAIRS, _PAIRS_FOR_A_REPEAT = 4, 6
"""After four pairs, a bet is given up when under a sixth have repeated. So every bet ends."""


class Move(Enum):
    """What one pair of draws showed."""

    WORSE = auto()
    TIE = auto()
    BETTER = auto()

    @classmethod
    def between(cls, baseline_fails: bool, variant_fails: bool) -> Move:
        if baseline_fails == variant_fails:
            return cls.TIE
        return cls.WORSE if variant_fails else cls.BETTER


class Standing(StrEnum):
    """The gate's decision on a suspect."""

    CONFIRMED = "confirmed"
    SEEN_ONCE = "seen once"
    """Part of a break that is already proven, so not worth more calls."""
    ON_SIGHT = "on sight"
    NOISE = "noise"
    BORDERLINE = "borderline"
    """It repeats on the exact request, and not once both prompts are nudged."""
    UNRESOLVED = "unresolved"
    """A rerun had no reply or no decision."""

    @property
    def regressed(self) -> bool:
        return self in (Standing.CONFIRMED, Standing.SEEN_ONCE, Standing.ON_SIGHT)


@dataclass(slots=True, eq=False)
class Bet:
    """A bet with more `patience` is given up on later."""

    patience: int = 1
    standing: Standing | None = None
    moves: list[Move] = field(default_factory=list)

    @property
    def repeats(self) -> int:
        return self.moves.count(Move.WORSE)

    @property
    def reversals(self) -> int:
        return self.moves.count(Move.BETTER)

    def add(self, move: Move | None, needed: float) -> None:
        """Weigh one new pair. None is a pair that could not be decided."""
        if move is None:
            self.standing = Standing.UNRESOLVED
            return
        self.moves.append(move)
        pairs = len(self.moves)
        faded = self.repeats < pairs / _PAIRS_FOR_A_REPEAT
        if self.reversals or (faded and pairs >= _FEWEST_PAIRS * self.patience):
            self.standing = Standing.NOISE
        elif _evidence(self.repeats, pairs - self.repeats) >= needed:
            self.standing = Standing.CONFIRMED


def _evidence(repeats: int, ties: int) -> float:
    return 0.8 * 3.0**repeats * 0.5**ties + 0.2 * 2.0**repeats


def pairs_to_confirm(suspects: int) -> int:
    """The fewest new pairs that can confirm one of this many suspects."""
    return next(n for n in count(1) if _evidence(n, 0) >= suspects / CONFIRM_LEVEL)


def repeat_together(bets: Sequence[Bet]) -> bool:
    """Whether these flips, taken as one, repeat more often than they reverse.

    It is a bet too, of 1.8 for a repeat and 0.2 for a reversal, so it may be asked at any time.
    """
    repeats, reversals = sum(bet.repeats for bet in bets), sum(bet.reversals for bet in bets)
    return repeats * math.log(1.8) + reversals * math.log(0.2) >= -math.log(CONFIRM_LEVEL)
