"""Accuracy: the reply is, contains or concludes with what this case needs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from backslide.checks.registry import Undecided, check
from backslide.checks.settings import Phrases, Text
from backslide.core.grades import Mode
from backslide.core.jsontext import dump_json, json_or, text_or_json
from backslide.core.normal import normal, plain
from backslide.core.types import Case, Finding, Reply
from backslide.text.claims import mentions
from backslide.text.content import content, wordings
from backslide.text.figures import Kind, scan
from backslide.text.negation import Stance
from backslide.text.phrases import find_words, has_phrase
from backslide.text.sentences import sentences

ANOTHER_ANSWER = "another answer"
_SHORT_ANSWER = 80
_ANSWER = "answer|antwort|respuesta|réponse|resposta|risposta|ответ|答案|答え"
_MARK = re.compile(
    rf"(?:{_ANSWER})(?: \w+)?? ?(?:[:：是は]|\b(?:is|be|ist|lautet|es|est|é|è)\b:?)(?! not\b)\s*"
    r"|\\?boxed\{|<answer>\s*|^#### (?=\S+$)|^A: (?=\S+$)|^#+ (?:final )?answer\s+",
    re.IGNORECASE | re.MULTILINE,
)
_CONCLUDES = re.compile(
    r"(?:so|therefore|thus|hence|in (?:conclusion|total|the end)|finally|actually|wait)\b", re.I
)
_RIVAL = re.compile(r"\b(?:but|however|instead)\b[^,;]{0,80}\b(?:is|was) [A-Z].*")
_WORKING = re.compile(r"=|\d ?[-+*/×÷] ?\d|\b(?:first|then|next|step)\b", re.IGNORECASE)
_RESULT = re.compile(r"(?:=|\b(?:is|are|be|makes?|equals|gives|leaves|ha(?:s|ve)|total of))\W*$")
_LETTER = re.compile(r"(?<![\w'’])(?:[B-HJ-Zb-z]|[AaI](?! (?!is|and|or|because)[a-z]))(?![\w'’])")
_TRUTH = re.compile(r"\b(?:true|false|(?:yes|no)(?! ?[\w-]))\b", re.IGNORECASE)


@check(mode=Mode.ACCURACY, decisive=True, of_the_answer=True)
def equals(
    case: Case, reply: Reply, expected: Text | dict[str, Any] | list[Any]
) -> Iterator[Finding]:
    """The reply is this text, outer white space aside. A mapping or list is compared as JSON."""
    if isinstance(expected, str):
        same = normal(reply.text).text.strip() == normal(expected).text.strip()
    else:
        same = same_json(json_or(reply.text), expected)
    if not same:
        yield _another_answer(dump_json(expected), reply)


@check(mode=Mode.ACCURACY, adds_up=True, of_the_answer=True)
def contains(case: Case, reply: Reply, phrases: Phrases) -> Iterator[Finding]:
    """The reply contains each of these phrases, in any letter case. `4` is not found in `14`."""
    for phrase in phrases:
        as_written = has_phrase(phrase, [content(reply.text).reading])  # Cheapest, so first.
        if not (as_written or has_phrase(phrase, wordings(reply.text))):
            yield Finding(f'does not contain "{phrase}"', cause=f'no "{phrase}"')


def _another_answer(wanted: str, reply: Reply) -> Finding:
    """The finding for a wrong answer. It holds a short reply, so that reports can group by it."""
    said = (reply.text.strip(),) if len(reply.text) <= _SHORT_ANSWER else ()
    return Finding(f"expected {wanted}", 0, len(reply.text), ANOTHER_ANSWER, about=said)


def same_json(left: Any, right: Any) -> bool:
    """Equality of JSON values, in which `1` is `1.0` but is not `true`."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_json(left[k], right[k]) for k in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_json, left, right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


@check(mode=Mode.ACCURACY, decisive=True, of_the_answer=True)
def answers(case: Case, reply: Reply, right: Phrases) -> Iterator[Finding]:
    """The reply concludes with one of these short answers, as whole words, and does not deny it.

    A reply that names a right answer among others, and concludes with none, is undecided.
    """
    verdicts = [_concludes_with(one.strip(), _said(reply.text), case.query) for one in right]
    wanted = " or ".join(map(dump_json, right))
    if True not in verdicts and None in verdicts:
        raise Undecided(
            f"the reply names {wanted}, but has no conclusion that can be read. "
            'Ask for a last line such as "Answer: ...", or use `contains`'
        )
    if True not in verdicts:
        yield _another_answer(wanted, reply)


