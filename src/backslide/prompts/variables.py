"""Where each variable of a source file is set, and where else its value may be changed.

A variable is named by its path: the functions and classes around it, and then its own name. The
keys of a dictionary or object continue the path, so `Bot.RULES["tone"]` is (Bot, RULES, tone).
"""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass

from backslide.prompts.code_tree import Node, called_name, key_of

Path = tuple[str, ...]
UNNAMED = "#"
"""Begins a step of a path that a prompt's name leaves out, such as a JavaScript block."""
RETURN = f"{UNNAMED}return"
"""Stands for a function's result, as if it were one of its variables."""

_ANY_KEY = "*"
_SELF = ("self", "cls", "this")
_OWN_OBJECTS = (*_SELF, "exports", "module", "module.exports")
_SETS_ITS_PARTS = re.compile(r"parameters|import_|delete_|update_|pattern_target|case_clause")
_SETS_ITS_LEFT = ("assignment", "function", "class", "loop", "catch_clause", "named_expression")
_ALWAYS_RUNS = re.compile(r"(expression|export|import\w*)_statement|\w+_declaration|decorated_\w+")
_ONLY_READS = re.compile(r"field|pair|spread|mapping|list|\w+_(statement|operator|clause)|unary\w+")
_READING_CALLS = re.compile(r"join|copy|slice|concat|keys|includes|p?print|log|debug|info|warn\w*")
_CHANGING_METHODS = re.compile(r"append|extend|insert|remove|pop|clear|update|push")
_HARMLESS_DECORATORS = re.compile(
    r"@(\w+\.)?((static|class)method|\w*(property|cache)|dataclass)\b"
)


@dataclass(frozen=True, slots=True)
class Assignment:
    """One place where a variable is set. `value` is None for an import, a loop and the like."""

    target: Node
    value: Node | None
    scope: Path
    block: Node
    """The block that always runs it. For a conditional assignment, the target itself."""


