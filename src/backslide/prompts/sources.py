"""Files that hold prompts among other things, each under a name: code, YAML, JSON and TOML."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Protocol

from backslide.core.errors import UsageError
from backslide.core.version import Syntax

PROMPT_LIKE = re.compile(r"prompt|system|instruction|template|persona|backstory", re.IGNORECASE)
_FEWEST_WORDS, _MANY_WORDS = 2, 8


class Unreadable(Exception):
    """A value that only running the program would give."""

    def __init__(self, line: int, why: str) -> None:
        super().__init__(why)
        self.line = line


class SourceString(str):
    """A string in code, with what the code around it says of it."""

    fields: Mapping[str, str] = {}
    """The parts that its programming language fills in, each with why its value is not known."""
    syntax: Syntax | None = None
    is_slot: bool = False
    """It is no text, but the name of a place for earlier messages."""


class Source(Protocol):
    def names(self) -> list[str]: ...

    def value(self, name: str) -> Any:
        """Text, or lists and dictionaries of it. Raises Unreadable."""

    def line(self, name: str, *steps: str | int) -> int:
        """Where that value begins, or the part of it that `steps` lead to."""

    def literals(self) -> Iterator[tuple[int, int]]:
        """The inside of each string, in the file's order."""


def candidates(source: Source) -> dict[str, str]:
    """The text of each value that could be a prompt, by name, the likeliest first."""
    found = {}
    for name in source.names():
        with suppress(Unreadable, UsageError):
            value = source.value(name)
            if isinstance(value, list) and all(isinstance(one, dict) for one in value):
                value = "\n".join(str(one.get("content", "")) for one in value if "role" in one)
            least = _FEWEST_WORDS if PROMPT_LIKE.search(name) else _MANY_WORDS
            is_in_chat = re.sub(r"\.\d+\.content$", "", name) in found
            if isinstance(value, str) and len(value.split()) >= least and not is_in_chat:
                found[name] = value
    order = sorted(found, key=lambda name: (not PROMPT_LIKE.search(name), -len(found[name])))
    return {name: found[name] for name in order}
