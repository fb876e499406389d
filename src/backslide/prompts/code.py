"""The strings of a Python, JavaScript or TypeScript file. Nothing in it is run.

Literals are read, and the few ways of putting them together that the manual lists. Any other part
of a string becomes a field, which a case or the suite must fill.
"""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.jsontext import dump_json, map_leaves
from backslide.core.limits import MAX_LINE_CHARS
from backslide.prompts import langchain
from backslide.prompts.javascript import Translation
from backslide.prompts.sources import SourceString, Unreadable
from backslide.prompts.variables import RETURN, SCOPES, Assignment, Path, Variables, called_name
from backslide.text.words import excerpt

_PYTHON_STRING = re.compile(
    r"""\#[^\n]*|(?P<quote>\"\"\"|\'\'\'|"|')(?P<inside>(?:\\.|(?!(?P=quote)).)*+)(?P=quote)""",
    re.DOTALL,
)
_DEDENTS = {"dedent": textwrap.dedent, "cleandoc": inspect.cleandoc}
_STRIPS = ("strip", "lstrip", "rstrip")
_MOST_ITEMS = 100_000
_HARMLESS_DECORATORS = re.compile(r"(\w+\.)?((static|class)method|\w*(property|cache)|dataclass)\b")
_FIRST_MARK = 0x100000
_MARK = re.compile("[\U00100000-\U0010ffff]")
"""While a string is put together, each of its fields is one of these private characters."""


