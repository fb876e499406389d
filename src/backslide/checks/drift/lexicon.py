"""The English that the rules know: which words carry meaning, and which deny or oppose."""

from __future__ import annotations

import re
from functools import lru_cache


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FILLERS = _set(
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
CONDITIONS = _set("if unless when whenever once until should")
BOUNDS = _set(
    "without unless until till except other else outside beyond after before more less fewer over "
    "under above below past exceed exceeds anyone anything alone"
)
"""A denial with one of these can be restated as an affirmation: "not after", "within"."""
RESTRICTIONS = _set("only solely exclusively limited restricted wait instead rather except")
HINTS_OF_DENIAL = _set(
    "outside beyond zero too hardly rarely barely little against away off out clear yet still "
    "pending instead rather stop stops stopped prevent prevents prevented skip skips omit omits "
    "remove removes removed ignore ignores ignored ended discontinued dropped need needs require "
    "requires regardless difficult trouble lost hold keep keeps remain remains stay stays"
)
"""Words with which a clause may restate a denial, though alone they deny nothing."""

# What is so, and what says that it is not. Each line is one concept.
_STATES = """
allow allowed permit permitted welcome | prohibit prohibited forbid forbidden ban banned disallow
eligible qualify qualifies entitled | ineligible disqualified
require required need needed must mandatory necessary compulsory | optional
available stock stocked | unavailable sold
open | closed shut
approve approved approval accept accepted granted | deny denied reject rejected decline refuse
include included cover covered coverage contain | exclude excluded lack
enable enabled activate active | disable disabled deactivate inactive
succeed succeeded success successful successfully pass passed | fail failed failure
safe safely harmless | dangerous harmful hazardous
charge charged cost fee pay paid payable | free waive waived complimentary exempt
recommend recommended advise advisable | discourage discouraged avoid refrain
valid | invalid void
correct true accurate | incorrect false wrong inaccurate
compatible | incompatible
legal lawful | illegal
present found | absent missing
secure | insecure
sufficient enough adequate | insufficient inadequate
complete | incomplete
mutable | immutable
reversible | irreversible
effective | ineffective
sensitive | insensitive
agree | disagree
connect | disconnect
ship deliver delivery
refund reimburse
change modify alter edit amend
delete erase
store retain
share disclose
"""
# Ends of a scale. "A is above B" is "B is below A", so these count only in a clause that is
# otherwise the same.
_SCALES = """
increase rise rose risen raise grow grew gain | decrease fall fell drop reduce decline shrink
more higher greater above over larger bigger | less fewer lower below under smaller
maximum max most highest largest | minimum min least few lowest smallest
before earlier early | after later late
high | low
faster fast quicker | slower slow
better best good | worse worst bad
positive | negative
ascending | descending
upgrade | downgrade
buy | sell
add | remove subtract
left | right
north | south
east | west
inside indoors | outside outdoors
public | private
permanent permanently | temporary temporarily
automatic automatically | manual manually
full fully | partial partially
"""
_ENDING = re.compile(r"(?<=\w{3})(?:[ai]ble|ing|ed|ly|(?<![su])s)$")
_IRREGULAR_FORMS = (
    "went:go gone:go goes:go sent:send kept:keep held:hold ran:run saw:see seen:see met:meet "
    "built:build bought:buy brought:bring wrote:write written:write knew:know known:know won:win "
    "ate:eat eaten:eat drove:drive flew:fly shown:show chose:choose chosen:choose broke:break "
    "broken:break began:begin begun:begin used:use using:use children:child"
)
_IRREGULAR = dict(pair.split(":") for pair in _IRREGULAR_FORMS.split())
_ROOT = 7
_PREFIXED = re.compile(r"(?:un|non)(\w{3,30})")
_NOT_A_PREFIX = ("under", "uni", "unless", "until", "none")


def _stem(word: str) -> str:
    word = _IRREGULAR.get(word, word)
    word = _ENDING.sub("", re.sub(r"(?<=\w\w)ie[sd]$", "y", word))
    return re.sub(r"(?<=\w{3})e$|(?<=(\w))\1$", "", word) if word.isalpha() else word


def _concepts(table: str) -> dict[str, tuple[str, bool]]:
    return {
        _stem(word): (line.split()[0], bool(side))
        for line in table.strip().splitlines()
        for side, words in enumerate(line.split("|"))
        for word in words.split()
    }


_CONCEPTS = _concepts(_SCALES) | _concepts(_STATES)
SCALES = frozenset(concept for concept, _ in _concepts(_SCALES).values())
STATES = frozenset(concept for concept, _ in _concepts(_STATES).values())
ALLOW, ENABLE = "allow", "enable"


@lru_cache(maxsize=16384)
def concept_of(word: str) -> tuple[str, bool]:
    """What a lower-case word is about, and whether it is the negative: `unsafe` is safe, True."""
    if word in ("close", "closes", "closing", "passes", "passing"):
        return word[:4], False
    if known := _CONCEPTS.get(_stem(word)):
        return known
    if not word.startswith(_NOT_A_PREFIX) and (base := _PREFIXED.fullmatch(word)):
        concept, negative = concept_of(base[1])
        return concept, not negative
    # A long word's start is enough: "overwritten" is about what "overwrites" is.
    return _stem(word)[:_ROOT] if word.isalpha() else word, False


_COURTESY = re.compile(
    r"\b(?:thanks?|hello|hi|hey|greetings|welcome|glad|happy|pleasure|hope|sorry|apolog\w+|"
    r"appreciate|understand|let (?:me|us) know|feel free|hesitate|anything else|questions?|"
    r"regards|sincerely|cheers|wishes|luck|enjoy|take care|sure|certainly|absolutely|of course|"
    r"no (?:problem|worries)|here to help|good (?:morning|afternoon|evening|news)|great|"
    r"have an? \w+ (?:day|week|weekend|evening|trip|stay|one))\b"
)
_COURTEOUS = FILLERS | _set(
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
_GREETING = re.compile(r"(?i:hi|hello|hey|dear)(?: [A-Z][\w.]*){1,2}")


def is_pleasantry(text: str, words: list[str]) -> bool:
    """Whether a phrase is courtesy and nothing more. `words` are its lower-case words."""
    if _GREETING.fullmatch(text.strip(" ,.!")):
        return True
    return _COURTEOUS.issuperset(words) and bool(_COURTESY.search(" ".join(words)))
