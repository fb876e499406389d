"""How far one reply has moved from another."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from backslide.checks.registry import Scored
from backslide.core.grades import Severity
from backslide.core.types import Finding, Reply
from backslide.drift.contradictions import Agreement, agreement
from backslide.drift.kinds import Change, differing, placed
from backslide.drift.parts import Parts
from backslide.drift.reader import Reader
from backslide.drift.settings import Sensitivity, Thresholds
from backslide.drift.structure import Walk
from backslide.text.statements import substance

_HIGH = Severity.HIGH
_EXCLAMATION = re.compile(r"[!！](?![=\[])")
_MORE_EXCLAMATIONS, _NOTICEABLE_CHARACTERS = 2, 80


async def measure(before: Reply, after: Reply, own: Sensitivity, reader: Reader) -> Scored:
    """The score is the similarity. Each finding's cause is its kind, and the gravest is first."""
    if before.said == after.said:
        return Scored(1.0)
    key = before.said, after.said, own.model_dump_json(), tuple(own.leeway.items())
    if key not in reader.measured:
        reader.measured[key] = await _measure(before, after, own, reader)
    return reader.measured[key]


async def _measure(before: Reply, after: Reply, own: Sensitivity, reader: Reader) -> Scored:
    bands = own.thresholds(reader.settings.thresholds())
    chosen = any(band for settings in (own, reader.settings) for _, band in settings.bands)
    banded = partial(_banded, reader, exact=chosen)
    ignored = own.endings | reader.settings.endings
    old, new = Parts.of(before, ignored), Parts.of(after, ignored)
    similarity = await reader.embedder.similarity(old.text, new.text)
    walk = Walk(reader, own.leeway)
    await walk.replies(old, new)
    findings = [*walk.findings, *_changed_manner(old, new)]
    if walk.reworded:
        findings += await banded(bands, "", old.text, new.text)
    for path, was, now, node in walk.passages:
        # The fields that stayed as they were must not hide one that now says something else.
        found = await banded({_HIGH: bands[_HIGH]}, f"{path}: ", was, now)
        findings += [placed(finding, node.span) for finding in found]
    distinct: dict[str, Finding] = {}
    changed = differing(before.transcript, after.transcript)
    for finding in sorted(findings, key=lambda finding: -finding.rank):
        marked = placed(finding, changed) if finding.start is None else finding
        distinct.setdefault(finding.message, replace(marked, call=new.call_at(marked.start or 0)))
    return Scored(similarity, list(distinct.values()))


async def _banded(
    reader: Reader, bands: Thresholds, where: str, old: str, new: str, *, exact: bool
) -> list[Finding]:
    """Bands that the user chose are `exact`. Ours give way where the replies agree."""
    similarity = await reader.embedder.similarity(old, new)
    if not _band(similarity, bands):
        return []
    # An added pleasantry can halve the similarity of a short reply, and changes nothing.
    old, new = substance(old), substance(new)
    bare = await reader.embedder.similarity(old, new)
    if not (band := _band(max(similarity, bare), bands)):
        return []
    agreed = Agreement.NONE if exact else await agreement(old, new, reader)
    if agreed is Agreement.MUTUAL:
        return []
    shown = math.floor(round(100 * similarity, 2)) / 100
    message = f"{where}similarity {shown:.2f}, below {bands[band]:g}"
    if agreed is Agreement.ONE_WAY:
        return [Change.SIMILARITY.found(f"{message}, but {agreed.value}", Severity.LOW)]
    return [Change.SIMILARITY.found(message, band)]


def _band(similarity: float, bands: Thresholds) -> Severity | None:
    return next((band for band, below in bands.items() if max(similarity, 0) < below), None)


def _changed_manner(old: Parts, new: Parts) -> Iterator[Finding]:
    before, after = len(substance(old.text)), len(substance(new.text))
    if abs(after - before) > max(min(before, after), _NOTICEABLE_CHARACTERS):
        yield Change.LENGTH.found(f"length: {len(old.text):,} -> {len(new.text):,} characters")
    before, after = (len(_EXCLAMATION.findall(side.text)) for side in (old, new))
    if after - before > _MORE_EXCLAMATIONS:
        yield Change.EXCLAMATIONS.found(f"exclamation marks: {before} -> {after}")
