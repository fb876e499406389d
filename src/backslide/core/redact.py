"""The one redactor."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from typing import Any, TypeVar, cast

from backslide.core.types import Finding

T = TypeVar("T")


class Redactor:
    """Masks known values. A mask is as long as its value, so findings' offsets still hold."""

    def __init__(self, values: Iterable[str]) -> None:
        longest_first = sorted({v for v in values if v.strip()}, key=len, reverse=True)
        self._pattern = (
            re.compile("|".join(map(re.escape, longest_first)), re.IGNORECASE)
            if longest_first
            else None
        )

    def text(self, text: str) -> str:
        if self._pattern is None:
            return text
        return self._pattern.sub(lambda match: "*" * len(match[0]), text)

    def everything(self, value: T) -> T:
        """A copy of a dataclass, list or dictionary with every string in it masked."""
        return value if self._pattern is None else cast(T, self._walk(value))

    def _walk(self, value: Any) -> Any:
        if isinstance(value, Enum):
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list | tuple):
            return type(value)(map(self._walk, value))
        if isinstance(value, dict):
            return {self._walk(key): self._walk(item) for key, item in value.items()}
        if isinstance(value, Finding) and value.leaked:
            value = replace(value, leaked=())
        if is_dataclass(value) and not isinstance(value, type):
            masked = {field.name: self._walk(getattr(value, field.name)) for field in fields(value)}
            changed = {name: new for name, new in masked.items() if new != getattr(value, name)}
            return replace(value, **changed) if changed else value
        return value
