"""The one policy that turns severities into a verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from backslide.core.grades import Mode, Severity, Status, Verdict
from backslide.core.types import CheckResult
from backslide.engine.outcome import Outcome

_PROBLEMS_SHOWN = 5
NOTHING_CHECKED = "nothing was checked: no check applied to any reply"


def gates(result: CheckResult, level: Severity) -> bool:
    """Whether this is a failure that stops a build, in a suite that gates at `level`."""
    failed = result.status is Status.FAIL and result.mode is not Mode.TONE
    return failed and result.severity.rank >= level.rank


def verdict_of(
    gating: Iterable[Severity], problems: Sequence[str], breaches: Sequence[str] = ()
) -> Verdict:
    """Critical blocks, any other gating failure needs review, and only a whole run can pass.

    `breaches` are the suite's own limits that were passed; they need review too.
    """
    severities = set(gating)
    if severities or breaches:
        return Verdict.BLOCK if Severity.CRITICAL in severities else Verdict.REVIEW
    return Verdict.INCOMPLETE if problems else Verdict.PASS


class Gaps:
    """Gathers the reasons why a run is incomplete."""

    def __init__(self) -> None:
        self._cases: dict[str, set[str]] = {}
        self._decided = False

    def see(self, outcome: Outcome) -> None:
        if outcome.error:
            self.add(outcome.case.id, f"no reply: {outcome.error}")
        for result in outcome.checks:
            if result.mode is Mode.TONE:
                continue
            if result.status is Status.ERROR:
                self.add(outcome.case.id, f"{result.name} could not decide: {result.detail}")
            elif result.status is not Status.SKIP:
                self._decided = True

    def add(self, case: str, reason: str) -> None:
        self._cases.setdefault(reason, set()).add(case)

    def checked(self) -> None:
        """Note that something other than a reply's own checks was decided."""
        self._decided = True

    @property
    def problems(self) -> tuple[str, ...]:
        counts = Counter({reason: len(cases) for reason, cases in self._cases.items()})
        lines = [
            f"{count} cases: {reason}" if count > 1 else f"{min(self._cases[reason])}: {reason}"
            for reason, count in counts.most_common(_PROBLEMS_SHOWN)
        ]
        if len(counts) > _PROBLEMS_SHOWN:
            lines.append(f"and {len(counts) - _PROBLEMS_SHOWN} other errors")
        return tuple(lines) or (() if self._decided else (NOTHING_CHECKED,))
