"""Figures, dates and ids that changed in matching sentences."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backslide.core.types import Finding
from backslide.drift.alignment import MATCH, MOST_COMPARED, Alignment, TooMuch
from backslide.drift.kinds import Drift, placed
from backslide.text.amounts import Amount
from backslide.text.sentences import Span
from backslide.text.statements import Statement, overlap

_LISTED = re.compile(r"\s*,?\s*(?:and|or)?\s*")
_SAME_ROLE, _CLEARLY_BETTER, _NEAREST = 0.6, 0.2, 8


@dataclass(frozen=True, slots=True, eq=False)
class _Placed:
    amount: Amount
    sentence: Statement
    role: frozenset[str]
    """What the amount is said of: the concepts of its phrase, and the word before it."""

    @property
    def span(self) -> Span:
        return self.sentence.span(self.amount.start, self.amount.end)


def changed_figures(
    aligned: Alignment, whole_old: Sequence[Statement], whole_new: Sequence[Statement]
) -> Iterator[Finding]:
    """An amount has changed if a rival took its place.

    Where both are still somewhere in the other reply, as when two prices are swapped, the rival
    must fit its role clearly better than they do.
    """
    old, new = (list(_placed(side)) for side in (aligned.old, aligned.new))
    if max(len(old), len(new)) > MOST_COMPARED:
        raise TooMuch
    kept: dict[_Placed, float] = {}
    rivals = []
    for before in old:
        for after in new:
            fit = overlap(before.role, after.role)
            if before.amount.equals(after.amount):
                for one in (before, after):
                    kept[one] = max(kept.get(one, 0), fit)
                continue
            likeness = aligned.likeness[before.sentence, after.sentence]
            if max(likeness, fit) >= MATCH and before.amount.rivals(after.amount):
                rivals.append((fit + likeness, fit, before, after))
    changed: dict[_Placed, _Placed] = {}
    for _, fit, before, after in sorted(rivals, key=lambda rival: -rival[0]):
        elsewhere = [kept[one] + _CLEARLY_BETTER for one in (before, after) if one in kept]
        replaced = not elsewhere or fit >= max(_SAME_ROLE, *elsewhere)
        if replaced and before not in changed and after not in changed:
            changed |= {before: after, after: before}
    for before in filter(changed.__contains__, old):
        was, after = before.amount.said, changed[before]
        finding = Drift.FIGURE.between(was, after.amount.said, f"{was} in {before.sentence.text}")
        yield placed(finding, after.span)
    for kind, side, other in ((Drift.DROPPED, old, whole_new), (Drift.ADDED, new, whole_old)):
        alone = [p for p in side if not (p in kept or p in changed or p.amount.loose)]
        values = {a.value for said in other[:MOST_COMPARED] if alone for a in said.amounts}
        if alone := [one for one in alone if one.amount.value not in values]:
            named = [one.amount.said for one in alone[:5]]
            finding = kind.found(f"{kind}: {', '.join(named)}", of=named[0])
            yield placed(finding, alone[0].span if kind is Drift.ADDED else None)


def _placed(side: Sequence[Statement]) -> Iterator[_Placed]:
    for sentence in side:
        starts = [phrase.start for phrase in sentence.phrases]
        role: frozenset[str] = frozenset()
        end = 0
        for amount in sentence.amounts:
            if not (end and _LISTED.fullmatch(sentence.text, end, amount.start)):
                terms = sentence.phrases[bisect_right(starts, amount.start) - 1].terms
                at = bisect_right(terms, amount.start, key=lambda term: term.start)
                near = terms[max(at - _NEAREST, 0) : at + _NEAREST]
                role = frozenset([*(t.concept for t in near), sentence.word_before(amount.start)])
                role |= sentence.topic
            end = amount.end
            yield _Placed(amount, sentence, role)
