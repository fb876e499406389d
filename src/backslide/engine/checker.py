"""Runs a case's checks on a reply, at the suite's severities."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from backslide.checks.given import Given
from backslide.checks.label import LABEL
from backslide.checks.registry import Check, all_checks
from backslide.core.grades import Mode, Severity, Status
from backslide.core.types import Case, CheckResult, Finding, Reply
from backslide.meaning import ENTAILMENT
from backslide.suite.load import Suite
from backslide.suite.secrets import listed_secrets

_NAMED = 5
_UNSEEN = "the tap read no step, and the application returned no `context` or `tool_calls`"


def with_findings(result: CheckResult, findings: Sequence[Finding]) -> CheckResult:
    """Replace a result's findings. The first is the gravest, and sets the result's severity."""
    if result.status is not Status.FAIL:
        return result
    if not findings:
        return replace(result, status=Status.PASS, findings=(), detail="")
    severity = findings[0].severity or result.severity
    named = [finding.message for finding in findings if finding.rank == severity.rank]
    if len(named) > _NAMED:
        named[_NAMED:] = [f"and {len(named) - _NAMED} more"]
    return replace(result, severity=severity, findings=tuple(findings), detail="; ".join(named))


class Checker:
    """Also gathers what no report may show: the cases' `listed` secrets, and what `leaked`."""

    def __init__(self, suite: Suite) -> None:
        self.listed = set(listed_secrets(suite.scope.expect))
        self.leaked: set[str] = set()
        modes = suite.modes if suite.settings.drift.enabled else suite.modes - {Mode.DRIFT}
        chosen = {name: check for name, check in all_checks().items() if check.mode in modes}
        self._paired = [check for check in chosen.values() if check.paired]
        self._checks = {name: check for name, check in chosen.items() if not check.paired}
        self._offline = {name: check for name, check in self._checks.items() if not check.service}
        self._served = [check for check in self._checks.values() if check.service]
        self._looking_again = [check for check in self._offline.values() if check.second_look]
        leakage = (c for c in all_checks().values() if c.mode is Mode.LEAKAGE and not c.service)
        self._only_to_mask = [] if Mode.LEAKAGE in modes else list(leakage)
        gate = suite.settings.gate
        named = {LABEL, *gate.by_rate, *gate.min_rate}
        self.by_rate = [name for name in self._checks if name in named]
        """The selected checks that gate on their rate."""
        rated = (self._checks[name] for name in self.by_rate)
        self._labels = {c.name for c in rated if c.decisive and c.mode is Mode.ACCURACY}
        levels = suite.settings.severity
        self._levels: dict[str, Severity | None] = {
            name: levels.get(name) or levels.get(check.mode) for name, check in chosen.items()
        }

    def checks_of(self, case: Case) -> Iterator[tuple[Check, Any]]:
        """The selected checks that a case sets, each with its setting."""
        for name, setting in case.expect.items():
            if check := self._checks.get(name):
                yield check, setting

    def paired_of(self, case: Case) -> list[Check]:
        """The selected checks that compare a case's two replies. A labelled row gets no drift."""
        labelled = any(map(case.has_check, self._labels))
        own = (check for check in self._paired if check.name in case.expect)
        return [check for check in own if not (labelled and check.mode is Mode.DRIFT)]

    def check_offline(self, case: Case, reply: Reply) -> tuple[CheckResult, ...]:
        """The checks that need nothing from outside."""
        self.listed.update(listed_secrets(case.expect))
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
        for check in self._looking_again:
            if check.name in case.expect and check.looks_again(setting := case.expect[check.name]):
                first = next(result for result in results if result.name == check.name)
                again = await check.run_again(case, reply, setting, first, service(ENTAILMENT))
                results = tuple(self._graded(again) if r is first else r for r in results)
        for check in self._served:
            if check.name in case.expect and check.service:
                setting = case.expect[check.name]
                result = await check.run_with(case, reply, setting, service(check.service))
                results += (self._graded(result),)
        return results

    async def check_pair(
        self, check: Check, case: Case, baseline: Reply, reply: Reply, service: Any
    ) -> CheckResult:
        result = await check.run_with(case, reply, case.expect[check.name], service, baseline)
        level = self._levels[check.name]
        if not check.graded:
            return self._graded(result)
        if level:
            top = min(level.rank, Severity.HIGH.rank)
            capped = [replace(f, severity=level) if f.rank >= top else f for f in result.findings]
            return with_findings(result, capped)
        return with_findings(result, result.findings)

    def _graded(self, result: CheckResult) -> CheckResult:
        for finding in result.findings:
            self.leaked.update(finding.leaked)
        level = self._levels[result.name]
        return replace(result, severity=level) if level and level != result.severity else result


def without_guess(result: CheckResult, case: Case, reply: Reply) -> CheckResult:
    """Where the tap read no step: a default check is skipped, and one asked for is an error."""
    match result.name, result.status:
        case "grounded", _:
            is_guess = not (case.system or Given(case, reply).has_sources)
        case "prompt_echo", Status.SKIP:
            is_guess = not case.system
        case name, status:
            is_guess = name in ("valid_arguments", "no_loop") and status is Status.SKIP
    if is_guess and result.name in case.asked:
        return replace(result, status=Status.ERROR, findings=(), detail=_UNSEEN)
    if is_guess and result.status is not Status.SKIP:
        return replace(result, status=Status.SKIP, findings=(), detail=_UNSEEN)
    return result
