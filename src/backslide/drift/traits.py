"""Traits: cheap things that a reply has or lacks, such as a field, a list or a phrase."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import regex

from backslide.core.types import Reply
from backslide.drift.parts import Parts, joined
from backslide.text.content import split_code, unfenced
from backslide.text.declining import declining
from backslide.text.language import language_of


class Trait(NamedTuple):
    """As text, it completes "Replies ...": `verb` with `name` in its gap."""

    kind: str
    verb: str
    name: str = ""
    within: Trait | None = None
    """What both replies must have, for this one to be compared: a field, for the field's type."""

    @property
    def about(self) -> tuple[str, ...]:
        """The field or tool that it concerns, as a finding gives it."""
        return tuple(re.findall(r"\w+(?=`)", self.name.lower()))

    def __str__(self) -> str:
        return self.verb.format(self.name)


FORMAT, FIELD, TYPE = "parse as {}", "have {}", "give {}"
LANGUAGE, TOOL, PHRASE = "use the language `{}`", "call {}", 'say "{}"'
RIVALS = (FORMAT, TYPE, LANGUAGE)
"""Verbs whose traits exclude one another: to gain one is to lose another."""
DECLINING, BARE = Trait("refusal", "decline"), Trait("shape", "give a bare answer")
FENCE, LONGER = Trait("shape", "use a code fence"), Trait("length", "run a quarter longer")
_STRUCTURED, _IN_A_LANGUAGE = Trait("", "have fields"), Trait("", "have a language")
_OF_TEXT = {
    FENCE: re.compile(r"^ {0,8}(?:```|~~~)", re.MULTILINE).search,
    Trait("shape", "open with an option, such as (A)"): re.compile(r"\W{0,3}[A-J](\)|\. )").match,
    Trait("shape", "open with an answer in brackets"): re.compile(r"\[[A-Za-z ]+\](?!\()").match,
    **{
        Trait("layout", "use {}", name): regex.compile(pattern, regex.MULTILINE).search
        for name, pattern in {
            "bullets": r"^ {0,8}[-*•] \S",
            "a numbered list": r"^ {0,8}\d+[.)] \S",
            "headings": r"^#{1,6} \S",
            "a table": r"^\|? ?:?---+:? ?\|",
            "bold text": r"\*\*\w",
            "emoji": r"\p{Emoji_Presentation}",
            "exclamation marks": r"[!！](?<=\w.)(?!=)",
            "a closing question": r"[?？]\s*\Z",
        }.items()
    },
}
_TYPES = {str: "text", bool: "a boolean", list: "a list", dict: "an object", type(None): "null"}
START = "^"
"""Stands before a reply's first word."""
_WORD = re.compile(r"[\w'’]+|\n")
_SAMPLE = 240
"""The characters that tell a reply's language."""
_BARE_WORDS, _BARE_CHARACTERS, _ITEMS = 2, 24, 20


class Profile:
    """What one reply has. `ignored` are the endings of fields that are left alone."""

    def __init__(self, reply: Reply, ignored: Collection[str] = ()) -> None:
        parts = Parts.of(reply, ignored)
        self.length = len(said := parts.body.text)
        prose = split_code(said)[0].strip() if parts.body.format == "prose" else said
        self.traits = set(_traits(reply, parts, prose))
        self.words = [START, *_WORD.findall(prose.lower())]
        """In lower case, and the ends of lines."""
        self.phrases = {*self.words, *map(" ".join, pairwise(self.words))}
        """Its words and pairs of words: too many to make a `Trait` of each."""

    def has(self, trait: Trait) -> bool:
        return trait.name in self.phrases if trait.verb == PHRASE else trait in self.traits


def _traits(reply: Reply, parts: Parts, prose: str) -> Iterator[Trait]:
    for name, arguments in parts.calls:
        yield (call := Trait("tools", TOOL, f"`{name}`"))
        yield from _fields(arguments.value, name, call)
    if parts.body.format == "prose":
        said = parts.body.text
        yield from (trait for trait, shows in _OF_TEXT.items() if shows(said))
        if 0 < len(said) <= _BARE_CHARACTERS and len(said.split()) <= _BARE_WORDS:
            yield BARE
    else:
        yield from (_STRUCTURED, Trait("shape", FORMAT, parts.body.format))
        yield from _fields(parts.body.value, "", _STRUCTURED)
        if unfenced(reply.text):
            yield FENCE
    if declining(prose):
        yield DECLINING
    if language := language_of(prose[:_SAMPLE]):
        yield from (_IN_A_LANGUAGE, Trait("language", LANGUAGE, language, _IN_A_LANGUAGE))


def _fields(value: Any, path: str, within: Trait) -> Iterator[Trait]:
    if isinstance(value, list):
        for item in value[:_ITEMS]:
            yield from _fields(item, path, within)
    elif isinstance(value, dict):
        for key, item in value.items():
            inner = joined(path, key)
            yield (field := Trait("shape", FIELD, f"`{inner}`", within))
            yield Trait("shape", TYPE, f"`{inner}` as {_TYPES.get(type(item), 'a number')}", field)
            if item in ("", [], {}):
                yield Trait("shape", "leave {} empty", f"`{inner}`", field)
            yield from _fields(item, inner, field)
