"""Drift: whether a reply still means what the baseline's did."""

from __future__ import annotations

from backslide.checks.registry import Scored, check
from backslide.core.grades import Mode
from backslide.core.types import Case, Reply
from backslide.drift.models import Meaning
from backslide.drift.settings import Sensitivity


@check(mode=Mode.DRIFT, default=True, service="meaning")
async def drift(
    case: Case, reply: Reply, sensitivity: Sensitivity, meaning: Meaning, baseline: Reply
) -> Scored:
    """In `compare`, the reply still means what the baseline's did."""
    from backslide.drift.measure import measure  # `run` can spare these imports.

    return await measure(baseline, reply, sensitivity, meaning)
