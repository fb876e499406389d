"""How far one reply has moved from another."""

from __future__ import annotations

from dataclasses import dataclass

from backslide.analysis.policy import gates
from backslide.core.grades import Mode, Severity, Status
from backslide.core.redact import Redactor
from backslide.core.types import Case, CheckResult, Finding
from backslide.engine.engine import Engine
from backslide.suite.load import Suite

DRIFT = "drift"


@dataclass(frozen=True, slots=True)
class Drift:
    """Each finding's `cause` is its kind of drift. The gravest comes first."""

    similarity: float = 1.0
    findings: tuple[Finding, ...] = ()

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(finding.cause for finding in self.findings))

    @property
    def severity(self) -> Severity | None:
        """None where the replies do not differ in a way that counts."""
        return self.findings[0].severity if self.findings else None

    @property
    def reason(self) -> str:
        return self.result.reason

    @property
    def result(self) -> CheckResult:
        status = Status.FAIL if self.findings else Status.PASS
        return CheckResult(DRIFT, Mode.DRIFT, status, self.severity or Severity.HIGH, self.findings)

    def gates(self, level: Severity) -> bool:
        return gates(self.result, level)


def drift_applies(suite: Suite, case: Case) -> bool:
    """False where the suite, the case or `--mode` turns drift off."""
    return suite.settings.drift.enabled and Mode.DRIFT in suite.modes and DRIFT in case.expect


async def agrees(engine: Engine, reference: str, text: str, case: Case | None = None) -> bool:
    """Whether a reply has no drift from the reference that would gate."""
    drift = await drift_between(engine, reference, text, case)
    return not drift.gates(engine.suite.settings.gate.level)


async def drift_between(
    engine: Engine,
    old_text: str,
    new_text: str,
    case: Case | None = None,
    redactor: Redactor | None = None,
) -> Drift:
    """Give a reply with tool calls as `entries.transcript` writes it, and `case` for its own bands.

    Raises EndpointError, with a message for the user, if the embedder fails.
    """
    if old_text == new_text:
        return Drift()
    old, new = map((redactor or engine.redactor()).text, (old_text, new_text))
    bands = engine.suite.settings.drift.thresholds()
    if case and DRIFT in case.expect:
        bands = case.expect[DRIFT].thresholds(bands)
    similarity = await engine.service("embedder").similarity(old, new)
    for severity, below in bands.items():
        if max(similarity, 0) < below:
            message = f"similarity {similarity:.2f}, below {below:g}"
            return Drift(similarity, (Finding(message, cause="similarity", severity=severity),))
    return Drift(similarity)
