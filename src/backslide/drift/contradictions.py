"""Sentences that now say the opposite. The entailment model decides, and a diff names it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import compress, zip_longest

from backslide.checks.entailed import LIKELY, SURE
from backslide.core.grades import Severity
from backslide.core.types import Finding
from backslide.drift.kinds import Drift, placed
from backslide.drift.reader import Reader
from backslide.text.language import language_of
from backslide.text.sentences import Span
from backslide.text.statements import Clause, Statement, words_of

Texts = tuple[str, str]

_UNLIKELY = 0.1
_WORD = re.compile(r"\w+(?:['’]\w+)?")
_NOT = re.compile(r"n['’]t\b| not\b")
_LIST = re.compile(r"\b\w+(?:, \w+){1,20},? (?:and|or) \w+\b")
_LONGEST = 600
"""Characters of a text that the model reads whole."""
_AROUND = 10
_FEW_WORDS = 2


async def contradictions(
    pairs: Sequence[tuple[Statement, Statement]], reader: Reader
) -> list[Finding]:
    """Find the pairs that contradict. The model is asked only about English prose."""
    opposed = {pair for pair in pairs if _only_denied(*pair)}
    asked = {
        (old, new): _as_asked(old, new)
        for old, new in pairs
        if (old, new) not in opposed and not (old.is_formula or new.is_formula)
        if _is_english(f"{old.text} {new.text}")
    }
    contrary = await _contrary([texts for own in asked.values() for texts in own], reader)
    unread = (pair for pair in pairs if contrary is None or pair not in asked)
    opposed.update(pair for pair in unread if _plainly_denied(*pair))
    for old, new in (pair for pair, texts in asked.items() if contrary and contrary & {*texts}):
        # To deny the opposite is to say the same: "not bad", for "good".
        affirmed = _NOT.sub("", old.text), _NOT.sub("", new.text)
        if not (_denies_another_word(old.text, new.text) and await _contrary([affirmed], reader)):
            opposed.add((old, new))
    return [
        replace(_described(old, new), subject=("", Drift.CONTRADICTION, old.text))
        for old, new in pairs
        if (old, new) in opposed
    ]


async def agreement(old: str, new: str, reader: Reader) -> tuple[Severity | None, str] | None:
    """If two short texts agree despite a low similarity: the lesser severity, and why."""
    shorter, longer = sorted((len(old), len(new)))
    if not shorter or longer > _LONGEST or not _is_english(f"{old} {new}"):
        return None
    if (both := await reader.judge([(old, new), (new, old)])) is None:
        return None
    if all(judgement.follows > LIKELY for judgement in both):
        return None, "each follows from the other"
    follows = any(judgement.follows > SURE for judgement in both)
    if follows and longer < 3 * shorter and all(j.contradicts <= _UNLIKELY for j in both):
        return Severity.LOW, "one text follows from the other"
    # An embedder takes "not hard" to be far from "easy". Only a contradiction counts there.
    return (Severity.MEDIUM, "it denies another word") if _denies_another_word(old, new) else None


async def _contrary(texts: Sequence[Texts], reader: Reader) -> set[Texts] | None:
    """The pairs that contradict. Unclear ones are asked again with their texts swapped."""
    asked = [pair for pair in texts if pair[0] != pair[1]]
    if (there := await reader.judge(asked)) is None:
        return None
    doubted = list(compress(asked, (_UNLIKELY < one.contradicts <= SURE for one in there)))
    if (back := await reader.judge([(new, old) for old, new in doubted])) is None:
        return None
    judged = zip([*asked, *doubted], [*there, *back], strict=True)
    return {pair for pair, judgement in judged if judgement.contradicts > SURE}


def _only_denied(old: Statement, new: Statement) -> bool:
    """Whether two sentences differ in one negation and nothing else."""
    return abs(old.denials - new.denials) == 1 and old.affirmed == new.affirmed


def _denies_another_word(old: str, new: str) -> bool:
    """Whether two texts differ only in one negation, and in the word that it denies."""
    affirmed = zip_longest(*(words_of(_NOT.sub("", text)) for text in (old, new)))
    swaps = [at for at, (one, other) in enumerate(affirmed) if one != other]
    denials = [len(words_of(t[: no.start()])) for t in (old, new) for no in _NOT.finditer(t)]
    return len(swaps) == len(denials) == 1 and 0 <= swaps[0] - denials[0] <= _FEW_WORDS


def _plainly_denied(old: Statement, new: Statement) -> bool:
    """Without the model: whether one sentence is the other with a negation added."""
    return any(
        clause.denials and clause.concepts and clause.concepts <= other.concepts
        for one, other in ((old, new), (new, old))
        if one.denials == other.denials + 1
        for clause in one.clauses
    )


def _is_english(text: str) -> bool:
    return language_of(text) in ("en", "")


def _as_asked(old: Statement, new: Statement) -> list[Texts]:
    """The texts for the model, with equal amounts and lists spelled alike, as it cannot count."""
    before, after = old.text, new.text
    for amount in reversed(new.amounts):
        if twin := next((a for a in old.amounts if a.equals(amount) and not a.loose), None):
            after = after[: amount.start] + twin.said + after[amount.end :]
    lists = {frozenset(_WORD.findall(listed)): listed for listed in _LIST.findall(before)}
    after = _LIST.sub(lambda found: lists.get(frozenset(_WORD.findall(found[0])), found[0]), after)
    return [(before, after)] if len(before + after) <= 2 * _LONGEST else _excerpts(before, after)


def _excerpts(before: str, after: str) -> list[Texts]:
    """Each stretch in which two long sentences differ, with the words around it."""
    old, new = before.split(), after.split()
    found = []
    for group in SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(_AROUND):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        found.append((" ".join(old[old_start:old_end]), " ".join(new[new_start:new_end])))
    return found


def _described(old: Statement, new: Statement) -> Finding:
    before, after = (list(_WORD.finditer(side.text)) for side in (old, new))
    one, other = ([word[0].lower() for word in side] for side in (before, after))
    edits = [edit for edit in SequenceMatcher(None, one, other).get_opcodes() if edit[0] != "equal"]
    kind = Drift.CONTRADICTION if old.denials == new.denials else Drift.NEGATION
    if not (edits and before and after):
        return placed(kind.between(old.text, new.text), new.span())
    olds = [_covered(before, first, last) for _, first, last, _, _ in edits]
    news = [_covered(after, first, last) for _, _, _, first, last in edits]
    tag, a, b, c, d = edits[0]
    one_swap = len(edits) == 1 and tag == "replace" and max(b - a, d - c) <= _FEW_WORDS
    if one_swap and kind is Drift.CONTRADICTION:
        was, now = olds[0], news[0]
        is_name = a > 0 and before[a][0][0].isupper() and after[c][0][0].isupper()
        kind = Drift.NAME if is_name else Drift.OPPOSITE
    else:
        was = _clauses_around(old, olds[0][0], olds[-1][1])
        now = _clauses_around(new, news[0][0], news[-1][1])
    return placed(kind.between(old.text[slice(*was)], new.text[slice(*now)]), new.span(*now))


def _covered(words: Sequence[re.Match[str]], first: int, last: int) -> Span:
    """The span of these words. Where there are none, that of the word beside the gap."""
    first = min(first, len(words) - 1)
    return words[first].start(), words[max(first, last - 1)].end()


def _clauses_around(sentence: Statement, start: int, end: int) -> Span:
    touched: list[Clause] = [c for c in sentence.clauses if c.start < end and start < c.end]
    return (touched[0].start, touched[-1].end) if touched else (0, len(sentence.text))
