"""Gives a string in a source, YAML or JSON file another text, and leaves the rest as it is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate

from backslide.blame.edits.rewrite import NoPatch
from backslide.core.errors import UsageError
from backslide.core.jsontext import dump_json
from backslide.core.version import PromptFile
from backslide.text.words import equal_ends

_WORD = re.compile(r"\S+\s*|\s+")


def written_back(wanted: PromptFile, saved: str) -> str:
    """The file's text, changed so that the prompt reads as `wanted` does."""
    assert wanted.origin
    with suppress(UsageError):
        now = wanted.origin.reread(saved)[0]
        if now.text == wanted.text:
            return saved
        for text in _attempts(now, wanted):
            with suppress(UsageError):
                if wanted.origin.reread(text)[0].text == wanted.text:
                    return text
    raise NoPatch(f"{wanted.name} cannot be changed safely, so revert its edit by hand")


def _attempts(now: PromptFile, wanted: PromptFile) -> Iterator[str]:
    """The smallest changes, with each way to break a line; then the whole value anew."""
    assert now.origin
    file, spots = now.origin.file, now.origin.spots
    for way in ("indented", "as it is", "escaped") if spots else ():
        text = file
        for start, end, new in reversed(list(_differences(now.text, wanted.text))):
            near = min(start if end > start else max(0, start - 1), len(spots) - 1)
            at = spots[near].start if end > start or not start else spots[near].end
            breaks = {"indented": f"\n{_indent(now, near)}", "as it is": "\n", "escaped": "\\n"}
            written = _escaped(new, spots[near].quote, wanted.fields).replace("\n", breaks[way])
            text = _spliced(
                text, [(s.start, s.end) for s in spots[start:end]] or [(at, at)], written
            )
        yield re.sub(r"""(?m)^[ \t]*f?(?:""|'')[ \t]*\n""", "", text) if text != file else text
        yield text
    if not wanted.fields:
        start, end = now.origin.span
        yield file[:start] + dump_json(wanted.text) + file[end:]


def _spliced(text: str, spans: list[tuple[int, int]], new: str) -> str:
    """Takes out characters, and any indent between them, and leaves the quotes that part them."""
    runs = [list(spans[0])]
    for start, end in spans[1:]:
        if start >= runs[-1][1] and text[runs[-1][1] : start].strip():
            runs.append([start, end])
        else:
            runs[-1][1] = max(end, runs[-1][1])
    for index, (start, end) in reversed(list(enumerate(runs))):
        text = text[:start] + ("" if index else new) + text[end:]
    return text


def _differences(old: str, new: str) -> Iterator[tuple[int, int, str]]:
    head, tail = equal_ends(old, new)
    before, after = (_WORD.findall(text[head : len(text) - tail]) for text in (old, new))
    starts = list(accumulate(map(len, before), initial=head))
    for tag, i, j, k, m in SequenceMatcher(None, before, after).get_opcodes():
        if tag != "equal":
            yield starts[i], starts[j], "".join(after[k:m])


def _indent(prompt: PromptFile, offset: int) -> str:
    """What the file has before this line of the prompt, and the prompt itself has not."""
    assert prompt.origin
    file, at = prompt.origin.file, prompt.origin.spots[offset].start
    lines = (text[text.rfind("\n", 0, i) + 1 :] for text, i in ((file, at), (prompt.text, offset)))
    written, read = (len(line) - len(line.lstrip(" ")) for line in lines)
    return " " * (written - read)


def _escaped(text: str, quote: str, fields: tuple[str, ...]) -> str:
    if quote == "yaml'":
        return text.replace("'", "''")
    if quote.startswith("yaml") and quote != 'yaml"':
        return text
    prefix, mark = quote.rstrip("'\"`").removeprefix("yaml"), quote[-1:]
    if "r" not in prefix:
        text = text.replace("\\", "\\\\")
        text = text if quote.endswith(mark * 3) else text.replace(mark, f"\\{mark}")
    if "f" in prefix:
        kept = "|".join(map(re.escape, fields)) or "(?!)"
        text = re.sub(f"({kept})|[{{}}]", lambda match: match[1] or match[0] * 2, text)
    return text
