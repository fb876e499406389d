"""Text from models and users, as Markdown that shows it and does nothing else.

GitHub finds mentions, issue numbers and links after it has undone backslash escapes, and skips
only code. So whatever is not a plain word is set as code.
"""

from __future__ import annotations

import re
from itertools import groupby

from backslide.reports.plain import inert
from backslide.text.words import excerpt

_PLAIN_WORD = re.compile(
    r"""[("'“‘]*(?!.*\bgh-\d)(?:[-+](?=\d))?[^\W_]+(?:(?:[-'’/,]|(?<=\d)[.:](?=\d))[^\W_]+)*[)"'”’.,;:!?%]*"""
    r"|->|·",
    re.IGNORECASE,
)
_TICKS = re.compile("`+")
# GitHub's parser does not match very long runs of backticks, which would let text out of its code.
_LONG_TICKS = re.compile("(`{20})`+")


def prose(text: str, limit: int = 300) -> str:
    """Text on one line. It must not start a line, where a number would start a list."""
    words = excerpt(text, limit).split(" ") if text.strip() else []
    runs = groupby(words, key=lambda word: bool(_PLAIN_WORD.fullmatch(word)))
    pieces = []
    for plain, run in runs:
        phrase = " ".join(run)
        inside = phrase.rstrip(".,;:")
        pieces.append(
            phrase if plain or not inside else code(inside, limit + 3) + phrase[len(inside) :]
        )
    return " ".join(pieces)


def code(text: str, limit: int = 120) -> str:
    text, ticks = _delimited(excerpt(text, limit) or " ", 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def cell(text: str) -> str:
    """A name in a table, where parsers disagree on how a bar is escaped."""
    return text if text.isalpha() else code(text.replace("|", "¦"), 60)


def fence(text: str, language: str = "text") -> str:
    text, ticks = _delimited(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _delimited(text: str, least: int) -> tuple[str, str]:
    text = _LONG_TICKS.sub(r"\1…", inert(text))
    longest = max(map(len, _TICKS.findall(text)), default=0)
    return text, "`" * max(least, longest + 1)
