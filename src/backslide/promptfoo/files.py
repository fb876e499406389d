"""A config's files as one side has them. Each key and text that is read knows its line."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeGuard

from backslide.cases.references import SCHEME
from backslide.core.errors import UsageError
from backslide.core.files import DOCUMENTS, Data, decode, parse_data
from backslide.core.limits import MAX_NESTING
from backslide.core.tree import Tree
from backslide.core.validation import Tracked
from backslide.core.version import PromptFile
from backslide.promptfoo.values import number

REMARKS = ("description", "name", "id", "label", "category", "tags", "notes", "comment", "metadata")
"""Keys that change no request and no check, wherever they are not read."""

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?")
"""To promptfoo `0123` is a number, which our own files keep as text."""
_NOUNS = {str: "text", dict: "a mapping", list: "a list", float: "a number", bool: "true or false"}


class Located(str):
    """A key or a text that knows where it was read, wherever it is merged to."""

    data: Data


def located(data: Data) -> Any:
    """A copy of a parsed value, in which each key and text is Located."""
    if isinstance(value := data.value, dict):
        return {located(data.at([k], k)): located(data.at([k], v)) for k, v in value.items()}
    if isinstance(value, list):
        return [located(item) for item in data.items]
    if isinstance(value, str):
        text = Located(value)
        text.data = data
        return text
    return number(float(value)) if isinstance(value, float) else value


def place_of(*values: Any) -> Data | None:
    """The place of the first of these values that was read from a file."""
    for value in values:
        if isinstance(value, Located):
            return value.data
        if isinstance(value, dict | list) and (inner := place_of(*value)):
            return inner
    return None


def where(*values: Any) -> str:
    return place.where() if (place := place_of(*values)) else "the promptfoo config"


def unsupported(what: str, *values: Any) -> UsageError:
    return UsageError(f"{where(*values)}: {what} is not supported, so this suite cannot be run")


class Keys(Tracked):
    """A mapping in a config. If it has no line of its own, errors name that of its `holders`."""

    def __init__(self, value: Any, *holders: Any) -> None:
        self._holders = (value, *holders)
        super().__init__(Data("", value))
        self.ignore(*REMARKS)

    def where(self, *keys: str) -> str:
        return where(*self.place(*keys))

    def place(self, key: object = None) -> list[Any]:
        """The values that `where` can take this key's line from, the most exact first."""
        return [*(written for written in self._value if written == key), *self._holders]

    def typed(self, key: str, *kinds: type) -> Any:
        """The value, if there is one. Raises a UsageError if it is of none of these kinds."""
        self._asked.add(key)
        value = self._value.get(key)
        if float in kinds and isinstance(value, str) and _NUMBER.fullmatch(value):
            value = number(float(value))
        if value is None or isinstance(value, kinds) or (float in kinds and type(value) is int):
            return value
        raise self.error(f"should be {' or '.join(_NOUNS[kind] for kind in kinds)}", key)

    def part(self, key: str) -> Keys:
        return Keys(self.typed(key, dict), *self.place(key))


def is_file(value: Any) -> TypeGuard[str]:
    return isinstance(value, str) and value.startswith(SCHEME)


def template_file(text: str, key: str = "") -> PromptFile:
    """A text as a template whose lines blame and coverage can name."""
    if not isinstance(text, Located):
        return PromptFile("", text, key)
    data = text.data
    return PromptFile(data.name, str(text), key, source=data.text, first_line=data.line_of())


class Files:
    """Paths start at the config's folder."""

    def __init__(self, tree: Tree, folder: Path) -> None:
        self.tree, self.folder = tree, folder

    def content(self, name: str) -> bytes | None:
        return self.tree.read(str(self.folder / name.removeprefix(SCHEME)))

    def bytes_of(self, name: str, *holders: Any) -> bytes:
        if (content := self.content(name)) is None:
            problem = f"{name.removeprefix(SCHEME)}: there is no such file"
            raise UsageError(f"{where(name, *holders)}: {problem}")
        return content

    def text(self, written: str) -> Located:
        name = os.path.normpath(written.removeprefix(SCHEME)).replace(os.sep, "/")
        text: Located = located(Data(name, decode(self.bytes_of(written), name)))
        return text

    def data(self, written: str) -> Any:
        """A YAML or JSON file, with each `$ref` replaced by what it names."""
        file = self.text(written)
        name, text = file.data.name, str(file)
        value = located(parse_data(text, name, _NUMBER))
        return self._resolved(value, value, 0) if "$ref" in text else value

    def value(self, written: Any) -> Any:
        """What a `file://` holds, as data or as text. Any other value stands for itself."""
        if not is_file(written):
            return written
        return self.data(written) if written.lower().endswith(DOCUMENTS) else self.text(written)

    def matching(self, written: str) -> list[str]:
        """The files of a glob, in order. Any other name stands for itself."""
        pattern = written.removeprefix(SCHEME)
        if not re.search(r"[*?]|\{.*,.*\}", pattern):
            return [written]
        patterns = (str(self.folder / one) for one in _alternatives(pattern))
        paths = {self.tree.root / name for one in patterns for name in self.tree.glob(one)}
        return sorted(reference(self.folder, path) for path in paths)

    def _resolved(self, value: Any, top: Any, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise UsageError(f"{where(value, top)}: a $ref leads back to itself")
        if isinstance(value, list):
            return [self._resolved(item, top, depth + 1) for item in value]
        if not isinstance(value, dict):
            return value
        own = {key: self._resolved(item, top, depth + 1) for key, item in value.items()}
        if not isinstance(target := own.pop("$ref", None), str):
            return own
        name, _, pointer = target.partition("#")
        found = self.data(name) if name else top
        for step in filter(None, pointer.split("/")):
            step = step.replace("~1", "/").replace("~0", "~")
            try:
                found = found[int(step) if isinstance(found, list) else step]
            except (LookupError, TypeError, ValueError):
                if re.match("#/(?:\\$defs|definitions)/", target):
                    return value  # A JSON Schema's own.
                raise UsageError(f"{where(target)}: $ref: nothing is at {target}") from None
        found = self._resolved(found, top, depth + 1)
        return found | own if isinstance(found, dict) else found


def reference(folder: Path, path: Path) -> str:
    return SCHEME + Path(os.path.relpath(path, folder)).as_posix()


def _alternatives(pattern: str) -> Iterator[str]:
    if braces := re.search(r"\{([^{}]*,[^{}]*)\}", pattern):
        for one in braces[1].split(","):
            yield from _alternatives(pattern[: braces.start()] + one + pattern[braces.end() :])
    else:
        yield pattern
