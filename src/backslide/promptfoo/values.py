"""Values as JavaScript reads and prints them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NoReturn


def stringify(value: Any, indent: int | None = None) -> str:
    """`JSON.stringify`."""
    separators = (",", ": " if indent else ":")
    return json.dumps(value, ensure_ascii=False, indent=indent, separators=separators)


def parse(text: str) -> Any:
    """`JSON.parse`, which allows a repeated key where our own parser does not.

    Raises ValueError.
    """
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def structure_of(text: str) -> Any:
    """The list or object that a text is as JSON, or None."""
    try:
        value = parse(text)
    except ValueError:
        return None
    return value if isinstance(value, list | dict) else None


def objects_in(text: str, openers: str = "{") -> list[Any]:
    """The JSON values that stand in a text and begin with one of `openers`, outermost only."""
    found, end = [], 0
    for start, character in enumerate(text):
        if start >= end and character in openers:
            try:
                value, end = _DECODER.raw_decode(text, start)
            except (ValueError, RecursionError):
                continue
            found.append(value)
    return found


def number(value: float) -> float:
    """JavaScript has one kind of number, so 2.0 is 2."""
    return int(value) if value.is_integer() and abs(value) < 1e21 else value


def printed(value: Any) -> str:
    """A value in a template. A mapping is JSON, where JavaScript would lose all of it."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool | Mapping):
        return stringify(value)
    if isinstance(value, list | tuple):
        return ",".join(map(printed, value))
    return str(number(value) if isinstance(value, float) else value)


def as_text(output: Any) -> str:
    """An output as text assertions see it."""
    return output if isinstance(output, str) else stringify(output)


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(
    parse_float=lambda text: number(float(text)), parse_constant=_no_constant
)
