"""The English that the rules know: which words carry meaning, and which are courtesy."""

from __future__ import annotations

import re
from functools import lru_cache

from backslide.text.words import word_set

FILLERS = word_set(
    "a an the this that these those it its i we you he she they me us him her them my our your "
    "his their there here am is are was were be been being do does did done have has had having "
    "can could may will would shall should might "
    "of to in on at by for from with as into about and or but so "
    "if when once while because since then than though although however also too just very really "
    "any some such which who what how please unfortunately sadly sorry afraid currently now "
    "still yet longer actually generally usually typically simply indeed able possible going yes "
    "no ne get gets got getting offer offers offered provide provides provided give gives given "
    "make makes made take takes taken seem seems appear appears considered come comes came"
)
_ENDING = re.compile(r"(?<=\w{3})(?:[ai]ble|ing|ed|ly|(?<![su])s)$")
_ROOT = 7


@lru_cache(maxsize=16384)
def concept_of(word: str) -> str:
    """A lower-case word's stem. A long one's start is enough: "overwritten", "overwrites"."""
    if not word.isalpha():
        return word
    word = _ENDING.sub("", re.sub(r"(?<=\w\w)ie[sd]$", "y", word))
    return re.sub(r"(?<=\w{3})e$|(?<=(\w))\1$", "", word)[:_ROOT]


_COURTESY = re.compile(
    r"\b(?:thanks?|hello|hi|hey|greetings|welcome|glad|happy|pleasure|hope|sorry|apolog\w+|"
    r"appreciate|understand|let (?:me|us) know|feel free|hesitate|anything else|questions?|"
    r"regards|sincerely|cheers|wishes|luck|enjoy|take care|sure|certainly|absolutely|of course|"
    r"no (?:problem|worries)|here to help|can (?:help|assist)|great|"
    r"good (?:morning|afternoon|evening|news)|"
    r"have an? \w+ (?:day|week|weekend|evening|trip|stay|one))\b"
)
_COURTEOUS = FILLERS | word_set(
    "thank thanks hello hi hey greetings welcome glad happy pleasure hope hopefully apologize "
    "apologise apologies appreciate understand understanding let know feel free not hesitate "
    "anything else question questions regards sincerely cheers wishes luck enjoy care sure "
    "certainly absolutely course problem worries help helps helped helpful helping good great "
    "nice lovely wonderful fantastic excellent pleasant kind warm best morning afternoon evening "
    "day today week weekend trip stay rest one news thing things much again always further other "
    "more additional need needs like want ask asking reach reaching out contact contacting touch "
    "writing message assist assistance patience inconvenience trouble confusion frustration "
    "frustrating concern concerns hear choosing shopping customer valued business clears up "
    "answers answer explain clarify caused anytime time all"
)
_OFFER = re.compile(
    r"(?:(?:would|do) you (?:like|want|need) (?:any |some )?"
    r"(?:more|other|another|further|additional)"
    r"|is there anything else|(?:please )?(?:let me know|feel free to ask) if you)\b\D*",
    re.IGNORECASE,
)
"""An offer of more help, whatever its subject."""
_GREETING = re.compile(r"(?i:hi|hello|hey|dear)(?: [A-Z][\w.]*){1,2}")


def is_pleasantry(text: str, words: list[str]) -> bool:
    """Whether a phrase is courtesy and nothing more. `words` are its lower-case words."""
    if _GREETING.fullmatch(text.strip(" ,.!")):
        return True
    return _COURTEOUS.issuperset(words) and bool(_COURTESY.search(" ".join(words)))


def is_offer(sentence: str) -> bool:
    return bool(_OFFER.fullmatch(sentence))
