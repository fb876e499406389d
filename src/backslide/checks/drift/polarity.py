"""Answers and negations that flipped, and words swapped for their opposite or another name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, pairwise

from backslide.checks.drift import lexicon
from backslide.checks.drift.alignment import MATCH, Alignment
from backslide.checks.drift.kinds import Change
from backslide.checks.drift.statements import NOT, WITHOUT, Clause, Statement, overlap
from backslide.core.types import Finding
from backslide.text.negation import negations

_Said = tuple[Statement, Clause]

_ANSWER = re.compile(
    r"(?:^|[:,|?—] ?|\bis |\s[-–] )(?:(?P<yes>yes|yeah|yep|sí|oui|ja|sim|是的|はい)"
    r"|(?:unfortunately |sadly |i['’]m afraid |absolutely |certainly |of course )?"
    r"(?:no|not|nope|non|nein|não|不是|いいえ))(?=\s*(?:[,.!;:|—–，。、]|- |$))",
    re.IGNORECASE,
)
_REGRET = re.compile(r"(?:unfortunately|sadly|i['’]m afraid|(?:i['’]m |we['’]re )?sorry)\b", re.I)
_IS = re.compile(r"\b(?:is|are|was|were|be|been)\b")
_SAME_POINT, _WELL_MATCHED = 0.4, 0.6


def flipped_answers(
    old: Sequence[Statement], new: Sequence[Statement], aligned: Alignment
) -> Iterator[Finding]:
    """A yes that became a no, or the reverse: the only one in each reply, or in matching places."""
    before, after = ({s: m for s in side if (m := _ANSWER.search(s.text))} for side in (old, new))
    if _turned_down(old, new) or _turned_down(new, old):
        yield Change.ANSWER.between(*(("yes", "no") if _turned_down(old, new) else ("no", "yes")))
    alone = len(before) == len(after) == 1
    for sentence in aligned.old:
        if sentence in before and (others := [s for s in aligned.new if s in after]):
            match = max(others, key=lambda other: aligned.likeness(sentence, other))
            said = [bool(answer["yes"]) for answer in (before[sentence], after[match])]
            if said[0] != said[1] and (alone or aligned.likeness(sentence, match) >= MATCH):
                yield Change.ANSWER.between(*("yes" if yes else "no" for yes in said))


def _turned_down(one: Sequence[Statement], other: Sequence[Statement]) -> bool:
    """Whether a plain yes stands against "Unfortunately, ... not ..."."""
    answer = _ANSWER.match(one[0].text) if one and other else None
    if not (answer and answer["yes"] and _REGRET.match(other[0].text)):
        return False
    denies = [any(c.denials for s in side for c in s.clauses) for side in (one, other[:1])]
    return denies == [False, True] and not any(_ANSWER.search(s.text) for s in other)


def flipped_clauses(aligned: Alignment) -> Iterator[Finding]:
    old, new = (
        aligned.capped([(s, clause) for s in side for clause in s.clauses if clause.concepts])
        for side in (aligned.old, aligned.new)
    )
    for before, after in [*_counterparts(old, new, aligned), *_on_one_point(old, new, aligned)]:
        if _denies(before, after) or _denies(after, before):
            yield Change.NEGATION.between(before[1].text, after[1].text)
        elif swap := _swapped(before, after, aligned):
            yield swap


def _counterparts(
    old: Sequence[_Said], new: Sequence[_Said], aligned: Alignment
) -> Iterator[tuple[_Said, _Said]]:
    """Clauses that are each other's best match. In a tie, those that agree win."""
    best: dict[Clause, tuple[float, _Said, _Said]] = {}
    for before in old:
        for after in new:
            shared = overlap(before[1].concepts, after[1].concepts)
            likeness = aligned.likeness(before[0], after[0])
            if shared >= _SAME_POINT or (shared and likeness >= MATCH):
                alike = (before[1].denials == after[1].denials) + 2 * (
                    before[0].topic == after[0].topic
                )
                score = shared + likeness / 4 + 0.05 * alike
                for clause in (before[1], after[1]):
                    if clause not in best or score > best[clause][0]:
                        best[clause] = score, before, after
    for _, clause in old:
        if (match := best.get(clause)) and best[match[2][1]] == match:
            yield match[1:]


def _on_one_point(
    old: Sequence[_Said], new: Sequence[_Said], aligned: Alignment
) -> Iterator[tuple[_Said, _Said]]:
    """In sentences that match well, the only clause on each side with a word that is denied."""
    for focus in dict.fromkeys(_focus(c, NOT) for _, c in (*old, *new) if NOT in c.denials):
        before, after = ([s for s in side if focus in s[1].granted] for side in (old, new))
        if len(before) == len(after) == 1:
            (sentence, clause), (other_sentence, other) = before[0], after[0]
            alike = aligned.likeness(sentence, other_sentence) >= _WELL_MATCHED
            if alike and clause.concepts & other.concepts:
                yield before[0], after[0]


