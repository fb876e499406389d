"""The English that the rules know: which words carry meaning, and which are courtesy."""

from __future__ import annotations

import re
from functools import lru_cache

from backslide.text.language import languages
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
_ENGLISH = word_set("the you your and with this that it it's not are be have from they can of")
_ENDING = re.compile(r"(?<=\w{3})(?:[ai]ble|ing|ed|ly|(?<![su])s)$")
_ROOT = 7


def language_of(text: str) -> str:
    """Its code, or "" if that is unclear. Small words are quicker than the detector, and surer."""
    words = text.lower().split()
    if words and 10 * sum(map(_ENGLISH.__contains__, words)) >= len(words):
        return "en"
    codes = languages(text)
    return "en" if "en" in codes else next(iter(codes), "")


@lru_cache(maxsize=16384)
def concept_of(word: str) -> str:
    """A lower-case word's stem. A long one's start is enough: "overwritten", "overwrites"."""
    if not word.isalpha():
        return word
    word = _ENDING.sub("", re.sub(r"(?<=\w\w)ie[sd]$", "y", word))
    return re.sub(r"(?<=\w{3})e$|(?<=(\w))\1$", "", word)[:_ROOT]


_COURTESY = re.compile(
    r"\b(?:thanks?|hello|hi|hey|welcome|glad|happy|hope|sorry|apolog\w+|appreciate|understand"
    r"|let (?:me|us) know|feel free|hesitate|anything else|questions?|regards|sure|certainly"
    r"|absolutely|of course|no problem|(?:to|can) (?:help|assist)|great|good \w+"
    r"|have an? \w+ day)\b"
)
_COURTEOUS = FILLERS | word_set(
    "thank thanks hello hi hey welcome glad happy hope apologize apologise apologies appreciate "
    "understand let know feel free not hesitate anything else question questions regards sure "
    "certainly absolutely course problem help helps helpful good great nice kind best morning "
    "afternoon evening day today news much again further other more need like ask asking reach "
    "reaching out contact contacting assist assistance patience inconvenience confusion hear"
)
OFFER = re.compile(
    r"(?:would you like|do you need|is there|(?:please )?let (?:me|us) know if you \w+)"
    r" (?:any |some )?(?:more|other|further|anything else)\b\D*",
    re.IGNORECASE,
)
"""An offer of more help, whatever its subject."""
_GREETING = re.compile(r"(?i:hi|hello|hey|dear)(?: [A-Z][\w.]*){1,2}")


def is_pleasantry(text: str, words: list[str]) -> bool:
    """Whether a phrase is courtesy and nothing more. `words` are its lower-case words."""
    if _GREETING.fullmatch(text.strip(" ,.!")):
        return True
    return _COURTEOUS.issuperset(words) and bool(_COURTESY.search(" ".join(words)))