class CodeSource:
    def __init__(self, text: str, name: str) -> None:
        self._name, self._javascript = name, not name.lower().endswith(".py")
        self._file = (Translation if self._javascript else _PythonFile)(text, name)
        self._results: dict[Path, list[Any]] = {}
        self._entries = cache(_entries)
        self._fields: list[tuple[str, str]] = []

    @cached_property
    def _variables(self) -> Variables:
        return Variables(self._file.module(), javascript=self._javascript)

    @cached_property
    def _named(self) -> dict[str, tuple[Path, Path, int]]:
        """Each name's variable, the keys into that, and its line."""
        return {
            ".".join(step for step in (*variable, *keys) if step != RETURN): (variable, keys, line)
            for variable, assignments in self._variables.assignments.items()
            for one in assignments
            for keys, line in self._keys_under(one.value)
        }

    def literals(self) -> Iterator[tuple[int, int]]:
        return self._file.literals()

    def names(self) -> list[str]:
        return list(self._named)

    def line(self, name: str, *steps: str | int) -> int:
        return self._named[name][2]

    def value(self, name: str) -> Any:
        variable, keys, line = self._named[name]
        try:
            value = self._variable(variable, keys, line, None)
        except RecursionError:
            raise Unreadable(line, "it depends on itself, or on too many others") from None
        return map_leaves(_as_lists(value), lambda text: self._with_fields(text, line))

    def _with_fields(self, text: str, line: int) -> SourceString:
        fields = {ord(mark): self._fields[ord(mark) - _FIRST_MARK] for mark in _MARK.findall(text)}
        if twice := next((field for field, _ in fields.values() if field in text), None):
            raise Unreadable(line, f"{twice} stands in it both as a field and as text")
        whole = SourceString(text.translate({mark: field for mark, (field, _) in fields.items()}))
        vars(whole).update(getattr(text, "__dict__", {}), fields=dict(fields.values()))
        return whole

    def _keys_under(self, node: ast.AST | None) -> Iterator[tuple[Path, int]]:
        """The keys that lead to each value in this one, and its line."""
        if isinstance(node, ast.expr) and not isinstance(node, SCOPES):
            yield (), node.lineno
            for key, item in self._entries(node).items():
                if item is node:
                    yield (key,), node.lineno
                elif not isinstance(item, ast.Constant) or not key.isdigit():
                    yield from (((key, *keys), line) for keys, line in self._keys_under(item))

    def _variable(self, variable: Path, keys: Path, line: int, reader: Assignment | None) -> Any:
        """The value under `keys` in a variable, as the assignment `reader` finds it."""
        variables, every = self._variables, self._variables.assignments[variable]
        self._refuse_changed(variable, keys, 0)
        count = len(every)
        if reader and len(set(map(variables.function_around, (reader.scope, every[0].scope)))) == 1:
            count = bisect_left(every, reader.order, key=lambda one: one.order)
        if not count:
            raise Unreadable(line, f"{variable[-1]} is not yet set here")
        last = every[count - 1]
        node = last.value
        for key in keys:
            # A call's argument can be named as the prompt, but need not be what the call returns.
            is_known = node and not (reader and isinstance(node, ast.Call))
            node = self._entries(node).get(key) if is_known else None
        if keys and not node:
            raise Unreadable(last.line, f"{'.'.join((variable[-1], *keys))} is set at run time")
        value = self._read(node, last) if keys and node else self._after(variable, count)
        self._refuse_changed(variable, keys, _levels(value))
        return value

    def _refuse_changed(self, variable: Path, keys: Path, levels: int) -> None:
        variables, returned = self._variables, variable[-1] == RETURN
        if line := variables.changed_at((*variable, *keys), levels):
            what = "another value is returned" if returned else f"{variable[-1]} may be changed"
            raise Unreadable(line, f"{what} here")
        owner: Any = variables.scopes.get(variable[:-1])
        if not variable[1:] or not (returned or isinstance(owner, ast.ClassDef)):
            return
        for decorator in getattr(owner, "decorator_list", ()):
            if not _HARMLESS_DECORATORS.match(ast.unparse(decorator)):
                raise Unreadable(decorator.lineno, "a decorator may change it")
        if later := variables.assignments.get(variable[:-1], [])[1:]:
            raise Unreadable(later[0].line, f"{variable[-2]} is set again here")
        if returned and not variables.always_returns(variable[:-1]):
            raise Unreadable(owner.lineno, "what it returns depends on the run")

    def _after(self, variable: Path, count: int) -> Any:
        """A variable's value after this many of its assignments. Each is worked out once."""
        results = self._results.setdefault(variable, [])
        for one in self._variables.assignments[variable][len(results) : count]:
            try:
                if one.value is None or isinstance(one.value, SCOPES):
                    raise Unreadable(one.line, f"{variable[-1]} gets its value when the code runs")
                if one.adds:
                    earlier = self._variable(variable, (), one.line, one)
                    results.append(self._sum([earlier, self._part(one.value, one)], one.value))
                else:
                    results.append(self._read(one.value, one))
            except Unreadable as error:
                results.append(error)
        if isinstance(result := results[count - 1], Unreadable):
            raise Unreadable(result.line, str(result))
        return result

    def _read(self, node: Any, reader: Assignment) -> Any:
        match node:
            case ast.Constant(value=value) if not _MARK.search(str(value)):
                return value
            case ast.JoinedStr(values=parts):
                return self._sum(["", *(self._part(part, reader) for part in parts)], node)
            case ast.FormattedValue(value=inside, conversion=conversion, format_spec=spec):
                value, written = self._read(inside, reader), spec and self._read(spec, reader)
                if type(value) is str and conversion == -1 and not written:
                    return value
                if self._can_print(value) and not _MARK.search(written or ""):
                    shown = {"r": repr, "s": str, "a": ascii}.get(chr(max(conversion, 0)))
                    with suppress(TypeError, ValueError):
                        return format(shown(value) if shown else value, written or "")
            case ast.BinOp(op=ast.Add()):
                return self._added(node, reader)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                values = [value for item in items for value in self._items(item, reader)]
                return values if isinstance(node, ast.List) else tuple(values)
            case ast.Dict(keys, values) if all(isinstance(key, ast.Constant) for key in keys):
                pairs: Any = zip(keys, values, strict=True)
                return {key.value: self._part(value, reader) for key, value in pairs}
            case ast.Call() if (value := self._called(node, reader)) is not None:
                return value
            case _ if path := self._variables.path_of(node):
                for length in range(len(path), 0, -1):
                    if path[:length] in self._variables.assignments:
                        return self._variable(path[:length], path[length:], node.lineno, reader)
        raise self._computed(node)

    def _part(self, node: Any, reader: Assignment) -> Any:
        """A part of a string or of a message: its value, or else a field in its place."""
        try:
            return self._read(node, reader)
        except Unreadable as error:
            is_in_braces = isinstance(node, ast.FormattedValue)
            path = self._variables.path_of(node.value if is_in_braces else node) or ()
            # The case holds what a parameter was given, and not what it became.
            if path in self._variables.parameters and self._variables.changed_at(path, 0):
                problem = f"the parameter {path[-1]} is changed before it is used"
                raise Unreadable(error.line, problem) from None
            written = " ".join(self._file.written(node).split())
            field = written if is_in_braces else f"{'$' * self._javascript}{{{written}}}"
            self._fields.append((field, f"{self._name}:{error.line}: {error}"))
            return chr(_FIRST_MARK + len(self._fields) - 1)

    def _items(self, item: ast.expr, reader: Assignment) -> Any:
        if not isinstance(item, ast.Starred):
            return [self._part(item, reader)]
        if type(spread := self._read(item.value, reader)) not in (list, tuple):
            raise self._computed(item)
        return spread

    def _added(self, whole: ast.BinOp, reader: Assignment) -> Any:
        terms: list[ast.expr] = [whole]
        while isinstance(left := terms[-1], ast.BinOp) and isinstance(left.op, ast.Add):
            terms[-1:] = left.right, left.left
        values = [self._part(term, reader) for term in reversed(terms)]
        # A field may hold a number, so `a + b` joins texts only where something shows that it does.
        shown = values[:2] if self._javascript else values
        if not any(isinstance(v, list | str) and not _MARK.fullmatch(str(v)) for v in shown):
            raise self._computed(whole)
        return self._sum(values, whole)

    def _sum(self, values: list[Any], node: ast.AST) -> Any:
        if self._javascript:
            values = [str(value) if self._can_print(value) else value for value in values]
        kinds = set(map(type, values))
        if kinds == {str} and sum(map(len, values)) <= MAX_LINE_CHARS:
            return "".join(values)
        if kinds == {list} and not self._javascript and sum(map(len, values)) <= _MOST_ITEMS:
            return [item for value in values for item in value]
        raise self._computed(node)

    def _can_print(self, value: Any) -> bool:
        """Whether Python's way of printing this value is the file's own."""
        kinds = (int, float) if self._javascript else (int, float, bool, str, list, tuple, dict)
        return type(value) in kinds and not _MARK.search(dump_json(value))

    def _called(self, call: ast.Call, reader: Assignment) -> Any:
        method, owner = called_name(call), getattr(call.func, "value", None)
        if self._variables.path_of(call.func) in self._variables.scopes:
            return None
        if maker := langchain.maker(getattr(owner, "id", getattr(owner, "attr", "")), method):
            given = [self._read(argument, reader) for argument in call.args]
            named = {str(one.arg): self._read(one.value, reader) for one in call.keywords}
            return langchain.messages(maker, given, named, f"{self._name}:{call.lineno}")
        if call.keywords or method not in (*_DEDENTS, *_STRIPS, "join", "Template"):
            return None
        given = [self._read(argument, reader) for argument in call.args]
        if method in (*_DEDENTS, "Template"):
            return _DEDENTS.get(method, str)(given[0]) if [*map(type, given)] == [str] else None
        text = owner and self._read(owner, reader)
        match given:
            case [list(items) | tuple(items)] if method == "join" and type(text) is str:
                return self._sum(["", *[part for item in items for part in (text, item)][1:]], call)
            case [] | [str()] if method in _STRIPS and type(text) is str:
                return getattr(text, method)(*given)
        return None

    def _computed(self, node: Any) -> Unreadable:
        return Unreadable(node.lineno, f"`{excerpt(self._file.written(node), 60)}` is computed")


