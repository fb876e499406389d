"""Negating words, and how far they reach."""

from __future__ import annotations

import re
from collections.abc import Sequence

from backslide.text.words import word_set

_NEGATORS = word_set(
    "not no never none nothing nobody neither nor without unable impossible "
    "nunca jamás ni ningún ninguna ninguno tampoco não nem nenhum nenhuma non mai nessun nessuna "
    "pas jamais aucun aucune sans senza nicht kein keine keinen keinem keiner keines nie niemals "
    "ohne niet geen nooit zonder inte ikke не нет ни никогда без"
)
_UNSPACED_NEGATORS = r"[不没沒未非](?![过過仅僅但错錯久同少断斷来來常])|[无無](?![论論限料线線])"
_JAPANESE_NEGATORS = "ません|ない|なかった"
_IDIOMS = (
    r"not (?:only|just|merely|to worry|to mention)|no (?:matter|doubt|wonder|problem|worries)"
    r"|no (?:more|less|fewer|later|earlier) than|without (?:a )?(?:doubt|question)"
    r"|(?:do not|don['’]t|never) (?:hesitate|worry|forget)|(?:whether|like it) or not"
    r"|why not|no solo|nicht nur|pas seulement|non solo|não só"
)
_IDIOM = re.compile(rf"(?:{_IDIOMS})\b")
_NEGATION = re.compile(
    rf"\b(?:{_IDIOMS}|no(?=\s*+(?:[,.!;:—]|$)))(?!\w)"
    rf"|(\b(?:{'|'.join(sorted(_NEGATORS))}|cannot|[a-z]{{2,6}}n['’ʼ]t)\b"
    rf"|{_UNSPACED_NEGATORS}|{_JAPANESE_NEGATORS})",
    re.IGNORECASE,
)
_UNSPACED_NEGATOR = re.compile(_UNSPACED_NEGATORS)

_DENIES_A_STATEMENT = re.compile(
    r"\b(?:false|untrue|incorrect|wrong|myth|misconception|deny|denies|(?<!no )doubt)(?: to \w+)?$"
)
_DENIES_SOMETHING_ELSE = re.compile(
    r"no other |nothing beats |(?:not|never) (?:pay|charge|run out)(?: \w+){0,2} (?:for|with)\b"
    r"|(?:not|no) (?:need|have) to .+ to (?:get|have|enjoy|receive)\b"
)
"""In "you do not pay extra for X", there is X."""
_LACKS = word_set("lack lacks lacking excludes excluding except")
_REACHES_ONE_NOUN = word_set("without non sans senza ohne zonder без than of") | _LACKS
_STARTS_A_CLAUSE = word_set(
    "; : ( ) | — and but however although though because since so while whereas unless until "
    "instead therefore thus then which when pero sino porque y mais et aber sondern und weil mas "
    "ma maar но 但 而"
)
_SUBJECTS = word_set("i we you he she they there")
_TAKES_A_STATEMENT = word_set(
    "that if whether think believe say claim mean means guarantee promise confirm sure true "
    "assume suggest imply expect case que dass che"
)
_BEFORE_AN_OBJECT = _TAKES_A_STATEMENT | word_set("offer give grant send issue provide to for with")
_VERBS = word_set("is are was were has have will can must does")
_CONDITIONS = word_set("if when because unless")
_OPENS_A_STATEMENT = word_set("that que dass che")
_DETERMINERS = word_set("a an the any our your its being having")
_OR = word_set("or nor")
_DENIED_AFTERWARDS = re.compile(
    r"(?:\) )?(?:(?:, which )?(?:is|are|was|were|will|would|can|has|have) "
    r"(?:(?:\w+ly|also|still|just) )?(?:(?:not|never|no longer)\b"
    r"(?! (?:only|just|(?:an? )?(?:problem|issue|extra|limited|charged|restricted|surpris|myth)))"
    r"|(?:an? )?(?:false|untrue|incorrect|wrong|myth|unavailable|unsupported|impossible)\b)"
    r"|do(?:es)? not (?:exist|apply|hold|come)"
    r"|[:|—?] (?:¶ )?(?:(?:\w+ly|it is|they are) (?:, )?)?"
    r"(?:(?:no|not|false|never|none|nope)(?: [,|¶—]|$)|not (?:\w+ed|available|true|at all))"
    r"|(?:no|não) (?:es|son|está|están|é|são)\b|(?:ist|sind|gibt es) nicht"
    r"|(?:[^\W\da-z] ){0,8}(?:ま せ ん|な い))"
)
_REACH = 7
_WINDOW = 30


