"""The exceptions file: intended changes that were reviewed. Edits keep its comments and layout."""

from __future__ import annotations

import re
import tempfile
import textwrap
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any, Self

from filelock import FileLock
from pydantic import AfterValidator, BeforeValidator, model_validator

from backslide.cases.expect import CheckName
from backslide.checks.settings import ONE_OR_MORE, Options, Text
from backslide.core.errors import UsageError
from backslide.core.files import Data, parse_data, read_text, write_text
from backslide.core.hashes import digest
from backslide.core.validation import refuse_newer, validating
from backslide.core.yamltext import yaml_item
from backslide.suite.load import Suite
from backslide.suite.sections.drift import Similarity

VERSION = 1
_NEW_FILE = f"""\
# Intended changes, each one reviewed. `backslide accept` adds to this file. Commit it.
version: {VERSION}
exceptions:
"""
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ]\d.*)?")
_EMPTY_LIST = re.compile(r"^(exceptions:)[ \t]*(?:\[\s*\]|null|~)", re.MULTILINE)


def today() -> date:
    return datetime.now(UTC).date()


def day_of(written: Any) -> date:
    """A date with its year first, since day and month could otherwise be either way round."""
    if parts := _YEAR_FIRST.fullmatch(str(written).strip()):
        with suppress(ValueError):
            return date(*map(int, parts.groups()))
    raise ValueError(f'"{written}" is not a date in the form YYYY-MM-DD')


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty")
    return text


Filled = Annotated[Text, AfterValidator(_filled)]


_HASHED = {"cases", "category", "check", "reason", "owner", "expires"}
_HASHED |= {"findings", "min_similarity", "reply"}
"""Stored comparisons name a waiver by its hash, so a new field must not change it."""


class Waiver(Options):
    """One exception. `findings`, `min_similarity` and `reply` say what was reviewed."""

    cases: Annotated[tuple[Filled, ...], ONE_OR_MORE] = ()
    category: Filled | None = None
    check: CheckName
    reason: Filled
    owner: Filled
    expires: Annotated[date, BeforeValidator(day_of)]
    findings: Annotated[tuple[Text, ...], ONE_OR_MORE] | None = None
    min_similarity: Similarity | None = None
    reply: Text | None = None
    habits: Annotated[tuple[Filled, ...], ONE_OR_MORE] = ()
    """The habits that it accepts. Such an exception clears nothing else, and needs no cases."""

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.habits and not (self.cases and self.category):
            return self
        if bool(self.cases) == bool(self.category):
            raise ValueError('an exception names either "cases" or a "category"')
        if self.check == "drift" and self.min_similarity is None:
            raise ValueError('an exception for drift needs "min_similarity"')
        return self

    @property
    def hash(self) -> str:
        return digest(self.model_dump(mode="json", include=_HASHED), *self.habits)[:12]

    @property
    def change(self) -> tuple[object, ...]:
        """What is accepted, leaving out who accepted it, why and until when."""
        return self.cases, self.category, self.check, self.findings, self.reply, self.habits

    @property
    def expired(self) -> bool:
        """It holds through its last day, in UTC."""
        return self.expires < today()


class _Document(Options):
    version: int = VERSION
    exceptions: tuple[Waiver, ...] = ()


class WaiverFile:
    """`backslide.exceptions.yaml`, named after the suite file and beside it."""

    def __init__(self, suite: Suite) -> None:
        self.name = f"{suite.path.stem if suite.path else 'backslide'}.exceptions.yaml"
        self.path: Path = suite.root / self.name
        text = read_text(self.path, self.name) if self.path.exists() else ""
        self._load(text if text.strip() else _NEW_FILE)

    def line(self, index: int) -> int:
        return self._data.line_of(["exceptions", index])

    def edit(self, *, add: Sequence[Waiver] = (), remove: Collection[int] = ()) -> None:
        """Add and remove exceptions, leaving other lines alone. Saves only if it reads back."""
        wanted = (*(e for index, e in enumerate(self.items) if index not in remove), *add)
        text = _EMPTY_LIST.sub(r"\1", self._data.text).rstrip("\n") + "\n"
        if "exceptions" not in (self._data.value or {}):
            text += "exceptions:\n"
        lines = [f"{line}\n" for line in text.split("\n")[:-1]]
        spans = [_item_span(lines, self.line(index) - 1) for index in range(len(self.items))]
        end = spans[-1][1] if spans else parse_data(text, self.name).line_of(["exceptions"])
        indent = " " * (_indent(lines[spans[0][0]]) if spans else 2)
        added = (item.model_dump(mode="json", exclude_defaults=True) for item in add)
        lines[end:end] = [textwrap.indent(yaml_item(item), indent) for item in added]
        for index in sorted(remove, reverse=True):
            del lines[slice(*spans[index])]
        with suppress(UsageError):
            self._load("".join(lines))
        if self.items != wanted:
            raise UsageError(
                f"{self.name}: cannot be edited safely. Start each exception on a line of its "
                'own, with "- ".'
            )
        crlf = self.path.exists() and b"\r\n" in self.path.read_bytes()
        write_text(self.path, self._data.text.replace("\n", "\r\n" if crlf else "\n"))

    def _load(self, text: str) -> None:
        data = parse_data(text, self.name)
        refuse_newer(data, VERSION)
        with validating(data):
            self.items = _Document.model_validate(data.value).exceptions
        self._data: Data = data


@contextmanager
def editing(suite: Suite) -> Iterator[WaiverFile]:
    """The file as it stands now. Any other process that would edit it waits."""
    name = f"backslide-{digest(str(suite.root.resolve()))[:16]}.lock"
    with FileLock(Path(tempfile.gettempdir(), name)):
        yield WaiverFile(suite)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _item_span(lines: Sequence[str], start: int) -> tuple[int, int]:
    """From an item's dash to its last line. Comments at the dash's depth are no part of it."""
    while start and not lines[start].lstrip().startswith("-"):
        start -= 1
    end = start + 1
    for at in range(start + 1, len(lines)):
        if lines[at].strip() and _indent(lines[at]) > _indent(lines[start]):
            end = at + 1
        elif lines[at].strip() and not lines[at].lstrip().startswith("#"):
            break
    return start, end
