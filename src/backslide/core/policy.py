"""The one policy that turns severities into a verdict."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from backslide.core.grades import Severity, Status, Verdict
from backslide.core.types import CheckResult


def gates(result: CheckResult, level: Severity) -> bool:
    """Whether this is a failure that stops a build, in a suite that gates at `level`."""
    failed = result.status is Status.FAIL and result.mode.gates and not result.accepted
    return failed and result.severity.rank >= level.rank


def verdict_of(
    gating: Iterable[Severity], problems: Sequence[str], breaches: Sequence[str] = ()
) -> Verdict:
    """Critical blocks, any other gating failure needs review, and only a complete run can pass.

    `breaches` are the suite's own limits that were exceeded; they need review too.
    """
    severities = set(gating)
    if severities or breaches:
        return Verdict.BLOCK if Severity.CRITICAL in severities else Verdict.REVIEW
    return Verdict.INCOMPLETE if problems else Verdict.PASS
