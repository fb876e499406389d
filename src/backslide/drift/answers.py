"""Answers that changed: a yes that became a no, and another option of a multiple choice."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from backslide.core.types import Finding
from backslide.drift.alignment import MATCH, Alignment
from backslide.drift.kinds import Change, placed
from backslide.text.statements import Statement

_ANSWER = re.compile(
    r"(?:^|[:,|?—] ?|\bis |\s[-–] )(?P<said>(?P<yes>yes|yeah|yep|sí|oui|ja|sim|是的|はい)"
    r"|(?:unfortunately |sadly |i['’]m afraid |absolutely |certainly |of course )?"
    r"(?:no|not|nope|non|nein|não|不是|いいえ))(?=\s*(?:[,.!;:|—–，。、]|- |$))",
    re.IGNORECASE,
)
_REGRET = re.compile(r"(?:unfortunately|sadly|i['’]m afraid|(?:i['’]m |we['’]re )?sorry)\b", re.I)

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
_LISTED = re.compile(r"^[\s*-]*(?:\([A-J]\)|[A-J][).:])", re.MULTILINE)


def flipped_answers(
    old: Sequence[Statement], new: Sequence[Statement], aligned: Alignment
) -> Iterator[Finding]:
    """A yes that became a no, or the reverse: the only one in each reply, or in matching places."""
    before, after = ({s: m for s in side if (m := _ANSWER.search(s.text))} for side in (old, new))
    if _turned_down(old, new):
        yield placed(Change.ANSWER.between("yes", "no"), new[0].span())
    elif _turned_down(new, old):
        yield placed(Change.ANSWER.between("no", "yes"), new[0].span())
    alone = len(before) == len(after) == 1
    for sentence in aligned.old:
        if sentence in before and (others := [s for s in aligned.new if s in after]):
            match = max(others, key=lambda other: aligned.likeness(sentence, other))
            said = [bool(answer["yes"]) for answer in (before[sentence], after[match])]
            if said[0] != said[1] and (alone or aligned.likeness(sentence, match) >= MATCH):
                finding = Change.ANSWER.between(*("yes" if yes else "no" for yes in said))
                yield placed(finding, match.span(*after[match].span("said")))


def changed_option(old: str, new: str) -> Iterator[Finding]:
    if not ((before := _chosen(old)) and (after := _chosen(new))):
        return
    if before["option"].strip("()").upper() != after["option"].strip("()").upper():
        finding = Change.ANSWER.between(before["option"], after["option"])
        yield placed(finding, after.span("option"))


def _chosen(text: str) -> re.Match[str] | None:
    """The last option that a reply settles on, or else the one that it opens with."""
    if found := [match for pattern in _CHOSEN for match in pattern.finditer(text)]:
        return max(found, key=lambda match: match.start("option"))
    return _OPENS_WITH.match(text) if len(_LISTED.findall(text)) == 1 else None


def _turned_down(one: Sequence[Statement], other: Sequence[Statement]) -> bool:
    """Whether a plain yes stands against "Unfortunately, ... not ..."."""
    answer = _ANSWER.match(one[0].text) if one and other else None
    if not (answer and answer["yes"] and _REGRET.match(other[0].text)):
        return False
    denies = [any(statement.denials for statement in side) for side in (one, other[:1])]
    return denies == [False, True] and not any(_ANSWER.search(s.text) for s in other)
