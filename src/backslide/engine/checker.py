"""Runs a case's checks on a reply, at the suite's severities."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from backslide.checks.registry import Check, all_checks
from backslide.core.grades import Mode, Severity
from backslide.core.types import Case, CheckResult, Reply
from backslide.suite.load import Suite


class Checker:
    """Also gathers, in `leaked`, the values that the checks say no report may show."""

    def __init__(self, suite: Suite) -> None:
        self.leaked: set[str] = set()
        # Drift is a matter of two replies, so only a comparison looks at it.
        modes = suite.modes - {Mode.DRIFT}
        self._checks = {name: check for name, check in all_checks().items() if check.mode in modes}
        self._offline = {name: check for name, check in self._checks.items() if not check.service}
        self._served = [check for check in self._checks.values() if check.service]
        self._concealing = [name for name, check in all_checks().items() if check.conceals]
        leakage = (c for c in all_checks().values() if c.mode is Mode.LEAKAGE and not c.service)
        self._only_to_mask = [] if Mode.LEAKAGE in modes else list(leakage)
        levels = suite.settings.severity
        self._levels: dict[str, Severity | None] = {
            name: levels.get(name) or levels.get(check.mode) for name, check in self._checks.items()
        }

    def checks_of(self, case: Case) -> Iterator[tuple[Check, Any]]:
        """The selected checks that a case sets, each with its setting."""
        for name, setting in case.expect.items():
            if check := self._checks.get(name):
                yield check, setting

    def conceal(self, case: Case) -> None:
        for name in self._concealing:
            self.leaked.update(case.expect.get(name, ()))

    def check_offline(self, case: Case, reply: Reply) -> tuple[CheckResult, ...]:
        """The checks that need nothing from outside."""
        self.conceal(case)
        for check in self._only_to_mask:  # Choosing other modes must not unmask a leak.
            if check.name in case.expect:
                for finding in check.run(case, reply, case.expect[check.name]).findings:
                    self.leaked.update(finding.leaked)
        results = [
            self._offline[name].run(case, reply, setting)
            for name, setting in case.expect.items()
            if name in self._offline
        ]
        return tuple(self._graded(r) if r.findings or self._levels[r.name] else r for r in results)

    async def check(
        self, case: Case, reply: Reply, service: Callable[[str], Any]
    ) -> tuple[CheckResult, ...]:
        results = self.check_offline(case, reply)
        for check in self._served:
            if check.name in case.expect and check.service:
                setting = case.expect[check.name]
                result = await check.run_with(case, reply, setting, service(check.service))
                results += (self._graded(result),)
        return results

    def _graded(self, result: CheckResult) -> CheckResult:
        for finding in result.findings:
            self.leaked.update(finding.leaked)
        level = self._levels[result.name]
        return replace(result, severity=level) if level and level != result.severity else result