class Variables:
    def __init__(self, nodes: list[Node], *, javascript: bool) -> None:
        self.assignments: dict[Path, list[Assignment]] = defaultdict(list)
        self.parameters: set[Path] = set()
        self.scopes: dict[Path, Node] = {(): nodes[0]}
        self.message_edited_at: int | None = None
        """A line that sets any `content`. It may change any chat, as copies share messages."""
        self._javascript = javascript
        self._inner: dict[Node, Path] = {nodes[0]: ()}
        """The scope that each node's parts stand in."""
        self._is_local: dict[Path, bool] = {}
        self._changes: dict[Path, dict[Path, int]] = defaultdict(dict)
        for note in (self._note_scope, self._note_assignment, self._note_decorator, self._note_use):
            for node in nodes[1:]:
                note(node)

    def path_of(self, node: Node) -> Path | None:
        """The path that `a.b["c"]` spells where it stands, or None for any other expression."""
        if node.kind == "member" and (key := key_of(node.parts[-1])):
            return None if (path := self.path_of(node.parts[0])) is None else (*path, key)
        return self._resolve(node) if node.kind == "name" else None

    def function_around(self, scope: Path) -> Path:
        while scope and self.scopes[scope].kind != "function":
            scope = scope[:-1]
        return scope

    def changed_at(self, path: Path, levels: int) -> int | None:
        """A line that may change the value at `path`, apart from assignments that run in order.

        `levels` is how deeply lists and dictionaries nest in the value: 0 for a string.
        """
        for root in (path[:length] for length in range(len(path), -1, -1)):
            if root in self.scopes and RETURN not in path and self.scopes[root].kind == "function":
                break  # Nothing outside a function can reach its variables.
            for changed, line in self._changes.get(root, {}).items():
                overlaps = all(a in (b, _ANY_KEY) for a, b in zip(changed, path, strict=False))
                if overlaps and len(changed) <= len(path) + levels:
                    return line
        return self.message_edited_at if levels > 1 else None

    def _scope_of(self, node: Node) -> Path:
        scope, parent = self._inner[node.parent], node.parent
        is_title = node.role == "name" and parent.kind in ("function", "class")
        is_default = node.role == "value" and parent.type.endswith("default_parameter")
        return scope[:-1] if is_title or is_default else scope

    def _resolve(self, node: Node) -> Path:
        """The variable that a name means where it stands. `self` and `this` mean the class."""
        scope, name = self._scope_of(node), node.text
        if name in ("globals", "globalThis"):
            return ()
        sees_class = not self._javascript or node.role == "name"
        for holder in (scope[:depth] for depth in range(len(scope), 0, -1)):
            is_class = self.scopes[holder].kind == "class"
            is_seen = not is_class or (holder == scope and sees_class)
            if name in _SELF and is_class:
                return holder
            if name not in _SELF and is_seen and self._is_local.get((*holder, name)):
                return (*holder, name)
        return (name,)

    def _note_scope(self, node: Node) -> None:
        scope, parent = self._scope_of(node), node.parent
        self._inner[node] = self._inner[parent]
        if node.kind in ("function", "class"):
            self._inner[node] = (*scope, _title(node) or f"function{len(self.scopes)}")
        elif self._javascript and node.kind in ("block", "loop", "catch_clause"):
            if parent.kind not in ("function", "class"):
                self._inner[node] = (*scope, f"{UNNAMED}{node.start}")
        elif parent.kind in ("global_statement", "nonlocal_statement"):
            self._is_local[*scope, node.text] = False
        elif node.kind == "name" and (setter := _setter(node)):
            is_var = setter.operator == "var" or setter.parent.type == "variable_declaration"
            # In JavaScript, an assignment or a loop without `let` declares nothing.
            is_bare = setter.type.endswith("_expression") or setter.operator in ("in", "of")
            if not (self._javascript and is_bare):
                holder = self.function_around(scope) if is_var else scope
                self._is_local.setdefault((*holder, node.text), True)
        self.scopes.setdefault(self._inner[node], node)

    def _note_assignment(self, node: Node) -> None:
        scope, parent = self._scope_of(node), node.parent
        function, setter = self.function_around(scope), node
        if node.kind == "return_statement":
            variables, value = [(*function, RETURN)], next(iter(node.parts), None)
        elif node.role == "body" and parent.kind == "function" and node.kind != "block":
            variables, value = [(*function, RETURN)], node
        elif node.role == "value" and parent.kind == "export_statement":
            variables, value = [("default",)], node
        elif node.type == "wildcard_import":
            variables, value, setter = [v for v in self.assignments if len(v) == 1], None, parent
        elif _is_variable(node) and (found := _setter(node)) and node.text not in _SELF:
            setter, variables, value = found, [self.path_of(node) or ()], None
            if setter.kind == "assignment" and setter is parent:
                if (value := setter.part("right", "value")) is None:
                    return
            elif setter.type.endswith("parameters") or node.role == "parameter":
                self.parameters.update(variables)
        else:
            return
        is_plain = value or setter.kind in ("function", "class") or "import" in setter.type
        block = setter.parent
        while _ALWAYS_RUNS.fullmatch(block.type) and block.kind not in ("function", "class"):
            block = block.parent
        block = block if is_plain and block.kind == "block" else node
        for variable in variables:
            earlier = self.assignments[variable]
            is_once_only = variable in self.scopes or variable[-1:] == (RETURN,)
            if earlier and (earlier[0].block is not block or is_once_only):
                self._changes[variable].setdefault(variable, node.line)
            earlier.append(Assignment(node, value, scope, block))

    def _note_decorator(self, node: Node) -> None:
        if node.kind == "decorator" and not _HARMLESS_DECORATORS.match(node.text):
            parent = node.parent
            later = (
                one for one in parent.parts if one.start > node.start and one.kind != node.kind
            )
            decorated = self._inner[parent if parent.kind == "class" else next(later, node)]
            self._changes[decorated].setdefault(decorated, node.line)

    def _note_use(self, name: Node) -> None:
        """Follows `name.a["b"]` to its end, and notes what may be changed through it."""
        if name.kind != "name":
            return
        path = root = self._resolve(name)
        node, change = name, self._changes[root].setdefault
        while node.parent.kind in ("member", "call") and node.parent.parts[0] is node:
            if (node := node.parent).kind == "member":
                path = (*path, key_of(node.parts[-1]) or _ANY_KEY)
            elif path[-1:] == ("get",):
                path = (*path[:-1], _ANY_KEY)
            elif path:  # `globals()` has no path, and is passed through.
                is_known = _READING_CALLS.fullmatch(path[-1]) or self._is_object(root)
                if path != root and (_CHANGING_METHODS.fullmatch(path[-1]) or not is_known):
                    change((*path[:-1], _ANY_KEY), name.line)
                return
        if not _setter(node):
            if depth := self._exposed_depth(node, is_object=self._is_object(path)):
                change((*path, *[_ANY_KEY] * depth), name.line)
        elif not _is_variable(node):
            change(path, name.line)
            if path[-1:] == ("content",):
                self.message_edited_at = name.line
        elif node.parent.operator == "+=":  # It changes a list in place.
            change((*path, _ANY_KEY), name.line)

    def _is_object(self, path: Path) -> bool:
        """Whether this is a class or a call's result. Passing one around is taken as harmless."""
        last = self.assignments[path][-1].value if path in self.assignments else None
        return path in self.scopes or bool(last and last.kind == "call")

    def _exposed_depth(self, node: Node, *, is_object: bool) -> int:
        """1 if this use lets other code change the value, 2 if only its items, and else 0."""
        parent, call = node.parent, node.parent.parent
        if parent.kind == "arguments" and call.kind == "call":
            if called_name(call) in ("setattr", "assign"):
                return int(parent.parts[0] is node)
            # A call whose result is dropped, as `shuffle(x)`, is made for what it does to `x`.
            is_dropped = call.parent.kind == "expression_statement"
            may_change = is_dropped or self.path_of(call.parts[0]) in self.scopes
            if not is_object and may_change and not _READING_CALLS.fullmatch(called_name(call)):
                return 1
            return 2 if call.parent.kind == "loop" and not is_object else 0
        if is_object or parent.operator == "+" or node.role in ("index", "subscript", "body"):
            return 0
        if parent.kind == "operation":
            return self._exposed_depth(parent, is_object=False)
        if parent.kind == "loop" or (
            parent.kind == "assignment" and parent.parts[0].kind == "pattern"
        ):
            return 2
        return 0 if _ONLY_READS.fullmatch(parent.kind) else 1


