"""Python, JavaScript and TypeScript as one kind of syntax tree, so that one reader serves all."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import tree_sitter
import tree_sitter_python
import tree_sitter_typescript

from backslide.core.errors import UsageError

_KINDS = {
    "name": r"identifier|shorthand_property_\w+|this",
    "string": r"(template_)?string",
    "field": r"interpolation|template_substitution",
    "number": r"number|integer|float",
    "operation": r"(binary|boolean)_operator|(binary|ternary|conditional)_expression",
    "call": r"call|(call|new)_expression",
    "arguments": r"argument_list|arguments",
    "member": r"attribute|subscript|(member|subscript)_expression",
    "list": r"list|array|tuple|expression_list",
    "mapping": r"dictionary|object",
    "pair": r"pair|keyword_argument",
    "spread": r"\w+_splat|spread_element",
    "assignment": r"(augmented_)?assignment(_expression)?|variable_declarator|\w+_field_definition",
    "function": r"lambda|(arrow|generator)_function|\w*function_(def|decl|expr)\w+|method_def\w+",
    "class": r"class|\w*class_(definition|declaration)",
    "block": r"module|program|(statement_)?block|class_body|switch_body",
    "loop": r"for_(in_)?(statement|clause)",
    "pattern": r"\w*pattern(_list)?|\w+_parameter|\w+_imports?|import_(clause|specifier)",
}
"""What the grammars' types of node have in common. Any other type is a kind of its own."""
_WRAPPER = re.compile(r"(parenthesized|as|satisfies|non_null|await)_expression|await|dotted_name")
_SKIPPED = re.compile(r"type(_\w+)?|interface_\w+|\w+_signature|optional_chain|string_content")
_DEEPEST = 400
_ESCAPE = re.compile(r"\\(?:u\{(\w+)\}|u(\w{4})|x(\w\w)|(.))", re.DOTALL)
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}


@dataclass(slots=True, eq=False, repr=False)
class Node:
    kind: str
    type: str
    """The grammar's own word for it."""
    role: str
    """What it is to its parent, such as `left` or `body`."""
    operator: str
    source: str
    start: int
    end: int
    line: int
    parent: Node
    depth: int = 0
    parts: list[Node] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    def part(self, *roles: str) -> Node | None:
        return next((part for part in self.parts if part.role in roles), None)


def parse(text: str, name: str) -> list[Node]:
    """Every node, in the file's order. The first is the file, and is its own parent."""
    language, grammar = "JavaScript", tree_sitter_typescript.language_tsx
    if name.lower().endswith(".py"):
        language, grammar = "Python", tree_sitter_python.language
    elif name.lower().endswith("ts"):
        language, grammar = "TypeScript", tree_sitter_typescript.language_typescript
    # With one byte for each character, the tree's offsets are the text's.
    narrow = re.sub(r"[^\x00-\x7f]", lambda m: " " if m[0].isspace() else "x", text)
    broken = root = (
        tree_sitter.Parser(tree_sitter.Language(grammar())).parse(narrow.encode()).root_node
    )
    if root.has_error:
        while not broken.is_error and (inner := [n for n in broken.children if n.has_error]):
            broken = inner[0]
        raise UsageError(f"{name}:{broken.start_point.row + 1}: invalid {language}")
    nodes: list[Node] = []
    waiting: list[tuple[str, tree_sitter.Node, Any]] = [("", root, None)]
    while waiting:
        role, own, parent = waiting.pop()
        while _WRAPPER.fullmatch(own.type):
            own = next(_children(own))[1]
        sign = own.child_by_field_name("kind") or own.child_by_field_name("operator")
        place = (text, own.start_byte, own.end_byte, own.start_point.row + 1)
        node = Node(
            _kind(own.type, role), own.type, role, sign.type if sign else "", *place, parent
        )
        node.parent = parent or node
        node.depth = node.parent.depth + (node.operator != "+")
        if node.depth > _DEEPEST:
            raise UsageError(f"{name}:{node.line}: nested more than {_DEEPEST} levels deep")
        if parent:
            parent.parts.append(node)
        if role == "name" and node.parent.kind == "pair":
            node.kind = "key"
        nodes.append(node)
        waiting += reversed([(*child, node) for child in _children(own)])
    return nodes


@cache
def _kind(type: str, role: str) -> str:
    if role == "attribute" or re.fullmatch("(private_)?(property|type)_identifier", type):
        return "name" if role == "name" else "key"
    return next((kind for kind, types in _KINDS.items() if re.fullmatch(types, type)), type)


def _children(node: tree_sitter.Node) -> Iterator[tuple[str, tree_sitter.Node]]:
    """Each with its role, without comments and type annotations."""
    cursor = node.walk()
    has_more = cursor.goto_first_child()
    while has_more and (child := cursor.node):
        role = cursor.field_name or ""
        is_skipped = child.is_extra or (role != "name" and _SKIPPED.fullmatch(child.type))
        if child.is_named and not is_skipped:
            yield role, child
        has_more = cursor.goto_next_sibling()


def inside(string: Node) -> tuple[int, int]:
    """The span between a string's quotes."""
    if string.parts and string.parts[0].kind == "string_start":
        return string.parts[0].end, string.parts[-1].start
    return string.start + 1, string.end - 1


def pieces(string: Node) -> Iterator[str | Node]:
    """A string's texts, with their escapes read, and the fields that stand between them."""
    start, end = inside(string)
    for part in (part for part in string.parts if part.kind == "field"):
        yield from (_unescaped(string, start, part.start), part)
        start = part.end
    yield _unescaped(string, start, end)


def _unescaped(string: Node, start: int, end: int) -> str:
    """Raises a ValueError or a SyntaxError for a bad escape, and for what is no text."""
    written = string.source[start:end]
    if not string.parts or string.parts[0].kind != "string_start":
        halves = _ESCAPE.sub(_character, written)
        return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    opening, closing = string.parts[0].text.lower(), string.parts[-1].text
    if "b" in opening:
        raise ValueError
    written = re.sub(r"([{}])\1", r"\1", written) if "f" in opening else written
    with warnings.catch_warnings(action="ignore"):
        # The full stop keeps a quote or a backslash at the piece's end apart from the closing one.
        return str(ast.literal_eval(f"{opening.replace('f', '')}{written}.{closing}"))[:-1]


def _character(escape: re.Match[str]) -> str:
    if escape[4] is not None:
        return _CONTROLS.get(escape[4], escape[4])
    return chr(int(escape[1] or escape[2] or escape[3], 16))


def key_of(node: Node) -> str | None:
    """What a key or an index is, if it is written out."""
    if node.kind == "string" and not re.search(r"[\\{]", node.text):
        return node.source[slice(*inside(node))]
    return node.text if node.kind in ("key", "number") else None


def called_name(call: Node) -> str:
    """`c`, for `c()` and for `a.b.c()`."""
    called = call.parts[0]
    return (called.parts[-1] if called.kind == "member" else called).text


def arguments_of(call: Node) -> list[Node]:
    """A call's arguments. For a JavaScript tagged template, that is the template."""
    given = call.part("arguments")
    return [] if not given else given.parts if given.kind == "arguments" else [given]
