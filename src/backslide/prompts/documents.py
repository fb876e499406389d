"""The values of a YAML, JSON or TOML file, by their keys."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.files import Steps, parse_data
from backslide.core.yamltext import line_of, scalars

_TOML_STRING = re.compile(
    r"""\#[^\n]*|\"\"\"((?:\\.|.)*?)\"\"\"|'''(.*?)'''|"((?:\\.|[^"\\])*+)"|'([^']*)'""", re.DOTALL
)


class Document:
    def __init__(self, text: str, name: str) -> None:
        self._text, self._is_toml = text, name.lower().endswith(".toml")
        value = _parse_toml(text, name) if self._is_toml else parse_data(text, name).value
        self._values = dict(_by_name(value, ()))

    def names(self) -> list[str]:
        return [name for name in self._values if name]

    def value(self, name: str) -> Any:
        """The whole file's name is empty."""
        return self._values[name][1]

    def line(self, name: str, *steps: str | int) -> int:
        keys, at = (*self._values[name][0], *steps), 0
        if not self._is_toml:
            return line_of(self._text, keys)
        for key in keys:  # TOML's parser keeps no lines, so each is sought after the one before.
            written = re.compile(rf"""(?<![\w-]){re.escape(str(key))}["']?\s*[=.\]]""")
            at = found.start() if (found := written.search(self._text, at)) else at
        return self._text.count("\n", 0, at) + 1

    def literals(self) -> Iterator[tuple[int, int]]:
        if self._is_toml:
            return (m.span(m.lastindex) for m in _TOML_STRING.finditer(self._text) if m.lastindex)
        spans = {self._inside(*written[1:]) for written in scalars(self._text)}
        return (span for span in sorted(spans) if span[0] < span[1])

    def _inside(self, start: int, end: int, quote: str) -> tuple[int, int]:
        if quote in ("|", ">"):
            first = self._text.find("\n", start) + 1 or end
            return first, first + len(self._text[first:end].rstrip())
        return (self._text.index(quote, start) + 1, end - 1) if quote else (start, end)


def _parse_toml(text: str, name: str) -> Any:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        raise UsageError(f"{name}:{line[1] if line else 1}: invalid TOML: {error}") from None


def _by_name(value: Any, steps: Steps) -> Iterator[tuple[str, tuple[Steps, Any]]]:
    yield ".".join(map(str, steps)), (steps, value)
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _by_name(item, (*steps, step))
