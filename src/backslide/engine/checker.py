"""Runs a case's checks on a reply, at the suite's severities."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from backslide.checks.given import Given
from backslide.checks.label import LABEL
from backslide.checks.registry import Check, all_checks
from backslide.core.grades import Mode, Severity, Status
from backslide.core.types import Case, CheckResult, Finding, Reply
from backslide.meaning import ENTAILMENT
from backslide.suite.load import Suite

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
        settings, every = suite.settings, all_checks()
        self.listed: set[str] = set()
        self.leaked: set[str] = set()
        self._concealing = [name for name, check in every.items() if check.conceals]
        self.note_secrets(suite.scope.expect)
        modes = suite.modes if settings.drift.enabled else suite.modes - {Mode.DRIFT}
        chosen = [check for check in every.values() if check.mode in modes]
        self.checks = {check.name: check for check in chosen if not check.paired}
        """The selected checks that read one reply."""
        self._paired = [check for check in chosen if check.paired]
        self._served = [c for c in self.checks.values() if c.service or c.second_look]
        # Choosing other modes must not unmask a leak, so these run even then.
        leakage = (check for check in every.values() if check.mode is Mode.LEAKAGE)
        self._offline = {c.name: c for c in (*self.checks.values(), *leakage) if not c.service}
        named = {LABEL, *settings.gate.by_rate, *settings.gate.min_rate}
        self.by_rate = [name for name in self.checks if name in named]
        """The selected checks that gate on their rate."""
        rated = (self.checks[name] for name in self.by_rate)
        self._labels = {c.name for c in rated if c.decisive and c.mode is Mode.ACCURACY}
        levels = settings.severity
        self._levels = {name: levels.get(name) or levels.get(c.mode) for name, c in every.items()}

    def note_secrets(self, expect: Mapping[str, Any]) -> None:
        for name in self._concealing:
            self.listed.update(expect.get(name, ()))

    def checks_of(self, case: Case) -> list[tuple[Check, Any]]:
        """The selected checks that a case sets, each with its setting."""
        return [
            (self.checks[name], one) for name, one in case.expect.items() if name in self.checks
        ]

    def paired_of(self, case: Case) -> list[Check]:
        """The selected checks that compare a case's two replies. A labelled row gets no drift."""
        labelled = any(map(case.has_check, self._labels))
        own = (check for check in self._paired if check.name in case.expect)
        return [check for check in own if not (labelled and check.mode is Mode.DRIFT)]

    def check_offline(self, case: Case, reply: Reply) -> tuple[CheckResult, ...]:
        """The checks that need nothing from outside."""
        self.note_secrets(case.expect)
        results = []
        for name, setting in case.expect.items():
            if check := self._offline.get(name):
                result = self._graded(check.run(case, reply, setting))
                if name in self.checks:
                    results.append(result)
        return tuple(results)

    async def check(
        self, case: Case, reply: Reply, service: Callable[[str], Any]
    ) -> tuple[CheckResult, ...]:
        results = self.check_offline(case, reply)
        for check in (check for check in self._served if check.name in case.expect):
            asked = case, reply, case.expect[check.name]
            if check.service:
                results += (self._graded(await check.run_with(*asked, service(check.service))),)
            elif check.looks_again(case.expect[check.name]):
                first = next(result for result in results if result.name == check.name)
                again = self._graded(await check.run_again(*asked, first, service(ENTAILMENT)))
                results = tuple(again if result is first else result for result in results)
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
