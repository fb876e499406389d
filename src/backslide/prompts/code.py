"""The strings of a Python, JavaScript or TypeScript file. Nothing in it is run.

Literals are read, and the few ways of putting them together that the manual lists. Any other part
of a string becomes a field, which a case or the suite must fill.
"""

from __future__ import annotations

import inspect
import re
import textwrap
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

from backslide.core.files import Data
from backslide.core.jsontext import dump_json, map_leaves
from backslide.core.limits import MAX_LINE_CHARS
from backslide.prompts import code_tree as tree
from backslide.prompts import langchain
from backslide.prompts.chats import SourceString
from backslide.prompts.code_tree import Node, arguments_of
from backslide.prompts.variables import RETURN, UNNAMED, Assignment, Path, Variables
from backslide.text.words import excerpt

_NUMBER = re.compile(r"(0|[1-9]\d{0,8})(\.(?!000)\d{0,5}[1-9])?")
"""The numbers that Python and JavaScript both print just as they are written."""
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_DEDENTS = ("dedent", "outdent", "stripIndent")
_STRIPS = {"trim": "strip", "trimStart": "lstrip", "trimEnd": "rstrip"}
_MOST_ITEMS = 100_000
_FIRST_MARK = 0x100000
_MARK = re.compile("[\U00100000-\U0010ffff]")
"""While a string is put together, each of its fields is one of these private characters."""


class Unreadable(Exception):
    """A value that only running the program would give."""

    def __init__(self, line: int, why: str) -> None:
        super().__init__(why)
        self.line = line


