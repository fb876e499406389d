"""Turns a validation error into a message with the file, the line and the key."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from backslide.core.errors import UsageError
from backslide.core.files import Data, Steps

_PLAINER = {
    "missing": "is required",
    "model_type": "should be a mapping of keys and values",
    "dict_type": "should be a mapping of keys and values",
    "string_type": "should be text",
    "tuple_type": "should be a list",
}


@contextmanager
def validating(data: Data, steps: Steps = ()) -> Iterator[None]:
    """Report a failure to validate the value that `steps` lead to in `data`."""
    try:
        yield
    except ValidationError as errors:
        raise explained(errors, data, steps) from None


def refuse_newer(data: Data, known: int) -> None:
    """For a file that states its format under `version`."""
    version = data.value.get("version") if isinstance(data.value, dict) else None
    if isinstance(version, int) and version > known:
        raise data.error(["version"], "this file is for a newer Backslide. Upgrade Backslide.")


def explained(errors: ValidationError, data: Data, steps: Steps) -> UsageError:
    # A union fails once for each of its members; the most specific failure is the one meant.
    error = max(errors.errors(), key=lambda e: ("ctx" in e and _is_ours(e), len(e["loc"])))
    path = [*steps, *_written(error, _at(data.value, steps))]
    keys = [step for step in path if isinstance(step, str)]
    name = ".".join([key for key in keys if key != "cases"] or keys)
    message = _PLAINER.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    message = message.removeprefix("Input ")
    if error["type"] == "unknown_key":
        path.append(error["ctx"]["key"])
    return data.error(path, f"{name}: {message}" if name else message)


def _is_ours(error: ErrorDetails) -> bool:
    return error["type"] in ("unknown_key", "value_error")


def _at(value: Any, steps: Steps) -> Any:
    for step in steps:
        value = value.get(step) if isinstance(value, dict) else value[step]
        if not isinstance(value, dict | list):
            break
    return value


def _written(error: ErrorDetails, value: Any) -> Iterator[str | int]:
    """The steps of an error's place that the user wrote, without the names of union members."""
    missing = error["type"] == "missing"
    for step in error["loc"][: -1 if missing else None]:
        in_list = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if in_list or (isinstance(value, dict) and step in value):
            value = value[step]
            yield step
    if missing:
        yield error["loc"][-1]
