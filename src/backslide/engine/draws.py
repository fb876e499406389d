"""The numbers of draws."""

from __future__ import annotations

from enum import IntEnum


class Draw(IntEnum):
    """The first draw number of each stage. Stages share none, so each tests on new replies.

    A case's screening draws count from 0.
    """

    EXACT_AGAIN = 500
    CONFIRM = 1000
    VARIETY = 50_000
    REPEAT = 70_000
    MEASURE = 90_000
    SEARCH = 100_000
    VERIFY = 200_000
    SWEEP = 300_000
    ADAPT = 400_000
    REPLAY = 1_000_000


def is_nudged(n: int) -> bool:
    """Whether draw `n` is nudged. Only the reruns that test a flip are."""
    return Draw.CONFIRM <= n < Draw.REPEAT or Draw.SEARCH <= n < Draw.REPLAY
