"""The edits between two values of a setting: a model's parameters, or a list of tools."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Set
from typing import Any

from backslide.blame.edits.edit import Edit
from backslide.core.jsontext import dump_json

ABSENT: Any = object()
"""The value of a key that one side does not have."""

Keys = tuple[str, ...]
MakeEdit = Callable[[Keys, Any, Any], Edit]
"""Gives the edit that turns the old value at these keys into the new one."""


class ValueEdits:
    """A key that was added, dropped or given another value is an edit, at any depth.

    So is a new order of keys, since a model reads tools and their parameters in order.
    """

    def __init__(self, old: Any, new: Any, make: MakeEdit, keys: Keys = ()) -> None:
        self._old, self._new = old, new
        self._own: Edit | None = None
        self._inner: dict[str, ValueEdits] = {}
        if isinstance(old, dict) and isinstance(new, dict):
            for key in {**old, **new}:
                pair = old.get(key, ABSENT), new.get(key, ABSENT)
                self._inner[key] = ValueEdits(*pair, make, (*keys, key))
            orders = [key for key in old if key in new], [key for key in new if key in old]
            if orders[0] != orders[1]:
                self._own = make(keys, *orders)
        elif old is ABSENT or new is ABSENT or dump_json(old) != dump_json(new):
            self._own = make(keys, old, new)
        self.edits: tuple[Edit, ...] = tuple(self._edits())

    def value(self, chosen: Set[Edit]) -> Any:
        """The old value with the chosen edits applied."""
        if chosen.isdisjoint(self.edits):
            return self._old
        if chosen >= set(self.edits):
            return self._new
        first, second = (self._new, self._old) if self._own in chosen else (self._old, self._new)
        order = list(first)
        for index, key in enumerate(second):
            if key not in first:
                order.insert(index, key)
        values = {key: self._inner[key].value(chosen) for key in order}
        return {key: value for key, value in values.items() if value is not ABSENT}

    def _edits(self) -> Iterator[Edit]:
        if self._own:
            yield self._own
        for inner in self._inner.values():
            yield from inner.edits


def labelled(keys: Keys, value: Any) -> str:
    """One side of an edit, such as `find_order.description: Finds an order.`"""
    if value is ABSENT:
        return ""
    return f"{'.'.join(keys)}: {value if isinstance(value, str) else dump_json(value)}"
