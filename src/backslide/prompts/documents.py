"""The strings of a YAML or JSON file, by their keys."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from backslide.core.files import parse_data
from backslide.core.yamltext import scalars
from backslide.prompts.located import locate

Steps = tuple[str | int, ...]


class Document:
    def __init__(self, text: str, name: str) -> None:
        self._text = text
        self._values = dict(_by_name(parse_data(text, name).value, ()))
        self._written = {one[0]: one[1:] for one in scalars(text)}

    def names(self) -> list[str]:
        return [name for name in self._values if name]

    def value(self, name: str) -> tuple[Any, tuple[int, int]]:
        """The value with each string located, and its span. The whole file's name is empty."""
        steps, value = self._values[name]
        start, end, _ = self._written.get(steps, (0, 0, ""))
        span = (start, start + len(self._text[start:end].rstrip()))
        return self._located(value, steps), span

    def literals(self) -> Iterator[tuple[int, int]]:
        """The inside of each value, in the file's order."""
        spans = {self._inside(*written) for written in self._written.values()}
        yield from sorted(span for span in spans if span[0] < span[1])

    def _located(self, value: Any, steps: Steps) -> Any:
        if isinstance(value, dict):
            return {key: self._located(item, (*steps, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._located(item, (*steps, index)) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        start, end, quote = self._written.get(steps, (0, 0, ""))
        inside = self._inside(start, end, quote)
        stop = end if quote in ("|", ">") else inside[1]
        return locate(value, self._text, inside[0], stop, f"yaml{quote}", escapes=quote == '"')

    def _inside(self, start: int, end: int, quote: str) -> tuple[int, int]:
        if quote in ("|", ">"):
            first = self._text.find("\n", start) + 1 or end
            return first, first + len(self._text[first:end].rstrip())
        return (self._text.index(quote, start) + 1, end - 1) if quote else (start, end)


def _by_name(value: Any, steps: Steps) -> Iterator[tuple[str, tuple[Steps, Any]]]:
    yield ".".join(map(str, steps)), (steps, value)
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _by_name(item, (*steps, step))
