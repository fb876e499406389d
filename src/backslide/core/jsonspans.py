"""Where the parts of a JSON text stand, and that text laid out for people to read."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence

from backslide.core.jsontext import scrub

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\[\],:]|[^\s{}\[\],:"]+', re.DOTALL)
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\.")


def span_of(text: str, path: Sequence[str | int], start: int = 0) -> tuple[int, int]:
    """The value that these keys and indexes lead to, in valid JSON that begins at `start`.

    Where a step is missing, it is the deepest value on the way.
    """
    decode = json.JSONDecoder().raw_decode
    at = _next_token(text, start).start()
    for step in path:
        if text[at] not in "{[":
            break
        inside, index = _next_token(text, at + 1), 0
        while inside[0] not in ("}", "]"):
            key: str | int = index
            if text[at] == "{":
                key = json.loads(inside[0])
                inside = _next_token(text, _next_token(text, inside.end()).end())
            if key == step:
                break
            after = _next_token(text, decode(text, inside.start())[1])
            inside, index = _next_token(text, after.end()) if after[0] == "," else after, index + 1
        else:
            break
        at = inside.start()
    return at, decode(text, at)[1]


def laid_out(text: str) -> Iterator[tuple[int, str]]:
    """Valid JSON with a line for each value and its escapes undone, as (old offset, piece)."""
    depth, last = 0, ""
    for token in _TOKEN.finditer(text):
        word, at = token[0], token.start()
        opened, closes = last in ("{", "["), word in ("}", "]")
        depth += opened - closes
        if last == "," or opened != closes:
            yield at, "\n" + "  " * depth
        elif last == ":":
            yield at, " "
        done = 0
        for escape in _ESCAPE.finditer(word):
            yield at + done, word[done : escape.start()]
            yield at + escape.start(), scrub(json.loads(f'"{escape[0]}"'))
            done = escape.end()
        yield at + done, word[done:]
        last = word


def _next_token(text: str, at: int) -> re.Match[str]:
    token = _TOKEN.search(text, at)
    assert token
    return token
