"""The assertions that need nothing but the output, with promptfoo's meaning and not ours."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from backslide.checks.accuracy import same_json
from backslide.checks.registry import Undecided
from backslide.checks.schemas import compile_schema
from backslide.checks.settings import as_list
from backslide.promptfoo.values import objects_in, parse, printed, stringify
from backslide.text.declining import declining


class Invalid(Exception):
    """The assertion fails, whether or not it is negated."""


def _needed(value: Any) -> str:
    if value is None or value == "" or isinstance(value, dict | list):
        raise Undecided("it needs a text as its value")
    return printed(value)


def _listed(value: Any) -> list[str]:
    if not value:
        raise Undecided("it needs a list as its value")
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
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
    import regress

    try:
        return regress.Regex(pattern)
    except regress.RegressError as error:
        raise Invalid(f"it is no regular expression in JavaScript: {error}") from None


def _fits(value: Any, schema: Any) -> bool:
    if not schema:
        return True
    try:
        if isinstance(schema, str):
            import yaml

            schema = yaml.safe_load(schema)
        return not any(compile_schema(stringify(schema)).violations(value))
    except Exception as error:
        raise Undecided(f"its value {error}") from None


def _is_json(text: str, schema: Any) -> bool:
    try:
        value = parse(text)
    except ValueError:
        return False
    return _fits(value, schema)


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
    "contains-json": lambda text, schema: any(_fits(one, schema) for one in objects_in(text)),
}
