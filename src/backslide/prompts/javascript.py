"""The strings of a JavaScript or TypeScript file, read from its syntax tree. Nothing is run."""

from __future__ import annotations

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from backslide.core.errors import UsageError
from backslide.prompts.located import Located, Unreadable, joined, locate, placeholder

Scope = tuple[str, ...]

_ESCAPE = re.compile(r"\\(?:u\{(\w+)\}|u(\w{4})|x(\w\w)|(.))", re.DOTALL)
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_VARIABLE = re.compile(r"""[\w$]+(?:\??\.[\w$]+|\[(?:\d+|'[^']*'|"[^"]*")\])*""")
_WRAPPED = (
    *("parenthesized_expression", "as_expression", "satisfies_expression"),
    *("non_null_expression", "await_expression"),
)
_FUNCTIONS = ("arrow_function", "function_expression", "function_declaration", "method_definition")
_BRANCHES = ("if_statement", "for_statement", "for_in_statement", "while_statement", "switch_case")
_CHANGE_IN_PLACE = re.compile(
    r"([\w$.]+)\.(?:push|unshift|splice|pop|shift|sort|reverse)\(|Object\.assign\(\s*([\w$.]+)"
)
_TRIMS = {"trim": str.strip, "trimStart": str.lstrip, "trimEnd": str.rstrip}
_DEDENTS = ("dedent", "outdent", "stripIndent")