def negations(sentence: str) -> list[tuple[int, int]]:
    """The spans of a sentence's negating words.

    Idioms ("not only", "don't hesitate") negate nothing, and neither does the answer "No,".
    """
    return [found.span() for found in _NEGATION.finditer(sentence) if found[1]]


def is_denied(words: Sequence[str], first: int, last: int) -> bool:
    """Whether the words around `words[first:last]` deny it.

    `¶` stands after each sentence, and `•` before each item of a list.
    """
    after = words[last : last + _WINDOW]
    before = _leading_up(words[max(first - 4 * _WINDOW, 0) : first])
    denied = bool(_DENIED_AFTERWARDS.match(" ".join(after)))
    return denied != _denied_by(before, words[first:last], after)


def _leading_up(words: Sequence[str]) -> list[str]:
    """The start of a claim's sentence. An item continues what opens its list: "We do not:"."""
    *earlier, own = " ".join(words).split("¶")
    if not own.lstrip().startswith("•"):
        return own.split()
    opening = next((s.split() for s in reversed(earlier) if "•" not in s), [])
    if opening[-1:] != [":"] or not _CONDITIONS.isdisjoint(opening):
        opening = []
    return opening[:-1] + own.split()[1:]


def _denied_by(before: list[str], claim: Sequence[str], after: Sequence[str]) -> bool:
    """Walks back from a claim to the start of its clause, and on through those that govern it.

    Negations in one clause agree ("neither ... nor"); those of nested clauses cancel out.
    """
    words = [*before, *claim, *after]
    outer, denied, distance, index = False, False, 0, len(before)
    # A whole statement is out of the reach of "not", unless a word such as "think" takes it.
    apart = claim[0] in _SUBJECTS or not _VERBS.isdisjoint(claim[1:])
    while (index := index - 1) >= 0 and distance <= _REACH:
        word, previous = words[index], words[index - 1] if index else ""
        apart = apart and word not in _TAKES_A_STATEMENT
        if word == ",":
            if (aside := _aside_start(words, index)) is not None:
                index = aside
            elif words[index + 1] in _OPENS_A_STATEMENT - {"that"} or _in_a_list(words, index):
                distance = 0
            else:
                break
        elif word in _STARTS_A_CLAUSE or (word in _SUBJECTS and previous not in _BEFORE_AN_OBJECT):
            break
        elif word in _OPENS_A_STATEMENT:
            outer, denied, distance = outer != denied, False, 0
            governing = " ".join(words[max(index - 3, 0) : index])
            outer = outer != bool(_DENIES_A_STATEMENT.search(governing))
        elif _negates(words, index, distance):
            if _DENIES_SOMETHING_ELSE.match(" ".join(before[index:]) + " "):
                break
            denied = denied or not (
                apart and word == "not" and distance > (words[index + 1] == "all")
            )
        else:
            distance = 0 if word in _OR else distance + (word not in _DETERMINERS)
    return outer != denied


def _negates(words: Sequence[str], index: int, distance: int) -> bool:
    word, previous = words[index], words[index - 1] if index else ""
    if _IDIOM.match(" ".join(words[index : index + 3])) or (
        previous and _IDIOM.match(" ".join(words[index - 1 : index + 2]))
    ):
        return False
    if word in _REACHES_ONE_NOUN:
        needs = {"than": "rather", "of": "instead"}.get(word, previous)
        return previous == needs and distance <= (word != "non")
    if "who" in words[max(index - 2, 0) : index] or (word == "no" and previous in ("at", "with")):
        return distance <= 1
    return word in _NEGATORS or bool(_UNSPACED_NEGATOR.match("".join(words[index : index + 2])))


def _aside_start(words: Sequence[str], comma: int) -> int | None:
    """The comma that opens the aside in "does not, in fact, offer"."""
    for index in range(comma - 2, max(comma - 7, 0), -1):
        if words[index] == ",":
            return index if words[index - 1] in ("not", "never") else None
    return None


def _in_a_list(words: Sequence[str], comma: int) -> bool:
    """Whether short items follow this comma, up to an "or"."""
    length = 0
    for word in words[comma + 1 :]:
        if word in _OR:
            return True
        length = 0 if word == "," else length + 1
        if length > 3 or word == "¶" or word in _STARTS_A_CLAUSE or word in _SUBJECTS:
            return False
    return False
