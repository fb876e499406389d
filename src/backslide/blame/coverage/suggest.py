"""The checks that an instruction in English plainly maps to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from backslide.text.negation import negations

Suggestion = tuple[str, Any]
"""A check and its setting."""

_SPELLED = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NUMBER = rf"\d{{1,3}}(?:,\d{{3}})+|\d{{1,7}}|a single|{'|'.join(_SPELLED)}"
_LENGTH = re.compile(
    rf"(?:(?<![\w.,])(?P<low>{_NUMBER})\s?(?:-|–|to|and|or)\s?)?(?<![\w.,])(?P<number>{_NUMBER})"
    r"[ -](?:short |brief |concise )?(?P<unit>word|sentence|char|token)(?:acter)?s?\b"
)
_OVER = re.compile(r"\b(?:(?:more|longer) than|over|above|beyond|exceed(?:ing)?) $")
_UNDER = re.compile(r"\b(?:(?:fewer|less|shorter) than|under|below) $")
_AT_MOST = re.compile(
    r"\b(?:at most|up to|within|max(?:imum)?\.?:?(?: of)?|limit\b.* (?:to|of|is)) $"
)
_AT_LEAST = re.compile(r"\b(?:at least|min(?:imum)?\.?:?(?: of)?) $")
_REPLY_IN = re.compile(r"\b(?:answer|reply|respond|keep)\b.*\b(?:in|with|to) (?:just |only )?$")
_A_PART = re.compile(r"\b(?:each|every|per) (?!reply|answer|response)|\b(?:title|subject|heading)")
_ANSWERS = r"\b(?:answer|repl|respon|output|return|write|speak|format)"
_LANGUAGES = {
    **{"english": "en", "spanish": "es", "french": "fr", "german": "de", "italian": "it"},
    **{"portuguese": "pt", "dutch": "nl", "polish": "pl", "russian": "ru", "turkish": "tr"},
    **{"arabic": "ar", "hindi": "hi", "chinese": "zh", "japanese": "ja", "korean": "ko"},
}
_OWN_LANGUAGE = re.compile(
    r"\bsame language\b|\b(?:user|customer)['’]s (?:own )?language\b|\bin the language (?:of|th)"
)
_FORBIDS = re.compile(
    r"\b(?:never|do not|don['’]t|must not|avoid) (?:ever )?(?:say|mention|name|use|write)\w* "
    r"(?:the (?:word|phrase|term|name)s? )?",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""(?<!\w)["“'‘`]([^"“”`]{1,60}?)[.,]?["”'’`](?!\w)""")
_NAME = r"[A-Z][\w&-]*(?: [A-Z][\w&-]*)*"
_NAMES = re.compile(rf"{_NAME}(?:(?:,? (?:or|and|nor) |, ){_NAME})*(?=[.!]?$)")


def suggestions(instruction: str) -> list[Suggestion]:
    text = " ".join(instruction.split())
    return list(dict([*_lengths(text.lower()), *_forms(text.lower()), *_forbidden(text)]).items())


def _lengths(text: str) -> Iterator[Suggestion]:
    if _A_PART.search(text):
        return
    for match in _LENGTH.finditer(text):
        before, after = text[: match.start()], text[match.end() :]
        unit, number = match["unit"] + "s", _value(match["number"])
        clause = re.split(r"[,;]| and ", before)[-1]
        negated = bool(negations(clause) or re.search(r"\bnot? \w+ than $", clause))
        if _AT_LEAST.search(before) or after.startswith((" or more", " minimum")):
            most = False
        elif _OVER.search(before) or _UNDER.search(before):
            most = bool(_UNDER.search(before)) != negated
        elif match["low"] or _AT_MOST.search(before) or _REPLY_IN.search(before):
            most = True
        elif not (most := after.startswith((" or fewer", " or less", " max", " at most"))):
            continue
        if match["low"] and unit != "tokens" and _value(match["low"]) > 1:
            yield f"min_{unit}", _value(match["low"])
        if most or unit != "tokens":
            yield f"{'max' if most else 'min'}_{unit}", number


def _value(number: str) -> int:
    if number[0].isdigit():
        return int(number.replace(",", ""))
    return _SPELLED.index(number) + 1 if number in _SPELLED else 1


def _forms(text: str) -> Iterator[Suggestion]:
    def asks(pattern: str) -> re.Match[str] | None:
        match = re.search(pattern, text)
        return None if match is None or negations(text[: match.end()]) else match

    if asks(rf"{_ANSWERS}.*\bjson\b|\b(?:only|valid) json\b|\bjson only\b"):
        yield "json", True
    in_a_language = rf"^(?!.*\b(?:if|when|unless)\b).*{_ANSWERS}.* in ({'|'.join(_LANGUAGES)})\b"
    if asks(_OWN_LANGUAGE.pattern):
        yield "language", "same"
    elif match := asks(in_a_language):
        yield "language", _LANGUAGES[match[1]]
    if asks(r"\bcit(?:e|ations?)\b"):
        yield "cites", True


def _forbidden(text: str) -> Iterator[Suggestion]:
    if match := _FORBIDS.search(text):
        rest = text[match.end() :]
        if _QUOTED.match(rest):
            yield "never_say", _QUOTED.findall(re.split(r";|\binstead\b|, (?:say|use)\b", rest)[0])
        elif not re.search(r"\b(?:use|write)", match[0].lower()) and (names := _NAMES.match(rest)):
            yield "never_say", re.findall(_NAME, names[0])
