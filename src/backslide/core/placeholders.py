"""`{{ label }}` in a check's setting, filled from a case."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from backslide.core.cells import TableCell, opened_cell, structure
from backslide.core.jinja import evaluated
from backslide.core.jsontext import map_leaves, text_or_json

_PLACEHOLDER = re.compile(
    r"\{\{\s*(?P<expression>(?P<name>[^\W\d]\w*)(?:\s*[.\[|~+*/-][^{}]*?)?)\s*\}\}", re.DOTALL
)


def names_in(raw: Any) -> Iterator[str]:
    """The variables that a setting names."""
    if isinstance(raw, dict | list):
        for item in raw.values() if isinstance(raw, dict) else raw:
            yield from names_in(item)
    elif isinstance(raw, str) and "{{" in raw:
        yield from (match["name"].lower() for match in _PLACEHOLDER.finditer(raw))


def stands_alone(raw: Any) -> bool:
    return isinstance(raw, str) and _PLACEHOLDER.fullmatch(raw.strip()) is not None


def fill(raw: Any, values: Mapping[str, Any], *, pattern: bool = False) -> Any:
    """The setting for one case. Raises a ValueError.

    A placeholder that stands alone keeps its value's type. In a `pattern`, a value is plain text.
    """
    return map_leaves(raw, partial(_filled, values=values, pattern=pattern))


def _filled(raw: str, values: Mapping[str, Any], *, pattern: bool) -> Any:
    if whole := _PLACEHOLDER.fullmatch(raw.strip()):
        value = _value(whole, values)
        return structure(str(value)) if isinstance(value, TableCell) else value

    def shown(match: re.Match[str]) -> str:
        text = str(text_or_json(_value(match, values)))
        return re.escape(text) if pattern else text

    return _PLACEHOLDER.sub(shown, raw)


def _value(match: re.Match[str], values: Mapping[str, Any]) -> Any:
    value = values[match["name"].lower()]
    if match["expression"] == match["name"]:
        return value
    try:
        value = evaluated(match["expression"], {**values, match["name"]: opened_cell(value)})
    except Exception as error:
        raise ValueError(f"cannot fill {match[0]}: {error}") from None
    if value is None:
        raise ValueError(f"this case has no value for {match[0]}")
    return value
