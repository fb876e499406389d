"""Text that a template may also treat as what it spells: a truth value, a number or a list."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from backslide.core.jsontext import JsonError, dump_json, parse_json

_TRUTHS = {"true": True, "yes": True, "false": False, "no": False, "none": None, "null": None}


class TableCell(str):
    """A table's cell. It is text everywhere but in a template's conditions, loops and sums."""

    @cached_property
    def parsed(self) -> Any:
        if (word := self.strip().lower()) in _TRUTHS:
            return _TRUTHS[word]
        with suppress(JsonError):
            return parse_json(self)
        return structure(self)


def structure(cell: str) -> Any:
    """The list or mapping in a cell, as JSON or as pandas writes it, or else the cell."""
    if cell.lstrip().startswith(("[", "{")):
        with suppress(JsonError):
            return parse_json(cell)
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            # NumPy leaves out the commas, which Python would read as one long string.
            if "' '" not in cell and isinstance(value := ast.literal_eval(cell), list | dict):
                return parse_json(dump_json(value))
    return cell


def opened_cell(value: Any) -> Any:
    """A cell's list or mapping, if it holds one. Any other value is left as it is."""
    return structure(value) if isinstance(value, TableCell) else value


def _on_parsed(apply: Callable[[Any, Any], Any]) -> Callable[[CellInTemplate, Any], Any]:
    def method(self: CellInTemplate, other: Any) -> Any:
        if isinstance(other, CellInTemplate):
            return apply(self.parsed, other.parsed)
        return apply(str(self) if isinstance(other, str) else self.parsed, other)

    return method


class CellInTemplate(str):
    """A cell as Jinja is given it: it prints as it was typed, and otherwise acts as its value."""

    parsed: Any

    @classmethod
    def of(cls, text: str, parsed: Any) -> str:
        if isinstance(parsed, str):
            return text
        typed = cls(text)
        typed.parsed = parsed
        return typed

    def __bool__(self) -> bool:
        return bool(self.parsed)

    def __iter__(self) -> Any:
        return iter(self._whole)

    def __round__(self, places: int | None = None) -> Any:
        return round(self.parsed, places)

    def __len__(self) -> int:
        return len(self._whole)

    def __getitem__(self, key: Any) -> Any:
        return self._whole[key]

    @property
    def _whole(self) -> Any:
        return self.parsed if isinstance(self.parsed, list | dict) else str(self)

    __hash__ = str.__hash__
    __eq__, __ne__ = _on_parsed(operator.eq), _on_parsed(operator.ne)
    __lt__, __le__ = _on_parsed(operator.lt), _on_parsed(operator.le)
    __gt__, __ge__ = _on_parsed(operator.gt), _on_parsed(operator.ge)
    __add__ = _on_parsed(operator.add)
    __mul__ = _on_parsed(operator.mul)
    __sub__, __truediv__ = _on_parsed(operator.sub), _on_parsed(operator.truediv)
