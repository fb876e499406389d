"""The one JSON parser and writer."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from functools import cache
from typing import Any, NoReturn

from backslide.core.limits import MAX_NESTING

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class JsonError(ValueError):
    """Text that is not strict JSON; `offset` is None where the parser gives no place."""

    def __init__(self, message: str, offset: int | None = None) -> None:
        super().__init__(message)
        self.offset = offset


class RepeatedKey(JsonError):
    """An object with the same key twice."""


def parse_json(text: str) -> Any:
    """Parse strictly: NaN, Infinity, a repeated key and runaway nesting are errors."""
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise JsonError(error.msg.removesuffix(" at"), error.pos) from None
    except RecursionError:
        raise _too_deep() from None
    except JsonError:
        raise
    except ValueError:
        raise JsonError("a number has too many digits") from None
    if text.count("[") + text.count("{") > MAX_NESTING or _ESCAPED_SURROGATE.search(text):
        return _vetted(value, 0)
    return value


def json_or(text: str, default: Any = None) -> Any:
    """The text's value, or `default` if it is not JSON."""
    try:
        return parse_json(text)
    except JsonError:
        return default


def scrub(text: str) -> str:
    """Replace each half of a surrogate pair, which no file can hold, keeping offsets."""
    return _SURROGATE.sub("\ufffd", text)


def dump_json(value: Any) -> str:
    """JSON on one line. A dataclass is an object of the fields that its `repr` shows."""
    return _WRITTEN.encode(value)


def as_text(value: Any) -> Any:
    """A number or truth value as it was typed, where text is wanted."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def text_or_json(value: Any) -> Any:
    """Structured data as JSON text, where text is wanted."""
    return dump_json(value) if isinstance(value, dict | list) else as_text(value)


def steps_of(path: str, value: Any = None) -> list[str | int]:
    """The keys and indexes of `a.b[0]`. A key of `value` that holds dots itself is one step."""
    if isinstance(value, dict) and path in value:
        return [path]
    steps = re.findall(r"[^.\[\]]+", path.removeprefix("$"))
    return [int(step) if step.isdecimal() else step for step in steps]


def value_at(value: Any, path: str) -> Any:
    """What a dotted path leads to in parsed JSON, or None."""
    for step in steps_of(path, value):
        if isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            value = value.get(str(step)) if isinstance(value, dict) else None
    return value


def first_of(holder: Mapping[str, Any], *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := holder.get(key)) is not None:
            return value
    return None


def map_leaves(value: Any, change: Callable[[Any], Any], kind: type = str) -> Any:
    """A copy of parsed JSON in which each value of this kind is changed."""
    if isinstance(value, list | tuple):
        return [map_leaves(item, change, kind) for item in value]
    if isinstance(value, Mapping):
        return {key: map_leaves(item, change, kind) for key, item in value.items()}
    return change(value) if isinstance(value, kind) else value


def dump_document(document: Mapping[str, Any]) -> Iterator[str]:
    """A JSON object in pieces, a line for each key and list item, so that none is held whole.

    An item with an `as_json` method writes its own line.
    """
    for index, (key, value) in enumerate(document.items()):
        yield f"{',' if index else '{'}\n  {dump_json(key)}: "
        if isinstance(value, list | tuple) and value:
            for position, item in enumerate(value):
                line = item.as_json() if hasattr(item, "as_json") else dump_json(item)
                yield f"{',' if position else '['}\n    {line}"
            yield "\n  ]"
        else:
            yield dump_json(value)
    yield "\n}\n"


def shown_fields(value: Any) -> dict[str, Any]:
    """A dataclass or a mapping, as JSON has it."""
    if (names := _shown_names(value.__class__)) is None:
        return dict(value)
    return {name: getattr(value, name) for name in names}


@cache
def _shown_names(kind: Any) -> tuple[str, ...] | None:
    return None if issubclass(kind, Mapping) else tuple(f.name for f in fields(kind) if f.repr)


def _too_deep() -> JsonError:
    return JsonError(f"nested more than {MAX_NESTING} levels deep")


def _vetted(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return scrub(value)
    if not isinstance(value, list | dict):
        return value
    if depth >= MAX_NESTING:
        raise _too_deep()
    if isinstance(value, list):
        return [_vetted(item, depth + 1) for item in value]
    return {scrub(key): _vetted(item, depth + 1) for key, item in value.items()}


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise RepeatedKey(f'the key "{scrub(key)}" is repeated')
    return value


def _constant(name: str) -> NoReturn:
    raise JsonError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_constant)
_WRITTEN = json.JSONEncoder(ensure_ascii=False, default=shown_fields, check_circular=False)
