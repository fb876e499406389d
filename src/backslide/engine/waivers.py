"""Applies waivers (to users, exceptions): each clears only the findings that were reviewed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from backslide.checks.refusal import BY_WORDING
from backslide.checks.registry import all_checks
from backslide.core.grades import Severity
from backslide.core.types import Case, CheckResult, Finding
from backslide.engine.engine import Engine
from backslide.engine.probe import gravest, is_covered
from backslide.suite.waivers import Waiver, WaiverFile


def as_reviewed(check: str, finding: Finding) -> str:
    """What an exception records: the message or, as a judge's wording varies, the criterion."""
    judged = check in all_checks() and all_checks()[check].judged
    return (finding.cause or check) if judged else finding.message


def _accepts(item: Waiver, finding: Finding, seen: str) -> bool:
    """A case that was seen to refuse may do so in other words."""
    if item.cases and finding.cause == BY_WORDING:
        return finding.message.partition('"')[0] == seen.partition('"')[0]
    return is_covered(item.check, finding, seen)


class Waivers:
    """The suite's waivers, and the use that one command makes of them."""

    def __init__(self, engine: Engine) -> None:
        self.file, self._engine = WaiverFile(engine.suite), engine
        self.used: set[str] = set()
        """The hashes of those that cleared something."""
        self._by_scope: dict[tuple[str, str, bool], list[Waiver]] = defaultdict(list)
        self.habits = {name for i in self.file.items if not i.expired for name in i.habits}
        for item in self.file.items:
            for name in item.cases or [item.category or ""]:
                self._by_scope[item.check, name, bool(item.cases)].append(item)

    def naming(self, case: Case, result: CheckResult) -> list[Waiver]:
        """The waivers for this case and check, expired or not. A habit's can cover every case."""
        scopes = (case.id, True), (case.category, False), ("", False)
        items = (item for scope in scopes for item in self._by_scope.get((result.name, *scope), ()))
        return [item for item in items if bool(item.habits) == (result.cause == "habit")]

    def in_force(self, case: Case, result: CheckResult) -> list[Waiver]:
        """The unexpired waivers for this failure. A critical failure has none."""
        is_critical = result.severity is Severity.CRITICAL
        return [item for item in self.naming(case, result) if not (item.expired or is_critical)]

    def covering(self, items: Iterable[Waiver], finding: Finding) -> Waiver | None:
        """The first waiver that covers a finding. `is_as_reviewed` tests similarity separately."""
        for item in items:
            if (reviewed := item.habits or item.findings) is None or finding.cause == "similarity":
                return item
            message = self._engine.redactor().text(as_reviewed(item.check, finding))
            masked = replace(finding, message=message)
            if any(_accepts(item, masked, seen) for seen in reviewed):
                return item
        return None

    def clearing(self, items: Sequence[Waiver], result: CheckResult) -> str:
        """Who accepted a failure and why, or "" unless the waivers cover its gravest findings."""
        grave = gravest(result.findings, self._engine.suite.settings.gate.level)
        by = [item for finding in grave if (item := self.covering(items, finding))]
        self.used.update(item.hash for item in by)
        words = (f"Accepted by {item.owner} until {item.expires}: {item.reason}" for item in by)
        return " ".join(dict.fromkeys(words)) if len(by) == len(grave) else ""

    def has_lapsed(self, case: Case, result: CheckResult) -> bool:
        """Whether some of a failure was accepted only until a day that has passed."""
        named, in_force = self.naming(case, result), self.in_force(case, result)
        return any(item.expired for item in named) and any(
            self.covering(named, finding) and not self.covering(in_force, finding)
            for finding in result.findings
        )

    def why_not(self, case: Case, result: CheckResult) -> str:
        """Why the exceptions for a case and check leave this failure standing."""
        if not (named := self.naming(case, result)):
            return ""
        if result.severity is Severity.CRITICAL:
            return "No exception clears a critical finding."
        if self.has_lapsed(case, result):
            return f"Its exception expired on {max(i.expires for i in named if i.expired)}."
        return "Its exception is for a different change."
