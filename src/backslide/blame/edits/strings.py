"""Gives a prompt another text, where its file holds it as a string among other things."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import product

from backslide.core.errors import UsageError
from backslide.core.jsontext import dump_json
from backslide.core.locate import TOKEN, locate
from backslide.core.tree import Tree
from backslide.core.version import PromptFile
from backslide.prompts.read import read_prompt

_ESCAPES: tuple[Callable[[str], str], ...] = (
    str,
    lambda line: dump_json(line)[1:-1],
    lambda line: re.sub(r"[\\']", r"\\\g<0>", line),
    lambda line: re.sub(r"[\\`$]", r"\\\g<0>", line),
    lambda line: line.replace("'", "''"),
    lambda line: re.sub(r"[{}]", r"\g<0>\g<0>", dump_json(line)[1:-1]),
)


def with_text(tree: Tree, prompt: PromptFile, wanted: str) -> str | None:
    """The prompt's file, changed so that the prompt has the wanted words. None if no way works."""
    if not prompt.source:
        return wanted
    for text in rewritings(tree.text(prompt.path) or "", prompt.text, wanted, prompt.start):
        edited = tree.edited({prompt.path: text.encode()})
        with suppress(UsageError):
            read = read_prompt(prompt.name, edited.text, prompt.template)
            if any(file.text.split() == wanted.split() for file in read):
                return text
    return None


def rewritings(file: str, text: str, wanted: str, start: int = 0) -> Iterator[str]:
    """The file with `text` changed to `wanted`, once for each way to escape and to break a line.

    Which way is right depends on the language and the quotes, so the caller reads each one back.
    """
    if (splices := _splices(file, text, wanted, start)) is None:
        return
    seen = set()
    for escape, is_escaped in product(_ESCAPES, (False, True)):
        edited = file
        for begin, end, new in sorted(splices, reverse=True):
            line = file[file.rfind("\n", 0, begin) + 1 : begin]
            line_break = "\\n" if is_escaped else "\n" + line[: len(line) - len(line.lstrip())]
            edited = edited[:begin] + line_break.join(map(escape, new.split("\n"))) + edited[end:]
        if edited not in seen:
            seen.add(edited)
            yield edited


def _splices(file: str, text: str, wanted: str, start: int) -> list[tuple[int, int, str]] | None:
    """The spans of the file to replace, and with what. None if one of them was not found."""
    places = locate(text, file, start)
    old, new = (list(TOKEN.finditer(one)) for one in (text, wanted))
    matcher = SequenceMatcher(None, [word[0] for word in old], [word[0] for word in new])
    splices = []
    for tag, i, j, k, m in matcher.get_opcodes():
        if tag == "equal":
            continue
        is_appended = tag == "insert" and i > 0
        edges = old[i - 1 : i] if is_appended else old[i : max(j, i + 1)]
        if not edges or not {edges[0].start(), edges[-1].start()} <= places.keys():
            return None
        begin, end = places[edges[0].start()], places[edges[-1].start()] + len(edges[-1][0])
        if is_appended:
            splices.append((end, end, wanted[new[k - 1].end() : new[m - 1].end()]))
        elif tag == "insert":
            splices.append((begin, begin, wanted[new[k].start() : new[m].start()]))
        else:
            splices.append((begin, end, wanted[new[k].start() : new[m - 1].end()] if m > k else ""))
    return splices
