"""What the readers of source code hand on."""

from __future__ import annotations

from collections.abc import Mapping

from backslide.core.version import Syntax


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
