"""The numbers of draws."""

from __future__ import annotations

from enum import IntEnum


class Draw(IntEnum):
    """Where each stage's draw numbers start, so that none is checked on its own draws.

    The first draws of a case count from 0.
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
    """The draws that test a flip are nudged. Those that show what ships are not."""
    return Draw.CONFIRM <= n < Draw.REPEAT or Draw.SEARCH <= n < Draw.REPLAY
