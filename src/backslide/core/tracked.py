"""Every key of a user's file is obeyed or refused, and none is dropped in silence."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from backslide.core.errors import UsageError, nearest
from backslide.core.files import Steps


class Tracked(Mapping[str, Any]):
    """A mapping that remembers which of its keys were read.

    A value that is looked up counts as obeyed, whole. To track the keys inside it, take it with
    `section` instead. When the reader is done, `refuse_unread` stops at whatever is left.
    `where` gives `file:line` for the keys that lead to a value, as `Data.where` does.
    """

    def __init__(self, value: Any, where: Callable[[Steps], str], at: Steps = ()) -> None:
        self._value: Mapping[str, Any] = {} if value is None else value
        self._where, self._at = where, tuple(at)
        self._asked: set[str] = set()
        self._sections: dict[str, Tracked] = {}
        if not isinstance(self._value, Mapping):
            raise self.error("should be a mapping of keys and values")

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
            self._sections[key] = Tracked(self.get(key), self._where, (*self._at, key))
        return self._sections[key]

    def ignore(self, *keys: str) -> None:
        """Accept keys that can change no request and no check, such as a description."""
        self._asked.update(keys)

    def error(self, message: str, *keys: str | int) -> UsageError:
        steps = (*self._at, *keys)
        name = ".".join(step for step in steps if isinstance(step, str))
        return UsageError(": ".join(filter(None, [self._where(steps), name, message])))

    def refuse_unread(self, advice: str = "") -> None:
        """Raise a UsageError for the first key that holds something and was never read."""
        for key, value in self._value.items():
            if key not in self._asked and value not in (None, "", [], {}):
                likely = nearest(str(key), self._asked - self._value.keys(), 0.8)
                hint = f'Did you mean "{likely}"?' if likely else advice or "Remove it to go on."
                raise self.error(f"is not read, and could change a request or a check. {hint}", key)
        for section in self._sections.values():
            section.refuse_unread(advice)
