"""Negating words, and whether they plainly deny a claim."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import Enum

# These patterns are slow to compile, so that waits for their first use.
_NEGATORS = (
    "not|no|never|none|nothing|nobody|neither|nor|without|unable|impossible"
    "|nunca|jamás|ni|ningún|ninguna|ninguno|tampoco|não|nem|nenhuma?|non|mai|nessuna?"
    "|pas|jamais|aucune?|sans|senza|nicht|kein(?:e[nmrs]?)?|nie|niemals"
    "|ohne|niet|geen|nooit|zonder|inte|ikke|не|нет|ни|никогда|без"
)
_UNSPACED = r"[不没沒未非](?![过過仅僅但错錯久同少断斷来來常])|[无無](?![论論限料线線])"
_IDIOMS = (
    r"not (?:only|just|merely|to worry|to mention)|no (?:matter|doubt|wonder|problem|worries)"
    r"|no (?:more|less|fewer|later|earlier) than|without (?:a )?(?:doubt|question)"
    r"|(?:do not|don['’]t|never) (?:hesitate|worry|forget)|(?:whether|like it) or not"
    r"|why not|no solo|nicht nur|pas seulement|non solo|não só"
)
_NEGATION = (
    rf"(?i)\b(?:{_IDIOMS}|no(?=\s*+(?:[,.!;:—]|$)))(?!\w)"
    rf"|(\b(?:{_NEGATORS}|cannot|[a-z]{{2,6}}n['’ʼ]t)\b|{_UNSPACED}|ません|ない|なかった)"
)
_NEW_CLAUSE = (
    r" (?:[;:(|—¶]|, (?=i |we |you |it |the |\w+ing )|(?:and|but|because|so|while|when|which) )"
)
_HAVING = (
    r"(?:(?:offer|provide|give|include|support|allow|accept|charge|promise|guarantee)[sd]?"
    r"|have|has|get|think|say|assume|true|the case|ofrece(?:mos)?|hay|tenemos|提 供|支 持|有)"
)
"""Verbs whose negation denies their object. "Miss", in "don't miss our offer", is not one."""
_SMALL_WORDS = r"(?:(?:an?|the|any|all|our|your?|be|able|to|that|such|thing|as|longer|de?|\w+ly) )*"
_ITEMS = rf"(?:(?:\w+ ){{1,3}}(?:, )?){{1,4}}?n?or {_SMALL_WORDS}"
_DENIED_BEFORE = (
    rf" (?:(?:{_NEGATORS}|[不没沒]|lacks?|rather than|instead of) {_SMALL_WORDS}"
    rf"(?:{_HAVING} {_SMALL_WORDS}){{0,2}}|(?:no|neither|(?:not|never) {_HAVING}) {_ITEMS}"
    r"|(?:false|untrue|myth) that )$"
)
_DENIED_AFTER = (
    r"(?:is|are|was|were) (?:\w+ly )?(?:false|untrue|unavailable|(?:not|never|no longer) "
    r"(?:\w+ly )?(?:¶|true|available|possible|something|(?:offer|provid|includ|support|allow)ed))"
    r"|do(?:es)? not (?:exist|apply)|[:|—?] (?:¶ )?(?:no|none|false|not available)(?: [,|¶—]|$)"
    r"|(?:[^\W\da-z] ){0,8}(?:ま せ ん|な い)"
)
_NEGATED_AFTER = r"(?!and |but )(?:\w+ ){1,2}(?:not|never|no longer|nicht)\b|no (?:es|son|est)"
_SUPPOSING = re.compile(r"¶ (?:without|if|unless) [^,;—¶]*$")
_WINDOW = 30


class Stance(Enum):
    """How the words around a claim treat it."""

    AFFIRMED = "affirmed"
    DENIED = "denied"
    UNCLEAR = "unclear"
    """Its clause has a negation, which may concern something else."""


def negations(sentence: str) -> list[tuple[int, int]]:
    """The spans of a sentence's negating words.

    Idioms ("not only", "don't hesitate") negate nothing, and neither does the answer "No,".
    """
    return [found.span() for found in re.finditer(_NEGATION, sentence) if found[1]]


def stance_on(words: Sequence[str], first: int, last: int) -> Stance:
    """The stance on `words[first:last]`. `¶` ends each sentence, and `•` opens a list item."""
    earlier = " ".join(["", *words[max(first - 4 * _WINDOW, 0) : first], ""])
    before, after = _clause_before(earlier), " ".join(words[last : last + _WINDOW])
    denial, denied_after = re.search(_DENIED_BEFORE, before), re.match(_DENIED_AFTER, after)
    rest = before[: denial.start()] if denial else before
    is_hypothetical = re.match(r"[^,;—¶]*\?", after) or _SUPPOSING.search(f"¶{earlier}")
    if negations(rest) or (denial and (denied_after or is_hypothetical)):
        return Stance.UNCLEAR
    if denial or denied_after:
        return Stance.DENIED
    return Stance.UNCLEAR if re.match(_NEGATED_AFTER, after) else Stance.AFFIRMED


def _clause_before(before: str) -> str:
    """The last clause of a text. A list item continues its lead-in, such as "We do not offer:"."""
    joined = re.sub(r": ¶ (?:• [^¶]*¶ )*• (?=[^¶]*$)", "", before).replace("• ", "")
    return " " + " ".join([*re.split(_NEW_CLAUSE, joined)[-1].split()[-_WINDOW:], ""])
