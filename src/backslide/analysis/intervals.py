"""95% intervals."""

from __future__ import annotations

import math

_Z = 1.96


def wilson(hits: float, total: float) -> tuple[float, float]:
    """The interval for a rate. It stays honest at 0 of 3, where the usual one has no width."""
    if total <= 0:
        return 0.0, 1.0
    rate, pull = hits / total, _Z**2 / total
    centre = (rate + pull / 2) / (1 + pull)
    reach = _Z * math.sqrt(rate * (1 - rate) / total + pull / (4 * total)) / (1 + pull)
    return (centre - reach if hits > 0 else 0.0), (centre + reach if hits < total else 1.0)
