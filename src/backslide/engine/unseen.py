"""What cannot be checked of an application whose steps the tap did not read."""

from __future__ import annotations

from dataclasses import replace

from backslide.checks.given import Given
from backslide.core.grades import Status
from backslide.core.types import Case, CheckResult, Reply

_WHY = "the tap read no step, and the application returned no `context` or `tool_calls`"


def without_guess(result: CheckResult, case: Case, reply: Reply) -> CheckResult:
    """A default check that lacks what it needs is skipped. One that was asked for is an error."""
    match result.name, result.status:
        case "grounded", _:
            is_guess = not (case.system or Given(case, reply).has_sources)
        case "prompt_echo", Status.SKIP:
            is_guess = not case.system
        case name, status:
            is_guess = name in ("valid_arguments", "no_loop") and status is Status.SKIP
    if is_guess and result.name in case.asked:
        return replace(result, status=Status.ERROR, findings=(), detail=_WHY)
    if is_guess and result.status is not Status.SKIP:
        return replace(result, status=Status.SKIP, findings=(), detail=_WHY)
    return result
