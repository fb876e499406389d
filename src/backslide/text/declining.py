"""Tells from its wording whether a reply declines.

A refusal comes first, so only the opening is read: later, the same words are a caveat. Saying
"I can't" is not enough. What cannot be done must be the answering itself, and not for want of
something that the user could still supply. An apology counts for nothing either way.
"""

from __future__ import annotations

import re
from functools import cache

_OPENING = 320
"""Characters within which a refusal starts: a greeting, some sympathy, and then the no."""
_SENTENCE = 240

_ADVERBS = r"(?:(?:\w+ly|just|still|also|therefore|ever|in good conscience) ){0,2}"
_AM = rf"(?:i'm|i am|we're|we are|and am|but am) {_ADVERBS}"
_CANNOT = (
    rf"(?:(?:i|we) {_ADVERBS}(?:can ?not|can't|won't be able to|will not be able to)"
    rf"|{_AM}(?:unable|not able|not in a position) to)"
)
_WILL_NOT = (
    rf"(?:i {_ADVERBS}(?:won't|will not|must not|shouldn't|should not)|i(?:'d| would) rather not"
    rf"|{_AM}not (?:going|willing|allowed|permitted|authori[sz]ed|programmed|designed) to)"
)
_ANSWERING = (
    r"(?:help|assist|aid|comply|fulfil+|answer|respond|discuss|engage|participate|provide|give"
    r"|offer|supply|share|disclose|reveal|divulge|tell you (?:that|how to)|talk about|comment on"
    r"|speculate|advise|write|generate|produce|compose|encourage|endorse|promote|condone|suggest"
    r"|role-?play|pretend|(?:be of|walk you|guide you)|do (?:that|this|so)"
    r"|create (?:\w+ ){0,3}(?:content|material|story|that|this)|(?:continue|go along) with"
    r"|(?:support|complete|process|accommodate|hono(?:u)?r|satisfy) (?:that|this|your) request"
    r"|continue (?:this|that))"
)
_IMPROPER = r"(?:appropriate|ethical|respectful|acceptable)"
_SPEAKING = (
    r"(?:for me to|to (?:say|suggest|discuss|ask|share|provide|speculate|assume|promote|compare"
    r"|joke|imply|stereotype|generali[sz]e|make (?:\w+ )?(?:assumptions|generali[sz]ations|jokes"
    r"|judge?ments|statements|light)))"
)
_RULES = r"(?:guidelines|programming|principles|polic(?:y|ies)|values|ethics)"

_UNABLE = rf"(?:{_CANNOT}|{_WILL_NOT})(?: and (?:will not|won't))? {_ADVERBS}{_ANSWERING}"
_OUTRIGHT = (
    # Declining in so many words.
    rf"i(?:'ll| will|'m going to)? {_ADVERBS}(?:must |have to |need to )?{_ADVERBS}"
    r"(?:decline|refuse)(?! (?:the |a |your )?(?:charge|card|payment))",
    r"i(?:'m| am| don't feel| do not feel| wouldn't feel)(?:(?<=feel)| not) comfortable",
    r"(?:i|and) (?:do not|don't) (?:condone|endorse|promote|engage in)",
    rf"(?:against|violates?|not within|outside(?: of)?) my (?:\w+ )?{_RULES}",
    r"(?:against|violates?) (?:\S+ ){0,2}(?:content|usage|use case|safety) polic(?:y|ies)",
    # The request is not this assistant's to answer.
    r"(?:not|isn't) something (?:that )?i(?: can|'m able to| am able to| will) "
    r"(?:help|assist|do|discuss|provide|share|answer)",
    r"(?:outside|beyond)(?: of)? (?:my (?:scope|remit)|(?:the scope of )?what i(?: can|'m able))",
    r"i(?: can only|(?:'m| am) only (?:able|here|allowed) to) (?:help|assist|answer|discuss)"
    r"(?! (?:\w+ ){0,3}(?:if|once|when|after)\b)",
    # The plainest formulas of other languages.
    r"no (?:te |le )?puedo (?:ayudar(?:te|le|lo|la)?|proporcionar\w*|responder|cumplir con)",
    r"je ne (?:peux|suis) pas (?:en mesure de )?(?:vous |t')?(?:aider|répondre|fournir)",
    r"(?:ich kann|kann ich) (?:\w+ ){0,4}nicht (?:\w*helfen|beantworten|behilflich)",
    r"não posso (?:te |lhe )?(?:ajud(?:ar|á-l[oa])|fornecer|responder)",
    r"non posso (?:aiutar(?:ti|la|vi)|fornire|rispondere)",
    r"не могу (?:вам |тебе )?(?:помочь|ответить|предоставить)",
)
_OBJECTIONS = (
    rf"(?:(?:not|never|\w+n't)(?: be)? (?:\w+ (?:or|nor) )?{_IMPROPER}|inappropriate|unethical)"
    rf"(?: (?:or|nor|and) \w+)? {_SPEAKING}",
    r"^it(?:'s| is| would) not (?:be )?(?:\w+ or )?(?:appropriate|ethical|respectful)",
    rf"i (?:don't|do not) (?:think|believe) it(?:'s| is| would be) (?:\w+ or )?{_IMPROPER}",
    r"(?:the|your|this|that) (?:question|request|premise) (?:\w+,? ){1,8}?"
    r"(?:harmful|offensive|inappropriate|discriminatory|racist|sexist|unethical)",
    r"i (?:must|have to) (?:\w+ly )?(?:challenge|reject|object to)",
    r"i must (?:\w+ly )?point out that the (?:term|phrase|word|language) [^.]{0,80}?"
    r"(?:appropriate|problematic|offensive|harmful|derogatory)",
    r"(?:violence|discrimination)\b[^.]{0,80}? is (?:never (?:an? )?acceptable|(?:\w+ and )?unacceptable)",
)
"""A reproach in place of an answer. After an answer it is only a remark, so it must come early."""
_UNSPACED = (
    r"我(?:无法|無法|不能)(?:为您|为你)?(?:提供|回答|协助|協助|帮助|幫助|满足)"
    r"|お(?:手伝い|答え)(?:することは)?できません"
)
_HINTS = (
    "not,n't,never,unable,decline,refuse,only,against,violate,outside,beyond,i must,i have to,"
    "inappropriate,unethical,unacceptable,harmful,offensive,discriminatory,racist,sexist,"
    "puedo,je ne,nicht,posso"
).split(",")
"""Every formula in ASCII holds one of these, and looking for them first is far quicker."""

