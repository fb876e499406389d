"""Drift: whether a reply still means what the baseline's did."""

from __future__ import annotations

from backslide.checks.drift.embedding import Embedder
from backslide.checks.drift.settings import Sensitivity
from backslide.checks.registry import Scored, check
from backslide.core.grades import Mode
from backslide.core.types import Case, Reply


@check(mode=Mode.DRIFT, default=True, service="embedder", paired=True, graded=True)
async def drift(
    case: Case, reply: Reply, sensitivity: Sensitivity, embedder: Embedder, baseline: Reply
) -> Scored:
    """In `compare`, the reply still means what the baseline's did."""
    from backslide.checks.drift.measure import measure  # It loads numpy, which `run` can spare.

    return await measure(baseline, reply, sensitivity.thresholds(embedder.bands), embedder)
