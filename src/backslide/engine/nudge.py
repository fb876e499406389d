"""Nudges: white space that means nothing, and that tips only a borderline reply.

At temperature 0 a rerun repeats the same reply, so it would confirm any flip. A nudged rerun asks
the same thing in other bytes. A line's nudge depends on the draw's number and the line's own text,
so two prompts are nudged alike wherever they are alike.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from backslide.core.hashes import digest
from backslide.core.types import Attachment, Case, Message
from backslide.core.version import Request

_GAPS = ("", "", " ", "\n", " \n")
_PROSE = re.compile(r"(?:#{1,6} .*|[^\t|]*[.!?:。！？][\"'”)*_]*| {0,3}(?:[-*•]|\d+[.)]) [^|]*)\s*")
"""A heading, a line that ends a sentence, or a list item. Any other line may be data."""
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_QUOTED = re.compile(r'""".*?"""|<(code|pre|data|doc\w*|context|example)\b.*?</\1>', re.DOTALL)


def nudged_prompt(request: Request, case: Case, n: int) -> Request:
    """With blank lines and trailing spaces between the lines of its instructions."""
    verbatim = list(_verbatim(case))
    messages = (
        replace(message, content=_nudged(message.content, verbatim, n))
        if message.sets_rules and not message.parts
        else message
        for message in request.messages
    )
    system = _nudged(request.system, verbatim, n)
    return replace(request, system=system, messages=tuple(messages))


def nudged_query(request: Request, n: int) -> Request:
    """With white space after the user's last message, for where there is no prompt to reach."""
    messages, padding = list(request.messages), _padding(n)
    asking = [at for at, message in enumerate(messages) if message.role == "user"]
    if not (asking and (last := messages[asking[-1]]).content):
        return request
    parts = _padded(last, padding)
    messages[asking[-1]] = replace(last, content=last.content + padding, parts=parts)
    inputs = request.inputs
    if inputs and inputs.get("query"):
        inputs = {**inputs, "query": inputs["query"] + padding}
    return replace(request, messages=tuple(messages), inputs=inputs)


def _padded(message: Message, padding: str) -> tuple[str | Attachment, ...]:
    texts = [index for index, part in enumerate(message.parts) if isinstance(part, str)]
    return tuple(
        f"{part}{padding}" if index in texts[-1:] else part
        for index, part in enumerate(message.parts)
    )


def _nudged(text: str, verbatim: Sequence[str], n: int) -> str:
    if not text.strip():
        return text
    kept = [match.span() for match in _QUOTED.finditer(text)]
    kept += [match.span() for part in verbatim for match in re.finditer(re.escape(part), text)]
    lines, end, fence, depth = [], -1, "", 0
    *body, last = text.split("\n")
    for line in body:
        end += len(line) + 1
        if marker := _FENCE.match(line):
            closes = fence and marker[1].startswith(fence)
            fence = "" if closes else fence or marker[1]
        depth = max(0, depth + sum(map(line.count, "{[")) - sum(map(line.count, "}]")))
        inside = fence or depth or line.startswith("    ") or any(a <= end < b for a, b in kept)
        if not inside and _PROSE.fullmatch(line):
            line += _GAPS[int(digest(n, line)[:8], 16) % len(_GAPS)]
        lines.append(line)
    return "\n".join([*lines, last]) + ("" if fence else _padding(n))


def _padding(n: int) -> str:
    """One to five spaces and line breaks. No two of 62 numbers in a row get the same."""
    return f"{n % 62 + 2:b}"[1:].replace("0", " ").replace("1", "\n")


def _verbatim(case: Case) -> Iterator[str]:
    """What a template may have placed in the prompt, and the model must see as it is."""
    pinned = (block.text for block in case.expect.get("pinned_blocks", ()))
    passages = (passage.text for passage in case.context)
    for value in (case.query, *case.variables.values(), *passages, *pinned):
        if isinstance(value, str) and "\n" in value.strip():
            yield value.strip()
