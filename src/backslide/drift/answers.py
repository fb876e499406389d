"""Answers that changed: a yes that became a no, and another option of a multiple choice."""

from __future__ import annotations

import re
from collections.abc import Iterator

from backslide.core.types import Finding
from backslide.drift.alignment import MATCH, Alignment
from backslide.drift.kinds import Drift, placed
from backslide.text.statements import statements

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
_LISTED = re.compile(r"^[\s*-]*(?:\([A-J]\)|[A-J][).:])", re.MULTILINE)


def changed_answers(old: str, new: str, aligned: Alignment) -> Iterator[Finding]:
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
    return _OPENS_WITH.match(text) if len(_LISTED.findall(text)) == 1 else None
