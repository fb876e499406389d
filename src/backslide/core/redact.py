"""The one redactor."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from functools import cache, cached_property, lru_cache
from operator import is_
from typing import Any, TypeVar, cast

from backslide.core.escapes import readings
from backslide.core.keys import key_spans, may_hold_key
from backslide.core.spellings import LONG, Spellings
from backslide.core.types import CheckResult, Finding

T = TypeVar("T")

_OURS = frozenset(
    {"command", "date", "timestamp", "week", "hash", "cases_hash", "check", "checks", "drift"}
    | {"commit"}
)
"""Fields whose text we wrote and programs read. A secret can match one only by chance."""
_SETUP = frozenset({"endpoint", "model", "label", "file", "files", "branch"})
"""Fields that say what was tested. A key can be in one, but a short secret only by chance."""
_IDS = frozenset({"id", "case", "cases", "not_compared", "new_failing", "removed", "unchecked"})
_MESSAGES = frozenset({"message", "cause", "reason", "summary", "detail"})
_QUOTED = re.compile(r'"([^"\n]{3,80})"')
_PART = re.compile(r"[^\W_]+")
_HASH = re.compile(r"[0-9a-f]{12}")
_SHORTEST_LINE = 16


class Redactor:
    """Masks known values in any spelling, and anything with the shape of an API key.

    A mask is as long as what it hides and keeps its line breaks, so offsets and lines still hold.
    """

    def __init__(self, values: Iterable[str]) -> None:
        self._values = frozenset(values)
        self._spellings = _indexed(self._values)
        self._ids: dict[str, str] = {}
        self._twins: dict[str, int] = {}

    def text(self, text: str, shortest: int = 0) -> str:
        spans = [r.span(*span) for r in readings(text) for span in key_spans(r.text)]
        if self._values:
            spans += [
                (a, b) for a, b, value in self._spellings.find(text) if len(value) >= shortest
            ]
        pieces, done = [], 0
        for start, end in sorted(spans):
            if end > done:
                start = max(start, done)
                pieces += [text[done:start], _mask(text[start:end])]
                done = end
        return "".join([*pieces, text[done:]]) if pieces else text

    def everything(self, value: T) -> T:
        """A copy of a dataclass, list or dictionary with all that it quotes masked."""
        return cast(T, self._walk(value, "", {}))

    def _walk(self, value: Any, field: str, seen: dict[int, Any]) -> Any:
        """Gives back the very same object where nothing in it changes."""
        if isinstance(value, str):
            return self._string(value, field) if value and not isinstance(value, Enum) else value
        if isinstance(value, CheckResult) and not value.findings:
            # Equal passes and skips are one object, and most of a large result.
            seen[id(value)] = self._record(value, seen)
            return seen[id(value)]
        if isinstance(value, (list, tuple, set, frozenset)):
            items = [seen.get(id(item)) or self._walk(item, field, seen) for item in value]
            if all(map(is_, items, value)):
                return value
            return getattr(value, "_make", type(value))(items)
        if _fields(value.__class__):
            return self._record(value, seen)
        if isinstance(value, Mapping):
            return {self._walk(k, "id", seen): self._walk(v, field, seen) for k, v in value.items()}
        return value

    def _record(self, record: Any, seen: dict[int, Any]) -> Any:
        changed = {}
        for name in _fields(record.__class__):
            old = getattr(record, name)
            if not old or (name == "name" and isinstance(record, CheckResult)):
                continue
            hidden = name == "leaked" and isinstance(record, Finding)
            if (new := () if hidden else self._walk(old, name, seen)) is not old:
                changed[name] = new
        return replace(record, **changed) if changed else record

    def _string(self, text: str, field: str) -> str:
        if not (self._values or may_hold_key(text)):
            return text
        if field in _OURS or (field == "prompts" and _HASH.fullmatch(text)):
            return text
        masked = self.text(text, LONG if field in _SETUP else 0)
        if field in _MESSAGES and self._values:
            return "...".join(self._cut_short(_QUOTED.sub(self._quotation, masked).split("...")))
        return self._distinct(text, masked) if field in _IDS and masked != text else masked

    def _distinct(self, name: str, masked: str) -> str:
        """Ids that differ only in what is masked are numbered, so that they stay apart."""
        if name not in self._ids:
            twin = self._twins[masked] = self._twins.get(masked, 0) + 1
            self._ids[name] = masked if twin == 1 else f"{masked}~{twin}"
        return self._ids[name]

    def _quotation(self, quoted: re.Match[str]) -> str:
        """Another check can quote a value piece by piece, as the figures that it finds in it."""
        parts = _PART.findall(quoted[1].casefold())
        if any(map(str.isdigit, quoted[1])) and self._parts.issuperset(parts):
            return f'"{_mask(quoted[1])}"'
        return quoted[0]

    def _cut_short(self, pieces: list[str]) -> Iterator[str]:
        """A message that shortens what it quotes can end in the first words of a value."""
        for piece in pieces[:-1]:
            starts = (word.start() for word in _PART.finditer(piece, max(0, len(piece) - 200)))
            at = next((at for at in starts if self._spellings.begins_one(piece[at:])), len(piece))
            yield piece[:at] + _mask(piece[at:])
        yield pieces[-1]

    @cached_property
    def _parts(self) -> set[str]:
        return set(_PART.findall(" ".join(self._values).casefold()))


@lru_cache(maxsize=4)
def _indexed(values: frozenset[str]) -> Spellings:
    """A run asks for its redactor again and again, mostly with the same values."""
    # A diff shows a value of several lines one line at a time.
    lines = (line for value in values if "\n" in value for line in value.splitlines())
    return Spellings([*values, *(line for line in lines if len(line.strip()) >= _SHORTEST_LINE)])


def _mask(text: str) -> str:
    return "\n".join("*" * len(line) for line in text.split("\n"))


@cache
def _fields(kind: type) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind) if field.init) if is_dataclass(kind) else ()
