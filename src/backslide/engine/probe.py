"""The one question: is this reply worse, by this check, than what was seen before?"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from backslide.checks.registry import Check
from backslide.core.grades import Severity, Status
from backslide.core.policy import gates
from backslide.core.types import CheckResult, Finding
from backslide.engine.checker import with_findings
from backslide.engine.engine import Engine
from backslide.engine.outcome import Outcome

_AMOUNT = re.compile(r"(?<!turn )\b(\d+(?:,\d{3})*(?:\.\d+)?)")
_LEEWAY = 1.5
"""A reply that is too long is the same failure at 12 words and at 18, and another at 19."""


class Probe:
    """Asks any outcome of one case. The reference is the baseline's screening draw.

    A probe is fixed before new pairs are drawn and asks both sides alike, so a bet on it is fair.
    With `counts` it sees only the findings that this accepts, so that others cannot drown them.
    """

    def __init__(
        self,
        engine: Engine,
        check: Check,
        reference: Outcome,
        counts: Callable[[Finding], bool] | None = None,
    ) -> None:
        self.check, self.reference = check, reference
        self._engine, self._counts = engine, counts
        self._level = engine.suite.settings.gate.level
        self._paired: dict[object, CheckResult] = {}

    def narrowed(self, counts: Callable[[Finding], bool]) -> Probe:
        """A copy of this probe that sees only the findings for which `counts` is true."""
        own = self._counts or counts
        return Probe(self._engine, self.check, self.reference, lambda f: own(f) and counts(f))

    @property
    def old_failure(self) -> CheckResult | None:
        """The reference's own result, if that is a failure that gates."""
        known = self.reference.result(self.check.name)
        return known if known and gates(known, self._level) else None

    async def read(self, outcome: Outcome) -> CheckResult | None:
        """The check's own result on an outcome, or None where there is no reply to check."""
        if not self.check.paired:
            result = self._skip_as_failure(outcome.result(self.check.name))
            return result and self._counted(result)
        old, new = self.reference.reply, outcome.reply
        if not (old and new):
            return None
        n = outcome.draw if self.check.judged else 0  # A judge is asked anew for each draw.
        if (key := (new.said, n)) not in self._paired:
            result = await self._engine.check_pair(self.check, self.reference.case, old, new, n=n)
            self._paired[key] = self._counted(result)
        return self._paired[key]

    async def fails(self, outcome: Outcome) -> bool | None:
        """Whether it has a gating failure that the reference has not. None is unknown.

        One finding in place of another of its kind counts only for a probe that is narrowed to it.
        Otherwise a model that invents another figure each time would fail on both sides alike.
        """
        result = await self.read(outcome)
        if result is None or result.status is Status.ERROR:
            return None
        if not gates(result, self._level):
            return False
        if (known := self.old_failure) is None or self.new_kinds(result):
            return True
        old, new = (
            {f.message for f in gravest(one.findings, self._level)} for one in (known, result)
        )
        counted = len(new) > len(old) or self._counts or is_size_limit(self.check.name)
        return bool(counted and self.new_findings(result))

    def new_kinds(self, result: CheckResult) -> set[tuple[int, str]]:
        """The kinds of finding that gate in a result, and not in the reference."""
        known = gravest(self.old_failure.findings, self._level) if self.old_failure else ()
        return set(map(kind_of, gravest(result.findings, self._level))) - set(map(kind_of, known))

    def new_findings(self, result: CheckResult) -> list[Finding]:
        """The findings that gate in a result, and that say what none of the reference's does."""
        if self.check.judged or self.check.decisive:  # Other words do not make another failure.
            return []
        known = self.old_failure.findings if self.old_failure else ()
        mask = self._engine.redactor().text  # A stored run's messages were masked.
        return [
            finding
            for finding in gravest(result.findings, self._level)
            if not any(is_covered(result.name, finding, old.message) for old in known)
            if not any(mask(finding.message) == old.message for old in known)
        ]

    def _counted(self, result: CheckResult) -> CheckResult:
        if not (self._counts and result.findings):
            return result
        findings = tuple(filter(self._counts, result.findings))
        if self.check.graded or not findings:
            return with_findings(result, findings)
        return (
            result if findings == result.findings else replace(result, findings=findings, detail="")
        )

    def _skip_as_failure(self, result: CheckResult | None) -> CheckResult | None:
        """If the user set a check and the reference passed it, a skip is a failure."""
        if not result or result.status is not Status.SKIP:
            return result
        known = self.reference.result(self.check.name)
        if self.check.default or self.check.may_skip or not known or known.status != Status.PASS:
            return result
        lost = Finding(f"no longer checked: {result.detail}", cause="no longer checked")
        return replace(result, status=Status.FAIL, findings=(lost,), detail="")


def gravest(findings: Sequence[Finding], level: Severity) -> list[Finding]:
    """The findings that gate by themselves or, if none does, the nearest to it."""
    least = min(level.rank, max((finding.rank for finding in findings), default=0))
    return [finding for finding in findings if finding.rank >= least]


def kind_of(finding: Finding) -> tuple[int, str]:
    """The same cause in another turn of a conversation is another failure."""
    turn = re.match(r"turn (\d+): ", finding.message)
    return int(turn[1]) if turn else 0, finding.cause


def is_size_limit(check: str) -> bool:
    """Whether a check limits a reply's size, and says nothing of what it holds."""
    return check.startswith(("min_", "max_"))


def is_covered(check: str, finding: Finding, seen: str) -> bool:
    """Whether a finding repeats the message `seen`. A size may be worse by up to `_LEEWAY`.

    The exceptions file holds only messages, so the sizes are read from those.
    """
    if not (is_size_limit(check) or finding.cause in ("length", "exclamations")):
        return finding.message == seen
    (words, amounts), (seen_words, seen_amounts) = _split(finding.message), _split(seen)
    return words == seen_words and all(
        (now <= then * _LEEWAY or check.startswith("min_"))
        and (now >= then / _LEEWAY or check.startswith("max_"))
        for now, then in zip(amounts, seen_amounts, strict=True)
    )


def _split(message: str) -> tuple[list[str], list[float]]:
    """The text around a message's amounts, without plurals, and those amounts."""
    parts = _AMOUNT.split(message.replace("s;", ";"))
    return parts[::2], [float(amount.replace(",", "")) for amount in parts[1::2]]
