"""Reads a reply as drift compares it: prose, JSON or YAML, and tool calls."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from backslide.core.jsonspans import span_of
from backslide.core.jsontext import dump_json
from backslide.core.types import Reply
from backslide.core.yamltext import scalars
from backslide.text.content import BETWEEN_VALUES, body_of, structure_of
from backslide.text.sentences import Span
from backslide.text.words import UNSPACED

_LABEL = re.compile(rf"[^\s{UNSPACED}]+(?: [^\s{UNSPACED}]+){{0,2}}(?<![.!?])|[{UNSPACED}]{{1,6}}")


class Part(NamedTuple):
    """A value in a reply's text, or in a call's arguments."""

    value: Any
    raw: str
    """That text, which starts at `start` of the reply's transcript."""
    start: int = 0
    format: str = "prose"
    route: tuple[str | int, ...] = ()
    """The keys and indexes that lead to it."""

    @classmethod
    def of(cls, raw: str, start: int = 0) -> Part:
        format, value = structure_of(raw)
        return cls(value, raw, start, format)

    def child(self, key: str | int) -> Part:
        return Part(self.value[key], self.raw, self.start, self.format, (*self.route, key))

    def children(self) -> list[Part]:
        keys = sorted(self.value) if isinstance(self.value, dict) else range(len(self.value))
        return [self.child(key) for key in keys]

    def leaves(self) -> Iterator[Part]:
        if isinstance(self.value, dict | list):
            for child in self.children():
                yield from child.leaves()
        else:
            yield self

    @property
    def text(self) -> str:
        """The values as text. Keys are left out, since they would make any two objects alike."""
        return BETWEEN_VALUES.join(_texts(self.value))

    def span(self, part: Span | None = None) -> Span:
        """Where it stands in the transcript, or that `part` of its text, if it has no escapes."""
        first, last = (0, len(self.raw)) if self.format == "prose" else body_of(self.raw)
        if self.format == "JSON":
            first, last = span_of(self.raw, self.route, first)
        elif self.format == "YAML":
            values = scalars(self.raw[first:last])
            spans = ((first + a, first + b) for route, a, b, _ in values if route == self.route)
            first, last = next(spans, (first, last))
        if isinstance(self.value, str) and (said := self.value[slice(*part or (None,))]):
            # An escape only makes the written text longer, so the part cannot start earlier.
            at = self.raw.find(said, first + (part[0] if part else 0), last)
            first, last = (at, at + len(said)) if at >= 0 else (first, last)
        return self.start + first, self.start + last


@dataclass(frozen=True, slots=True)
class Parts:
    body: Part
    calls: list[tuple[str, Part]]
    """Each call's tool and arguments, in order."""

    @classmethod
    def of(cls, reply: Reply, ignored: Collection[str] = (), blind: Collection[str] = ()) -> Parts:
        """Fields with an `ignored` ending are left out, and values at `blind` paths are blank."""

        def kept(value: Any, path: str) -> Any:
            if isinstance(value, list):
                return [kept(item, path) for item in value]
            if not isinstance(value, dict):
                return "" if path in blind and value is not None else value
            paths = {key: joined(path, key) for key in value}
            return {
                key: kept(value[key], inner)
                for key, inner in paths.items()
                if not f"$.{inner}".lower().endswith(tuple(ignored))
            }

        def read(raw: str, start: int, path: str) -> Part:
            node = Part.of(raw, start)
            return node._replace(value=kept(node.value, path)) if ignored or blind else node

        calls = [
            (call.name, read(call.arguments, reply.arguments_start(place), call.name))
            for place, call in enumerate(reply.tool_calls)
        ]
        return cls(read(reply.text, 0, ""), calls)

    @property
    def tools(self) -> list[str]:
        return [name for name, _ in self.calls]

    def arguments(self, tool: str) -> list[Part]:
        return [node for name, node in self.calls if name == tool]

    def call_span(self, place: int) -> Span:
        name, node = self.calls[place]
        return node.start - len(f"-> {name}("), node.start + len(node.raw) + 1

    def call_at(self, offset: int) -> int | None:
        """The place of the call that holds this character of the transcript."""
        return next(
            (n for n in range(len(self.calls)) if offset in range(*self.call_span(n))), None
        )

    @property
    def text(self) -> str:
        """What is embedded."""
        calls = [f"{name} {text_of(self.arguments(name))}" for name in sorted(set(self.tools))]
        return "\n".join(filter(None, [self.body.text, *calls]))

    def fields(self) -> dict[str, list[Any]]:
        """The single values at each path, such as `items.price`. A call's start with its tool."""
        found = defaultdict(list)
        for name, node in [("", self.body), *self.calls]:
            for leaf in node.leaves():
                keys = (key for key in leaf.route if isinstance(key, str))
                found[joined(name, *keys)].append(leaf.value)
        return found


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [value if isinstance(value, str) else dump_json(value)]


def joined(*keys: str) -> str:
    return ".".join(filter(None, keys))


def text_of(nodes: Sequence[Part]) -> str:
    return BETWEEN_VALUES.join(_texts([node.value for node in nodes]))


def span_in(nodes: Sequence[Part], start: int, end: int) -> Span | None:
    """Where a part of `text_of(nodes)` stands in the transcript."""
    for leaf in (leaf for node in nodes for leaf in node.leaves()):
        if start <= len(leaf.text):
            return leaf.span((max(start, 0), end))
        start, end = (at - len(leaf.text) - len(BETWEEN_VALUES) for at in (start, end))
    return None


def is_prose(value: object) -> bool:
    """False for a number, and for a label, such as an enum's value or an id."""
    return isinstance(value, str) and not _LABEL.fullmatch(value)
