"""The names that source files and the standard library define. The files are never run."""

from __future__ import annotations

import ast
import builtins
import importlib
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import PurePosixPath
from types import ModuleType

DOTTED = re.compile(r"(?<![\w.$@/\\-])[^\W\d]\w*+(?:\.[^\W\d]\w*+)++")
_WORD = re.compile(r"\w+")
_LITERALS = {ast.Dict: "dict", ast.List: "list", ast.Set: "set", ast.Tuple: "tuple"}
_CALLED = re.compile(r"\b\w++(?=\()")
_PROSE = (".md", ".markdown", ".mdx", ".rst", ".txt")
_MOST_STEPS, _MOST_PARTS = 2000, 32
_ACT_WHEN_IMPORTED = {"antigravity", "this", "idlelib", "turtledemo", "turtle", "readline"}
_KNOWN_BY_CLASS = ("pathlib", "collections", "decimal", "fractions", "datetime")
"""Docs write `Path.home()` and `timedelta.days` without the module."""

Name = tuple[str, ...]


@lru_cache(maxsize=256)
def python_tree(source: str) -> ast.Module | None:
    """The syntax tree, if this is Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class Symbols:
    """The names in some files, given as path and text. A text with no path may be any module."""

    def __init__(self, files: Iterable[tuple[str | None, str]]) -> None:
        self._defined: dict[Name, list[tuple[Name, Name]]] = {}
        """By full name, whose members each has too: its bases, its type or what it imports.

        Those are given as a scope and a name in it. A module's full name starts with a slash.
        """
        self._modules: list[Name] = []
        self._unnamed: list[Name] = []
        self._classes: list[Name] = []
        self._written: set[str] = set()
        """Dotted names, calls and string keys that the code itself writes."""
        self._words: set[str] = set()
        """Every word of the files that are not Python, and of prose only if none is Python."""
        in_prose: set[str] = set()
        for path, text in files:
            file = PurePosixPath(path or "")
            if file.suffix in ("", ".py", ".pyi") and (tree := python_tree(text)):
                self._add_module(file.with_suffix("").parts if file.suffix else ("__init__",), tree)
                continue
            words = in_prose if file.suffix.lower() in _PROSE else self._words
            words.update(_WORD.findall(text), file.with_name(file.stem).parts if path else ())
            self._written.update(DOTTED.findall(text), _CALLED.findall(text))
        if not self._modules:
            self._words |= in_prose

    def has(self, name: Name, instance_of: str = "") -> bool:
        """Whether the name exists. `instance_of` is the class of its first part, if known."""
        if ".".join(name) in self._written or self._words.issuperset(name):
            return True
        scopes = [(), *self._modules, *self._classes]
        full = [(*scope, *name) for scope in scopes if (*scope, name[0]) in self._defined]
        if len(name) > 1:
            # `pool.acquire()` is how docs speak of a ConnectionPool's method.
            owner = instance_of.lower() or name[0].lower().removeprefix("my").replace("_", "")
            alike = (c for c in self._classes if owner in ("self", "cls", *_short_names(c[-1])))
            full += [(*scope, *name[1:]) for scope in (*alike, *self._unnamed)]
        is_own = name[:1] in self._defined or self.is_class(name[0])
        return self._any_exists(full) or (not is_own and in_stdlib(name))

    def is_class(self, name: str) -> bool:
        return any(found[-1] == name for found in self._classes)

    def _any_exists(self, names: list[Name]) -> bool:
        """Whether one is defined: itself, or through a base, a type or an import.

        Each name is tried once, since imports can form a circle. A package's `import *` of its own
        module makes ever longer names, so their length is bounded too.
        """
        seen = set(names)
        for name in islice(names, _MOST_STEPS):
            is_special = name[-1].startswith("__") and name[-1] in dir(object)
            if (name[:-1] if is_special else name) in self._defined:
                return True
            for cut in range(1, len(name)):
                for scope, other in self._defined.get(name[:cut], ()):
                    onward = (*other, *name[cut:])
                    if (*scope, onward[0]) not in self._defined:
                        if in_stdlib(onward):
                            return True
                    elif (full := (*scope, *onward)) not in seen and len(full) <= _MOST_PARTS:
                        seen.add(full)
                        names.append(full)
        return False

    def _add_module(self, path: Name, tree: ast.Module) -> None:
        parts = path[:-1] if path[-1] == "__init__" else path
        module = ("/", *parts) if parts else (f"/{len(self._modules)}",)
        for end in range(1, len(module) + 1):
            self._defined.setdefault(module[:end], [])
            # Any folder may be where the import path starts, as `src` often is.
            self._defined.setdefault(module[end - 1 : end], [((), module[:end])])
        self._modules.append(module)
        self._unnamed += [] if parts else [module]
        self._add_members(module, module, tree.body, path[:-1])
        for node in ast.walk(tree):
            if isinstance(node, ast.Call | ast.Attribute):
                name = _dotted(node.func)[-1:] if isinstance(node, ast.Call) else _dotted(node)
                self._written.add(".".join(name))
            elif isinstance(node, ast.Constant) and DOTTED.fullmatch(str(node.value)[:200]):
                self._written.add(str(node.value))

    def _add_members(
        self, scope: Name, module: Name, body: Iterable[ast.AST], package: Name
    ) -> None:
        """Add what these statements define or import to `scope`, a module or a class."""

        def add(name: str, others: Iterable[Name], within: Name = module) -> None:
            member = scope if name == "*" else (*scope, name)
            self._defined.setdefault(member, []).extend((within, other) for other in others)

        for node in body:
            if isinstance(node, ast.ClassDef):
                add(node.name, filter(None, map(_dotted, node.bases)))
                self._classes.append((*scope, node.name))
                self._add_members((*scope, node.name), module, node.body, package)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                add(node.name, _types(node.returns))
                for name, types in _attributes(node) if scope != module else ():
                    add(name, types)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                for name, source in _imports(node, package):
                    add(name, [source], within=())
            elif not isinstance(node, ast.expr):
                for target, types in _assigned(node):
                    if len(target) == 1:
                        add(target[0], types)
                self._add_members(scope, module, ast.iter_child_nodes(node), package)


def _imports(node: ast.Import | ast.ImportFrom, package: Name) -> Iterator[tuple[str, Name]]:
    """Each name that an import binds, with the full name of what it stands for."""
    for alias in node.names:
        full = tuple(alias.name.split("."))
        if isinstance(node, ast.Import):
            yield alias.asname or full[0], full if alias.asname else full[:1]
        else:
            above = package[: len(package) - node.level + 1] if node.level else ()
            source = (*above, *(node.module or "").split("."), alias.name)
            yield alias.asname or alias.name, tuple(part for part in source if part.strip("*"))


def _short_names(class_name: str) -> Iterator[str]:
    """`connectionpool`, `pool` and `connection`, for ConnectionPool."""
    for word in re.finditer(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+", class_name):
        yield from (class_name[word.start() :].lower(), word[0].lower())


def _dotted(node: ast.AST | None) -> Name:
    parts: list[str] = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        parts[:0] = [node.attr] if isinstance(node, ast.Attribute) else []
        node = node.value
    return (node.id, *parts) if isinstance(node, ast.Name) else ()


def _types(node: ast.AST | None) -> list[Name]:
    """The names whose members an annotated or assigned value has."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        return _types(node.left) + _types(node.right)
    if isinstance(node, ast.Constant):
        return [(type(node.value).__name__,)]
    if literal := _LITERALS.get(type(node)):
        return [(literal,)]
    return list(filter(None, [_dotted(node.func if isinstance(node, ast.Call) else node)]))


