"""Whether a name belongs to Python's standard library."""

from __future__ import annotations

import builtins
import importlib
import sys
import warnings
from functools import lru_cache
from types import ModuleType

_ACT_WHEN_IMPORTED = {"antigravity", "this", "idlelib", "turtledemo", "turtle", "readline"}
_KNOWN_BY_CLASS = ("pathlib", "collections", "decimal", "fractions", "datetime")
"""Docs write `Path.home()` and `timedelta.days` without the module."""


@lru_cache(maxsize=4096)
def in_stdlib(name: tuple[str, ...]) -> bool:
    """True for `os.path.join`, `str.split` and `len`, and false for `json.parse`."""
    first, *rest = name
    if first not in sys.stdlib_module_names:
        if hasattr(builtins, first):
            return _has(getattr(builtins, first), rest)
        classes = (getattr(_imported(module), first, None) for module in _KNOWN_BY_CLASS)
        return any(isinstance(found, type) and _has(found, rest) for found in classes)
    if not rest or first in _ACT_WHEN_IMPORTED or first.startswith("_"):
        return True
    if (module := _imported(first)) is None:
        return True  # Another platform's module, which cannot be looked into.
    while rest and hasattr(module, "__path__") and not rest[0].startswith("_"):
        if hasattr(module, rest[0]) or not (inner := _imported(f"{module.__name__}.{rest[0]}")):
            break
        module, rest = inner, rest[1:]
    # `datetime.now` is said of the class that shares its module's name.
    namesakes = (getattr(module, word, None) for word in (first, first.title()))
    return _has(module, rest) or any(found and _has(found, rest) for found in namesakes)


def _has(thing: object, rest: list[str]) -> bool:
    with warnings.catch_warnings(action="ignore"):
        for part in rest:
            if not isinstance(thing, ModuleType | type):
                return True  # Asking an object for an attribute can run code.
            if not hasattr(thing, part):
                return False
            thing = getattr(thing, part)
    return True


def _imported(name: str) -> ModuleType | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return importlib.import_module(name)
    except Exception:
        return None
