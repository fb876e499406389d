"""Blanks out TypeScript's types, for a project that has no compiler. A filter, run by Node.

What is more than a type, such as an enum, stays, and Node then names it as a syntax error.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

_DECLARATIONS = {"interface_declaration", "type_alias_declaration", "function_signature"}
_TYPES = _DECLARATIONS | {
    *("type_annotation", "type_predicate_annotation", "asserts_annotation"),
    *("type_arguments", "type_parameters", "implements_clause", "ambient_declaration"),
}
_MODIFIERS = {"accessibility_modifier", "override_modifier", "readonly", "?", "!"}
_MEMBERS = {"public_field_definition", "method_definition"}
_CASTS = {"as_expression", "satisfies_expression", "non_null_expression"}
_IMPORTS = {"import_statement", "export_statement", "import_specifier", "export_specifier"}


def without_types(source: bytes) -> bytes:
    tree = Parser(Language(tree_sitter_typescript.language_typescript())).parse(source)
    kept = bytearray(source)
    for start, end in _types(tree.root_node):
        kept[start:end] = re.sub(rb"[^\n]", b" ", source[start:end])
    return bytes(kept)


def _types(node: Node) -> Iterator[tuple[int, int]]:
    kinds = {child.type for child in node.children}
    if node.type in _TYPES or (node.type in _IMPORTS and kinds & {"type", *_DECLARATIONS}):
        comma = node.next_sibling
        yield node.start_byte, (comma if comma and comma.type == "," else node).end_byte
    elif node.type in _CASTS:
        yield from _types(node.children[0])
        yield node.children[0].end_byte, node.end_byte
    else:
        for child in node.children:
            optional = node.type == "optional_parameter" and child.type == "?"
            if optional or (node.type in _MEMBERS and child.type in _MODIFIERS):
                yield child.byte_range
            else:
                yield from _types(child)


if __name__ == "__main__":
    sys.stdout.buffer.write(without_types(sys.stdin.buffer.read()))
