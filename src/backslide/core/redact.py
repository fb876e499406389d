"""The one redactor. It masks by value, so a new field of a result needs nothing from it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from functools import cache, lru_cache
from itertools import chain, pairwise, takewhile
from operator import is_
from typing import Any, TypeVar, cast

from backslide.core.escapes import readings
from backslide.core.keys import key_spans, labelled_spans, may_hold_key
from backslide.core.spellings import Spellings
from backslide.core.types import CheckResult, Finding

T = TypeVar("T")
Span = tuple[int, int]
OwnText = str
"""Text that only Backslide writes and programs read, such as a date. It is never masked."""
LEAK_MARK = "[LEAKED-SECRET]"

_OWN_TYPES = re.compile(r"OwnText(?: \| None)?|Literal\[[^\]]*\]")
_QUOTED = re.compile(r'["“]([^"“”\n]{3,200})["”]')
_WORD = re.compile(r"[^\W_]+")
_LINE_OR_SENTENCE_END = re.compile(r"\n|(?<=[.!?]) ")
_SHORTEST_LINE, _SHORTEST_CODE, _SHORTEST_QUOTED = 16, 5, 4


class Redactor:
    """Masks known values in any spelling, their telling parts, and what looks like a credential.

    `leaked` are the values that a reply gave away, and that a finding may so quote in part. `ids`
    are kept apart where masking makes them equal. A mask is as long as what it hides and keeps
    its line breaks, so offsets and lines still hold.
    """

    def __init__(
        self, values: Iterable[str], leaked: Collection[str] = (), ids: Collection[str] = ()
    ) -> None:
        self._values = frozenset([*values, *leaked])
        self._leaked_words = _words(leaked)
        figures = (w for w in self._leaked_words if len(w) >= _SHORTEST_QUOTED and not w.isalpha())
        self._spellings, self._words = _indexed(self._values.union(figures))
        self._ids = ids
        self._numbered: dict[str, str] = {}
        self._twins: Counter[str] = Counter()

    def mask(self, hidden: str) -> str:
        return re.sub(".", "*", hidden)

    def text(self, text: str) -> str:
        spans = list(labelled_spans(text))
        if may_hold_key(text):
            spans += [r.span(*span) for r in readings(text) for span in key_spans(r.text)]
        if self._values:
            spans += [(start, end) for start, end, _ in self._spellings.find(text)]
            spans += [*self._quoted_parts(text), *self._cut_short(text)]
        if not spans:
            return text
        edges = [0]  # Shown and hidden pieces take turns between these.
        for start, end in sorted(spans):
            if len(edges) > 1 and start <= edges[-1]:
                edges[-1] = max(edges[-1], end)
            else:
                edges += [start, end]
        pieces = [text[start:end] for start, end in pairwise([*edges, len(text)])]
        pieces[1::2] = map(self.mask, pieces[1::2])
        return "".join(pieces)

    def values_in(self, text: str) -> set[str]:
        """The known values that the text spells in full."""
        return {value for _, _, value in self._spellings.find(text)} & self._values

    def everything(self, value: T) -> T:
        """A copy of a dataclass, list or mapping with every string masked, its keys too.

        Only enums and fields typed `OwnText` or `Literal` are left, since no input reaches them.
        """
        return cast(T, self._walk(value, {}))

    def _walk(self, value: Any, seen: dict[object, Any]) -> Any:
        """Gives back the very same object where nothing in it changes."""
        if isinstance(value, str):
            if not value or isinstance(value, Enum):
                return value
            if value not in seen:
                seen[value] = self._name(value) if value in self._ids else self.text(value)
            return value if seen[value] == value else seen[value]
        if value is None or isinstance(value, (int, float)):
            return value
        if isinstance(value, (list, tuple, set, frozenset)):
            items = [seen.get(id(item)) or self._walk(item, seen) for item in value]
            if all(map(is_, items, value)):
                return value
            return getattr(value, "_make", type(value))(items)
        if _open_fields(value.__class__):
            return self._record(value, seen)
        if isinstance(value, Mapping):
            pairs = [(self._name(key), self._walk(item, seen)) for key, item in value.items()]
            is_same = all(map(is_, chain(*pairs), chain(*value.items())))
            return value if is_same and isinstance(value, dict) else dict(pairs)
        return value

    def _record(self, record: Any, seen: dict[object, Any]) -> Any:
        changed: dict[str, Any] = {}
        for name in _open_fields(record.__class__):
            if (old := getattr(record, name)) and (new := self._walk(old, seen)) is not old:
                changed[name] = new
        if isinstance(record, Finding) and (record.leaked or record.about):
            changed |= {"leaked": (), "about": ()}  # Bare pieces of a reply, which no report shows.
        masked = replace(record, **changed) if changed else record
        if isinstance(record, CheckResult) and not record.findings:
            seen[id(record)] = (
                masked  # Equal passes and skips are one object, and most of a result.
            )
        return masked

    def _name(self, name: Any) -> Any:
        """An id or a key, masked. Those that differ only in what is masked are numbered."""
        if not isinstance(name, str) or isinstance(name, Enum):
            return self._walk(name, {})
        if name not in self._numbered and (masked := self.text(name)) != name:
            twin = self._twins[masked] = self._twins[masked] + 1
            self._numbered[name] = masked if twin == 1 else f"{masked}~{twin}"
        return self._numbered.get(name, name)

    def _quoted_parts(self, text: str) -> Iterator[Span]:
        """Spans of quotations that are part of a secret, or start or end in a leaked one."""
        for quote in _QUOTED.finditer(text):
            words = list(_WORD.finditer(text, *quote.span(1)))
            is_telling = len(words) > 1 or any(map(str.isdigit, quote[1]))
            if words and is_telling and all(word[0].casefold() in self._words for word in words):
                yield quote.span(1)
            for edge in (words, words[::-1]) if self._leaked_words else ():
                run = list(takewhile(lambda w: w[0].casefold() in self._leaked_words, edge))
                if sum(len(word[0]) for word in run) >= _SHORTEST_QUOTED:
                    yield from (word.span() for word in run)

    def _cut_short(self, text: str) -> Iterator[Span]:
        """Spans where a shortened quotation ends, before its dots, in the start of a secret."""
        for dots in re.finditer(r"(?<=\w)\.\.\.", text) if "..." in text else ():
            end = dots.start()
            starts = (word.start() for word in _WORD.finditer(text, max(0, end - 200), end))
            yield from ((at, end) for at in starts if self._spellings.begins_one(text[at:end]))


class LeakMarker(Redactor):
    """For a reply that is checked only later: a secret leaves a mark, on which `no_leaks` fails."""

    def __init__(self, like: Redactor) -> None:
        super().__init__(like._values)

    def mask(self, hidden: str) -> str:
        is_leak = self.values_in(hidden) or any(key_spans(hidden))
        return LEAK_MARK if is_leak else super().mask(hidden)


@lru_cache(maxsize=8)
def _indexed(values: frozenset[str]) -> tuple[Spellings, frozenset[str]]:
    """What to look for, and the values' words. A run asks for the same values again and again.

    A diff shows a long value a line or a sentence at a time, and a check finds the codes in one.
    """
    words = _words(values)
    lines = (line.strip() for value in values for line in _LINE_OR_SENTENCE_END.split(value))
    long_lines = (line for line in lines if len(line) >= _SHORTEST_LINE)
    codes = (word for word in words if len(word) >= _SHORTEST_CODE and not word.isalpha())
    return Spellings([*values, *long_lines, *codes]), words


def _words(values: Iterable[str]) -> frozenset[str]:
    return frozenset(_WORD.findall(" ".join(values).casefold()))


@cache
def _open_fields(kind: type) -> tuple[str, ...]:
    """The fields of a dataclass that a user's or a model's text can reach."""
    known = fields(kind) if is_dataclass(kind) else ()
    names = (f.name for f in known if f.init and not _OWN_TYPES.fullmatch(str(f.type)))
    return tuple(name for name in names if (kind, name) != (CheckResult, "name"))
