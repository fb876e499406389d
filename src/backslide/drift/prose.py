"""Compares two passages of prose."""

from __future__ import annotations

from dataclasses import dataclass

from backslide.core.types import Finding
from backslide.drift.alignment import align
from backslide.drift.answers import changed_option, flipped_answers
from backslide.drift.contradictions import contradictions
from backslide.drift.figures import changed_figures
from backslide.drift.kinds import UNREAD, Change, placed
from backslide.drift.reader import Reader
from backslide.text.statements import statements
from backslide.text.words import excerpt


@dataclass(frozen=True, slots=True)
class Difference:
    findings: tuple[Finding, ...] = ()
    reworded: bool = False
    """False where only order, spelling, filler words or pleasantries differ."""
    read: int = 0
    """The characters of the new text's sentences that had to be compared."""


async def prose_difference(old_text: str, new_text: str, reader: Reader) -> Difference:
    old, new = statements(old_text), statements(new_text)
    if not (old or new):
        return Difference(reworded=old_text.split() != new_text.split())
    aligned = await align(old, new, reader.embedder)
    findings = [
        *flipped_answers(old, new, aligned),
        *changed_option(old_text, new_text),
        *changed_figures(aligned, old, new),
    ]
    findings += await contradictions(aligned, findings, reader)
    sides = (aligned.old, aligned.new)
    for kind, (side, other) in ((Change.DROPPED, sides), (Change.ADDED, sides[::-1])):
        # Where nothing at all matches, the reply was rewritten, and similarity speaks for that.
        alone = aligned.unmatched(side, other)
        if 0 < len(alone) < len(old if kind is Change.DROPPED else new):
            more = f" and {len(alone) - 1} more" if len(alone) > 1 else ""
            finding = kind.found(f'{kind}: "{excerpt(alone[0].text)}"{more}')
            findings.append(placed(finding, alone[0].span() if kind is Change.ADDED else None))
    if aligned.cut:
        findings.append(UNREAD)
    read = sum(len(statement.text) for statement in aligned.new)
    return Difference(tuple(findings), bool(aligned.old or aligned.new), read)
