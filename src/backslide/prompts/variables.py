"""Where each variable of a source file is set, and where else its value may be changed.

A variable is named by its path: the functions and classes around it, and then its own name. The
keys of a dictionary or object continue the path, so `Bot.RULES["tone"]` is (Bot, RULES, tone).
"""

from __future__ import annotations

import ast
from collections import defaultdict
from dataclasses import dataclass

Path = tuple[str, ...]
RETURN = "return"
"""Stands for a function's result, as if it were one of its variables."""
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)

_ANY_KEY = "*"
_CHANGING_METHODS = frozenset(
    {"append", "extend", "insert", "remove", "pop", "popitem", "clear", "update", "setdefault"}
    | {"sort", "reverse", "push", "unshift", "shift", "splice", "fill", "__setitem__"}
)
_PRINTING = ("print", "pprint", "log", "debug", "info", "warn", "warning", "error")


@dataclass(frozen=True, slots=True)
class Assignment:
    """One place where a variable is set. `value` is None for an import, a loop and the like."""

    value: ast.AST | None
    scope: Path
    block: ast.AST
    """The first statement of the block that it stands in."""
    order: int
    line: int
    adds: bool


class Variables:
    def __init__(self, module: ast.Module, *, javascript: bool) -> None:
        self.assignments: dict[Path, list[Assignment]] = defaultdict(list)
        self.parameters: set[Path] = set()
        self.scopes: dict[Path, ast.AST] = {(): module}
        self._javascript = javascript
        self._declared: set[Path] = set()
        self._parents: dict[ast.AST, ast.AST] = {}
        self._places: dict[ast.AST, tuple[Path, ast.AST]] = {}
        self._changes: dict[Path, dict[Path, int]] = defaultdict(dict)
        self._find_scopes(module)
        for order, node in enumerate(self._places):
            self._note_assignment(node, order)
        for node in self._places:
            if isinstance(node, ast.Name):
                self._note_use(node)

    def path_of(self, node: ast.AST) -> Path | None:
        """The path that `a.b["c"]` spells where it stands, or None for any other expression."""
        match node:
            case ast.Name(id=name):
                return self._resolve(name, self._places[node][0])
            case ast.Attribute(owner, key) | ast.Subscript(owner, ast.Constant(key)):
                path = self.path_of(owner)
                return None if path is None else (*path, str(key))
        return None

    def function_around(self, scope: Path) -> Path:
        while isinstance(self.scopes[scope], ast.ClassDef):
            scope = scope[:-1]
        return scope

    def changed_at(self, path: Path, levels: int) -> int | None:
        """A line that may change the value at `path`, apart from assignments that run in order.

        `levels` is how deeply lists and dictionaries nest in the value: 0 for a string.
        """
        for length in range(len(path), -1, -1):
            root = path[:length]
            if root != path and root and self._is_function(root):
                break  # Nothing outside a function can reach its variables.
            for changed, line in self._changes.get(root, {}).items():
                overlaps = all(a in (b, _ANY_KEY) for a, b in zip(changed, path, strict=False))
                if overlaps and len(changed) <= len(path) + levels:
                    return line
        return None

    def always_returns(self, function: Path) -> bool:
        """Whether its first `return` stands in its body, and not under an `if` or the like."""
        return self._parents[self.assignments[*function, RETURN][0].block] is self.scopes[function]

    def _is_function(self, path: Path) -> bool:
        return path in self.scopes and not isinstance(self.scopes[path], ast.ClassDef)

    def _resolve(self, name: str, scope: Path) -> Path:
        """The variable that a name means in this scope. `self` and `this` mean the class."""
        if name in ("globals", "globalThis"):
            return ()
        for holder in (scope[:depth] for depth in range(len(scope), 0, -1)):
            is_class = not self._is_function(holder)
            if name in ("self", "cls", "this"):
                if is_class:
                    return holder
            elif (*holder, name) in self._declared and (holder == scope or not is_class):
                return (*holder, name)
        return (name,)

    def _find_scopes(self, module: ast.Module) -> None:
        """Notes each node's parent, scope and block, and which names each scope declares."""
        borrowed: set[Path] = set()
        waiting: list[tuple[ast.AST, Path, ast.AST]] = [(module, (), module)]
        while waiting:
            node, scope, block = waiting.pop()
            self._places[node] = scope, block
            if isinstance(node, ast.Global | ast.Nonlocal):
                borrowed.update((*scope, name) for name in node.names)
            # In JavaScript an assignment declares nothing. A declaration comes as an `ast.arg`.
            if (name := _bound_name(node)) and not (self._javascript and type(node) is ast.Name):
                self._declared.add((*scope, name))
            if isinstance(node, SCOPES):
                scope = (*scope, name or f"lambda{node.lineno}")
                self.scopes[scope] = node
            inside = []
            for field, value in ast.iter_fields(node):
                items = value if isinstance(value, list) else [value]
                for child in (item for item in items if isinstance(item, ast.AST)):
                    self._parents[child] = node
                    opens_block = isinstance(child, ast.stmt) and not isinstance(node, ast.With)
                    own_scope = scope[:-1] if field.endswith("defaults") else scope
                    inside.append((child, own_scope, items[0] if opens_block else block))
            waiting += reversed(inside)
        self._declared -= borrowed

    def _note_assignment(self, node: ast.AST, order: int) -> None:
        (scope, block), parent = self._places[node], self._parents.get(node)
        value: ast.AST | None = node if isinstance(node, SCOPES) else None
        if isinstance(node, ast.Return):
            variables, value = [(*scope, RETURN)], node.value
        elif (name := _bound_name(node)) == "*":
            variables = [variable for variable in self.assignments if len(variable) == 1]
        elif _is_own_attribute(node):
            variables = [self.path_of(node) or ()]
        elif name in ("self", "cls"):
            return
        elif name and not (isinstance(parent, ast.AnnAssign) and parent.value is None):
            variables = [self._resolve(name, scope)]
        else:
            return
        adds = isinstance(parent, ast.AugAssign) and isinstance(parent.op, ast.Add)
        if adds or isinstance(parent, ast.Assign | ast.AnnAssign):
            value = getattr(parent, "value", None)
        line = getattr(node, "lineno", 1)
        for variable in variables:
            earlier = self.assignments[variable]
            if earlier and (earlier[0].block is not block or isinstance(node, ast.Return)):
                self._changes[variable].setdefault(variable, line)
            earlier.append(Assignment(value, scope, block, order, line, adds))
        if isinstance(parent, ast.arguments):
            self.parameters.update(variables)
        elif isinstance(node, ast.arg) and scope and self._parents[block] is not self.scopes[scope]:
            # A JavaScript block's own variable hides an outer one in that block alone.
            outer = self._resolve(node.arg, scope[:-1])
            for variable in (outer, *variables) if outer in self._declared else ():
                self._changes[variable][variable] = line

    def _note_use(self, name: ast.Name) -> None:
        """Follows `name.a["b"]` to its end, and notes what may be changed through it."""
        path = root = self.path_of(name) or ()
        node: ast.AST = name
        while True:
            match parent := self._parents[node]:
                case ast.Attribute(attr=key) if key in _CHANGING_METHODS:
                    self._changes[root].setdefault((*path, _ANY_KEY), name.lineno)
                    return
                case ast.Attribute(attr=key) if not self._is_called(parent):
                    path = (*path, key)
                case ast.Subscript(owner, ast.Constant(key)) if owner is node:
                    path = (*path, str(key))
                case ast.Subscript(owner, index) if owner is node and type(index) is not ast.Slice:
                    path = (*path, _ANY_KEY)
                case ast.Attribute(attr="get" | "at" | "find"):
                    path, parent = (*path, _ANY_KEY), self._parents[parent]
                case ast.Call(func=called) if called is node and not path:
                    pass  # `globals()`
                case _:
                    break
            node = parent
        if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            if node is not name and not _is_own_attribute(node):
                self._changes[root].setdefault(path, name.lineno)
            if isinstance(parent, ast.AugAssign):  # It changes a list in place.
                self._changes[root].setdefault((*path, _ANY_KEY), name.lineno)
        elif depth := self._let_out(node, is_object=self._is_object(path)):
            self._changes[root].setdefault((*path, *[_ANY_KEY] * depth), name.lineno)

    def _is_called(self, node: ast.AST) -> bool:
        return getattr(self._parents[node], "func", None) is node

    def _is_object(self, path: Path) -> bool:
        """A class, or what a call made. Unlike a list, it is passed around all the time."""
        last = self.assignments[path][-1].value if path in self.assignments else None
        return path in self.scopes or isinstance(last, ast.Call)

    def _let_out(self, node: ast.AST, *, is_object: bool) -> int:
        """1 if other code gets hold of this value and may change it, 2 if only of its items."""
        parent = self._parents[node]
        if isinstance(parent, ast.Call) and called_name(parent) in ("setattr", "assign"):
            return int(parent.args[:1] == [node])
        if is_object:
            return 0
        while isinstance(parent, ast.IfExp | ast.BoolOp | ast.keyword):
            node, parent = parent, self._parents[parent]
        match parent:
            case ast.Assign() | ast.AnnAssign() | ast.NamedExpr() | ast.arguments():
                return 1
            case ast.Call() if called_name(parent) not in (*_PRINTING, *_CHANGING_METHODS):
                # A call whose result is dropped, as `shuffle(x)`, is made for what it does to `x`.
                is_dropped = isinstance(self._parents[parent], ast.Expr) and node in parent.args
                if is_dropped or self.path_of(parent.func) in self.scopes:
                    return 1
            case ast.Attribute(attr="forEach" | "map"):
                return 2
        while isinstance(parent, ast.Call | ast.Attribute | ast.Subscript):
            parent = self._parents[parent]
        return 2 if isinstance(parent, ast.For | ast.comprehension) else 0


def called_name(call: ast.Call) -> str:
    """`c`, for `c()` and for `a.b.c()`."""
    return str(getattr(call.func, "attr", getattr(call.func, "id", "")))


def _is_own_attribute(node: ast.AST) -> bool:
    """The target of `self.x = ...`, which is read as a variable of the class."""
    is_set = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    return is_set and getattr(getattr(node, "value", None), "id", "") in ("self", "this")


def _bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
            return name
        case ast.alias(name=imported, asname=name):
            return name or imported.partition(".")[0]
    return getattr(node, "name", None)  # A function, a class, `except ... as` and `case`.