def _is_variable(node: Node) -> bool:
    """A name, or the likes of `self.x`, which is read as a variable of the class."""
    if node.kind == "member" and key_of(node.parts[-1]):
        return node.parts[0].end - node.start < 20 and node.parts[0].text in _OWN_OBJECTS
    return node.kind == "name"


def _setter(node: Node) -> Node | None:
    """The assignment, loop, import or the like that sets or deletes this name or member."""
    while node.role not in ("right", "key", "module_name", "body"):
        if node.role == "value" and node.parent.type != "pair_pattern":
            break
        if (parent := node.parent).kind not in ("pattern", "list", "spread"):
            is_left = node.role in ("left", "name", "parameter") and parent.kind in _SETS_ITS_LEFT
            is_set = is_left or parent.operator == "delete" or _SETS_ITS_PARTS.search(parent.type)
            return parent if is_set else None
        node = parent
    return None


def _title(node: Node) -> str:
    """What a function or class is known by: its name, or the variable and keys that hold it."""
    steps = [name.text] if (name := node.part("name")) else []
    while (parent := node.parent).kind in ("pair", "mapping"):
        steps[:0] = [key_of(parent.parts[0]) or ""] if parent.kind == "pair" else []
        node = parent
    if parent.kind == "assignment":
        steps.insert(0, parent.parts[0].text)
    return ".".join(steps) or ("default" if parent.kind == "export_statement" else "")
