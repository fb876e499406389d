"""Sentences that now say the opposite: the entailment model decides, and a diff names the change."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from backslide.checks.drift.alignment import Alignment
from backslide.checks.drift.kinds import Change, placed
from backslide.checks.drift.models import Meaning
from backslide.checks.drift.statements import Clause, Statement
from backslide.core.types import Finding
from backslide.text.language import languages
from backslide.text.sentences import Span

Pair = tuple[Statement, Statement]

_CONTRADICTS = 0.9
_WORD = re.compile(r"\w+(?:['’]\w+)?")
_LONGEST, _AROUND = 600, 200
"""Characters of a sentence that the model is shown, and of what a longer one keeps of its context."""
_FEW_WORDS = 2


async def contradictions(aligned: Alignment, named: Sequence[Finding], meaning: Meaning) -> list[Finding]:
    """Sentences in which a change is `named` already are left alone."""
    starts = [f.start for f in named if f.about and f.start is not None]
    pairs = [
        (old, new)
        for old, new in aligned.counterparts()
        if not any(new.span()[0] <= start < new.span()[1] for start in starts)
    ]
    opposed = [pair for pair in pairs if _only_denied(*pair)]
    asked = {pair: _as_asked(*pair) for pair in pairs if pair not in opposed}
    asked = {pair: texts for pair, texts in asked.items() if texts[0] != texts[1]}
    both_ways = [way for texts in asked.values() for way in (texts, texts[::-1])]
    if (judgements := await meaning.judge(both_ways)) is None:
        opposed += [pair for pair in asked if _plainly_denied(*pair)]
    else:
        for pair, there, back in zip(asked, judgements[::2], judgements[1::2], strict=True):
            if not _in_english(*pair):
                opposed += [pair] * _plainly_denied(*pair)
            elif max(there.contradicts, back.contradicts) > _CONTRADICTS:
                opposed.append(pair)
    return [_described(*pair) for pair in pairs if pair in opposed]


def _only_denied(old: Statement, new: Statement) -> bool:
    """Whether two sentences differ in one negation and nothing else."""
    return abs(old.denials - new.denials) == 1 and old.affirmed == new.affirmed


def _plainly_denied(old: Statement, new: Statement) -> bool:
    """Where the model cannot be asked: whether a clause denies nothing but what the other said."""
    return any(
        clause.denials and clause.concepts and clause.concepts <= other.concepts
        for one, other in ((old, new), (new, old))
        if one.denials == other.denials + 1
        for clause in one.clauses
    )


def _in_english(old: Statement, new: Statement) -> bool:
    codes = languages(f"{old.text} {new.text}")
    return not codes or "en" in codes


def _as_asked(old: Statement, new: Statement) -> tuple[str, str]:
    """The model cannot count, so an amount that is the same is also spelled the same."""
    before, after = old.text, new.text
    for amount in reversed(new.amounts):
        if twin := next((a for a in old.amounts if a.equals(amount) and not a.loose), None):
            after = after[: amount.start] + twin.said + after[amount.end :]
    if max(len(before), len(after)) > _LONGEST:
        shared = next((n for n, (a, b) in enumerate(zip(before, after)) if a != b), 0)
        start = before.rfind(" ", 0, max(shared - _AROUND, 0)) + 1
        before, after = (text[start : start + _LONGEST] for text in (before, after))
    return before, after


def _described(old: Statement, new: Statement) -> Finding:
    before, after = (list(_WORD.finditer(side.text)) for side in (old, new))
    matcher = SequenceMatcher(None, *([w[0].lower() for w in side] for side in (before, after)))
    edits = [
        (_covered(before, a, b), _covered(after, c, d), tag == "replace" and max(b - a, d - c) <= _FEW_WORDS)
        for tag, a, b, c, d in matcher.get_opcodes()
        if tag != "equal"
    ] or [((0, len(old.text)), (0, len(new.text)), False)]
    if old.denials == new.denials and len(edits) == 1 and edits[0][2]:
        was, now, _ = edits[0]
        words = old.text[slice(*was)], new.text[slice(*now)]
        is_name = was[0] and all(word[0].isupper() for word in words)
        return placed((Change.NAME if is_name else Change.OPPOSITE).between(*words), new.span(*now))
    was = _clauses_around(old, edits[0][0][0], edits[-1][0][1])
    now = _clauses_around(new, edits[0][1][0], edits[-1][1][1])
    kind = Change.CONTRADICTION if old.denials == new.denials else Change.NEGATION
    return placed(kind.between(old.text[slice(*was)], new.text[slice(*now)]), new.span(*now))


def _covered(words: Sequence[re.Match[str]], first: int, last: int) -> Span:
    """The span of these words. Where there are none, that of the word beside the gap."""
    first = min(first, len(words) - 1)
    return words[first].start(), words[max(first, last - 1)].end()


def _clauses_around(sentence: Statement, start: int, end: int) -> Span:
    touched: list[Clause] = [c for c in sentence.clauses if c.start < end and start < c.end]
    return (touched[0].start, touched[-1].end) if touched else (0, len(sentence.text))
