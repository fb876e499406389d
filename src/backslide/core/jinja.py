"""Jinja, sandboxed and strict."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from backslide.core.cells import CellInTemplate, TableCell
from backslide.core.jsontext import text_or_json

if TYPE_CHECKING:
    import jinja2

Includes = tuple[tuple[str, str], ...]

_RAW = r"\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}"
_QUOTED = r"""(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|.)*?"""
_COMMENT = r"\{#(?:(?!\{#).)*?#\}"
TAG = re.compile(rf"{_RAW}|{_COMMENT}|\{{\{{{_QUOTED}\}}\}}+|\{{%{_QUOTED}%\}}", re.DOTALL)


class TemplateError(ValueError):
    """`line` counts from the template's first, and is 0 where it is not known."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


def _has_tags(text: str) -> bool:
    return "{{" in text or "{%" in text or ("{#" in text and "#}" in text)


def names_in(text: str, includes: Includes = ()) -> frozenset[str]:
    """The variables that a template reads, as it spells them. Raises TemplateError."""
    own = _compiled(text, includes)[1] if _has_tags(text) else frozenset()
    return own.union(*(names_in(included) for _, included in includes))


def render(text: str, includes: Includes, values: Mapping[str, Any]) -> str:
    """Raises any exception that the template's expressions do."""
    if not _has_tags(text):
        return text
    cells = {k: CellInTemplate.of(v, v.parsed) for k, v in values.items() if type(v) is TableCell}
    return _compiled(text, includes)[0].render({**values, **cells})


def evaluated(expression: str, values: Mapping[str, Any]) -> Any:
    return _environment().compile_expression(expression)(values)


def _with_comments(text: str) -> str:
    """A `{#` that nothing closes is ordinary text, so comments get marks that no prompt holds."""
    return TAG.sub(lambda tag: f"\0{tag[0]}\0" if tag[0].startswith("{#") else tag[0], text)


@lru_cache(maxsize=128)
def _compiled(text: str, includes: Includes) -> tuple[jinja2.Template, frozenset[str]]:
    from jinja2 import DictLoader, TemplateSyntaxError, meta, nodes

    loader = DictLoader({name: _with_comments(included) for name, included in includes})
    environment = _environment().overlay(loader=loader)
    try:
        tree = environment.parse(_with_comments(text))
        found = list(tree.find_all((nodes.Output, nodes.Name, nodes.Call)))  # One walk: it is slow.
        _refuse_literals(one for out in found if isinstance(out, nodes.Output) for one in out.nodes)
        # Jinja's own functions, such as `range` and `namespace`, are variables unless called.
        own = {one.name for one in found if isinstance(one, nodes.Name)} & set(environment.globals)
        own -= {getattr(one.node, "name", "") for one in found if isinstance(one, nodes.Call)}
        return environment.from_string(tree), frozenset(meta.find_undeclared_variables(tree) | own)
    except TemplateSyntaxError as error:
        raise TemplateError(f"invalid template: {error.message}", error.lineno) from None


def _refuse_literals(printed: Iterable[jinja2.nodes.Expr]) -> None:
    """Refuse `{{1, 2}}`, whose braces Jinja would drop. The escape `{{ "{{" }}` is allowed."""
    from jinja2 import nodes

    for shown in printed:
        value = getattr(shown, "value", None)
        is_escape = isinstance(value, str) and not re.search(r"\w", re.sub(r"\{.*\}", "", value))
        is_literal = isinstance(shown, nodes.Literal | nodes.Neg) and not shown.find(nodes.Name)
        if is_literal and not (is_escape or isinstance(shown, nodes.TemplateData)):
            raise TemplateError("these double braces hold no variable", shown.lineno)


def _shown(value: Any) -> Any:
    if callable(value) and not hasattr(type(value), "_fail_with_undefined_error"):
        raise TypeError("a name in it has no value, and stands for one of Jinja's functions")
    return "" if value is None else text_or_json(value)


@cache
def _environment() -> jinja2.Environment:
    import jinja2.sandbox

    class KeysFirst(jinja2.sandbox.ImmutableSandboxedEnvironment):
        """`order.items` is the order's items, if it has any, and not a dictionary's method."""

        def getattr(self, obj: Any, attribute: str) -> Any:
            return self.getitem(obj, attribute)

    return KeysFirst(
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        finalize=_shown,
        comment_start_string="\0{#",
        comment_end_string="#}\0",
    )
