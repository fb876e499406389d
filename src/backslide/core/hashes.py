"""The hash under store keys, derived case ids, and version and admission hashes.

Users have these stored, so what is hashed is frozen. A released type is encoded by the fields that
it had then, in this order. A field that came later enters only where it differs from its default,
so that adding one changes no hash, and setting one does.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from typing import Any

_RELEASED = {
    "Feature": ("system", "user", "tools"),
    "Message": ("role", "content"),
    "Passage": ("text", "id"),
    "PromptFile": ("path", "text"),
    "Request": ("system", "messages", "tools", "tool_results", "max_turns", "inputs"),
    "Tool": ("name", "description", "parameters", "strict"),
}


def digest(*parts: Any) -> str:
    """A stable hash of JSON-like values and dataclasses. The order of keys counts."""
    return hashlib.sha256(_ENCODER.encode(parts).encode()).hexdigest()[:32]


def _encoded(value: Any) -> dict[str, Any]:
    if (layout := _layout(value.__class__)) is None:
        return dict(value)
    released, later = layout
    encoded = {name: getattr(value, name) for name in released}
    for name, default in later:
        if (given := getattr(value, name)) != default:
            encoded[name] = given
    return encoded


@cache
def _layout(kind: Any) -> tuple[tuple[str, ...], list[tuple[str, Any]]] | None:
    """A dataclass's released fields, and its later ones by name with their defaults."""
    if issubclass(kind, Mapping):
        return None
    released = _RELEASED.get(kind.__name__, ())
    later = [
        (each.name, each.default_factory() if callable(each.default_factory) else each.default)
        for each in sorted(fields(kind), key=lambda each: each.name)
        if each.compare and each.name not in released
    ]
    return released, later


_ENCODER = json.JSONEncoder(default=_encoded, check_circular=False)
