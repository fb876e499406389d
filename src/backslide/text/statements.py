"""Reads a reply as sentences, and a sentence as clauses of terms."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from backslide.text.amounts import Amount, amounts
from backslide.text.lexicon import FILLERS, concept_of
from backslide.text.negation import negations
from backslide.text.sentences import Span, sentences
from backslide.text.words import UNSPACED, word_set

NOT = "<not>"
"""The concept of a negating word."""

_WORD = re.compile(rf"(?i:non-(?=\w))?[^\W_{UNSPACED}]+(?:['’][a-z]+)?|[{UNSPACED}]")
_PLAIN_WORD = re.compile(r"(?<![\\\w{^])[^\W\d_]{2,}")
_SYMBOL = re.compile(r"[\\=^{}<>]")
_SUFFIX = re.compile(r"n['’]t$|['’]\w+$|-")
_EMPHASIS = re.compile(r"(?<!\*)\*{1,3}+(?=\w)|(?<=[\w.:!])\*{1,3}+(?![\w*])|`")
_BREAK = re.compile(
    r"(?P<weak>[,，、:|\n](?!\d)|\band\b)|[;；()—]|\s[-–]\s|(?=\b(?:but|while|whereas|although|though"
    r"|however|so|because|since|unless|until|if|when|once|which|pero|aber|mais)\b)",
    re.IGNORECASE,
)
_PHRASE = re.compile(r"[^,;—]+[,;—]?")
_PART = re.compile(r"\S(?:.{0,2000}\Z|.{0,2000}(?=\n)|.{0,2000}(?=\s)|.{2000})", re.DOTALL)
"""A sentence, or as much of an endless one as is read at once."""
_ANSWERS = re.compile(r"(?:yes|no)\s*[,.!—]", re.IGNORECASE)
_SHORTEST_CLAUSE = 3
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
_OFFER = re.compile(
    r"(?:would you like|do you need|is there|(?:please )?let (?:me|us) know if you \w+)"
    r" (?:any |some )?(?:more|other|further|anything else)\b\D*",
    re.IGNORECASE,
)
"""An offer of more help, whatever its subject."""
_GREETING = re.compile(r"(?i:hi|hello|hey|dear)(?: [A-Z][\w.]*){1,2}")


class Term(NamedTuple):
    """A word that carries meaning."""

    concept: str
    start: int
    end: int


class _Terms:
    terms: Sequence[Term]

    @cached_property
    def affirmed(self) -> list[str]:
        """Its concepts in order, without the negations."""
        return [term.concept for term in self.terms if term.concept != NOT]

    @cached_property
    def concepts(self) -> frozenset[str]:
        return frozenset(self.affirmed)

    @property
    def denials(self) -> int:
        return len(self.terms) - len(self.affirmed)


@dataclass(frozen=True)
class Clause(_Terms):
    terms: Sequence[Term]
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Statement(_Terms):
    """One sentence, and the concepts of the heading that it stands under."""

    text: str
    topic: frozenset[str] = frozenset()
    origins: Sequence[int] = ()
    """Where each of its characters stands in the passage."""

    def span(self, start: int = 0, end: int = 0) -> Span:
        """Where a part of it, or else all of it, stands in the passage."""
        return self.origins[start], self.origins[end - 1] + 1

    @cached_property
    def amounts(self) -> list[Amount]:
        return amounts(self.text)

    @cached_property
    def is_formula(self) -> bool:
        """TeX or code, of which neither model makes sense."""
        return 2 * len(_SYMBOL.findall(self.text)) > len(_PLAIN_WORD.findall(self.text)) + 2

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(words_of(self.text))

    @cached_property
    def terms(self) -> list[Term]:  # type: ignore[override]
        """In order, without the amounts."""
        spans = [(a, b) for a, b in negations(self.text) if not a or self.text[a:b] != "None"]
        terms = [Term(NOT, *span) for span in spans]
        spans += [(a.start, a.end) for a in self.amounts if a.value != "free"]
        taken = {at for span in spans for at in range(*span)}
        for found in _WORD.finditer(self.text):
            word = _plain(found[0])
            if found.start() not in taken and word not in FILLERS:
                terms.append(Term(concept_of(word), *found.span()))
        return sorted(terms, key=lambda term: term.start)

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
        """A key that is equal for sentences that differ only in spelling and filler words."""
        figures = ((self.word_before(a.start), a.value, a.measure) for a in self.amounts)
        terms, answer = tuple(t.concept for t in self.terms), frozenset(self.words) & {"yes", "no"}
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
                    first = self.text.index(text, start)
                    yield Clause(terms, first, first + len(text))
                start = resume
            piece = resume


@lru_cache(maxsize=256)
def statements(text: str) -> tuple[Statement, ...]:
    """A reply's sentences without its pleasantries, unless it says nothing else."""
    whole, topic = [], frozenset[str]()
    for start, end in (m.span() for span in sentences(text) for m in _PART.finditer(text, *span)):
        raw = text[start:end]
        marks = {start + at for mark in _EMPHASIS.finditer(raw) for at in range(*mark.span())}
        origins = sorted({*range(start, end)} - marks) if marks else range(start, end)
        is_heading = text.endswith("# ", 0, start) or text.endswith((":", "**"), start, end)
        if said := _EMPHASIS.sub("", raw) if marks else raw:
            whole.append(Statement(said, frozenset() if is_heading else topic, origins))
            topic = whole[-1].concepts if is_heading else topic
    return tuple(filter(None, map(without_courtesies, whole))) or tuple(whole)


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


def without_courtesies(sentence: Statement) -> Statement | None:
    """The sentence without the courtesies that open and close it, if anything is left."""
    text = sentence.text
    if _OFFER.fullmatch(text) or (_courteous(text) and not _ANSWERS.match(text)):
        return None
    kept = [phrase for phrase in _PHRASE.finditer(text) if not _courteous(phrase[0])]
    if not (kept and (said := text[kept[0].start() : kept[-1].end()].strip())):
        return None
    start = text.index(said, kept[0].start())
    return Statement(said, sentence.topic, sentence.origins[start : start + len(said)])


@lru_cache(maxsize=4096)
def _courteous(text: str) -> bool:
    """Whether a phrase is a greeting, thanks or the like, and nothing more."""
    words = words_of(text)
    is_polite = _COURTEOUS.issuperset(words) and _COURTESY.search(" ".join(words))
    return bool(is_polite or _GREETING.fullmatch(text.strip(" ,.!"))) and not negations(text)
