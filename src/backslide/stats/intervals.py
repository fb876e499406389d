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
