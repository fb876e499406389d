"""Stand-in values for a prompt's variables, shaped by how the prompt uses each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from jinja2 import nodes

from backslide.core.jinja import parsed
from backslide.core.names import field_name
from backslide.core.version import PromptFile
from backslide.prompts.templates import placed_by, syntax_of

_LIST_FILTERS = ("join", "first", "last", "sort", "unique", "list")
_NUMBER_FILTERS = ("round", "abs", "int", "float")
_ORDERINGS = ("gt", "gteq", "lt", "lteq")


@dataclass
class _Use:
    """What a template does with one value."""

    name: str
    keys: dict[str, _Use] = field(default_factory=dict)
    item: _Use | None = None
    number: bool = False

    def key(self, name: str) -> _Use:
        return self.keys.setdefault(name, _Use(name))

    def each(self) -> _Use:
        self.item = self.item or _Use(self.name)
        return self.item

    @property
    def sample(self) -> Any:
        if self.keys:
            return {name: use.sample for name, use in self.keys.items()}
        if self.item:
            return [self.item.sample]
        return 1 if self.number else f"example {field_name(self.name).replace('_', ' ')}"


def sample_values(prompt: PromptFile) -> dict[str, Any]:
    """A value for each variable. Raises a UsageError if the prompt is no valid template."""
    if not (names := placed_by(prompt)):
        return {}
    top = _Use("")
    if syntax_of(prompt).name == "jinja":
        _visit(parsed(prompt.text), top, {})
    for name in sorted(names - set(map(field_name, top.keys))):
        top.key(name)
    return {field_name(n): use.sample for n, use in top.keys.items() if field_name(n) in names}


def _visit(node: nodes.Node, top: _Use, local: Mapping[str, _Use]) -> _Use:
    """Note the uses under `node`, and give that of the value which it stands for."""
    match node:
        case nodes.Name(name=name):
            return local.get(name) or top.key(name)
        case nodes.Call(node=nodes.Getattr(node=owner, attr=method), args=arguments):
            use = _visit(owner, top, local)
            for argument in arguments:
                _visit(argument, top, local)
            if method in ("items", "keys", "values", "get"):
                use.key("key")
            return _Use("")
        case (
            nodes.Getattr(node=owner, attr=key)
            | nodes.Getitem(node=owner, arg=nodes.Const(value=str(key)))
        ):
            return _visit(owner, top, local).key(key)
        case nodes.Getitem(node=owner, arg=nodes.Const(value=int())):
            return _visit(owner, top, local).each()
        case nodes.For(target=nodes.Name(name=name), iter=items):
            local = {**local, name: _visit(items, top, local).each()}
    parts = [_visit(child, top, local) for child in node.iter_child_nodes()]
    if isinstance(node, nodes.Filter) and node.name in _LIST_FILTERS:
        parts[0].each()
    elif _is_arithmetic(node):
        for part in parts:
            part.number = True
    return _Use("")


def _is_arithmetic(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Compare):
        return node.ops[0].op in _ORDERINGS
    if isinstance(node, nodes.Add):
        return any(isinstance(one.value, int | float) for one in node.find_all(nodes.Const))
    if isinstance(node, nodes.Filter):
        return node.name in _NUMBER_FILTERS
    return isinstance(node, nodes.Sub | nodes.Mul | nodes.Div | nodes.FloorDiv)
