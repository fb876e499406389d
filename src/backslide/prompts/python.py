"""The strings of a Python file, read from its syntax tree. Nothing in it is run."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from backslide.core.errors import UsageError
from backslide.prompts.located import Located, Unreadable, joined, locate, placeholder, plain

_STRING = re.compile(
    r"""\#[^\n]*|(?:(?<!\w)(?P<prefix>[rRfFbBuU]{1,2}))?(?P<quote>\"\"\"|\'\'\'|"|')"""
    r"(?P<inside>(?:\\.|(?!(?P=quote)).)*+)(?P=quote)",
    re.DOTALL,
)
_IN_F_STRING = re.compile(r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]*\})*\}")
_VARIABLE = re.compile(
    r"""\{\s*[^\W\d]\w*(?:\.\w+|\[(?:\d+|'[^']*'|"[^"]*")\])*(?:[!:][^{}]*)?\}"""
)
_DEDENTS = {"dedent": textwrap.dedent, "cleandoc": inspect.cleandoc}
_WRAPPERS = ("from_template", "from_messages", "Template")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_CHANGE_IN_PLACE = ("append", "extend", "insert", "update", "pop", "remove")


@dataclass(frozen=True, slots=True)
class _Binding:
    node: ast.expr
    scope: tuple[str, ...]
    adds: bool = False
    sure: bool = True
    """False under an `if` or a loop, and for what is changed in place."""


