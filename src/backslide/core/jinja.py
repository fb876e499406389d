"""Jinja, sandboxed and strict, and quick on a prompt that is mostly text."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from backslide.core.cells import Cell, Typed
from backslide.core.jsontext import text_or_json

if TYPE_CHECKING:
    import jinja2

Includes = tuple[tuple[str, str], ...]

_RAW = r"\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}"
_QUOTED = r"""(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|.)*?"""
_COMMENT = r"\{#(?:(?!\{#).)*?#\}"
TAG = re.compile(rf"{_RAW}|{_COMMENT}|\{{\{{{_QUOTED}\}}\}}+|\{{%{_QUOTED}%\}}", re.DOTALL)
_PLAIN_NAME = re.compile(r"\{\{ *(?!(?i:true|false|none)\b)([A-Za-z_]\w*) *\}\}")
_TEXTS = "_texts"
_LONG = 4000


class TemplateError(ValueError):
    """`line` counts from the template's first, and is 0 where it is not known."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


def has_tags(text: str) -> bool:
    return "{{" in text or "{%" in text or ("{#" in text and "#}" in text)


def names_in(text: str, includes: Includes = ()) -> frozenset[str]:
    """The variables that a template reads, as it spells them. Raises TemplateError."""
    if _only_plain_names(text):
        return frozenset(_PLAIN_NAME.findall(text))
    try:
        own = _compiled(_skeleton(text)[0], includes)[1]
    except TemplateError:
        _compiled(_with_comments(text), includes)  # Only the whole text has the right lines.
        raise
    return own.union(*(names_in(included) for _, included in includes))


def render(text: str, values: Mapping[str, Any], includes: Includes = ()) -> str:
    """Raises any exception that the template's expressions do."""
    if _only_plain_names(text):
        try:
            return _PLAIN_NAME.sub(lambda name: str(_shown(values[name[1]])), text)
        except KeyError as name:
            raise TemplateError(f"{name} is undefined") from None
    skeleton, texts = _skeleton(text)
    typed = {k: Typed.of(v, v.meaning) if isinstance(v, Cell) else v for k, v in values.items()}
    return _compiled(skeleton, includes)[0].render({**typed, _TEXTS: texts})


def parsed(text: str) -> jinja2.nodes.Template:
    return _environment().parse(_with_comments(text))


def evaluated(expression: str, values: Mapping[str, Any]) -> Any:
    return _environment().compile_expression(expression)(values)


@lru_cache(maxsize=32)
def _only_plain_names(text: str) -> bool:
    """Most templates are such, and need no Jinja."""
    return "{{{" not in text and not has_tags(_PLAIN_NAME.sub(" ", text))


@lru_cache(maxsize=32)
def _skeleton(text: str) -> tuple[str, list[str]]:
    """A long template's tags, and the texts between them.

    Blame and coverage try many wordings of one prompt, and these share a compiled skeleton.
    """
    if len(text) < _LONG:
        return _with_comments(text), []
    pieces: list[str] = []
    texts: list[str] = []
    done = 0
    for start, end in [*(tag.span() for tag in TAG.finditer(text)), (len(text), len(text))]:
        between = text[done:start]
        if has_tags(between):
            return _with_comments(text), []
        between = between.lstrip() if text[max(0, done - 3) : done][:1] == "-" else between
        texts.append(between.rstrip() if text[start + 2 : start + 3] == "-" else between)
        pieces += [f"{{{{ {_TEXTS}[{len(texts) - 1}] }}}}", text[start:end]]
        done = end
    return _with_comments("".join(pieces)), texts


def _with_comments(text: str) -> str:
    """A `{#` that nothing closes is ordinary text, so comments get marks that no prompt holds."""
    return TAG.sub(lambda tag: f"\0{tag[0]}\0" if tag[0].startswith("{#") else tag[0], text)


@lru_cache(maxsize=128)
def _compiled(text: str, includes: Includes) -> tuple[jinja2.Template, frozenset[str]]:
    from jinja2 import DictLoader, TemplateSyntaxError, meta, nodes

    loader = DictLoader({name: _with_comments(included) for name, included in includes})
    environment = _environment().overlay(loader=loader)
    try:
        tree = environment.parse(text)
        # Jinja's own functions, such as `range` and `namespace`, are variables unless called.
        own = {name.name for name in tree.find_all(nodes.Name)} & environment.globals.keys()
        own -= {getattr(call.node, "name", "") for call in tree.find_all(nodes.Call)}
        used = (meta.find_undeclared_variables(tree) | own) - {_TEXTS}
        return environment.from_string(tree), frozenset(used)
    except TemplateSyntaxError as error:
        raise TemplateError(f"invalid template: {error.message}", error.lineno) from None


def _shown(value: Any) -> Any:
    if callable(value) and not hasattr(type(value), "_fail_with_undefined_error"):
        raise TypeError("a name in it has no value, and stands for one of Jinja's functions")
    return "" if value is None else text_or_json(value)


def _stringify(value: Any) -> str:
    return json.dumps(getattr(value, "meaning", value), ensure_ascii=False, separators=(",", ":"))


@cache
def _environment() -> jinja2.Environment:
    import jinja2.sandbox

    class KeysFirst(jinja2.sandbox.ImmutableSandboxedEnvironment):
        """`order.items` is the order's items, if it has any, and not a dictionary's method."""

        def getattr(self, obj: Any, attribute: str) -> Any:
            return self.getitem(obj, attribute)

    environment = KeysFirst(
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        finalize=_shown,
        comment_start_string="\0{#",
        comment_end_string="#}\0",
    )
    environment.filters["stringify"] = _stringify
    return environment
