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


class Cell(str):
    """A table's cell. It is text everywhere but in a template's conditions, loops and sums."""

    @cached_property
    def meaning(self) -> Any:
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


def _by_meaning(apply: Callable[[Any, Any], Any]) -> Callable[[Typed, Any], Any]:
    def method(self: Typed, other: Any) -> Any:
        if isinstance(other, Typed):
            return apply(self.meaning, other.meaning)
        return apply(str(self) if isinstance(other, str) else self.meaning, other)

    return method


class Typed(str):
    """What a template is handed. It prints as it was typed."""

    meaning: Any

    @classmethod
    def of(cls, text: str, meaning: Any) -> str:
        if isinstance(meaning, str):
            return text
        typed = cls(text)
        typed.meaning = meaning
        return typed

    def __bool__(self) -> bool:
        return bool(self.meaning)

    def __iter__(self) -> Any:
        return iter(self._whole)

    def __round__(self, places: int | None = None) -> Any:
        return round(self.meaning, places)

    def __len__(self) -> int:
        return len(self._whole)

    def __getitem__(self, key: Any) -> Any:
        return self._whole[key]

    @property
    def _whole(self) -> Any:
        return self.meaning if isinstance(self.meaning, list | dict) else str(self)

    __hash__ = str.__hash__
    __eq__, __ne__ = _by_meaning(operator.eq), _by_meaning(operator.ne)
    __lt__, __le__ = _by_meaning(operator.lt), _by_meaning(operator.le)
    __gt__, __ge__ = _by_meaning(operator.gt), _by_meaning(operator.ge)
    __add__ = _by_meaning(operator.add)
    __mul__ = _by_meaning(operator.mul)
    __sub__, __truediv__ = _by_meaning(operator.sub), _by_meaning(operator.truediv)
