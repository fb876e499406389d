"""Gives a prompt another text, where its file holds it as a string among other things."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate, product

from backslide.core.errors import UsageError
from backslide.core.jsontext import dump_json
from backslide.core.locate import TOKEN, locate
from backslide.core.tree import Tree
from backslide.core.version import PromptFile
from backslide.prompts.read import read_prompt

_WORD = re.compile(r"\s*\S+")
_QUOTES: tuple[Callable[[str], str], ...] = (
    str,
    lambda line: dump_json(line)[1:-1],
    lambda line: re.sub(r"[\\']", r"\\\g<0>", line),
    lambda line: re.sub(r"[\\`$]", r"\\\g<0>", line),
    lambda line: line.replace("'", "''"),
)


def escapes(line: str) -> list[str]:
    """A line as each kind of string writes it, and then as each kind that doubles its braces."""
    return [quote(one) for one in (line, re.sub(r"[{}]", r"\g<0>\g<0>", line)) for quote in _QUOTES]


def with_text(tree: Tree, prompt: PromptFile, wanted: str) -> str | None:
    """The prompt's file, changed so that the prompt has the wanted words. None if no way works."""
    if not prompt.source:
        return wanted
    for text in dict.fromkeys(_rewritings(prompt.source, prompt.text, wanted, prompt.start)):
        edited = tree.edited({prompt.path: text.encode()})
        with suppress(UsageError):
            read = read_prompt(prompt.name, edited.text, prompt.template)
            if any(file.text.split() == wanted.split() for file in read):
                return text
    return None


def _rewritings(file: str, text: str, wanted: str, start: int) -> Iterator[str]:
    """The file with `text` changed to `wanted`, once for each way to escape and to break a line.

    Which way is right depends on the language and the quotes, so the caller reads each one back.
    """
    if (splices := _splices(file, text, wanted, start)) is None:
        return
    for kind, style in product(range(len(escapes(""))), (0, 1)):
        edited = file
        for begin, end, new in sorted(splices, reverse=True):
            lines = (escapes(line)[kind] for line in new.split("\n"))
            edited = edited[:begin] + line_breaks(file, begin)[style].join(lines) + edited[end:]
        yield edited


def line_breaks(file: str, at: int) -> tuple[str, str]:
    """The ways to start a new line inside a string: a real one with this indent, or an escape."""
    line = file[file.rfind("\n", 0, at) + 1 : at]
    return "\n" + line[: len(line) - len(line.lstrip())], "\\n"


def _splices(file: str, text: str, wanted: str, start: int) -> list[tuple[int, int, str]] | None:
    """The spans of the file to replace, and with what. None if one of them was not found."""
    places = locate(text, file, start)
    old, new = (_WORD.findall(one) for one in (text, wanted))
    ends = [0, *accumulate(map(len, old))]
    found = (token for token in TOKEN.finditer(text) if token.start() in places)
    edges = {token.end(): places[token.start()] + len(token[0]) for token in found}
    edges[0] = next(iter(places.values()), -1)
    matcher = SequenceMatcher(None, [word.strip() for word in old], [word.strip() for word in new])
    splices = [
        (
            edges.get(ends[i], -1),
            edges.get(ends[j], -1),
            "".join(new[k:m]) + (" " if j == 0 else ""),
        )
        for tag, i, j, k, m in matcher.get_opcodes()
        if tag != "equal"
    ]
    return splices if all(0 <= begin <= end for begin, end, _ in splices) else None