class PythonSource:
    def __init__(self, text: str, name: str) -> None:
        self._text, self._lines = text, text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self._bindings: dict[str, list[_Binding]] = defaultdict(list)
        self._parameters: set[str] = set()
        self._changed_elsewhere: dict[str, int] = {}
        try:
            with warnings.catch_warnings(action="ignore"):
                self._bind_all(ast.parse(text).body, (), sure=True)
        except (SyntaxError, ValueError) as error:
            line, problem = getattr(error, "lineno", 1), getattr(error, "msg", error)
            raise UsageError(f"{name}:{line}: invalid Python: {problem}") from None

    def names(self) -> list[str]:
        return list(self._bindings)

    def value(self, name: str) -> tuple[Any, tuple[int, int]]:
        """The value with each string located, and its span. Raises Unreadable."""
        return self._bound(name, len(self._text) + 1), self._span(self._bindings[name][-1].node)

    def literals(self) -> Iterator[tuple[int, int]]:
        """The inside of each string, in the file's order."""
        return (match.span("inside") for match in _STRING.finditer(self._text) if match["quote"])

    def _bind_all(self, body: list[Any], scope: tuple[str, ...], *, sure: bool) -> None:
        for node in body:
            match node:
                case ast.Assign(targets=targets, value=value):
                    for target in targets:
                        self._bind(_target(target, scope), _Binding(value, scope, sure=sure))
                case ast.AnnAssign(target=target, value=ast.expr() as value):
                    self._bind(_target(target, scope), _Binding(value, scope, sure=sure))
                case ast.AugAssign(target=target, op=operator, value=value):
                    plus = sure and isinstance(operator, ast.Add)
                    self._bind(_target(target, scope), _Binding(value, scope, True, plus))
                case ast.Global(names=names):
                    for name in names:
                        self._changed_elsewhere[name] = node.lineno
                case ast.Return(value=ast.expr() as value):
                    self._bind(".".join(scope), _Binding(value, scope, sure=sure))
                case ast.Expr(value=ast.Call(func=ast.Attribute() as method) as call):
                    if method.attr in _CHANGE_IN_PLACE and (name := _target(method.value, scope)):
                        for changed in [
                            n for n in self._bindings if f"{n}.".startswith(f"{name}.")
                        ]:
                            self._bindings[changed].append(_Binding(call, scope, sure=False))
                case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                    inner = (*scope, node.name)
                    given = ast.walk(node.args) if isinstance(node, _FUNCTIONS) else ()
                    taken = (one.arg for one in given if isinstance(one, ast.arg))
                    self._parameters.update(".".join((*inner, name)) for name in taken)
                    self._bind_all(node.body, inner, sure=True)
                case _:
                    blocks = (ast.stmt, ast.ExceptHandler, ast.match_case)
                    inside = [one for one in ast.iter_child_nodes(node) if isinstance(one, blocks)]
                    self._bind_all(inside, scope, sure=sure and isinstance(node, ast.With))

    def _bind(self, name: str, binding: _Binding) -> None:
        """A dictionary's entries and a call's keyword arguments get names under their holder's."""
        if not name:
            return
        self._bindings[name].append(binding)
        node, inner = binding.node, []
        if isinstance(node, ast.Dict):
            items = zip(node.keys, node.values, strict=True)
            inner = [(key.value, value) for key, value in items if isinstance(key, ast.Constant)]
        elif isinstance(node, ast.Call):
            inner = [(keyword.arg, keyword.value) for keyword in node.keywords if keyword.arg]
        for key, value in inner:
            self._bind(f"{name}.{key!s}", _Binding(value, binding.scope, sure=binding.sure))
        pairs = zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else ()
        for spread in (value for key, value in pairs if key is None):
            for key, value in inner:
                if self._span(value) < self._span(spread):
                    self._bind(f"{name}.{key!s}", _Binding(spread, binding.scope, sure=False))

    def _bound(self, name: str, before: int) -> Any:
        if line := self._changed_elsewhere.get(name):
            raise Unreadable(self._starts[line - 1], f"{name} is changed by a function")
        value: Any = None
        bindings = [b for b in self._bindings[name] if self._span(b.node)[1] < before]
        last_set = max((i for i, b in enumerate(bindings) if b.sure and not b.adds), default=0)
        for binding in bindings[last_set:]:
            at = self._span(binding.node)[0]
            if len(bindings) > 1 and not binding.sure:
                raise Unreadable(at, f"{name} is changed here, in a way that depends on the run")
            part = self._read(binding.node, binding.scope)
            value = value + part if binding.adds and type(value) is type(part) else part
        return value

    def _named(self, written: str, at: int, scope: tuple[str, ...]) -> Any:
        """A constant's value, or None for what only a case can give."""
        dotted = re.sub(r"""\[['"](.*?)['"]\]""", r".\1", written)
        dotted = re.sub(r"^(?:self|cls)\.", "", dotted)
        for depth in range(len(scope), -1, -1):
            name = ".".join((*scope[:depth], dotted))
            if (holder := ".".join((*scope[:depth], dotted.partition(".")[0]))) in self._parameters:
                if holder in self._bindings:
                    raise Unreadable(at, f"the parameter {written} is changed before it is used")
                return None
            if name in self._bindings:
                # A function's body runs after the whole module has.
                later = depth < len(scope) and any(b.scope != scope for b in self._bindings[name])
                with suppress(Unreadable, RecursionError):
                    return self._bound(name, len(self._text) + 1 if later else at)
                return None
        return None

    def _read(self, node: ast.expr, scope: tuple[str, ...]) -> Any:
        start, end = self._span(node)
        match node:
            case ast.Constant(value=str()) | ast.JoinedStr():
                strings = [m for m in _STRING.finditer(self._text, start, end) if m["quote"]]
                # From Python 3.12 on, a field can hold its own string's quotes.
                if not _STRING.sub("", self._text[start:end]).strip(" \t\n\\()"):
                    return joined(self._string(match, scope) for match in strings)
            case ast.Constant(value=value):
                return value
            case ast.BinOp(op=ast.Add()):
                left, right = self._read(node.left, scope), self._read(node.right, scope)
                if type(left) is type(right):
                    return left + right
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self._read(item, scope) for item in items]
            case ast.Dict() if all(isinstance(key, ast.Constant) for key in node.keys):
                pairs: Any = zip(node.keys, node.values, strict=True)
                return {key.value: self._read(value, scope) for key, value in pairs}
            case ast.Name() | ast.Attribute() | ast.Subscript():
                written = self._text[start:end]
                if (value := self._named(written, start, scope)) is not None:
                    return value
                if _VARIABLE.fullmatch(f"{{{written}}}"):
                    return placeholder(f"{{{written}}}", start, end, "code")
            case ast.Call() if (value := self._called(node, scope)) is not None:
                return value
        raise Unreadable(start, f"`{ast.unparse(node)[:60]}` is computed")

    def _called(self, call: ast.Call, scope: tuple[str, ...]) -> Any:
        method = getattr(call.func, "attr", getattr(call.func, "id", ""))
        if method in (*_WRAPPERS, *_DEDENTS) and len(call.args) == 1 and not call.keywords:
            inner = self._read(call.args[0], scope)
            if method in _WRAPPERS:
                return inner
            return isinstance(inner, Located) and inner.shortened(_DEDENTS[method](inner.text))
        known = ("strip", "lstrip", "rstrip", "join", "replace", "format")
        if method not in known or not isinstance(call.func, ast.Attribute):
            return None
        text = self._read(call.func.value, scope)
        given = [self._read(argument, scope) for argument in call.args]
        match method, text, given:
            case "strip" | "lstrip" | "rstrip", Located(), [] | [Located()]:
                return text.shortened(getattr(text.text, method)(*(one.text for one in given)))
            case "join", Located(), [list(items)] if all(isinstance(i, Located) for i in items):
                return joined(items, text)
            case "replace", Located(), [Located() as old, Located() as new] if old.text:
                return text.replaced({old.text: new})
            case "format", Located(), [] if all(keyword.arg for keyword in call.keywords):
                values = {f"{{{k.arg}}}": self._as_text(k.value, scope) for k in call.keywords}
                braces = {2 * b: Located(b, text.spots[:1]) for b in "{}"}
                return text.replaced(braces | values)
        return None

    def _as_text(self, node: ast.expr, scope: tuple[str, ...]) -> Located:
        return _printed(self._read(node, scope), *self._span(node))

    def _string(self, match: re.Match[str], scope: tuple[str, ...]) -> Located:
        prefix, (start, end) = (match["prefix"] or "").lower(), match.span("inside")
        quote, pieces = prefix + match["quote"], []
        for field in _IN_F_STRING.finditer(self._text, start, end) if "f" in prefix else ():
            if field[0] not in ("{{", "}}"):
                pieces += [self._plain(start, field.start(), quote), self._field(field, scope)]
                start = field.end()
        return joined([*pieces, self._plain(start, end, quote)])

    def _plain(self, start: int, end: int, quote: str) -> Located:
        prefix, marks = quote.rstrip("'\""), quote.lstrip("rfbu")
        with warnings.catch_warnings(action="ignore"):
            text = ast.literal_eval(
                f"{prefix.replace('f', '')}{marks}{self._text[start:end]} {marks}"
            )
        text = re.sub(r"([{}])\1", r"\1", text[:-1]) if "f" in prefix else text[:-1]
        return locate(text, self._text, start, end, quote, escapes="r" not in prefix)

    def _field(self, field: re.Match[str], scope: tuple[str, ...]) -> Located:
        if not _VARIABLE.fullmatch(field[0]):
            raise Unreadable(field.start(), f"`{field[0][:60]}` is computed")
        written, _, spec = field[0][1:-1].strip().partition(":")
        value = self._named(written, field.start(), scope)
        if value is None:
            return placeholder(field[0], *field.span(), "code")
        if spec and isinstance(value, int | float):
            value = format(value, spec)
        elif spec:
            raise Unreadable(field.start(), f"`{field[0][:60]}` is computed")
        return _printed(value, *field.span())

    def _span(self, node: ast.expr) -> tuple[int, int]:
        """The tree counts a line's bytes, and we its characters."""

        def offset(line: int, column: int) -> int:
            return self._starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode())

        last = offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
        return offset(node.lineno, node.col_offset), last


def _printed(value: Any, start: int, end: int) -> Located:
    if isinstance(value, Located):
        return value
    text = str(plain(value))
    return Located(text, placeholder(text, start, end, "code").spots)


def _target(node: ast.expr, scope: tuple[str, ...]) -> str:
    match node:
        case ast.Name(id=name):
            return ".".join((*scope, name))
        case ast.Attribute(value=ast.Name(id="self"), attr=name):
            return ".".join((*scope[:-1], name))
        case ast.Attribute(value=owner, attr=key) | ast.Subscript(owner, ast.Constant(str(key))):
            return (holder := _target(owner, scope)) and f"{holder}.{key}"
    return ""
