"""Every key of a user's file is obeyed or refused, with its file and line.

A file of ours is validated by a pydantic model. Another tool's is read through `Tracked`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from backslide.core.errors import UsageError, nearest
from backslide.core.files import Data

_NO_MAPPING = "should be a mapping of keys and values"
_PLAINER = {
    "missing": "is required",
    "string_type": "should be text",
    "tuple_type": "should be a list",
    **dict.fromkeys(("model_type", "dict_type", "dataclass_type"), _NO_MAPPING),
}


@contextmanager
def validating(data: Data) -> Iterator[None]:
    """Turns a failure to validate `data.value` into a UsageError that names the line and key."""
    try:
        yield
    except ValidationError as errors:
        # A union fails once for each of its members; the most specific failure is the one meant.
        ours = ("unknown_key", "value_error")
        error = max(errors.errors(), key=lambda one: (one["type"] in ours, len(one["loc"])))
        path = list(_written(error, data.value))
        keys = [step for step in (*data.steps, *path) if isinstance(step, str)]
        name = ".".join([key for key in keys if key != "cases"] or keys)
        message = _PLAINER.get(error["type"]) or error["msg"].removeprefix("Value error, ")
        message = message.removeprefix("Input ")
        if error["type"] == "unknown_key":
            path.append(error["ctx"]["key"])
        raise data.error(path, f"{name}: {message}" if name else message) from None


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


def refuse_newer(data: Data, known: int) -> None:
    """For a file that states its format under `version`."""
    version = data.value.get("version") if isinstance(data.value, dict) else None
    if isinstance(version, int) and version > known:
        raise data.error(["version"], "this file is for a newer Backslide. Upgrade Backslide.")


class Tracked(Mapping[str, Any]):
    """A mapping that remembers which of its keys were read.

    A value that is looked up counts as obeyed, whole. To track the keys inside it, take it with
    `section` instead. When the reader is done, `refuse_unread` stops at whatever is left.
    """

    def __init__(self, data: Data) -> None:
        self.data = data
        self._value: Mapping[str, Any] = {} if data.value is None else data.value
        self._asked: set[str] = set()
        self._sections: dict[str, Tracked] = {}
        if not isinstance(self._value, Mapping):
            raise self.error(_NO_MAPPING)

    def __getitem__(self, key: str) -> Any:
        self._asked.add(key)
        return self._value[key]

    def __contains__(self, key: object) -> bool:
        return key in self._value

    def __iter__(self) -> Iterator[str]:
        return iter(self._value)

    def __len__(self) -> int:
        return len(self._value)

    def first(self, *keys: str) -> Any:
        """The value under the first of these spellings that has one. A second is left unread."""
        return next((value for key in keys if (value := self.get(key)) not in (None, "")), None)

    def section(self, key: str) -> Tracked:
        """The mapping under `key`, which is empty if there is none. Its keys are tracked too."""
        if key not in self._sections:
            self._sections[key] = Tracked(self.data.at([key], self.get(key)))
        return self._sections[key]

    def ignore(self, *keys: str) -> None:
        """Accept keys that can change no request and no check, such as a description."""
        self._asked.update(keys)

    def where(self, *keys: str) -> str:
        return self.data.where(keys)

    def error(self, message: str, *keys: str) -> UsageError:
        name = ".".join(step for step in (*self.data.steps, *keys) if isinstance(step, str))
        return UsageError(": ".join(filter(None, [self.where(*keys), name, message])))

    def refuse_unread(self, advice: str = "") -> None:
        """Raise a UsageError for the first key that holds something and was never read."""
        for key, value in self._value.items():
            if key not in self._asked and value not in (None, "", [], {}):
                likely = nearest(str(key), self._asked - self._value.keys(), 0.8)
                hint = f'Did you mean "{likely}"?' if likely else advice or "Remove it to go on."
                raise self.error(f"is not read, and could change a request or a check. {hint}", key)
        for section in self._sections.values():
            section.refuse_unread(advice)
