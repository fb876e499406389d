"""How far one reply has moved from another."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from backslide.checks.drift.models import Embedder, Meaning
from backslide.checks.drift.parts import Parts
from backslide.checks.drift.kinds import Change, placed
from backslide.checks.drift.settings import Sensitivity, Thresholds
from backslide.checks.drift.statements import substance
from backslide.checks.drift.structure import Walk
from backslide.checks.registry import Scored
from backslide.core.grades import Severity
from backslide.core.types import Finding, Reply

_HIGH = Severity.HIGH
_EXCLAMATION = re.compile(r"[!！](?![=\[])")
_MORE_EXCLAMATIONS, _NOTICEABLE_CHARACTERS = 2, 80


async def measure(before: Reply, after: Reply, own: Sensitivity, meaning: Meaning) -> Scored:
    """The score is the similarity. Each finding's cause is its kind, and the gravest is first."""
    if before.said == after.said:
        return Scored(1.0)
    embedder, bands = meaning.embedder, own.thresholds(meaning.settings.thresholds())
    ignored = own.endings | meaning.settings.endings
    old, new = Parts.of(before, ignored), Parts.of(after, ignored)
    similarity = await embedder.similarity(old.text, new.text)
    walk = Walk(meaning)
    await walk.replies(old, new)
    findings = [*walk.findings, *_changed_manner(old, new)]
    if walk.reworded:
        findings += await _banded(embedder, bands, "", old.text, new.text)
    for path, was, now, span in walk.passages:
        # The fields that stayed as they were must not hide one that now says something else.
        found = await _banded(embedder, {_HIGH: bands[_HIGH]}, f"{path}: ", was, now)
        findings += [placed(finding, span) for finding in found]
    distinct: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda finding: -finding.rank):
        distinct.setdefault(finding.message, finding)
    return Scored(similarity, list(distinct.values()))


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
