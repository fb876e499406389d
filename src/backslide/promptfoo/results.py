"""What a promptfoo config's cases add to the JSON result."""

from __future__ import annotations

from typing import Any

from backslide.core.grades import Status
from backslide.engine.outcome import Outcome


def case_fields(outcome: Outcome) -> dict[str, Any]:
    """Where the case stands in the config, and the status that its assertions alone give it."""
    case = outcome.case
    if case.row is None:
        return {"promptfoo": None}
    own = {result.status for result in outcome.checks if result.name.startswith("promptfoo.")}
    status = "fail" if Status.FAIL in own else "pass"
    if outcome.error or Status.ERROR in own:
        status = "error"
    return {"promptfoo": {"test": case.row, "column": case.column, "status": status}}
