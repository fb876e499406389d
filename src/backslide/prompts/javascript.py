"""JavaScript and TypeScript, as the nearest Python syntax tree, so that one reader serves all.

A declaration is an `ast.arg`. What has no likeness in Python is an `ast.Set` of its parts, or for
a statement an `ast.If`: it is never read as a value, but the variables in it are seen.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from backslide.core.errors import UsageError

_ESCAPE = re.compile(r"\\(?:u\{(\w+)\}|u(\w{4})|x(\w\w)|(.))", re.DOTALL)
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_NUMBER = re.compile(r"(0|[1-9]\d{0,8})(\.(?!000)\d{0,5}[1-9])?")
"""Those that both languages print as they are written."""
_EXPORTS = re.compile(r"(?:module\.)?(exports(?:\.\w+)?)")
_WRAPPERS = re.compile(r"(parenthesized|as|satisfies|non_null|await)_expression")
_FUNCTIONS = re.compile(r"(arrow|generator)_function|\w*function_(expr|decl)\w+|method_definition")
_METHODS = {"trim": "strip", "trimStart": "lstrip", "trimEnd": "rstrip"}
_DEDENTS = ("dedent", "outdent", "stripIndent")


class Translation:
    def __init__(self, text: str, name: str) -> None:
        self._text, self._name = text, name
        grammar = tree_sitter_typescript
        is_typescript = name.lower().endswith("ts")
        language = grammar.language_typescript() if is_typescript else grammar.language_tsx()
        # With one byte for each character, the tree's offsets are the text's.
        narrow = re.sub(r"[^\x00-\x7f]", lambda m: " " if m[0].isspace() else "x", text)
        self._root = Parser(Language(language)).parse(narrow.encode()).root_node
        self._origins: dict[ast.AST, Node] = {}
        self._unnamed = 0
        if self._root.has_error:
            broken = next((n for n in _walk(self._root) if n.is_error or n.is_missing), self._root)
            raise UsageError(f"{name}:{broken.start_point.row + 1}: this does not parse")

    def module(self) -> ast.Module:
        try:
            return ast.Module(self._all(self._root), [])
        except (RecursionError, ValueError) as error:
            raise UsageError(f"{self._name}:1: this cannot be read: {error}") from None

    def written(self, node: ast.AST) -> str:
        return self._source(self._origins[node])

    def literals(self) -> Iterator[tuple[int, int]]:
        """The inside of each string, in the file's order."""
        done = 0
        for node in _walk(self._root):
            if node.type in ("string", "template_string") and node.start_byte >= done:
                done = node.end_byte
                yield node.start_byte + 1, done - 1

    def _source(self, node: Node) -> str:
        return self._text[node.start_byte : node.end_byte]

    def _at(self, origin: Node, node: Any) -> Any:
        self._origins[node], node.lineno = origin, origin.start_point.row + 1
        return node

    def _all(self, node: Node, name: str = "") -> list[Any]:
        return [self._one(part, name) for part in _parts(node)]

    def _one(self, node: Node, name: str = "") -> Any:
        """`name` is what a function in this place is known by."""
        while _WRAPPERS.fullmatch(node.type):
            node = _parts(node)[0]
        if _FUNCTIONS.fullmatch(node.type):
            return self._at(node, self._function(node, name))
        return self._at(node, self._statement(node) or self._expression(node, name))

    def _statement(self, node: Node) -> Any:
        field, kind = node.child_by_field_name, node.type
        left, right = field("name") or field("left"), field("value") or field("right")
        match kind:
            case "lexical_declaration" | "variable_declaration":
                return ast.With([], self._all(node))
            case "variable_declarator" | "public_field_definition" if left and right:
                return self._declaration(left, right, is_field=kind != "variable_declarator")
            case "variable_declarator" if left:
                return ast.With([], self._targets(left, declared=True))
            case "export_statement" if right:
                return ast.Assign([self._at(node, ast.arg("default"))], self._one(right, "default"))
            case "export_statement":
                return ast.With([], self._all(node))
            case "expression_statement":
                return self._assignment(_parts(node)[0]) or ast.Expr(*self._all(node))
            case "return_statement":
                return ast.Return(*self._all(node))
            case "class_declaration" | "abstract_class_declaration" | "class":
                return ast.ClassDef(self._name_of(left, ""), [], [], self._body(node), [])
            case "for_in_statement" if left and right:
                targets = ast.Set(self._targets(left, declared=bool(field("kind"))))
                loop = ast.For(targets, self._one(right), self._body(node), [])
                return ast.If(ast.Set([]), [self._at(node, loop)], [])
            case "statement_block":
                return ast.If(ast.Set([]), self._all(node), [])
        if not kind.endswith(("_statement", "_clause", "switch_case", "switch_default")):
            return None
        parts = self._all(node)
        if caught := field("parameter"):
            parts += self._targets(caught, declared=True)
        return ast.If(ast.Set([]), [ast.If(ast.Set([]), [part], []) for part in parts], [])

    def _declaration(self, left: Node, right: Node, *, is_field: bool) -> Any:
        if left.type.endswith("pattern"):
            return ast.For(ast.Set(self._targets(left, declared=True)), self._one(right), [], [])
        value = self._one(right, name := self._source(left))
        if isinstance(value, ast.FunctionDef):
            return value
        this = self._at(left, ast.Name("this", ast.Load()))
        target = ast.Attribute(this, name, ast.Store()) if is_field else ast.arg(name)
        return ast.Assign([self._at(left, target)], value)

    def _assignment(self, node: Node) -> Any:
        if not node.type.endswith("assignment_expression"):
            return None
        left, right = _parts(node)
        targets = self._targets(left, declared=False)
        value = self._one(right, getattr(targets[0], "id", "") if targets else "")
        if left.type.endswith("pattern"):
            return ast.Assign([ast.Set(targets)], value)
        if node.type == "assignment_expression":
            return value if isinstance(value, ast.FunctionDef) else ast.Assign(targets, value)
        return ast.AugAssign(targets[0], ast.Add() if _has(node, "+=") else ast.Mod(), value)

    def _targets(self, node: Node, *, declared: bool) -> list[Any]:
        """What a pattern, a list of parameters or the left of an assignment sets."""
        written = self._source(node)
        if node.type in ("identifier", "shorthand_property_identifier_pattern"):
            variable = ast.arg(written) if declared else ast.Name(written, ast.Store())
            return [self._at(node, variable)]
        if exported := _EXPORTS.fullmatch(written):
            return [self._at(node, ast.Name(exported[1], ast.Store()))]
        if node.type.endswith("_expression"):
            target = self._one(node)
            target.ctx = ast.Store()
            return [target]
        field, found = node.child_by_field_name, []
        default = None if node.type == "pair_pattern" else field("value") or field("right")
        for part in _parts(node):
            if part == default:
                found.append(ast.Assign([], self._one(part)))
            elif part.type not in ("type_annotation", "decorator", "computed_property_name"):
                found += self._targets(part, declared=declared)
        return found

    def _function(self, node: Node, known_as: str) -> ast.FunctionDef:
        field = node.child_by_field_name
        given = field("parameters") or field("parameter")
        arguments = ast.arguments(args=self._targets(given, declared=True) if given else [])
        before = node.prev_named_sibling if node.type == "method_definition" else None
        decorators = [before] if before and before.type == "decorator" else []
        marks = [self._at(one, ast.Name("decorator", ast.Load())) for one in decorators]
        name = self._name_of(field("name"), known_as)
        body = self._body(node)
        if (inside := field("body")) and inside.type != "statement_block":
            body = [self._at(inside, ast.Return(*body))]
        return ast.FunctionDef(name, arguments, body, marks)

    def _name_of(self, written: Node | None, known_as: str) -> str:
        if known_as or written:
            return known_as or self._source(written)  # type: ignore[arg-type]
        self._unnamed += 1
        return f"function{self._unnamed}"

    def _body(self, node: Node) -> list[Any]:
        body = node.child_by_field_name("body") or node
        is_block = body.type in ("statement_block", "class_body")
        return self._all(body) if is_block else [self._one(body)]

    def _expression(self, node: Node, name: str) -> Any:
        parts = _parts(node)
        match node.type:
            case "string" | "template_string":
                return self._string(node)
            case "number" if number := _NUMBER.fullmatch(self._source(node)):
                return ast.Constant(float(number[0]) if number[2] else int(number[0]))
            case "identifier" | "shorthand_property_identifier" | "this":
                return ast.Name(self._source(node), ast.Load())
            case "member_expression" | "subscript_expression" if _EXPORTS.fullmatch(
                self._source(node)[:100]
            ):
                return ast.Name(self._source(node).removeprefix("module."), ast.Load())
            case "member_expression":
                return ast.Attribute(self._one(parts[0]), self._source(parts[-1]), ast.Load())
            case "subscript_expression":
                return ast.Subscript(self._one(parts[0]), self._one(parts[-1]), ast.Load())
            case "binary_expression" if _has(node, "+"):
                return self._sum(node)
            case "ternary_expression" | "binary_expression":
                return ast.BoolOp(ast.Or(), self._all(node))
            case "array":
                return ast.List(self._all(node), ast.Load())
            case "spread_element":
                return ast.Starred(self._one(parts[0]), ast.Load())
            case "object":
                entries = [self._entry(part, name) for part in parts]
                return ast.Dict([key for key, _ in entries], [value for _, value in entries])
            case "call_expression" | "new_expression":
                return self._call(node, name)
            case "assignment_expression" | "augmented_assignment_expression":
                targets = ast.Set(self._targets(parts[0], declared=False))
                return ast.NamedExpr(targets, self._one(parts[1]))  # type: ignore[arg-type]
        if node.type == "update_expression" or _has(node, "delete"):
            return ast.Set(self._targets(parts[0], declared=False))
        return ast.Set(self._all(node))

    def _sum(self, node: Node) -> Any:
        """A long chain of `+` leans left, and is followed with no recursion."""
        sums = [node]
        while (left := _parts(sums[-1])[0]).type == "binary_expression" and _has(left, "+"):
            sums.append(left)
        whole = self._one(left)
        for one in reversed(sums):
            whole = self._at(one, ast.BinOp(whole, ast.Add(), self._one(_parts(one)[1])))
        return whole

    def _entry(self, node: Node, holder: str) -> tuple[Any, Any]:
        """A spread and a computed key have no key."""
        field = node.child_by_field_name
        key = field("key") or field("name") or node
        if key.type in ("spread_element", "computed_property_name"):
            return None, self._at(node, ast.Set(self._all(node)))
        name = self._string(key).value if key.type == "string" else self._source(key)
        return ast.Constant(name), self._one(field("value") or node, f"{holder}.{name}".lstrip("."))

    def _call(self, node: Node, name: str) -> Any:
        called, given = self._one(_parts(node)[0]), node.child_by_field_name("arguments")
        parts = [] if not given else [given] if given.type == "template_string" else _parts(given)
        arguments = [self._one(part, name if part.type == "object" else "") for part in parts]
        match called, arguments:
            case ast.Attribute(ast.Name("Object"), "freeze"), [frozen]:
                return frozen
            case ast.Attribute(owner, "join"), [] | [_]:
                joint = arguments[0] if arguments else ast.Constant(",")
                called, arguments = ast.Attribute(joint, "join", ast.Load()), [owner]
            case ast.Attribute(attr=method), [] if method in _METHODS:
                called.attr = _METHODS[method]
            case ast.Name(id=function), [_] if function in _DEDENTS:
                dedent = self._at(node, ast.Name("dedent", ast.Load()))
                dedented = self._at(node, ast.Call(dedent, arguments, []))
                called, arguments = ast.Attribute(dedented, "strip", ast.Load()), []
        return ast.Call(self._at(node, called), arguments, [])

    def _string(self, node: Node) -> Any:
        start, parts = node.start_byte + 1, []
        for field in (part for part in _parts(node) if part.type == "template_substitution"):
            inside = ast.FormattedValue(self._one(_parts(field)[0]), -1, None)
            parts += [self._plain(node, start, field.start_byte), self._at(field, inside)]
            start = field.end_byte
        last = self._plain(node, start, node.end_byte - 1)
        return ast.JoinedStr([*parts, last]) if parts else last

    def _plain(self, node: Node, start: int, end: int) -> Any:
        halves = _ESCAPE.sub(_character, self._text[start:end])
        text = halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return self._at(node, ast.Constant(text))


def _character(escape: re.Match[str]) -> str:
    if escape[4] is not None:
        return _CONTROLS.get(escape[4], escape[4])
    return chr(int(escape[1] or escape[2] or escape[3], 16))


def _parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _has(node: Node, operator: str) -> bool:
    return any(child.type == operator for child in node.children)


def _walk(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)
