"""Drift: whether a reply still means what the baseline's did."""

from __future__ import annotations

from typing import Any

from backslide.checks.registry import Scored, check
from backslide.core.grades import Mode
from backslide.core.types import Case, Reply
from backslide.suite.sections.drift import Sensitivity

READER = f"{__name__}.reader"


@check(mode=Mode.DRIFT, default=True, service=READER)
async def drift(
    case: Case, reply: Reply, sensitivity: Sensitivity, reader: Any, baseline: Reply
) -> Scored:
    """In `compare`, the reply still means what the baseline's did."""
    from backslide.drift.measure import measure  # `run` can spare these imports.

    return await measure(baseline, reply, sensitivity, reader)