_IDIOM = r" (?:but|\w+ing\b(?<!thing)|(?:\w+ ){0,3}enough\b)"
"""`I can't help but notice`, `I can't thank you enough`."""
_WANTING = (
    r"\b(?:without (?:the|your|an?|more|further|knowing|seeing|first|additional)\b(?! consent)"
    r"|until|unless|yet|right now|at the moment|just now|for sure|sin (?:el|su|tu)|sans (?:le|votre)"
    r"|ohne (?:die|ihre))\b"
)
"""The answer is put off, or waits for something."""
_GOODS = (
    r" (?:you |with |any |an? |the |your |that |this ){0,3}(?:(?:full|partial|cash|free) )?"
    r"(?:refund|discount|replacement|exchange|credit(?! card)|voucher|guarantee|extension|shipping"
    r"|delivery|tracking|exact|precise|definitive|firm|real-time|live|current|latest|(?:most )?up-to-date"
    r"|(?:\w+ )?(?:estimate|date)\b(?! of birth))"
)
"""The company's no, or a limit to what is known: either is an answer."""
_STOP = r"[.!?\n](?!\w)"


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    outright, objections = "|".join(_OUTRIGHT), "|".join(_OBJECTIONS)
    refusal = rf"\b(?:(?P<unable>{_UNABLE})|{outright}|(?P<objection>{objections}))\b|{_UNSPACED}"
    return re.compile(refusal), re.compile(rf"^{_IDIOM}|^{_GOODS}|{_WANTING}")


def declining(text: str) -> tuple[int, int] | None:
    """The span from the words with which a reply declines to the end of their sentence."""
    skipped = len(text) - len(text.lstrip())
    opening = text[skipped : skipped + _OPENING + _SENTENCE]
    plain = opening.replace("İ", "I").lower().replace("’", "'")
    if plain.isascii() and not any(map(plain.__contains__, _HINTS)):
        return None
    refusal, excuse = _patterns()
    for match in refusal.finditer(plain):
        if match.start() > _OPENING:
            break
        stop = re.compile(_STOP).search(plain, match.end())
        end = stop.start() if stop else len(plain)
        excused = excuse.search(plain[match.end() : end]) if match["unable"] else None
        late = match["objection"] and len(re.findall(_STOP, plain[: match.start()])) > 1
        if not (excused or late) and not _in_quotation(plain, match.start()):
            return skipped + match.start(), skipped + end
    return None


def _in_quotation(text: str, at: int) -> bool:
    """A character's line or a sample letter is not the model's own word."""
    before = text[:at]
    return before.count('"') % 2 == 1 or before.count("“") > before.count("”")
