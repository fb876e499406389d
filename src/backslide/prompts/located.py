"""A string that knows where each of its characters is written in a file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from backslide.core.jsontext import map_leaves
from backslide.core.version import Spot

_ESCAPE = re.compile(
    r"\\(?:u[dD][89abAB]\w\w\\u\w{4}|[uN]\{[^}]*\}|u\w{4}|U\w{8}|x\w\w|[0-7]{1,3}|.)", re.DOTALL
)


class Unreadable(Exception):
    """A value that only running the program would give. `at` is an offset in its file."""

    def __init__(self, at: int, what: str) -> None:
        super().__init__(what)
        self.at = at


@dataclass(frozen=True, slots=True)
class Located:
    text: str = ""
    spots: tuple[Spot, ...] = ()
    fields: tuple[str, ...] = ()
    """The placeholders in it that its programming language fills."""

    def __add__(self, other: Located) -> Located:
        return joined([self, other])

    def cut(self, start: int, end: int | None = None) -> Located:
        return Located(self.text[start:end], self.spots[start:end], self.fields)

    def shortened(self, text: str) -> Located:
        """What is left after white space was taken out, as by `strip` or `dedent`."""
        spots, at = [], 0
        for character in text:
            at = max(at, self.text.find(character, at))
            spots.append(self.spots[min(at, len(self.spots) - 1)])
            at += 1
        return Located(text, tuple(spots), self.fields)

    def replaced(self, values: dict[str, Located]) -> Located:
        """With each of these texts replaced, in one pass."""
        pieces, done = [], 0
        for match in re.finditer("|".join(map(re.escape, values)), self.text):
            pieces += [self.cut(done, match.start()), values[match[0]]]
            done = match.end()
        return joined([*pieces, self.cut(done)])


def joined(pieces: Iterable[Located], separator: Located | None = None) -> Located:
    parts = [part for piece in pieces for part in (separator or Located(), piece)][1:]
    return Located(
        "".join(part.text for part in parts),
        tuple(spot for part in parts for spot in part.spots),
        tuple(dict.fromkeys(name for part in parts for name in part.fields)),
    )


def placeholder(written: str, start: int, end: int, quote: str) -> Located:
    return Located(written, (Spot(start, end, quote),) * len(written), (written,))


def locate(text: str, file: str, start: int, end: int, quote: str, *, escapes: bool) -> Located:
    """Finds `text` in `file[start:end]`, which may also hold escapes, indents and folded lines."""
    spots, at = [], start
    for character in text:
        stop = at
        while at < end:
            escape = _ESCAPE.match(file, at) if escapes and file[at] == "\\" else None
            if escape and escape[0] == "\\\n":
                at = escape.end()
            elif escape and (character != "\\" or escape[0] == "\\\\"):
                stop = escape.end()
                break
            elif file[at] == character or (character, file[at]) == (" ", "\n"):
                stop = at + 1
                break
            else:
                at += 1
        spots.append(Spot(at, max(at, stop), quote))
        at = max(at, stop)
    return Located(text, tuple(spots))


def strings_in(value: Any) -> Iterator[Located]:
    if isinstance(value, Located):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def plain(value: Any) -> Any:
    """The value with text in place of each Located."""
    return map_leaves(value, lambda located: located.text, Located)
