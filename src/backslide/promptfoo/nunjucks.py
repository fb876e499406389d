"""Nunjucks templates, on Jinja, whose syntax they share but for a few words and filters."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import jinja2.meta
import jinja2.sandbox

from backslide.core.jinja import TemplateError
from backslide.promptfoo.values import parse, printed, stringify

_PLAIN_NAME = re.compile(r"\{\{\s*([A-Za-z_]\w*)\s*\}\}")
_ENVIRONMENT = re.compile(r"\{\{\s*env[.\[][^{}]*\}\}")
_LITERALS = {"true", "false", "null", "none"}
_TAG = re.compile(
    r"\{%-?\s*(?:raw|verbatim)\s*-?%\}(?P<raw>.*?)\{%-?\s*end(?:raw|verbatim)\s*-?%\}"
    r"|\{\{.*?\}\}|\{%.*?%\}",
    re.DOTALL,
)
_WORD = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[=!]==|\belseif\b|\bnull\b""")
_JINJA_WORDS = {"===": "==", "!==": "!=", "elseif": "elif", "null": "none"}
_PAIR_LOOP = re.compile(r"(\{%-?\s*for\s+\w+\s*,\s*\w+\s+in\s)(.*?)(-?%\})", re.DOTALL)


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text or "{#" in text


def render(text: str, variables: Mapping[str, Any]) -> str:
    """A missing variable is empty. Raises TemplateError."""
    if not is_template(text):
        return text
    if _only_plain_names(text):
        return _PLAIN_NAME.sub(lambda match: printed(variables.get(match[1])), text)
    used = {name: _wrapped(variables[name]) for name in names_in(text) if name in variables}
    try:
        return _compiled(text).render(used)
    except Exception as error:
        raise TemplateError(str(error), 1) from None


def fill_environment(text: str, env: Mapping[str, str]) -> str:
    """Fills only the tags that read `env`, and leaves one whose variable is not set."""

    def filled(tag: re.Match[str]) -> str:
        is_set = all(name in env for name in re.findall(r"env\W+(\w+)", tag[0]))
        return render(tag[0], {"env": env}) if is_set or re.search(r"\||\bor\b", tag[0]) else tag[0]

    return _ENVIRONMENT.sub(filled, text) if _ENVIRONMENT.search(text) else text


def fill_plain_names(text: str, variables: Mapping[str, Any]) -> str:
    """Fills only the plain `{{name}}` of variables that exist."""
    return _PLAIN_NAME.sub(lambda m: printed(variables[m[1]]) if m[1] in variables else m[0], text)


@lru_cache(maxsize=1024)
def names_in(text: str) -> frozenset[str]:
    """The variables that a template reads. Raises TemplateError if it is not valid."""
    if _only_plain_names(text):
        return frozenset(_PLAIN_NAME.findall(text))
    _compiled(text)
    return frozenset(jinja2.meta.find_undeclared_variables(_NUNJUCKS.parse(_as_jinja(text))))


@lru_cache(maxsize=1024)
def _only_plain_names(text: str) -> bool:
    """Whether it holds only `{{name}}`. Most do, and they are filled without being compiled."""
    plain = _LITERALS.isdisjoint(_PLAIN_NAME.findall(text))
    return plain and not is_template(_PLAIN_NAME.sub(" ", text))


@lru_cache(maxsize=1024)
def _compiled(text: str) -> jinja2.Template:
    try:
        return _NUNJUCKS.from_string(_as_jinja(text))
    except jinja2.TemplateSyntaxError as error:
        raise TemplateError(f"invalid template: {error.message}", error.lineno) from None


def _as_jinja(text: str) -> str:
    def tag(match: re.Match[str]) -> str:
        if match["raw"] is not None:
            return "{% raw %}" + match["raw"] + "{% endraw %}"
        written = _WORD.sub(lambda word: _JINJA_WORDS.get(word[0], word[0]), match[0])
        return _PAIR_LOOP.sub(r"\1(\2) | pairs \3", written)

    return _TAG.sub(tag, text)


class _List(list[Any]):
    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return printed(self)


class _Object(dict[str, Any]):
    def __bool__(self) -> bool:
        return True


def _wrapped(value: Any) -> Any:
    """Make lists and mappings act as JavaScript's do, where an empty one is true."""
    if isinstance(value, list):
        return _List(map(_wrapped, value))
    if isinstance(value, Mapping):
        return _Object({key: _wrapped(item) for key, item in value.items()})
    return value


def _shown(value: Any) -> str:
    return "" if isinstance(value, jinja2.Undefined) else printed(value)


def _dumped(value: Any, indent: int | None = None) -> str:
    return "" if isinstance(value, jinja2.Undefined) else stringify(value, indent)


def _sliced(value: Any, start: int = 0, end: int | None = None) -> Any:
    return value[start:end]


_METHODS: dict[str, Callable[..., Any]] = {
    "endsWith": lambda text, end: text.endswith(end),
    "includes": lambda whole, part: part in whole,
    "indexOf": lambda whole, part: whole.index(part) if part in whole else -1,
    "join": lambda items, joint=",": joint.join(map(printed, items)),
    "replace": lambda text, old, new: text.replace(old, new, 1),
    "replaceAll": lambda text, old, new: text.replace(old, new),
    "slice": _sliced,
    "split": lambda text, joint: text.split(joint) if joint else list(text),
    "startsWith": lambda text, start: text.startswith(start),
    "substring": _sliced,
    "toFixed": lambda figure, places=0: f"{figure:.{places}f}",
    "toLowerCase": lambda text: text.lower(),
    "toString": printed,
    "toUpperCase": lambda text: text.upper(),
    "trim": lambda text: text.strip(),
}
_FILTERS: dict[str, Callable[..., Any]] = {
    "dump": _dumped,
    "join": lambda items, joint="", key=None: joint.join(
        printed(item[key] if key else item) for item in items or ()
    ),
    "length": lambda value: len(value or ()),
    "load": parse,
    "lower": lambda value: _shown(value).lower(),
    "pairs": lambda value: value.items() if isinstance(value, Mapping) else value,
    "round": lambda figure, places=0: math.floor(figure * 10**places + 0.5) / 10**places,
    "safe": lambda value: value,
    "string": _shown,
    "trim": lambda value: _shown(value).strip(),
    "upper": lambda value: _shown(value).upper(),
    "urlencode": lambda value: quote(_shown(value), safe="!*'()"),
}


class _Missing(jinja2.ChainableUndefined):
    """In JavaScript, to compare what is missing is false and no error."""

    def __lt__(self, other: Any) -> Any:
        return False

    __le__ = __gt__ = __ge__ = __lt__


class _Nunjucks(jinja2.sandbox.ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset("+")

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, str) or isinstance(right, str):
            return _shown(left) + _shown(right)
        return left + right

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, Mapping):
            return obj.get(attribute, self.undefined(name=attribute))
        if not isinstance(obj, str | list | int | float):
            return super().getattr(obj, attribute)
        if attribute == "length" and isinstance(obj, str | list):
            return len(obj)
        if attribute in _METHODS:
            return lambda *arguments: _METHODS[attribute](obj, *arguments)
        return self.undefined(name=attribute)


_NUNJUCKS = _Nunjucks(undefined=_Missing, keep_trailing_newline=True, finalize=_shown)
_NUNJUCKS.filters.update(_FILTERS)
