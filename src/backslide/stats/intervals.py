"""95% intervals."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

_Z = 1.96


def wilson(hits: float, total: float) -> tuple[float, float]:
    """The interval for a rate. It stays honest at 0 of 3, where the usual one has no width."""
    if total <= 0:
        return 0.0, 1.0
    rate, pull = hits / total, _Z**2 / total
    centre = (rate + pull / 2) / (1 + pull)
    reach = _Z * math.sqrt(rate * (1 - rate) / total + pull / (4 * total)) / (1 + pull)
    return (centre - reach if hits > 0 else 0.0), (centre + reach if hits < total else 1.0)


def percentile(values: Sequence[float], share: float) -> float:
    """The value that this share of the values does not exceed."""
    return sorted(values)[max(0, math.ceil(share * len(values)) - 1)]


def mean_interval(scores: Sequence[float], lowest: float, highest: float) -> tuple[float, float]:
    """The interval for a mean of scores on a scale.

    Its width counts in one imagined score at each end of the scale, so that a few equal scores do
    not pass for certainty.
    """
    spread = statistics.stdev([*scores, lowest, highest])
    student = _Z + (_Z**3 + _Z) / (4 * len(scores))  # The t quantile, to first order.
    mean, reach = statistics.fmean(scores), student * spread / math.sqrt(len(scores))
    return max(lowest, mean - reach), min(highest, mean + reach)


def paired_interval(worse: int, better: int, total: int) -> tuple[float, float]:
    """The interval for the change in a rate, on the same cases (Agresti and Min's)."""
    lost, gained, size = worse + 0.5, better + 0.5, total + 2
    centre = (gained - lost) / size
    reach = _Z * math.sqrt(gained + lost - (gained - lost) ** 2 / size) / size
    return max(-1.0, centre - reach), min(1.0, centre + reach)


def jackknife_reach(without_one: Sequence[float]) -> float:
    """Half an interval's width, from a figure's values with each case left out in turn."""
    return _Z * math.sqrt((len(without_one) - 1) * statistics.pvariance(without_one))