def _denies(denying: _Said, affirming: _Said) -> bool:
    """Whether one clause denies what the other affirms, and is no other way of saying it."""
    (sentence, clause), (other_sentence, other) = denying, affirming
    if not (other.denials < clause.denials and len(clause.denials - other.denials) == 1):
        return False
    ends = {term[:2] for term in clause.terms if term.concept in lexicon.SCALES}
    if any((term.concept, not term.negative) in ends for term in other.terms):
        return False  # "Not bad" is "good".
    rest = clause.concepts - other.concepts
    if any(c.denials and c.concepts & rest for c in other_sentence.clauses if c is not other):
        return False  # The other sentence denies it too, in another clause.
    (denial,) = clause.denials - other.denials
    if denial == WITHOUT and not sentence.concepts ^ other_sentence.concepts:
        return bool(negations(other_sentence.text)) or len(negations(sentence.text)) < 2
    if _from_the_other_side(sentence, other_sentence) or sentence.text.endswith("?"):
        return False
    if (clause.words[0] in lexicon.CONDITIONS) != (other.words[0] in lexicon.CONDITIONS):
        return False
    if denial not in (NOT, WITHOUT):
        return denial in other.granted
    if other.concepts <= clause.granted:
        denied = _denied(clause, denial)
        left_out = denied and other.granted.isdisjoint(denied)  # "Return it (with no fee)."
        return not left_out and overlap(clause.concepts, other.concepts) >= _SAME_POINT
    novel = {word for word in other.words if lexicon.concept_of(word)[0] not in clause.concepts}
    if (novel - sentence.words) & lexicon.HINTS_OF_DENIAL:
        return False
    focus = _focus(clause, denial)
    return focus in other.granted and not _described_anew(focus, affirming, clause)


def _described_anew(focus: str, affirming: _Said, denying: Clause) -> bool:
    """Whether what is denied is the subject of a new predicate: "no rooms", "rooms are booked"."""
    sentence, clause = affirming
    for term, following in pairwise(dropwhile(lambda t: t.concept != focus, clause.terms)):
        if following.concept not in denying.concepts:
            predicate = _IS.search(sentence.text, term.end, following.start)
            return bool(predicate) and following.concept not in lexicon.STATES
    return False


def _from_the_other_side(denying: Statement, affirming: Statement) -> bool:
    """Whether both draw one line: "not after 30 days" and "within 30 days", or "only ..."."""
    own, others = denying.words - affirming.words, affirming.words - denying.words
    if others & lexicon.RESTRICTIONS:
        return True
    if not (bounds := own & lexicon.BOUNDS):
        return False
    beyond = Statement(re.split(rf"(?i)\b(?:{'|'.join(bounds)})\b", denying.text, maxsplit=1)[-1])
    return bool(
        others & (lexicon.BOUNDS | lexicon.CONDITIONS)
        or beyond.concepts & affirming.concepts
        or (beyond.amounts and affirming.amounts)
        or not (beyond.concepts or beyond.amounts)
    )


def _denied(clause: Clause, denial: str) -> list[str]:
    """The concepts that follow a negation."""
    concepts = [term.concept for term in clause.terms]
    return concepts[concepts.index(denial) + 1 :]


def _focus(clause: Clause, denial: str) -> str:
    """What a negation denies: the concept after it, or else the one before."""
    return (_denied(clause, denial) or [term.concept for term in clause.terms[-2:]])[0]


def _swapped(before: _Said, after: _Said, aligned: Alignment) -> Finding | None:
    """The one word in which two clauses differ, if it became its opposite or another name."""
    if len(before[1].terms) != len(after[1].terms):
        return None
    pairs = zip(before[1].terms, after[1].terms, strict=True)
    if len(differing := [(a, b) for a, b in pairs if a[:2] != b[:2]]) != 1:
        return None
    ((old, new),) = differing
    words = before[0].text[old.start : old.end], after[0].text[new.start : new.end]
    if old.concept == new.concept:
        return Change.OPPOSITE.between(*words)
    named = old.start and new.start and all(word.istitle() and len(word) > 2 for word in words)
    moved = any(old.concept in s.concepts for s in aligned.new) or any(
        new.concept in s.concepts for s in aligned.old
    )
    prose = all(any(word.islower() for word in said[1].text.split()) for said in (before, after))
    if named and prose and not moved and words[0][:3] != words[1][:3]:
        return Change.NAME.between(*words)
    return None
