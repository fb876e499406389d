"""The one question: is this reply worse, by this check, than a reference was?"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import filterfalse

from backslide.checks.registry import Check
from backslide.core.grades import Status
from backslide.core.policy import gates
from backslide.core.types import CheckResult, Finding
from backslide.engine.checker import with_findings
from backslide.engine.engine import Engine
from backslide.engine.outcome import Outcome


class Probe:
    """Asks any outcome of one case. The reference is the baseline's screening draw.

    A probe is fixed before new pairs are drawn and asks both sides alike, so a bet on it is fair.
    `excused` says which findings of a graded check do not count. With `only`, just the findings
    of those causes do, so that a judge's slips on other criteria do not drown a real failure.
    """

    def __init__(
        self,
        engine: Engine,
        check: Check,
        reference: Outcome,
        excused: Callable[[Finding], bool] | None = None,
        only: Collection[str] | None = None,
    ) -> None:
        self.check, self.reference = check, reference
        self._engine, self._excused, self._only = engine, excused, only
        self._level = engine.suite.settings.gate.level
        self._paired: dict[object, CheckResult] = {}

    async def read(self, outcome: Outcome) -> CheckResult | None:
        """The check's own result on an outcome, or None where there is no reply to check."""
        if not self.check.paired:
            return self._held(outcome.result(self.check.name))
        old, new = self.reference.reply, outcome.reply
        if not (old and new):
            return None
        n = outcome.draw if self.check.judged else 0  # A judge is asked anew for each draw.
        if (key := (new.said, n)) not in self._paired:
            result = await self._engine.check_pair(self.check, self.reference.case, old, new, n=n)
            if self._excused:
                result = with_findings(result, list(filterfalse(self._excused, result.findings)))
            self._paired[key] = result
        return self._paired[key]

    async def fails(self, outcome: Outcome) -> bool | None:
        """Whether it has a gating failure that the reference has not. None is unknown."""
        result = await self.read(outcome)
        if result is None or result.status is Status.ERROR:
            return None
        if not gates(result, self._level):
            return False
        if self._only is not None:
            return any(finding.cause in self._only for finding in result.findings)
        known = self.reference.result(self.check.name)
        return not (known and gates(known, self._level)) or self._goes_beyond(known, result)

    def _held(self, result: CheckResult | None) -> CheckResult | None:
        """A check that the user set, and that the reference passed, must still apply."""
        if not result or result.status is not Status.SKIP:
            return result
        known = self.reference.result(self.check.name)
        if self.check.default or self.check.may_skip or not known or known.status != Status.PASS:
            return result
        lost = Finding(f"no longer checked: {result.detail}", cause="no longer checked")
        return replace(result, status=Status.FAIL, findings=(lost,), detail="")

    def _goes_beyond(self, known: CheckResult, result: CheckResult) -> bool:
        """Whether a failure has a new finding beside the old ones, and not just another wording."""
        old, new = self._grave(known), self._grave(result)
        old_causes, new_causes = set(old.values()), set(new.values())
        if (self.check.on_sight or self.check.judged) and not new_causes <= old_causes:
            return True
        return not self.check.judged and len(new) > len(old) and new_causes >= old_causes

    def _grave(self, result: CheckResult) -> dict[str, str]:
        """The cause of each finding that gates by itself, by its message."""
        least = min(self._level.rank, max(finding.rank for finding in result.findings))
        return {f.message: f.cause for f in result.findings if f.rank >= least}
