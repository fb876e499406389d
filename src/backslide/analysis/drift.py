"""How far one reply has moved from another."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from backslide.analysis.meaning.kinds import Change
from backslide.analysis.meaning.statements import substance
from backslide.analysis.meaning.structure import Parts, Walk
from backslide.analysis.policy import gates
from backslide.checks.drift import Thresholds
from backslide.core.grades import Mode, Severity, Status
from backslide.core.redact import Redactor
from backslide.core.types import Case, CheckResult, Finding
from backslide.engine.engine import Engine
from backslide.engine.services.embedder import Embedder
from backslide.suite.load import Suite
from backslide.text.language import languages

DRIFT = "drift"
_HIGH = Severity.HIGH
_EXCLAMATION = re.compile(r"[!！](?![=\[])")
_MORE_EXCLAMATIONS, _NOTICEABLE_CHARACTERS, _CHANGES_NAMED = 2, 80, 5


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
        """The gravest changes, in words."""
        named = [finding.message for finding in self.findings if finding.severity is self.severity]
        more = [f"and {len(named) - _CHANGES_NAMED} more"] * (len(named) > _CHANGES_NAMED)
        return "; ".join(named[:_CHANGES_NAMED] + more)

    @property
    def result(self) -> CheckResult:
        status = Status.FAIL if self.findings else Status.PASS
        return CheckResult(DRIFT, Mode.DRIFT, status, self.severity or _HIGH, self.findings)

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
    old, new = (Parts.of((redactor or engine.redactor()).text(t)) for t in (old_text, new_text))
    embedder: Embedder = engine.service("embedder")
    similarity = await embedder.similarity(old.text, new.text)
    walk = Walk(embedder)
    await walk.replies(old, new)
    findings = [*walk.findings, *_changed_manner(old, new)]
    bands = bands_for(engine.suite, case)
    if walk.reworded:
        findings += await _banded(embedder, bands, "", old.text, new.text)
    for path, before, after in walk.passages:
        # The fields that stayed as they were must not hide one that now says something else.
        findings += await _banded(embedder, {_HIGH: bands[_HIGH]}, f"{path}: ", before, after)
    return Drift(similarity, _graded(findings, engine.suite.settings.severity.get(DRIFT)))


def bands_for(suite: Suite, case: Case | None = None) -> Thresholds:
    bands = suite.settings.drift.thresholds()
    return case.expect[DRIFT].thresholds(bands) if case and DRIFT in case.expect else bands


def language_notes(engine: Engine, replies: Mapping[str, str]) -> list[str]:
    """Says so if some of these replies, by case, are in a language that the embedder lacks."""
    if not replies or not (embedder := engine.service("embedder")).english_only:
        return []
    guesses = (languages(Parts.of(text).text) for text in replies.values())
    if not (foreign := Counter(codes[0] for codes in guesses if codes and "en" not in codes)):
        return []
    return [
        f"{foreign.total()} of the replies compared are in a language other than English "
        f"({', '.join(sorted(foreign))}), and the embedder {embedder.name} knows only English, "
        "so their similarity is unreliable. Name a multilingual embedder in `drift.model`."
    ]


async def _banded(
    embedder: Embedder, bands: Thresholds, where: str, old: str, new: str
) -> list[Finding]:
    similarity = await embedder.similarity(old, new)
    if not _band(similarity, bands):
        return []
    # An added pleasantry can halve the similarity of a short reply, and changes nothing.
    bare = await embedder.similarity(substance(old), substance(new))
    if not (band := _band(max(similarity, bare), bands)):
        return []
    shown = math.floor(round(100 * similarity, 2)) / 100
    return [Change.SIMILARITY.found(f"{where}similarity {shown:.2f}, below {bands[band]:g}", band)]


def _band(similarity: float, bands: Thresholds) -> Severity | None:
    return next((band for band, below in bands.items() if max(similarity, 0) < below), None)


def _changed_manner(old: Parts, new: Parts) -> Iterator[Finding]:
    before, after = len(substance(old.text)), len(substance(new.text))
    if abs(after - before) > max(min(before, after), _NOTICEABLE_CHARACTERS):
        yield Change.LENGTH.found(f"length: {len(old.text):,} -> {len(new.text):,} characters")
    before, after = (len(_EXCLAMATION.findall(side.text)) for side in (old, new))
    if after - before > _MORE_EXCLAMATIONS:
        yield Change.EXCLAMATIONS.found(f"exclamation marks: {before} -> {after}")


def _graded(findings: Iterable[Finding], own: Severity | None) -> tuple[Finding, ...]:
    """Gravest first. A suite's `own` severity stands in for high, and caps the rest."""
    ordered = sorted(dict.fromkeys(findings), key=lambda finding: -rank_of(finding))
    return tuple(
        replace(f, severity=own) if own and rank_of(f) >= min(own.rank, _HIGH.rank) else f
        for f in ordered
    )


def rank_of(finding: Finding) -> int:
    return (finding.severity or _HIGH).rank
