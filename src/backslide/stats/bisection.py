"""Probabilistic bisection."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate


def chances_of(prior: Sequence[float], evidence: Sequence[float]) -> list[float]:
    """For each index, the probability that the hybrids are broken from there on."""
    from_here = list(accumulate(reversed(evidence)))[::-1]
    top = max(score for score, weight in zip(from_here, prior, strict=True) if weight)
    weights = [w and w * math.exp(score - top) for score, w in zip(from_here, prior, strict=True)]
    total = sum(weights)
    return [weight / total for weight in weights]