def _said(output: str) -> str:
    """The text to read: for JSON, the last field named like an answer, or else every value."""
    if not isinstance(value := content(output).value, dict):
        return output
    named = [item for key, item in value.items() if re.search(f"{_ANSWER}|result", key.lower())]
    return "\n\n".join(str(text_or_json(item)) for item in named[-1:] or value.values())


def _concludes_with(answer: str, said: str, query: str) -> bool | None:
    """Whether the reply's conclusion is this answer. None if it has no clear conclusion."""
    text = plain(said).text
    if not _gives(answer, said):
        return False
    if marks := [mark for mark in _MARK.finditer(text) if text[mark.end() :].strip()]:
        rest = text[marks[-1].end() :]
        rest = re.split(r"\}(?![{}])", rest)[0] if marks[-1][0].endswith("{") else rest
        parts = [rest[start:end] for start, end in sentences(rest)] or [rest]
        is_heading = len(parts) > 1 and _WORKING.search(rest) and len(parts[0].split()) > 3
        if not is_heading and (_candidates(answer, parts[0]) or not _candidates(answer, answer)):
            return _settles_on(answer, parts[0].split("\n")[0], query)
        text = rest
    text = re.sub(r"\A\W*([A-Z])[.):] (?!(?s:.*)\n\W*[A-Z][.):] )", r"\1\n\n", text)  # "B. Paris"
    parts = [text[start:end] for start, end in sentences(text)]
    relevant = [part for part in parts if _gives(answer, part) or _candidates(answer, part)]
    if not _candidates(answer, answer) or not relevant:  # Any word could be a rival answer.
        concluding = [part for part in parts if _CONCLUDES.match(part) or _gives(answer, part)]
        last = concluding[-1] if concluding else answer
        last = rival[0] if answer[0].isupper() and (rival := _RIVAL.search(last)) else last
        return _gives(answer, last) or None
    return _by_position(answer, relevant, query)


def _by_position(answer: str, parts: Sequence[str], query: str) -> bool | None:
    """Whether the last sentence gives the answer, or the first does and no working follows."""
    first, last = parts[0], parts[-1]
    verdict = _settles_on(answer, last, query)
    if verdict is not False or len(parts) == 1:
        return verdict
    is_alone = _gives(answer, first) and len(_candidates(answer, first)) <= 1
    is_worked = any(_WORKING.search(part) or _CONCLUDES.match(part) for part in parts)
    is_bare = len(first.split()) <= len(answer.split()) + 1 and not _CONCLUDES.match(last)
    if is_alone and (is_bare or not (is_worked or _gives(answer, query))):
        return True
    return False if is_worked else None


def _settles_on(answer: str, sentence: str, query: str) -> bool | None:
    """Whether one sentence gives this answer and no rival. None if it gives both."""
    sentence = re.sub(r"(?<=\w) \([^()]{4,}\)", "", sentence)  # An aside.
    if not _gives(answer, sentence):
        return False
    own, asked = ({*_candidates(answer, text).values()} for text in (answer, query))
    named = _candidates(answer, sentence).items()
    found = {at: value for at, value in named if not sentence.endswith("not ", 0, at)}
    if " or " in sentence and len({*found.values()}) > 1:
        return None
    results = [found[at] for at in found if _RESULT.search(sentence, max(at - 16, 0), at)]
    new = [value for value in found.values() if value not in asked]
    chosen = results[-1:] if "=" in sentence or len(new) != 1 else []
    values = set(chosen or new or found.values())
    return True if values <= own else None if values & own else False


def _candidates(answer: str, text: str) -> dict[int, object]:
    """By offset, a text's numbers, option letters or truth values: whichever the answer is."""
    if _LETTER.fullmatch(answer):
        options = ("ABCDEFGHIJ" if answer.isupper() else "abcdefghij") + answer
        return {match.start(): match[0] for match in _LETTER.finditer(text) if match[0] in options}
    if _TRUTH.fullmatch(answer):
        return {match.start(): match[0].lower() for match in _TRUTH.finditer(text)}
    figures = scan(text) if re.match(r"\W?\d", answer) else ()
    return {one.start: one.value for one in figures if one.kind in (Kind.NUMBER, Kind.MONEY)}


def _gives(answer: str, text: str) -> bool:
    """Whether the text has the answer anywhere, other than in a denial."""
    if _LETTER.fullmatch(answer):
        return answer in _LETTER.findall(plain(text).text)
    if re.fullmatch(r"-?[\d,.]*\d", answer) and len(own := _candidates(answer, answer)) == 1:
        equal = (at for at, value in _candidates(answer, text).items() if value in own.values())
        if any(not text.endswith("not ", 0, at) for at in equal):
            return True
    if not (find_words(answer, wordings(text)) and has_phrase(answer, wordings(text))):
        return False
    return {mention.stance for mention in mentions(answer, text)} != {Stance.DENIED}