class JavaScriptSource:
    def __init__(self, text: str, name: str) -> None:
        self._text = text
        typescript = name.lower().endswith(("ts",))
        grammar = tree_sitter_typescript
        language = grammar.language_typescript() if typescript else grammar.language_tsx()
        # With one byte for each character, the tree's offsets are the text's.
        narrow = re.sub(r"[^\x00-\x7f]", lambda m: " " if m[0].isspace() else "x", text)
        self._root = Parser(Language(language)).parse(narrow.encode()).root_node
        if self._root.has_error:
            broken = next(n for n in _walk(self._root) if n.is_error or n.is_missing)
            raise UsageError(f"{name}:{broken.start_point.row + 1}: this does not parse")
        self._bindings: dict[str, list[tuple[Node, Scope, str]]] = defaultdict(list)
        self._parameters: set[str] = set()
        self._declared: set[str] = set()
        self._visit(self._root, (), "=")

    def names(self) -> list[str]:
        return list(self._bindings)

    def value(self, name: str) -> tuple[Any, tuple[int, int]]:
        """The value with each string located, and its span. Raises Unreadable."""
        value: Any = None
        bindings = self._bindings[name]
        for node, scope, how in bindings:
            if len(bindings) > 1 and how == "maybe":
                problem = f"{name} is changed here, in a way that depends on the run"
                raise Unreadable(node.start_byte, problem)
            part = self._read(node, scope)
            value = value + part if how == "+=" and type(value) is type(part) else part
        return value, bindings[-1][0].byte_range

    def literals(self) -> Iterator[tuple[int, int]]:
        """The inside of each string, in the file's order."""
        done = 0
        for node in _walk(self._root):
            if node.type in ("string", "template_string") and node.start_byte >= done:
                done = node.end_byte
                yield node.start_byte + 1, done - 1

    def _visit(self, node: Node, scope: Scope, how: str) -> None:
        name = node.child_by_field_name("name") or node.child_by_field_name("left")
        value = node.child_by_field_name("value") or node.child_by_field_name("right")
        if node.type in ("variable_declarator", "public_field_definition") and name and value:
            self._declared.add(".".join((*scope, self._written(name))))
            self._bind((*scope, self._written(name)), value, scope, how)
        elif node.type.endswith("assignment_expression") and name and value:
            target = re.sub(r"^(?:module\.)?exports\.?", "", self._written(name))
            holder = scope[:-1] if target.startswith("this.") else scope
            adds = node.type.startswith("augmented") and how == "="
            path = filter(None, (*holder, target.removeprefix("this.")))
            self._bind(tuple(path), value, scope, "+=" if adds else how)
            if scope and ".".join((*scope, target)) not in self._declared:
                self._may_change((target,), node, scope)
        elif node.type == "call_expression" and (
            changed := _CHANGE_IN_PLACE.match(self._text, node.start_byte)
        ):
            self._may_change((*scope, changed[1] or changed[2]), node, scope)
        elif node.type == "export_statement" and value:
            self._bind(("default",), value, scope, how)
        elif node.type == "return_statement" and node.named_children:
            self._bind(scope, node.named_children[0], scope, how)
        elif node.type in _FUNCTIONS:
            self._function(node, (*scope, self._written(name) if name else "function"))
        else:
            inner = (*scope, self._written(name)) if "class" in node.type and name else scope
            for child in node.named_children:
                self._visit(child, inner, "maybe" if node.type in _BRANCHES else how)

    def _may_change(self, path: Scope, node: Node, scope: Scope) -> None:
        """Marks a value, and all that it holds, as depending on the run."""
        for name, bindings in self._bindings.items():
            if f"{name}.".startswith(f"{'.'.join(path)}."):
                bindings.append((node, scope, "maybe"))

    def _function(self, node: Node, scope: Scope) -> None:
        given = node.child_by_field_name("parameters") or node.child_by_field_name("parameter")
        for word in re.findall(r"[\w$]+", self._written(given) if given else ""):
            self._parameters.add(".".join((*scope, word)))
        if (body := node.child_by_field_name("body")) and body.type == "statement_block":
            self._visit(body, scope, "=")
        elif body:
            self._bind(scope, body, scope, "=")

    def _bind(self, path: Scope, node: Node, scope: Scope, how: str) -> None:
        """An object's entries get names under their holder's, also where a call is given it."""
        node = _unwrapped(node)
        if node.type in _FUNCTIONS:
            self._function(node, path)
            return
        if path:
            self._bindings[".".join(path)].append((node, scope, how))
        arguments = node.child_by_field_name("arguments")
        for holder in arguments.named_children if arguments else [node]:
            spreads = [one for one in holder.named_children if one.type == "spread_element"]
            for key, value in self._pairs(holder) if holder.type == "object" else ():
                self._bind((*path, key), value, scope, how)
                if spreads and spreads[-1].start_byte > value.start_byte:
                    self._may_change((*path, key), spreads[-1], scope)

    def _pairs(self, holder: Node) -> Iterator[tuple[str, Node]]:
        for pair in holder.named_children:
            key, value = pair.child_by_field_name("key"), pair.child_by_field_name("value")
            if key and value:
                yield self._written(key).strip("'\""), value

    def _named(self, node: Node, scope: Scope, written: str) -> Any:
        """A constant's value, or else a placeholder for a case to fill."""
        dotted = self._written(node).removeprefix("this.")
        if not _VARIABLE.fullmatch(dotted):
            raise Unreadable(node.start_byte, f"`{dotted[:60]}` is computed")
        for depth in range(len(scope), -1, -1):
            if (holder := ".".join((*scope[:depth], dotted.partition(".")[0]))) in self._parameters:
                if holder in self._bindings:
                    problem = f"the parameter {dotted} is changed before it is used"
                    raise Unreadable(node.start_byte, problem)
                break
            if (name := ".".join((*scope[:depth], dotted))) in self._bindings:
                with suppress(Unreadable, RecursionError):
                    return self.value(name)[0]
                break
        return placeholder(written, *node.byte_range, "code")

    def _read(self, node: Node, scope: Scope) -> Any:
        node = _unwrapped(node)
        parts = [child for child in node.named_children if child.type != "comment"]
        match node.type:
            case "string" | "template_string":
                return self._string(node, scope)
            case "number":
                return Located(self._written(node), self._code(node).spots)
            case "binary_expression" if any(child.type == "+" for child in node.children):
                left, right = (self._read(part, scope) for part in parts)
                numbers = all(part.type == "number" for part in parts)
                if isinstance(left, Located) and isinstance(right, Located) and not numbers:
                    return left + right
            case "array":
                return [self._read(part, scope) for part in parts]
            case "object" if all(part.type == "pair" for part in parts):
                return {key: self._read(value, scope) for key, value in self._pairs(node)}
            case "identifier" | "member_expression" | "subscript_expression":
                return self._named(node, scope, f"${{{self._written(node)}}}")
            case "call_expression":
                if (value := self._called(parts[0], parts[-1], scope)) is not None:
                    return value
        raise Unreadable(node.start_byte, f"`{self._written(node)[:60]}` is computed")

    def _called(self, function: Node, arguments: Node, scope: Scope) -> Any:
        method = self._written(function).rpartition(".")[2].strip()
        owner = function.child_by_field_name("object")
        if method not in (*_TRIMS, *_DEDENTS, "join", "fromTemplate", "fromMessages"):
            return None
        tagged = arguments.type == "template_string"
        given = [
            self._read(one, scope) for one in ([arguments] if tagged else arguments.named_children)
        ]
        if method.startswith("from"):
            return given[0] if len(given) == 1 else None
        subject = self._read(owner, scope) if owner and method not in _DEDENTS else None
        match subject, given:
            case None, [Located() as text] if method in _DEDENTS:
                return text.shortened(textwrap.dedent(text.text).strip())
            case Located(), [] if method in _TRIMS:
                return subject.shortened(_TRIMS[method](subject.text))
            case list(), [Located() as joint] if all(isinstance(one, Located) for one in subject):
                return joined(subject, joint)
        return None

    def _string(self, node: Node, scope: Scope) -> Located:
        quote, start, pieces = self._text[node.start_byte], node.start_byte + 1, []
        for field in (c for c in node.named_children if c.type == "template_substitution"):
            inner = _unwrapped(field.named_children[0])
            if inner.type in ("identifier", "member_expression", "subscript_expression"):
                value = self._named(inner, scope, self._written(field))
            else:
                value = self._read(inner, scope)
            if not isinstance(value, Located):
                raise Unreadable(field.start_byte, f"`{self._written(field)[:60]}` is computed")
            if value.fields == (value.text,):
                value = placeholder(value.text, *field.byte_range, "code")
            pieces += [self._plain(start, field.start_byte, quote), value]
            start = field.end_byte
        return joined([*pieces, self._plain(start, node.end_byte - 1, quote)])

    def _plain(self, start: int, end: int, quote: str) -> Located:
        halves = _ESCAPE.sub(_character, self._text[start:end])
        text = halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return locate(text, self._text, start, end, quote, escapes=True)

    def _code(self, node: Node) -> Located:
        return placeholder(self._written(node), *node.byte_range, "code")

    def _written(self, node: Node) -> str:
        return self._text[node.start_byte : node.end_byte]


def _character(escape: re.Match[str]) -> str:
    if escape[4] is not None:
        return _CONTROLS.get(escape[4], escape[4])
    return chr(int(escape[1] or escape[2] or escape[3], 16))


def _unwrapped(node: Node) -> Node:
    while node.type in _WRAPPED:
        node = next(child for child in node.named_children if child.type != "comment")
    return node


def _walk(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)
