"""Reads users' text, JSON and YAML files, and tells the line on which a value stands."""

from __future__ import annotations

import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.jsontext import JsonError, RepeatedKey, parse_json
from backslide.core.limits import MAX_LINE_CHARS
from backslide.core.yamltext import DECIMAL, line_of, parse_yaml

ENCODING = "utf-8-sig"
DOCUMENTS = (".json", ".yaml", ".yml")
JSON_LINES = (".jsonl", ".ndjson")
LFS_POINTER = b"version https://git-lfs"
Steps = Sequence[str | int]
_OUR_REPORT = re.compile(
    rb'\A\{\n  "format_version"|<testsuites name="backslide |content="Backslide"|\n\nBackslide `'
)
"""How a JSON, JUnit, HTML and Markdown report of ours begins."""


@dataclass(frozen=True, slots=True)
class Data:
    """A parsed file, or a part of one, that can say on which line its values stand."""

    name: str
    value: Any
    text: str = ""
    line: int = 1
    """Its line, where there is no `text` to find one in. 0 is none."""
    steps: Steps = ()
    """The keys and indexes that lead to it from the top of the file."""

    def at(self, steps: Steps, value: Any) -> Data:
        """The part that these keys and indexes lead to, which was read as `value`."""
        return type(self)(self.name, value, self.text, self.line, (*self.steps, *steps))

    @property
    def items(self) -> list[Data]:
        """Its items, if it is a list."""
        listed = self.value if isinstance(self.value, list) else ()
        return [self.at([index], item) for index, item in enumerate(listed)]

    def where(self, steps: Steps = ()) -> str:
        """`file:line` of this value, or of the one that these steps lead to from it."""
        line = self.line_of(steps)
        return f"{self.name}:{line}" if line else self.name

    def line_of(self, steps: Steps = ()) -> int:
        return line_of(self.text, (*self.steps, *steps)) if self.text else self.line

    def error(self, steps: Steps, message: str) -> UsageError:
        return UsageError(f"{self.where(steps)}: {message}")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns the failures of opening and decoding a file into messages that name it."""
    try:
        yield
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(
            f"{name}:{line}: this is not UTF-8 text. Save the file as UTF-8."
        ) from None
    except OSError as error:
        raise UsageError(f"{name}: cannot be read: {error.strerror or error}") from None


def fetched(data: bytes, name: str) -> bytes:
    """These bytes, unless they are a Git LFS pointer in place of the file's content."""
    if data.startswith(LFS_POINTER):
        raise UsageError(f"{name}:1: this is a Git LFS pointer, not the file. Run `git lfs pull`.")
    return data


def decode(data: bytes, name: str) -> str:
    """UTF-8 text with any byte-order mark dropped and every line ending a line feed."""
    with reading(name):
        text = fetched(data, name).decode(ENCODING)
    if "\0" in text[:200]:
        raise UsageError(f"{name}:1: this is not UTF-8 text. Save the file as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, name: str | None = None) -> str:
    """A text file; `name` is what messages call it."""
    name = name or str(path)
    with reading(name):
        return decode(path.read_bytes(), name)


def read_data(path: Path, name: str | None = None) -> Data:
    """A `.json` file, or else a YAML one."""
    return parse_data(read_text(path, name), name or str(path))


def parse_data(text: str, name: str, decimal: re.Pattern[str] = DECIMAL) -> Data:
    if not name.lower().endswith(".json"):
        return Data(name, parse_yaml(text, name, decimal), text)
    try:
        return Data(name, parse_json(text), text)
    except JsonError as error:
        if isinstance(error, RepeatedKey):
            # The JSON parser gives no place for this; the YAML one raises with the line.
            parse_yaml(text, name)
        line = text.count("\n", 0, error.offset or 0) + 1
        raise UsageError(f"{name}:{line}: invalid JSON: {error}") from None


def json_lines(text: str, name: str) -> Iterator[Data]:
    """Each record of a JSON Lines file."""
    for line, record in enumerate(text.split("\n"), 1):
        if len(record) > MAX_LINE_CHARS:
            problem = f"a line may hold {MAX_LINE_CHARS:,} characters at most"
            raise UsageError(f"{name}:{line}: {problem}")
        if not record.strip():
            continue
        try:
            value = parse_json(record)
        except JsonError as error:
            raise UsageError(f"{name}:{line}: invalid JSON: {error}") from None
        yield Data(name, value, line=line)


def is_our_report(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return bool(_OUR_REPORT.search(file.read(8192)))
    return False


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Makes the file's folder, and turns a failure to write into a message that names the file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror or error}") from None


def check_writable(path: Path) -> None:
    """Raise a UsageError if `path` cannot be written. Leaves the file as it was."""
    with writing(path):
        existed = path.exists()
        path.open("a").close()
        if not existed:
            path.unlink()


def write_text(path: Path, text: str | Iterable[str]) -> None:
    """Write UTF-8 text, given whole or in pieces, with line endings as they are.

    A file is replaced in one step, so a write that fails leaves the old one whole.
    """
    pieces = [text] if isinstance(text, str) else text
    with writing(path):
        if path.exists() and not (path.is_file() and path.parent.name not in ("dev", "fd")):
            _write(path, pieces)  # A pipe or a device, such as /dev/stdout.
            return
        target = path.resolve()
        beside = target.with_name(f".{uuid.uuid4().hex}.part")
        try:
            _write(beside, pieces)
            if target.exists():
                shutil.copymode(target, beside)
            beside.replace(target)
        finally:
            beside.unlink(missing_ok=True)


def _write(path: Path, pieces: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.writelines(pieces)
