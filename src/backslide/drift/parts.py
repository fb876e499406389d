"""Reads a reply as drift compares it: prose or JSON, and tool calls."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from backslide.core.jsonspans import span_of
from backslide.core.jsontext import dump_json
from backslide.core.types import Reply
from backslide.text.content import BETWEEN_VALUES, body_of, content
from backslide.text.sentences import Span
from backslide.text.words import UNSPACED

Route = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""

LABEL = re.compile(rf"[^\s{UNSPACED}]+(?: [^\s{UNSPACED}]+){{0,2}}(?<![.!?])|[{UNSPACED}]{{1,6}}")
"""A value that names something, and is no prose."""
_CHARACTER = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\.|.", re.DOTALL)


@dataclass(frozen=True)
class Document:
    """A reply's text or a call's arguments, and where it starts in the reply's transcript."""

    raw: str
    start: int
    value: Any
    """The text itself, or its JSON without the fields that are ignored."""
    _spans: dict[Route, Span] = field(default_factory=dict)

    @classmethod
    def of(cls, raw: str, start: int, name: str, ignored: Collection[str]) -> Document:
        read = content(raw)
        if not read.is_json:
            return cls(raw.strip(), start + len(raw) - len(raw.lstrip()), raw.strip())
        return cls(raw, start, _without(read.value, name, ignored) if ignored else read.value)

    def span(self, route: Route) -> Span:
        """Where a value stands in `raw`."""
        if isinstance(self.value, str):
            return 0, len(self.raw)
        if route not in self._spans:
            start, _ = body_of(self.raw)
            self._spans[route] = span_of(self.raw, route, start)
        return self._spans[route]


class Node(NamedTuple):
    """A value, and where it comes from."""

    value: Any
    document: Document
    route: Route = ()

    def child(self, key: str | int) -> Node:
        return Node(self.value[key], self.document, (*self.route, key))

    def children(self) -> list[Node]:
        keys = sorted(self.value) if isinstance(self.value, dict) else range(len(self.value))
        return [self.child(key) for key in keys]

    def leaves(self) -> Iterator[Node]:
        if isinstance(self.value, dict | list):
            for child in self.children():
                yield from child.leaves()
        else:
            yield self

    @property
    def text(self) -> str:
        """JSON's keys are left out, since they would make any two alike."""
        if isinstance(self.value, dict | list):
            return text_of(list(self.leaves()))
        return self.value if isinstance(self.value, str) else dump_json(self.value)

    @property
    def span(self) -> Span:
        """Where it stands in the transcript. A string's quotes are left out."""
        start, end = self.document.span(self.route)
        quote = int(bool(self.route) and isinstance(self.value, str) and bool(self.value))
        return self.document.start + start + quote, self.document.start + end - quote

    def origin(self, offset: int) -> int:
        """Where a character of a leaf's text stands in the transcript."""
        (start, end), base = self.span, self.document.start
        if end - start == len(self.text):
            return start + offset
        written = _CHARACTER.findall(self.document.raw, start - base, end - base)
        return start + sum(map(len, written[:offset]))


@dataclass(frozen=True, slots=True)
class Parts:
    body: Node
    calls: dict[str, list[Node]]
    """The arguments of each call, by tool."""
    order: list[str]
    lines: list[Span]
    """Where each call stands in the transcript."""

    @classmethod
    def of(cls, reply: Reply, ignored: Collection[str] = ()) -> Parts:
        calls, lines = defaultdict(list), []
        for place, call in enumerate(reply.tool_calls):
            start = reply.arguments_start(place)
            arguments = Document.of(call.arguments, start, call.name, ignored)
            calls[call.name].append(Node(arguments.value, arguments))
            lines.append((start - len(f"-> {call.name}("), start + len(call.arguments) + 1))
        body = Document.of(reply.text, 0, "", ignored)
        order = [call.name for call in reply.tool_calls]
        return cls(Node(body.value, body), dict(calls), order, lines)

    def call_at(self, offset: int) -> int | None:
        """The place of the call that holds this character of the transcript."""
        return next((n for n, (start, end) in enumerate(self.lines) if start <= offset < end), None)

    @property
    def text(self) -> str:
        """What is embedded."""
        calls = [f"{name} {text_of(self.calls[name])}" for name in sorted(self.calls)]
        return "\n".join(filter(None, [self.body.text, *calls]))

    def fields(self) -> dict[str, list[Any]]:
        """The plain values at each path, such as `items.price`. A call's start with its tool."""
        found = defaultdict(list)
        for name, nodes in [("", [self.body]), *self.calls.items()]:
            for leaf in (leaf for node in nodes for leaf in node.leaves()):
                if keys := [key for key in leaf.route if isinstance(key, str)]:
                    found[".".join(filter(None, [name, *keys]))].append(leaf.value)
        return found


def distance(old: object, new: object) -> float | None:
    """How far apart two plain values are. Labels and ids are endlessly far. None is for prose."""
    if any(isinstance(value, dict | list) for value in (old, new)):
        return None
    if any(isinstance(value, str) and not LABEL.fullmatch(value) for value in (old, new)):
        return None
    if type(old) in (int, float) and type(new) in (int, float):
        return float(abs(Decimal(str(old)) - Decimal(str(new))))
    return 0 if old == new else math.inf


def text_of(nodes: list[Node]) -> str:
    return BETWEEN_VALUES.join(leaf.text for node in nodes for leaf in node.leaves())


def origin_in(nodes: list[Node], offset: int) -> int | None:
    """Where a character of `text_of(nodes)` stands in the transcript."""
    for leaf in (leaf for node in nodes for leaf in node.leaves()):
        if offset <= len(leaf.text):
            return leaf.origin(max(offset, 0))
        offset -= len(leaf.text) + len(BETWEEN_VALUES)
    return None


def _without(value: Any, path: str, ignored: Collection[str]) -> Any:
    if isinstance(value, list):
        return [_without(item, path, ignored) for item in value]
    if not isinstance(value, dict):
        return value
    paths = {key: f"{path}.{key}" if path else key for key in value}
    return {
        key: _without(value[key], inner, ignored)
        for key, inner in paths.items()
        if not any(f"$.{inner}".lower().endswith(ending) for ending in ignored)
    }