class _PythonFile:
    def __init__(self, text: str, name: str) -> None:
        self._text, self.written = text, ast.unparse
        try:
            with warnings.catch_warnings(action="ignore"):
                self._module = ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line, problem = getattr(error, "lineno", 1), getattr(error, "msg", error)
            raise UsageError(f"{name}:{line}: invalid Python: {problem}") from None

    def module(self) -> ast.Module:
        return self._module

    def literals(self) -> Iterator[tuple[int, int]]:
        return (m.span("inside") for m in _PYTHON_STRING.finditer(self._text) if m["quote"])


def _entries(node: ast.AST | None) -> dict[str, ast.AST]:
    """The items of a list or dictionary, or the named arguments of a call."""
    found: dict[str, ast.AST] = {}
    match node:
        case ast.Dict(keys, values):
            for key, value in zip(keys, values, strict=True):
                if isinstance(key, ast.Constant):
                    found[str(key.value)] = value
                else:  # It may replace any entry before it. Those stand for the unreadable whole.
                    found = dict.fromkeys(found, node)
        case ast.List(items) | ast.Tuple(items) if ast.Starred not in map(type, items):
            found = {str(index): item for index, item in enumerate(items)}
        case ast.Await(value):
            return _entries(value)
        case ast.Call(func=called, args=given, keywords=named):
            for inner in (getattr(called, "value", None), *given[-1:]):
                found |= _entries(inner) if isinstance(inner, ast.Call | ast.Dict) else {}
            found |= {one.arg: one.value for one in named if one.arg}
    return found


def _levels(value: Any) -> int:
    items = value.values() if isinstance(value, dict) else value
    return 1 + max(map(_levels, items), default=0) if isinstance(value, dict | list | tuple) else 0


def _as_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_lists(item) for key, item in value.items()}
    return [*map(_as_lists, value)] if isinstance(value, list | tuple) else value
