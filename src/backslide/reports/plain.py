"""Makes output safe: text from models and users, and a pipe that closes early."""

from __future__ import annotations

import os
import re

from rich.console import Console

_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# CI runners obey `::name::` at the start of a line, however indented, and `##[name]` anywhere.
_CI_COMMAND = re.compile(r"^(\s*:)(?=:)|(##(?:vso)?)(?=\[)", re.MULTILINE)


class PipeConsole(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has seen enough, such as `head`, must not change the exit status."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def visible(text: str) -> str:
    """Control and direction characters as escapes, which no terminal or XML parser acts on."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def inert(text: str) -> str:
    """Text that neither a terminal nor a CI runner will act on."""
    if "::" not in text and "##" not in text:
        return visible(text)
    return _CI_COMMAND.sub(lambda match: f"{match[0]}\\", visible(text))
