"""Nudges: white space that means nothing, and that tips only a borderline reply.

At temperature 0 a rerun repeats the same reply, so it would confirm any flip. A nudged rerun asks
the same thing in other bytes. A line's nudge depends on the draw's number and the line's own text,
so two prompts are nudged alike wherever they are alike. Only what a model reads is nudged: code can
branch on any byte.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from backslide.core.hashes import digest
from backslide.core.types import Case
from backslide.core.version import Request

_GAPS = ("", "", " ", "\n", " \n")
_LIST_OR_HEADING = re.compile(r"#{1,6} .*| {0,3}(?:[-*•]|\d+[.)]) [^|]*")
_SENTENCE_ENDS = tuple(".!?:。！？")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_QUOTE_MARK = re.compile(r'"""|<(/?)(code|pre|data|doc\w*|context|example)\b')


def nudged_prompt(request: Request, case: Case, n: int) -> Request:
    """A copy with white space added to its instructions."""
    messages = (
        replace(message, content=nudged_text(message.content, case, n))
        if message.sets_rules and not message.parts
        else message
        for message in request.messages
    )
    return replace(request, system=nudged_text(request.system, case, n), messages=tuple(messages))


def nudged_request(request: Request, case: Case, n: int) -> Request:
    """A request to a model, with its instructions nudged or, if it has none, its last query."""
    nudged, messages = nudged_prompt(request, case, n), list(request.messages)
    asking = [at for at, message in enumerate(messages) if message.role == "user"]
    if nudged != request or not (asking and (last := messages[asking[-1]]).content):
        return nudged
    parts = list(last.parts)
    if texts := [at for at, part in enumerate(parts) if isinstance(part, str)]:
        parts[texts[-1]] = f"{parts[texts[-1]]}{_padding(n)}"
    messages[asking[-1]] = replace(last, content=last.content + _padding(n), parts=tuple(parts))
    return replace(request, messages=tuple(messages))


def nudged_text(text: str, case: Case, n: int) -> str:
    """Instructions, with blank lines and trailing spaces between their lines of prose."""
    if not text.strip():
        return text
    kept = bytearray(len(text))
    for start, end in (*_quoted(text), *_placed(text, case)):
        kept[start:end] = b"\1" * (end - start)
    lines, end, fence, depth = [], -1, "", 0
    *body, last = text.split("\n")
    for line in body:
        end += len(line) + 1
        if marker := _FENCE.match(line):
            closes = fence and marker[1].startswith(fence)
            fence = "" if closes else fence or marker[1]
        depth = max(0, depth + sum(map(line.count, "{[")) - sum(map(line.count, "}]")))
        inside = fence or depth or line.startswith("    ") or kept[end]
        if not inside and _is_prose(line):
            line += _GAPS[int(digest(n, line)[:8], 16) % len(_GAPS)]
        lines.append(line)
    return "\n".join([*lines, last]) + ("" if fence else _padding(n))


def _is_prose(line: str) -> bool:
    """A heading, a list item, or a line that ends a sentence. Any other line may be data."""
    ends_a_sentence = line.rstrip().rstrip("\"'”)*_").endswith(_SENTENCE_ENDS)
    is_row = "\t" in line or "|" in line
    return (ends_a_sentence and not is_row) or bool(_LIST_OR_HEADING.fullmatch(line))


def _quoted(text: str) -> Iterator[tuple[int, int]]:
    """The spans between triple quotes, and between tags that hold code or data."""
    opened: dict[str | None, int] = {}
    for mark in _QUOTE_MARK.finditer(text):
        slash, tag = mark.groups()
        if tag in opened and (slash or tag is None):
            yield opened.pop(tag), mark.end()
        elif not slash:
            opened.setdefault(tag, mark.start())


def _padding(n: int) -> str:
    """One to five spaces and line breaks. No two of 62 numbers in a row get the same."""
    return f"{n % 62 + 2:b}"[1:].replace("0", " ").replace("1", "\n")


def _placed(text: str, case: Case) -> Iterator[tuple[int, int]]:
    """The spans of what a template placed in the prompt, which the model must see as it is."""
    pinned = (block.text for block in case.expect.get("pinned_blocks", ()))
    passages = (passage.text for passage in case.context)
    for value in (case.query, *case.variables.values(), *passages, *pinned):
        if isinstance(value, str) and "\n" in (part := value.strip()):
            end = 0
            while (start := text.find(part, end)) >= 0:
                yield start, (end := start + len(part))