class CodeSource:
    def __init__(self, text: str, name: str) -> None:
        self._name, self._javascript = name, not name.lower().endswith(".py")
        self._nodes = tree.parse(text, name)
        self._results: dict[Path, list[Any]] = defaultdict(list)
        self._entries = cache(_entries)
        self._fields: list[tuple[str, str]] = []

    @cached_property
    def _variables(self) -> Variables:
        return Variables(self._nodes, javascript=self._javascript)

    @cached_property
    def _named(self) -> dict[str, dict[tuple[Path, Path], int]]:
        """What each name can mean: a variable and the keys into it, with their line."""
        named: dict[str, dict[tuple[Path, Path], int]] = defaultdict(dict)
        for variable, assignments in self._variables.assignments.items():
            for keys, line in (pair for one in assignments for pair in self._keys_in(one.value)):
                name = ".".join(step for step in (*variable, *keys) if not step.startswith(UNNAMED))
                named[name][variable, keys] = line
        return named

    def literals(self) -> Iterator[tuple[int, int]]:
        """The inside of each string, in the file's order."""
        done = 0
        for node in self._nodes:
            if node.kind == "string" and node.start >= done:
                done = node.end
                yield tree.inside(node)

    def names(self) -> list[str]:
        return list(self._named)

    def data(self, name: str) -> Data:
        """Text, or lists and dictionaries of it. Raises Unreadable."""
        (variable, keys), *others = self._named[name]
        line = max(self._named[name].values())
        if others:
            raise Unreadable(line, "another value has the same name")
        try:
            value = self._variable(variable, keys, None)
        except RecursionError:
            raise Unreadable(line, "it depends on itself, or on too many others") from None
        return Data(self._name, map_leaves(value, lambda s: self._with_fields(s, line)), line=line)

    def _with_fields(self, text: str, line: int) -> SourceString:
        fields = {ord(mark): self._fields[ord(mark) - _FIRST_MARK] for mark in _MARK.findall(text)}
        if twice := next((field for field, _ in fields.values() if field in text), None):
            raise Unreadable(line, f"{twice} appears in it both as a placeholder and as plain text")
        whole = SourceString(text.translate({mark: field for mark, (field, _) in fields.items()}))
        vars(whole).update(getattr(text, "__dict__", {}), fields=dict(fields.values()))
        return whole

    def _keys_in(self, node: Node | None) -> Iterator[tuple[Path, int]]:
        """The keys that lead to each value in this one, and its line."""
        if node and node.kind not in ("function", "class"):
            yield (), node.line
            for key, item in self._entries(node).items():
                if item is node:
                    yield (key,), node.line
                elif item.kind not in ("string", "number") or not key.isdigit():
                    yield from (((key, *keys), n) for keys, n in self._keys_in(item))

    def _variable(self, variable: Path, keys: Path, reader: Assignment | None) -> Any:
        """The value under `keys` in a variable when `reader` runs. With no reader, the last one."""
        variables, every = self._variables, self._variables.assignments[variable]
        self._refuse_changed((*variable, *keys), 0)
        count = len(every)
        if reader and len(set(map(variables.function_around, (reader.scope, every[0].scope)))) == 1:
            count = bisect_left(every, reader.target.start, key=lambda one: one.target.start)
            if not count:
                raise Unreadable(reader.target.line, f"{variable[-1]} is not yet set here")
        last = every[count - 1]
        if variable[-1] == RETURN and last.block.parent is not variables.scopes[variable[:-1]]:
            raise Unreadable(variables.scopes[variable[:-1]].line, "it may return nothing")
        node = last.value
        for key in keys:
            # A call's argument can be named as the prompt, but need not be what the call returns.
            is_known = node and not (reader and node.kind == "call")
            node = self._entries(node).get(key) if is_known else None
        if not node:
            name = ".".join((variable[-1], *keys))
            raise Unreadable(last.target.line, f"{name} gets its value when the code runs")
        value = self._read(node, last) if keys else self._after(variable, count)
        self._refuse_changed((*variable, *keys), _levels(value))
        return value

    def _refuse_changed(self, path: Path, levels: int) -> None:
        if line := self._variables.changed_at(path, levels):
            name = [step for step in path if not step.startswith(UNNAMED)][-1]
            raise Unreadable(line, f"{name} may be changed here")

    def _after(self, variable: Path, count: int) -> Any:
        """A variable's value after this many of its assignments. Each is worked out once."""
        results = self._results[variable]
        for one in self._variables.assignments[variable][len(results) : count]:
            statement = one.target.parent
            try:
                if one.value and statement.operator == "+=":
                    terms = [self._variable(variable, (), one), self._part(one.value, one)]
                    results.append(self._sum(terms, statement))
                elif one.value and not statement.operator:
                    results.append(self._read(one.value, one))
                else:
                    raise self._computed(statement)
            except Unreadable as error:
                results.append(error)
        if isinstance(result := results[count - 1], Unreadable):
            raise Unreadable(result.line, str(result))
        return result

    def _read(self, node: Node, reader: Assignment) -> Any:
        parts = node.parts
        match node.kind:
            case "string":
                with suppress(SyntaxError, ValueError):
                    found = list(tree.pieces(node))
                    if not any(_MARK.search(one) for one in found if isinstance(one, str)):
                        texts = [p if isinstance(p, str) else self._part(p, reader) for p in found]
                        return self._sum(texts, node)
            case "concatenated_string":
                return self._sum([self._read(part, reader) for part in parts], node)
            case "number" if number := _NUMBER.fullmatch(node.text):
                return float(number[0]) if number[2] else int(number[0])
            case word if word in _WORDS:
                return _WORDS[word]
            case "field":
                value = self._read(parts[0], reader)
                form = "" if self._javascript else node.source[parts[0].end : node.end - 1]
                if type(value) is str and not form:
                    return value
                if self._can_print(value):
                    with suppress(LookupError, TypeError, ValueError):
                        return f"{{0{form}}}".format(value)
            case "operation" if node.operator == "+":
                return self._added(node, reader)
            case "list":
                values = [value for item in parts for value in self._items(item, reader)]
                return values if node.type in ("list", "array") else tuple(values)
            case "mapping" if len(entries := self._entries(node)) == len(parts):
                return {key: self._part(value, reader) for key, value in entries.items()}
            case "call" if (value := self._called(node, reader)) is not None:
                return value
            case _ if path := self._variables.path_of(node):
                for length in range(len(path), 0, -1):
                    if path[:length] in self._variables.assignments:
                        return self._variable(path[:length], path[length:], reader)
        raise self._computed(node)

    def _part(self, node: Node, reader: Assignment) -> Any:
        """A part of a string or message: its value if known, or else a field for a case to fill."""
        try:
            return self._read(node, reader)
        except Unreadable as error:
            is_in_braces = node.kind == "field"
            path = self._variables.path_of(node.parts[0] if is_in_braces else node) or ()
            # A case gives a parameter's first value, so refuse one that the code then changes.
            if path in self._variables.parameters and self._variables.changed_at(path, 0):
                problem = f"the parameter {path[-1]} is changed before it is used"
                raise Unreadable(error.line, problem) from None
            written = " ".join(node.text.split())
            field = written if is_in_braces else f"{'$' * self._javascript}{{{written}}}"
            self._fields.append((field, f"{self._name}:{error.line}: {error}"))
            return chr(_FIRST_MARK + len(self._fields) - 1)

    def _items(self, item: Node, reader: Assignment) -> Any:
        if item.kind != "spread":
            return [self._part(item, reader)]
        if type(spread := self._read(item.parts[0], reader)) not in (list, tuple):
            raise self._computed(item)
        return spread

    def _added(self, whole: Node, reader: Assignment) -> Any:
        """Evaluate a chain of `+`. It uses no recursion, since a chain can be very long."""
        terms = [whole]
        while terms[-1].kind == "operation" and terms[-1].operator == "+":
            terms[-1:] = reversed(terms[-1].parts)
        values = [self._part(term, reader) for term in reversed(terms)]
        # A field may hold a number, so `a + b` joins texts only where something shows that it does.
        shown = values[:2] if self._javascript else values
        if not any(isinstance(v, list | str) and not _MARK.fullmatch(str(v)) for v in shown):
            raise self._computed(whole)
        return self._sum(values, whole)

    def _sum(self, values: list[Any], node: Node) -> Any:
        if self._javascript:
            values = [str(value) if self._can_print(value) else value for value in values]
        kinds = set(map(type, values))
        if kinds == {str} and sum(map(len, values)) <= MAX_LINE_CHARS:
            return "".join(values)
        if kinds == {list} and not self._javascript and sum(map(len, values)) <= _MOST_ITEMS:
            return [item for value in values for item in value]
        raise self._computed(node)

    def _can_print(self, value: Any) -> bool:
        """Whether Python prints this value just as the file's own language would."""
        kinds = (int, float) if self._javascript else (int, float, bool, str, list, tuple, dict)
        return type(value) in kinds and not re.search(rf'{_MARK.pattern}|\d": ', dump_json(value))

    def _called(self, call: Node, reader: Assignment) -> Any:
        """The result of one of the few calls that are understood, or else None."""
        method, called, arguments = tree.called_name(call), call.parts[0], arguments_of(call)
        owner = called.parts[0] if called.kind == "member" else None
        maker = langchain.maker(owner.text.rpartition(".")[2] if owner else "", method)
        known = (*_DEDENTS, *_STRIPS, *_STRIPS.values(), "cleandoc", "join", "Template", "freeze")
        if (
            not (maker or method in known)
            or self._variables.path_of(called) in self._variables.scopes
        ):
            return None
        given = [self._read(one, reader) for one in arguments if not maker or one.kind != "pair"]
        if maker:
            pairs = (one.parts for one in arguments if one.kind == "pair")
            named = {key.text: self._read(value, reader) for key, value in pairs}
            return langchain.messages(maker, given, Data(self._name, named, line=call.line))
        match method, given:
            case "freeze" | "Template", [value]:
                return value
            case "cleandoc", [str(text)]:
                return inspect.cleandoc(text)
            case _, [str(text)] if method in _DEDENTS:
                return textwrap.dedent(text).strip() if self._javascript else textwrap.dedent(text)
        value = owner and self._read(owner, reader)
        if method == "join" and self._javascript:
            value, given = next(iter(given), ","), [value]
        match method, given:
            case "join", [list(items) | tuple(items)] if type(value) is str:
                return self._sum(["", *[one for item in items for one in (value, item)][1:]], call)
            case _, [] | [str()] if type(value) is str and "strip" in _STRIPS.get(method, method):
                return getattr(value, _STRIPS.get(method, method))(*given)
        return None

    def _computed(self, node: Node) -> Unreadable:
        written = node.source[node.start : min(node.end, node.start + 200)]
        return Unreadable(node.line, f"`{excerpt(' '.join(written.split()), 60)}` is computed")


def _entries(node: Node) -> dict[str, Node]:
    """The items of a list or dictionary, or the named arguments of a call."""
    found: dict[str, Node] = {}
    if node.kind == "list" and not any(item.kind == "spread" for item in node.parts):
        return {str(index): item for index, item in enumerate(node.parts)}
    if node.kind == "call":
        for inner in (*node.parts[0].parts[:1], *arguments_of(node)[-1:]):
            found |= _entries(inner) if inner.kind in ("call", "mapping") else {}
        return found | {p.parts[0].text: p.parts[1] for p in arguments_of(node) if p.kind == "pair"}
    for part in node.parts if node.kind == "mapping" else ():
        if part.kind == "name":
            found[part.text] = part
        elif part.kind == "pair" and (key := tree.key_of(part.parts[0])) is not None:
            found[key] = part.parts[1]
        elif part.kind != "function":
            # A spread or computed key may replace any earlier entry, so those become unreadable.
            found = dict.fromkeys(found, node)
    return found


def _levels(value: Any) -> int:
    items = value.values() if isinstance(value, dict) else value
    return 1 + max(map(_levels, items), default=0) if isinstance(value, dict | list | tuple) else 0
