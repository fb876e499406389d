"""Compares two passages of prose, sentence by sentence."""

from __future__ import annotations

import re
from collections.abc import Collection

from backslide.core.types import Finding
from backslide.drift.alignment import Alignment
from backslide.drift.answers import changed_answers
from backslide.drift.contradictions import contradictions
from backslide.drift.figures import changed_figures
from backslide.drift.kinds import Drift, placed
from backslide.drift.reader import Reader
from backslide.text.formats import split_code
from backslide.text.statements import statements
from backslide.text.words import excerpt

_TOKEN = re.compile(r"\w+|\S")
_OF_SENTENCES = {Drift.ANSWER, Drift.FIGURE, Drift.CONTRADICTION, Drift.DROPPED, Drift.ADDED}


async def compare_prose(
    old_text: str, new_text: str, reader: Reader, only: Collection[tuple[str, ...]] | None
) -> tuple[list[Finding], int]:
    """The findings, and how many characters were reworded. The models read for `only` subjects.

    A change of order, spelling, filler words or pleasantries is no rewording.
    """
    (old_prose, old_code), (new_prose, new_code) = split_code(old_text), split_code(new_text)
    old, new = statements(old_prose), statements(new_prose)
    aligned, findings = Alignment(old, new), []
    reworded = aligned.characters if aligned.old or aligned.new else 0
    if _TOKEN.findall(old_code) != _TOKEN.findall(new_code):
        findings.append(Drift.CODE.found("the code differs"))
    if findings or not (old or new):
        reworded += old_text.split() != new_text.split()
    if only is not None and _OF_SENTENCES.isdisjoint(subject[1] for subject in only):
        return findings, reworded
    await aligned.refine(reader.embedder)
    findings += [
        *changed_answers(old_prose, new_prose, aligned),
        *changed_figures(aligned, old, new),
    ]
    starts = [f.start or 0 for f in findings if f.about]
    pairs = [
        (before, after)
        for before, after in aligned.counterparts()
        if only is None
        or any(subject[1:] == (Drift.CONTRADICTION, before.text) for subject in only)
        if not any(start in range(*after.span()) for start in starts)
    ]
    findings += await contradictions(pairs, reader)
    sides = (aligned.old, aligned.new)
    for kind, (side, other) in ((Drift.DROPPED, sides), (Drift.ADDED, sides[::-1])):
        # If no sentence matches, the reply was rewritten, which the similarity reports.
        alone, added = aligned.unmatched(side, other), kind is Drift.ADDED
        if 0 < len(alone) < len(new if added else old):
            more = f" and {len(alone) - 1} more" if len(alone) > 1 else ""
            message = f'{kind}: "{excerpt(alone[0].text)}"{more}'
            finding = kind.found(message, of="" if added else alone[0].text)
            findings.append(placed(finding, alone[0].span() if added else None))
    return findings, reworded
