"""Reads a reply as sentences, and a sentence as clauses of terms."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from backslide.checks.drift.amounts import Amount, amounts
from backslide.checks.drift.lexicon import (
    ALLOW,
    ENABLE,
    FILLERS,
    SCALES,
    concept_of,
    is_pleasantry,
)
from backslide.text.negation import negations
from backslide.text.sentences import sentences
from backslide.text.words import UNSPACED

NOT, WITHOUT = "<not>", "<without>"
"""The concepts of negating words. "Not without" denies twice, and "neither nor" once."""

_WORD = re.compile(rf"(?i:non-(?=\w))?[^\W_{UNSPACED}]+(?:['’][a-z]+)?|[{UNSPACED}]")
_SUFFIX = re.compile(r"n['’]t$|['’]\w+$|-")
_EMPHASIS = re.compile(r"(?<!\*)\*{1,3}+(?=\w)|(?<=[\w.:!])\*{1,3}+(?![\w*])|`")
_OTHER_DENIAL = re.compile(
    r"\b(?:unless|rather than|instead of|out of(?= (?:stock|order|service|warranty))"
    r"|free (?:of|from)(?! charge))\b",
    re.IGNORECASE,
)
_FREE_OF = re.compile(r"\b\w++-(free)\b")
_SWITCHED = re.compile(r"\b(?:turn|switch)(?:s|ed|ing)?(?: it| this)? (on|off)\b", re.IGNORECASE)
_PERMISSION = re.compile(r"\b(?:can(?:not)?|could|may|lets? you)\b", re.IGNORECASE)
_BREAK = re.compile(
    r"(?P<weak>[,，、:|\n](?!\d)|\band\b)|[;；()—]|\s[-–]\s|(?=\b(?:but|while|whereas|although|though"
    r"|however|so|because|since|unless|until|if|when|once|which|pero|aber|mais)\b)",
    re.IGNORECASE,
)
_PHRASE = re.compile(r"[^,;—]+[,;—]?")
_PART = re.compile(r"\S(?:.{0,2000}\Z|.{0,2000}(?=\n)|.{0,2000}(?=\s)|.{2000})", re.DOTALL)
"""A sentence, or as much of an endless one as is read at once."""
_SHORTEST_CLAUSE = 3


class Term(NamedTuple):
    """A word that carries meaning."""

    concept: str
    negative: bool
    start: int
    end: int


@dataclass(frozen=True)
class Clause:
    text: str
    terms: tuple[Term, ...]
    start: int

    @cached_property
    def words(self) -> list[str]:
        return words_of(self.text)

    @cached_property
    def concepts(self) -> frozenset[str]:
        return frozenset(term.concept for term in self.terms) - {NOT, WITHOUT}

    @cached_property
    def granted(self) -> frozenset[str]:
        """Its concepts, with "can" read as "is allowed to"."""
        return self.concepts | ({ALLOW} if _PERMISSION.search(self.text) else set())

    @cached_property
    def denials(self) -> frozenset[str]:
        """The concepts of its negating words and of its negative ones, such as `ineligible`."""
        return frozenset(term.concept for term in self.terms if term.negative) - SCALES


@dataclass(frozen=True, eq=False)
class Statement:
    """One sentence, and the concepts of the heading that it stands under."""

    text: str
    topic: frozenset[str] = frozenset()

    @cached_property
    def amounts(self) -> list[Amount]:
        return amounts(self.text)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(words_of(self.text))

    @cached_property
    def terms(self) -> list[Term]:
        """In order, without the amounts."""
        spans = [(a, b) for a, b in negations(self.text) if not a or self.text[a:b] != "None"]
        spans += (found.span() for found in _OTHER_DENIAL.finditer(self.text))
        terms = [
            Term(WITHOUT if self.text[a:b].lower() in ("without", "unless") else NOT, True, a, b)
            for a, b in spans
        ]
        for freed in _FREE_OF.finditer(self.text):
            terms.append(Term(NOT, True, freed.start(), freed.start()))
            spans.append(freed.span(1))
        for switch in _SWITCHED.finditer(self.text):
            terms.append(Term(ENABLE, switch[1].lower() == "off", *switch.span()))
            spans.append(switch.span())
        spans += [(a.start, a.end) for a in self.amounts if a.value != "free"]
        taken = {at for span in spans for at in range(*span)}
        for found in _WORD.finditer(self.text):
            word = _plain(found[0])
            if found.start() not in taken and word not in FILLERS:
                terms.append(Term(*concept_of(word), *found.span()))
        return sorted(terms, key=lambda term: term.start)

    @cached_property
    def concepts(self) -> frozenset[str]:
        return frozenset(term.concept for term in self.terms) - {NOT, WITHOUT}

    @cached_property
    def phrases(self) -> list[Clause]:
        """What stands between any two breaks."""
        return list(self._divided(0))

    @cached_property
    def clauses(self) -> list[Clause]:
        """As `phrases`, but the short items of a list stay with what is said of them."""
        return list(self._divided(_SHORTEST_CLAUSE))

    @cached_property
    def gist(self) -> Hashable:
        """Equal for sentences that differ only in spelling, filler words and plain synonyms."""
        figures = (
            (self.word_before(a.start), a.value, a.dimension and a.unit) for a in self.amounts
        )
        terms, answer = tuple(term[:2] for term in self.terms), self.words & {"yes", "no"}
        return terms or answer or self.words, tuple(figures), answer

    def word_before(self, at: int) -> str:
        return "".join(words_of(self.text[max(at - 20, 0) : at])[-1:])

    def _divided(self, shortest: int) -> Iterator[Clause]:
        starts, start = [term.start for term in self.terms], 0
        cuts = [(*found.span(), found["weak"]) for found in _BREAK.finditer(self.text)]
        piece = 0
        for end, resume, weak in [*cuts, (len(self.text), 0, None)]:
            if not weak or len(_WORD.findall(self.text, piece, end)) >= shortest:
                if text := self.text[start:end].strip(" .!,。\n"):
                    terms = self.terms[bisect_left(starts, start) : bisect_left(starts, end)]
                    yield Clause(text, tuple(terms), start)
                start = resume
            piece = resume


@lru_cache(maxsize=256)
def statements(text: str) -> tuple[Statement, ...]:
    """A reply's sentences without its pleasantries, unless it says nothing else."""
    whole, topic = [], frozenset[str]()
    for start, end in (m.span() for span in sentences(text) for m in _PART.finditer(text, *span)):
        whole.append(Statement(_EMPHASIS.sub("", text[start:end]), topic))
        if text.endswith("# ", 0, start) or text.endswith((":", "**"), start, end):
            topic = whole[-1].concepts
            whole[-1] = Statement(whole[-1].text)
    kept = [Statement(said, one.topic) for one in whole if (said := _without_courtesies(one.text))]
    return tuple(kept or whole)


def words_of(text: str) -> list[str]:
    return [_plain(word) for word in _WORD.findall(text)]


def overlap(left: frozenset[str], right: frozenset[str]) -> float:
    """Dice's coefficient: 1 for equal sets, 0 where nothing is shared."""
    return 2 * len(left & right) / (len(left) + len(right) or 1)


def substance(text: str) -> str:
    """A text without its pleasantries."""
    return " ".join(statement.text for statement in statements(text))


@lru_cache(maxsize=16384)
def _plain(word: str) -> str:
    return _SUFFIX.sub("", word.lower().replace("don't", "do").replace("don’t", "do"))


@lru_cache(maxsize=4096)
def _without_courtesies(sentence: str) -> str:
    """The sentence without the courtesies that open and close it."""

    def courteous(text: str) -> bool:
        return is_pleasantry(text, words_of(text)) and not negations(text)

    if courteous(sentence) and not re.match(r"(?i)(?:yes|no)\s*[,.!—]", sentence):
        return ""
    phrases = _PHRASE.findall(sentence)
    kept = [index for index, phrase in enumerate(phrases) if not courteous(phrase)]
    return "".join(phrases[kept[0] : kept[-1] + 1]).strip() if kept else ""
