"""The assertions that need nothing but the output, with promptfoo's meaning and not ours."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import regex
import regress

from backslide.checks.accuracy import same_json
from backslide.checks.registry import Undecided
from backslide.checks.schemas import compile_schema
from backslide.checks.settings import as_list
from backslide.core.errors import UsageError
from backslide.core.yamltext import parse_yaml
from backslide.promptfoo.values import objects_in, parse, printed, stringify, structure_of
from backslide.text.declining import declining

_ITEM = re.compile(r'\s*(?:"((?:\\.|""|[^"\\])*)"\s*|([^,]*))(?:,|\Z)', re.DOTALL)
_BRACED = regex.compile(r"\{(?:[^{}]++|(?R))*+\}")


class Invalid(Exception):
    """The assertion fails, whether or not it is negated."""


def _needed(value: Any) -> str:
    if value is None or value == "" or isinstance(value, dict | list):
        raise Undecided("it needs a text as its value")
    return printed(value)


def _listed(value: Any) -> list[str]:
    """The items of a list, or of a text with commas, in which an item may be quoted."""
    if isinstance(value, str):
        items = (
            re.sub(r'\\(["\\])|"(")', r"\1\2", quoted) or plain.strip()
            for quoted, plain in _ITEM.findall(value)
        )
        value = list(filter(None, items))
    if not value:
        raise Undecided("it needs a list as its value")
    return [printed(item) for item in as_list(value)]


def _equals(text: str, value: Any) -> bool:
    if value is None:
        raise Undecided("it needs a value")
    if not isinstance(value, dict | list):
        return text == printed(value)
    try:
        return same_json(parse(text), value)
    except ValueError:
        return False


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    try:
        return regress.Regex(pattern)
    except regress.RegressError as error:
        raise Invalid(f"it is not a valid JavaScript regular expression: {error}") from None


def _fits(value: Any, schema: Any) -> bool:
    if not schema:
        return True
    try:
        schema = parse_yaml(schema, "the schema") if isinstance(schema, str) else schema
        return not any(compile_schema(stringify(schema)).violations(value))
    except Exception as error:
        raise Undecided(f"its value {error}") from None


def _is_json(text: str, schema: Any) -> bool:
    try:
        value = parse(text)
    except ValueError:
        return False
    return _fits(value, schema)


def _contains_json(text: str, schema: Any) -> bool:
    """promptfoo also takes an object that is cut off, or is only YAML, as in `{name: 'Al'}`."""
    found = objects_in(text)
    for braced in _BRACED.findall(text + "}" * text.count("{")):
        with suppress(UsageError):
            found.append(structure_of(braced) or parse_yaml(braced, ""))
    return any(_fits(one, schema) for one in found)


def _word_count(text: str, value: Any) -> bool:
    limits = value if isinstance(value, dict) else {"min": value, "max": value}
    if value is None or not limits or limits.keys() - {"min", "max"}:
        raise Undecided('it needs a number, or "min" and "max", as its value')
    words = len(text.split())
    return int(limits.get("min", 0)) <= words <= int(limits.get("max", words))


def distance(left: str, right: str) -> int:
    row = list(range(len(right) + 1))
    for index, one in enumerate(left, 1):
        above, row = row, [index]
        for at, other in enumerate(right):
            row.append(min(above[at + 1] + 1, row[at] + 1, above[at] + (one != other)))
    return row[-1]


def are_valid_calls(output: Any, config: Mapping[str, Any]) -> bool:
    listed = (*(config.get("tools") or ()), *(config.get("functions") or ()))
    tools = {(own := tool.get("function", tool)).get("name"): own for tool in listed}
    try:
        calls = [call.get("function", call) for call in as_list(output)]
        given = [(tools[call["name"]], parse(call["arguments"])) for call in calls]
    except (AttributeError, LookupError, TypeError, ValueError):
        return False
    return bool(given) and all(_fits(value, tool.get("parameters")) for tool, value in given)


PLAIN: dict[str, Callable[[str, Any], bool]] = {
    "equals": _equals,
    "contains": lambda text, value: _needed(value) in text,
    "icontains": lambda text, value: _needed(value).lower() in text.lower(),
    "contains-any": lambda text, value: any(one in text for one in _listed(value)),
    "contains-all": lambda text, value: all(one in text for one in _listed(value)),
    "icontains-any": lambda text, value: any(one.lower() in text.lower() for one in _listed(value)),
    "icontains-all": lambda text, value: all(one.lower() in text.lower() for one in _listed(value)),
    "starts-with": lambda text, value: text.startswith(_needed(value)),
    "regex": lambda text, value: _compiled(_needed(value)).find(text) is not None,
    "word-count": _word_count,
    "is-refusal": lambda text, value: not text.strip() or declining(text) is not None,
    "is-json": _is_json,
    "contains-json": _contains_json,
}
