"""The bet that one side is worse than another, settled on new pairs of draws.

Evidence starts at 1. It is multiplied by 3 when the flip repeats, by 0.5 on a tie and by 0 when it
reverses. If the side is no worse, a repeat is no likelier than a reversal, so the multiplier's mean
is at most 1, and by Ville's inequality the evidence ever reaches E with a chance of at most 1 / E.
That holds however the bet was chosen and whenever it stops, provided that its pairs are new.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import Enum, StrEnum

CONFIRM_LEVEL = 0.01
NOISE_FLOOR, MAX_PAIRS = 0.2, 20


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
    BORDERLINE = "borderline"
    """It repeats on the exact request, and not once both prompts are nudged."""
    UNRESOLVED = "unresolved"

    @property
    def regressed(self) -> bool:
        return self in (Standing.CONFIRMED, Standing.SEEN_ONCE, Standing.ON_SIGHT)


@dataclass(slots=True, eq=False)
class Bet:
    """A bet with more `patience` is given up on later."""

    patience: int = 1
    standing: Standing | None = None
    moves: list[Move] = field(default_factory=list)
    evidence: float = 1.0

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
        self.evidence *= move.value
        if self.evidence >= needed:
            self.standing = Standing.CONFIRMED
        elif self.evidence < NOISE_FLOOR**self.patience:
            self.standing = Standing.NOISE
        elif len(self.moves) >= MAX_PAIRS * self.patience:
            self.standing = Standing.UNRESOLVED


def pairs_to_confirm(suspects: int) -> int:
    """The fewest new pairs that can confirm one of this many suspects."""
    return math.ceil(math.log(suspects / CONFIRM_LEVEL, Move.WORSE.value))