def _attributes(method: ast.AST) -> Iterator[tuple[str, list[Name]]]:
    """What a method sets on `self`. One that is set to a parameter has that parameter's type."""
    nodes = list(ast.walk(method))
    given = {node.arg: _types(node.annotation) for node in nodes if isinstance(node, ast.arg)}
    for node in nodes:
        for target, types in _assigned(node):
            if len(target) == 2 and target[0] in ("self", "cls"):
                yield target[1], [t for name in types for t in given.get(".".join(name), [name])]


def _assigned(node: ast.AST) -> Iterator[tuple[Name, list[Name]]]:
    if isinstance(node, ast.AnnAssign):
        yield _dotted(node.target), _types(node.annotation) + _types(node.value)
    elif isinstance(node, ast.Assign):
        for target in node.targets:
            if isinstance(target, ast.Tuple | ast.List):
                yield from ((_dotted(part), []) for part in target.elts)
            else:
                yield _dotted(target), _types(node.value)


@lru_cache(maxsize=4096)
def in_stdlib(name: Name) -> bool:
    """True for `os.path.join`, `str.split` and `len`, and false for `json.parse`."""
    first, *rest = name
    if first not in sys.stdlib_module_names:
        if hasattr(builtins, first):
            return _has(getattr(builtins, first), rest)
        classes = (getattr(_imported(module), first, None) for module in _KNOWN_BY_CLASS)
        return any(isinstance(found, type) and _has(found, rest) for found in classes)
    if not rest or first in _ACT_WHEN_IMPORTED or first.startswith("_"):
        return True
    if (module := _imported(first)) is None:
        return True  # Another platform's module, which cannot be looked into.
    while rest and hasattr(module, "__path__") and not rest[0].startswith("_"):
        if hasattr(module, rest[0]) or not (inner := _imported(f"{module.__name__}.{rest[0]}")):
            break
        module, rest = inner, rest[1:]
    # `datetime.now` is said of the class that shares its module's name.
    namesakes = (getattr(module, word, None) for word in (first, first.title()))
    return _has(module, rest) or any(found and _has(found, rest) for found in namesakes)


def _has(thing: object, rest: list[str]) -> bool:
    with warnings.catch_warnings(action="ignore"):
        for part in rest:
            if not isinstance(thing, ModuleType | type):
                return True  # Asking an object for an attribute can run code.
            if not hasattr(thing, part):
                return False
            thing = getattr(thing, part)
    return True


def _imported(name: str) -> ModuleType | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return importlib.import_module(name)
    except Exception:
        return None
