"""How far one reply has moved from another."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from backslide.checks.registry import Scored
from backslide.core.grades import Severity
from backslide.core.types import Finding, Reply
from backslide.drift.alignment import shared_words
from backslide.drift.contradictions import agreement
from backslide.drift.kinds import Drift, differing, in_field, placed
from backslide.drift.parts import Parts
from backslide.drift.reader import Reader
from backslide.drift.settings import Focus
from backslide.drift.structure import Walk
from backslide.suite.sections.drift import Sensitivity, Thresholds
from backslide.text.statements import substance

_EXCLAMATION = re.compile(r"[!！](?![=\[])")
_LONG, _ONE_TOPIC = 500, 2 / 3
"""Texts of so many characters that share so much of their words are not worth embedding."""
_MORE_EXCLAMATIONS, _NOTICEABLE_CHARACTERS = 2, 80


async def measure(before: Reply, after: Reply, own: Sensitivity, reader: Reader) -> Scored:
    """The score is the similarity. Each finding's cause is its kind, and the gravest is first."""
    if before.said == after.said:
        return Scored(1.0)
    focus = Focus.model_construct(None, **{"scored": True} | dict(own))
    if (key := (before.said, after.said, focus)) not in reader.measured:
        reader.measured[key] = await _measure(before, after, focus, reader)
    return reader.measured[key]


async def _measure(before: Reply, after: Reply, focus: Focus, reader: Reader) -> Scored:
    ignored = focus.endings | reader.settings.endings
    old, new = (Parts.of(reply, ignored, focus.blind) for reply in (before, after))
    walk = Walk(reader, focus)
    await walk.replies(old, new)
    findings = [*walk.findings, *_changed_manner(old.text, new.text)]
    bands = focus.thresholds(reader.settings.thresholds())
    exact = any(band for settings in (focus, reader.settings) for _, band in settings.bands)
    wholes = [("", old.text, new.text, None)] if walk.reworded else []
    for path, was, now, node in (*wholes, *walk.passages):
        if focus.only is None or (path, Drift.SIMILARITY, "") in focus.only:
            # The fields that stayed as they were must not hide one that now says something else.
            own = {Severity.HIGH: bands[Severity.HIGH]} if path else bands
            if found := await _dissimilar(reader, own, was, now, exact=exact):
                findings.append(in_field(path, placed(found, node.span() if node else None)))
    distinct: dict[str, Finding] = {}
    changed = differing(before.transcript, after.transcript)
    for finding in sorted(findings, key=lambda finding: -finding.rank):
        if focus.only is None or finding.subject in focus.only:
            marked = placed(finding, changed) if finding.start is None else finding
            distinct.setdefault(
                marked.message, replace(marked, call=new.call_at(marked.start or 0))
            )
    similarity = await reader.embedder.similarity(old.text, new.text) if focus.scored else None
    return Scored(similarity, list(distinct.values()))


async def _dissimilar(
    reader: Reader, bands: Thresholds, old: str, new: str, *, exact: bool
) -> Finding | None:
    """A finding for a low similarity. Unless `exact`, replies that agree are let off."""
    if not exact and min(len(old), len(new)) > _LONG and shared_words(old, new) > _ONE_TOPIC:
        return None
    similarity = max(0, await reader.embedder.similarity(old, new))
    if similarity >= max(bands.values()):
        return None
    # An added pleasantry can halve the similarity of a short reply, and changes nothing.
    old, new = substance(old), substance(new)
    best = max(similarity, await reader.embedder.similarity(old, new))
    if not (band := next((band for band, below in bands.items() if best < below), None)):
        return None
    message = f"similarity {round(10_000 * similarity) // 100 / 100:.2f}, below {bands[band]:g}"
    if exact or not (agreed := await agreement(old, new, reader)):
        return Drift.SIMILARITY.found(message, band)
    severity, why = agreed
    return Drift.SIMILARITY.found(f"{message}, but {why}", severity) if severity else None


def _changed_manner(old: str, new: str) -> Iterator[Finding]:
    before, after = len(substance(old)), len(substance(new))
    if abs(after - before) > max(min(before, after), _NOTICEABLE_CHARACTERS):
        yield Drift.LENGTH.found(f"length: {len(old):,} -> {len(new):,} characters")
    before, after = (len(_EXCLAMATION.findall(text)) for text in (old, new))
    if after - before > _MORE_EXCLAMATIONS:
        yield Drift.EXCLAMATIONS.found(f"exclamation marks: {before} -> {after}")
