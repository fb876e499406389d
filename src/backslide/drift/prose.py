"""Compares two passages of prose, sentence by sentence: their answers, figures and claims."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from backslide.core.types import Finding
from backslide.drift.alignment import MATCH, MOST_COMPARED, Alignment, TooMuch
from backslide.drift.contradictions import contradictions
from backslide.drift.kinds import Drift, placed
from backslide.drift.reader import Reader
from backslide.text.amounts import Amount
from backslide.text.content import split_code
from backslide.text.sentences import Span
from backslide.text.statements import Statement, overlap, statements
from backslide.text.words import excerpt

_TOKEN = re.compile(r"\w+|\S")
_OF_SENTENCES = {Drift.ANSWER, Drift.FIGURE, Drift.CONTRADICTION, Drift.DROPPED, Drift.ADDED}
_ANSWER = re.compile(
    r"(?:^|[:,|?—] ?|\bis |\s[-–] )(?P<said>(?P<yes>yes|yeah|yep|sí|oui|ja|sim|是的|はい)"
    r"|(?:unfortunately |sadly |i['’]m afraid |absolutely |certainly |of course )?"
    r"(?:no|not|nope|non|nein|não|不是|いいえ))(?=\s*(?:[,.!;:|—–，。、]|- |$))",
    re.IGNORECASE,
)

_MARKUP = r"(?:[\s*_:$\"'{]|\\[(\[]|\\[a-z]+\{|(?i:option|choice)\b)*+"
_OPTION = r"(?P<option>\([A-Za-z]\)|[B-HJ](?![\w'’+#-]|\.\w)|[AI](?![\w'’-]|\.\w| [a-z]))"
_CHOSEN = [
    re.compile(pattern)
    for pattern in (
        rf"(?i:\b(?:answer|option|choice)\b(?:[^.:\n]{{0,40}}?\b(?:is|be)\b|[*\s]*:)){_MARKUP}{_OPTION}",
        rf"(?i:\b(?:choose|pick|select|go with)\b){_MARKUP}{_OPTION}",
        rf"(?<![\w\\]){_OPTION}[*\s]+is (?:the )?(?:correct|right|best|answer)\b",
        rf"\\boxed\{{{_MARKUP}{_OPTION}",
    )
]
_OPENS_WITH = re.compile(r"[\s*]*(?P<option>\([A-J]\)|[A-J](?=[).:]))")
_LISTS_OPTIONS = re.compile(r"^[\s*-]*(?:\([A-J]\)|[A-J][).:])", re.MULTILINE)
_BETWEEN_LISTED = re.compile(r"\s*,?\s*(?:and|or)?\s*")
_SAME_ROLE, _CLEARLY_BETTER, _NEAREST = 0.6, 0.2, 8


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
    findings += _changed_answers(old_prose, new_prose, aligned)
    findings += _changed_figures(aligned, old, new)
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


def _changed_answers(old: str, new: str, aligned: Alignment) -> Iterator[Finding]:
    """A yes or no counts if it is the only one in each reply, or stands in matching places."""
    before, after = (
        {said: answer for said in side if (answer := _ANSWER.search(said.text))}
        for side in (aligned.old, aligned.new)
    )
    alone = all(sum(bool(_ANSWER.search(s.text)) for s in statements(t)) == 1 for t in (old, new))
    for sentence in before if after else ():
        match = max(after, key=lambda other: aligned.likeness[sentence, other])
        was, now = ("yes" if answer["yes"] else "no" for answer in (before[sentence], after[match]))
        if was != now and (alone or aligned.likeness[sentence, match] >= MATCH):
            finding = Drift.ANSWER.between(was, now, sentence.text)
            yield placed(finding, match.span(*after[match].span("said")))
    one, other = _chosen(old), _chosen(new)
    if one and other and one["option"].strip("()").upper() != other["option"].strip("()").upper():
        yield placed(Drift.ANSWER.between(one["option"], other["option"]), other.span("option"))


def _chosen(text: str) -> re.Match[str] | None:
    """The last option that a reply settles on, or else the one that it opens with."""
    if found := [match for pattern in _CHOSEN for match in pattern.finditer(text)]:
        return max(found, key=lambda match: match.start("option"))
    return _OPENS_WITH.match(text) if len(_LISTS_OPTIONS.findall(text)) == 1 else None


@dataclass(frozen=True, slots=True, eq=False)
class _Figure:
    amount: Amount
    sentence: Statement
    span: Span
    role: frozenset[str]
    """What the amount is said of: the concepts of its phrase, and the word before it."""


def _changed_figures(
    aligned: Alignment, whole_old: Sequence[Statement], whole_new: Sequence[Statement]
) -> Iterator[Finding]:
    """An amount has changed if a rival took its place.

    Where both are still somewhere in the other reply, as when two prices are swapped, the rival
    must fit its role clearly better than they do.
    """
    old, new = (list(_figures_in(side)) for side in (aligned.old, aligned.new))
    if max(len(old), len(new)) > MOST_COMPARED:
        raise TooMuch
    kept: dict[_Figure, float] = {}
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
    changed: dict[_Figure, _Figure] = {}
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


def _figures_in(side: Sequence[Statement]) -> Iterator[_Figure]:
    for sentence in side:
        starts = [phrase.start for phrase in sentence.phrases]
        role: frozenset[str] = frozenset()
        end = 0
        for amount in sentence.amounts:
            if not (end and _BETWEEN_LISTED.fullmatch(sentence.text, end, amount.start)):
                terms = sentence.phrases[bisect_right(starts, amount.start) - 1].terms
                at = bisect_right(terms, amount.start, key=lambda term: term.start)
                near = terms[max(at - _NEAREST, 0) : at + _NEAREST]
                role = frozenset([*(t.concept for t in near), sentence.word_before(amount.start)])
                role |= sentence.topic
            end = amount.end
            yield _Figure(amount, sentence, sentence.span(amount.start, end), role)
