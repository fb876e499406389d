"""YAML, read so that what was typed stays as typed: `no`, `0123` and `12:30` are text."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Self

from backslide.core.errors import UsageError
from backslide.core.jsontext import dump_json
from backslide.core.limits import MAX_ALIAS_VALUES, MAX_NESTING

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,40}")
DECIMAL = re.compile(r"-?(?:(?:0|[1-9][0-9]*)?\.[0-9]+|[0-9](?=[eE]-))(?:[eE][-+]?[0-9]{1,2})?")
_CUT_NUMBER = re.compile(r" +(#[A-Za-z-]{0,9}[0-9]+)")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


class _Decimal(float):
    """A number that is still `1.50` where text is wanted."""

    _typed: str

    def __new__(cls, typed: str) -> Self:
        number = super().__new__(cls, typed)
        number._typed = str(typed)
        return number

    def __str__(self) -> str:
        return self._typed


def parse_yaml(text: str, name: str, decimal: re.Pattern[str] = DECIMAL) -> Any:
    """One YAML document as plain data. `decimal` is what counts as a number, beside integers."""
    try:
        root = _compose(text)
    except UsageError as error:
        raise UsageError(f"{name}:{error}") from None
    except RecursionError:
        raise UsageError(f"{name}:1: nested more than {MAX_NESTING} levels deep") from None
    return _Constructor(name, text, decimal).build(root, 0) if root else None


def yaml_value(value: Any) -> str:
    """A value on one line: text without quotes where it reads back as it is, and else JSON."""
    if isinstance(value, str) and value.isprintable():
        with suppress(UsageError):
            if parse_yaml(f"- {value}\n- [{value}]", "") == [value, [value]]:
                return value
    # JSON is YAML, once the characters that YAML cannot hold are escaped.
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in dump_json(value))


def yaml_item(mapping: Mapping[str, Any]) -> str:
    """A mapping as the lines of one item of a list."""
    lines = []
    for key, value in mapping.items():
        if isinstance(value, list) and value:
            lines += [f"{yaml_value(key)}:", *(f"  - {yaml_value(item)}" for item in value)]
        else:
            lines.append(f"{yaml_value(key)}: {yaml_value(value)}")
    return "- " + "\n  ".join(lines) + "\n"


def scalars(text: str) -> Iterator[tuple[tuple[str | int, ...], int, int, str]]:
    """Each single value in valid YAML or JSON: the steps to it, its span and its quote or mark."""

    def under(node: Any, steps: tuple[str | int, ...]) -> Iterator[Any]:
        if node.id == "scalar":
            yield steps, node.start_mark.index, node.end_mark.index, node.style or ""
        elif node.id == "sequence":
            for index, item in enumerate(node.value):
                yield from under(item, (*steps, index))
        else:
            for key, item in node.value:
                yield from under(item, steps if key.value == "<<" else (*steps, key.value))

    if root := _compose(_without_tabs(text)):
        yield from under(root, ())


def _without_tabs(text: str) -> str:
    """JSON may be indented with them, and YAML may not."""
    return text.replace("\t", " ") if text.lstrip()[:1] in "[{" else text


def line_of(text: str, steps: Sequence[str | int]) -> int:
    """The line of the deepest value along `steps` in YAML or JSON text."""
    try:
        node = _compose(_without_tabs(text))
    except UsageError:
        return 1
    line: int = node.start_mark.line if node else 0
    for step in steps if node else ():
        if node.id == "mapping":
            pairs = [pair for pair in node.value if str(pair[0].value).strip() == step]
            if pairs:
                line, node = pairs[0][0].start_mark.line, pairs[0][1]
        elif node.id == "sequence" and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
    return line + 1


@lru_cache(maxsize=8)
def _compose(text: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        with warnings.catch_warnings(action="ignore"):  # An anchor's name may be used again.
            return YAML(typ="base", pure=True).compose(text)
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        if "\xa0" in text:
            problem += ". The file holds no-break spaces, which YAML does not take for spaces."
        raise UsageError(f"{line + 1}: invalid YAML: {problem}") from None


def _written(node: Any) -> str:
    """A scalar's text. JSON writes an emoji as two escapes, which belong together."""
    return str(node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


class _Constructor:
    def __init__(self, name: str, text: str, decimal: re.Pattern[str]) -> None:
        self._name, self._text, self._decimal = name, text, decimal
        self._allowance = len(text) + MAX_ALIAS_VALUES

    def build(self, node: Any, depth: int) -> Any:
        self._allowance -= 1
        if self._allowance < 0:
            raise self._error(node, f"aliases expand to more than {MAX_ALIAS_VALUES:,} values")
        if depth > MAX_NESTING:
            raise self._error(node, f"nested more than {MAX_NESTING} levels deep")
        if (tag := str(node.tag)).startswith("!"):
            raise self._error(node, f'"{tag}" is a YAML tag, and none is read. Quote the text.')
        if node.id == "sequence":
            return [self.build(item, depth + 1) for item in node.value]
        if node.id == "mapping":
            return self._mapping(node, depth)
        if node.style:
            return _written(node)
        value = _scalar(node.value, self._decimal)
        if isinstance(value, str) and (cut := _CUT_NUMBER.match(self._text, node.end_mark.index)):
            raise self._error(
                node,
                f'YAML would drop "{cut[1]}" and what follows as a comment. Put quotes around the '
                'text, or a space after the "#".',
            )
        return value

    def _mapping(self, node: Any, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key, value in node.value:
            if key.id != "scalar":
                raise self._error(key, "a key must be text. Put quotes around a {{ value }}.")
            if (name := _written(key)) in own:
                raise self._error(key, f'the key "{name}" is repeated')
            own[name] = self.build(value, depth + 1)
        merged = own.pop("<<", [])
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise self._error(node, '"<<" needs a mapping to merge')
            own = source | own
        return own

    def _error(self, node: Any, message: str) -> UsageError:
        return UsageError(f"{self._name}:{node.start_mark.line + 1}: {message}")


def _scalar(typed: str, decimal: re.Pattern[str]) -> Any:
    if _INTEGER.fullmatch(typed):
        return int(typed)
    if decimal.fullmatch(typed):
        return _Decimal(typed)
    return _WORDS.get(typed.lower(), typed)
