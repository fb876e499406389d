"""Adds lines to a prompt, in whichever file holds it and however that file quotes it.

Nothing here knows a file's language. A sentence that the model was sent is looked up in the
files, a line is put after it, and the edit is kept if the model is then sent that line too.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

from backslide.blame.edits.patch import escapes, line_breaks, saved_like
from backslide.core.errors import UsageError
from backslide.core.git import git_names
from backslide.core.tree import Tree
from backslide.core.types import Case
from backslide.core.version import Version
from backslide.engine.engine import Engine
from backslide.engine.outcome import Outcome
from backslide.engine.side import LiveSide
from backslide.suite.versions import load

_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\s*\n\s*")
_LAST_WORDS = re.compile(r"\w[\w ,-]{1,24}[.!?。]?$")
_SYNTAX = r"""'"`\\{}$#%:<>@"""
_WORDS = re.compile(rf"[^{_SYNTAX}\s](?:[^{_SYNTAX}]*[^{_SYNTAX}\s])?")
_STAND_IN = "qzx"
_MOST_PLACES_TRIED = 6


@dataclass(frozen=True, slots=True)
class Place:
    """The end of a sentence of a prompt, in the file that holds it."""

    file: str
    offset: int
    line: int
    last_words: str
    line_break: str
    """How that part of the file writes the start of a new line."""
    case: Case = field(compare=False)
    """A case that is sent this prompt."""


@dataclass(frozen=True, slots=True)
class Addition:
    place: Place
    text: str
    escaped: str
    """The text as the file must write it."""


Additions = tuple[Addition, ...]


def _prompts_sent(outcome: Outcome) -> list[str]:
    """The prompt of each step of an application, the last first. A model has only its own."""
    steps = outcome.reply.steps if outcome.reply else ()
    prompts = [step.messages[0].content for step in reversed(steps) if step.messages]
    return list(dict.fromkeys(prompts or [outcome.case.system or outcome.case.user]))


class Prompts:
    """The prompts of the new side, with any lines added to them."""

    def __init__(self, engine: Engine, variant: Version) -> None:
        self._engine, self._variant = engine, variant
        self._tree = variant.tree or engine.suite.tree
        self._places: dict[str, Place | None] = {}
        self._arrived: dict[Addition, bool] = {}
        self.version = lru_cache(64)(self._version)

    def tree(self, additions: Additions) -> Tree:
        texts: dict[str, str] = {}
        for one in sorted(additions, key=lambda one: one.place.offset)[::-1]:
            file, at = one.place.file, one.place.offset
            text = texts.get(file) or self._text(file)
            texts[file] = text[:at] + one.place.line_break + one.escaped + text[at:]
        files = {file: saved_like(self._tree.read(file), text) for file, text in texts.items()}
        return self._tree.edited(files, "patched")

    async def places_for(self, replies: Sequence[tuple[Case, Outcome]]) -> dict[Place, str]:
        """Each prompt that led to these replies and that a line can be added to, by its place."""
        found: dict[Place, str] = {}
        for case, outcome in replies:
            for prompt in _prompts_sent(outcome):
                if prompt not in self._places:
                    self._places[prompt] = await self._place_in(prompt, case)
                if place := self._places[prompt]:
                    found.setdefault(place, prompt)
        return found

    async def _place_in(self, prompt: str, case: Case) -> Place | None:
        """Where a line can be added to this prompt, as near to its end as can be."""
        for file, found in islice(self._endings(prompt, case), _MOST_PLACES_TRIED):
            text, offset = found.string, found.end()
            for line_break in (*line_breaks(text, offset), " "):
                place = Place(
                    file, offset, text.count("\n", 0, offset) + 1, found[0], line_break, case
                )
                if await self.addition(place, _STAND_IN):
                    return place
        return None

    async def addition(self, place: Place, text: str) -> Addition | None:
        """The line, escaped so that it reaches the model unchanged. None if no escape does that.

        Code is first run with the line's punctuation alone, so that a line which would break out
        of its string has no word left to run.
        """
        trial = text if place.file in self._read_by_us(place.case) else _WORDS.sub(_STAND_IN, text)
        for escaped_trial, escaped in zip(escapes(trial), escapes(text), strict=True):
            if (tried := Addition(place, trial, escaped_trial)) not in self._arrived:
                self._arrived[tried] = await self._arrives(tried)
            if self._arrived[tried]:
                return Addition(place, text, escaped)
        return None

    def _version(self, additions: Additions) -> Version:
        return load(self._engine.suite, self.tree(additions)) if additions else self._variant

    def _text(self, file: str) -> str:
        return self._tree.text(file) or ""

    def _read_by_us(self, case: Case) -> list[str]:
        return [file.path for file in self._variant.feature(case).files]

    def _endings(self, prompt: str, case: Case) -> Iterator[tuple[str, re.Match[str]]]:
        """The last words of the prompt's sentences, in the files. Full stops come first."""
        endings = filter(None, map(_LAST_WORDS.search, reversed(_SENTENCE_END.split(prompt))))
        for words in sorted((ending[0] for ending in endings), key=lambda w: w[-1].isalnum()):
            for file in dict.fromkeys([*self._read_by_us(case), *self._code_with(words)]):
                for found in reversed(list(re.finditer(re.escape(words), self._text(file)))):
                    yield file, found

    def _code_with(self, words: str) -> Sequence[str]:
        if not self._variant.model.is_application:
            return ()
        top, options = self._tree.top, ("--no-index", "--exclude-standard", "-IlzF", "-e")
        names = (self._tree.name_of(top / name) for name in git_names(top, "grep", *options, words))
        return [name for name in names if name not in self._engine.suite.files]

    async def _arrives(self, addition: Addition) -> bool:
        place = addition.place
        try:
            side = LiveSide(self._engine, self.version((addition,)))
            if place.file in self._read_by_us(place.case):
                request = side.request(place.case)
                sent = [request.system, *(message.content for message in request.messages)]
            else:
                sent = _prompts_sent(await side.draw(place.case))
        except UsageError:
            return False
        wanted = " ".join(f"{place.last_words} {addition.text}".split())
        return any(wanted in " ".join(prompt.split()) for prompt in sent)
