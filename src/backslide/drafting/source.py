"""The names that source files define, read without running them."""

from __future__ import annotations

import ast
import re
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePosixPath

from backslide.drafting.stdlib import in_stdlib

DOTTED = re.compile(r"(?<![\w.$@/\\-])[^\W\d]\w*+(?:\.[^\W\d]\w*+)++")
_WORD = re.compile(r"\w+")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_LITERALS = {ast.Dict: "dict", ast.List: "list", ast.Set: "set", ast.Tuple: "tuple"}
_CALLED = re.compile(r"\b\w++(?=\()")
_PROSE = (".md", ".markdown", ".mdx", ".rst", ".txt")
_MOST_STEPS = 2000

Name = Sequence[str]


@dataclass(eq=False)
class _Definition:
    """A module, class, function or variable."""

    name: str
    module: _Definition | None = None
    members: dict[str, _Definition] = field(default_factory=dict)
    types: list[Name] = field(default_factory=list)
    """Names in `module` whose members this has too: its bases, its type or what it stands for."""
    imports: list[Name] = field(default_factory=list)
    """The same, by full name: what it is imported from, or a module's `import *`."""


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
        self._root = _Definition("")
        self._modules: list[_Definition] = []
        self._unnamed: list[_Definition] = []
        self._classes: list[_Definition] = []
        self._written: set[str] = set()
        """Dotted names, calls and string keys that the code itself writes."""
        self._words: set[str] = set()
        """Every word of the files that are not Python, and of prose only if none is Python."""
        in_prose: set[str] = set()
        for path, text in files:
            file = PurePosixPath(path or "")
            tree = python_tree(text) if file.suffix in ("", ".py", ".pyi") else None
            if tree is not None:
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
        scopes = [self._root, *self._modules, *self._classes]
        if any(self._resolves(scope, name) for scope in scopes if name[0] in scope.members):
            return True
        if len(name) > 1:
            # `pool.acquire()` is how docs speak of a ConnectionPool's method.
            owner = instance_of.lower() or name[0].lower().removeprefix("my").replace("_", "")
            alike = (c for c in self._classes if owner in ("self", "cls", *_short_names(c.name)))
            if any(self._resolves(scope, name[1:]) for scope in [*alike, *self._unnamed]):
                return True
        own = name[0] in self._root.members or self.is_class(name[0])
        return not own and in_stdlib(tuple(name))

    def is_class(self, name: str) -> bool:
        return any(found.name == name for found in self._classes)

    def _resolves(self, start: _Definition, wanted: Name) -> bool:
        """Whether `start` has this dotted name: itself, or through a base, a type or an import.

        Each step is tried once, since imports can form a circle.
        """
        queue = deque([(start, tuple(wanted))])
        seen = set(queue)
        while queue and len(seen) < _MOST_STEPS:
            found, name = queue.popleft()
            if not name or (len(name) == 1 and name[0].startswith("__") and name[0] in dir(object)):
                return True
            onward = [(found.members[name[0]], name[1:])] if name[0] in found.members else []
            ways = [(found.module or found, other) for other in found.types]
            for scope, way in [*ways, *((self._root, source) for source in found.imports)]:
                if (full := (*way, *name))[0] in scope.members:
                    onward.append((scope, full))
                elif in_stdlib(full):
                    return True
            queue += (step for step in onward if step not in seen)
            seen.update(onward)
        return False

    def _add_module(self, path: Name, tree: ast.Module) -> None:
        parts = path[:-1] if path[-1] == "__init__" else path
        module = self._root if parts else _Definition("")
        for part in parts:
            module = module.members.setdefault(part, _Definition(part))
            # Any folder may be where the import path starts, as `src` often is.
            self._root.members.setdefault(part, module)
        module.module = module
        self._modules.append(module)
        if not parts:
            self._unnamed.append(module)
        self._add_members(module, module, tree.body, path[:-1])
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and (called := _dotted(node.func)):
                self._written.add(called[-1])
            elif isinstance(node, ast.Attribute) and (written := _dotted(node)):
                self._written.add(".".join(written))
            elif isinstance(node, ast.Constant) and DOTTED.fullmatch(str(node.value)[:200]):
                self._written.add(str(node.value))

    def _add_members(
        self, scope: _Definition, module: _Definition, body: Iterable[ast.AST], package: Name
    ) -> None:
        """Add what these statements define or import to `scope`, a module or a class."""

        def member(name: str) -> _Definition:
            return scope.members.setdefault(name, _Definition(name, module))

        for node in body:
            if isinstance(node, ast.ClassDef):
                found = member(node.name)
                found.types += filter(None, map(_dotted, node.bases))
                self._classes.append(found)
                self._add_members(found, module, node.body, package)
            elif isinstance(node, _FUNCTIONS):
                member(node.name).types += _types(node.returns)
                for name, types in _attributes(node) if scope is not module else ():
                    member(name).types += types
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    full = alias.name.split(".")
                    member(alias.asname or full[0]).imports.append(
                        full if alias.asname else full[:1]
                    )
            elif isinstance(node, ast.ImportFrom):
                above = package[: len(package) - node.level + 1] if node.level else ()
                source = [*above, *filter(None, (node.module or "").split("."))]
                for alias in node.names:
                    if alias.name == "*":
                        scope.imports.append(source)
                    else:
                        member(alias.asname or alias.name).imports.append([*source, alias.name])
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                for target, types in _assigned(node):
                    if len(target) == 1:
                        member(target[0]).types += types
            elif not isinstance(node, ast.expr):
                self._add_members(scope, module, ast.iter_child_nodes(node), package)


def _short_names(class_name: str) -> Iterator[str]:
    """`connectionpool`, `pool` and `connection`, for ConnectionPool."""
    for word in re.finditer(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+", class_name):
        yield from (class_name[word.start() :].lower(), word[0].lower())


def _dotted(node: ast.AST | None) -> Name:
    parts: list[str] = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        parts[:0] = [node.attr] if isinstance(node, ast.Attribute) else []
        node = node.value
    return [node.id, *parts] if isinstance(node, ast.Name) else []


def _types(node: ast.AST | None) -> list[Name]:
    """The names whose members an annotated or assigned value has."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        return _types(node.left) + _types(node.right)
    if isinstance(node, ast.Constant):
        return [[type(node.value).__name__]]
    if literal := _LITERALS.get(type(node)):
        return [[literal]]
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
