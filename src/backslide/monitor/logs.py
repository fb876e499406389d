"""Reads a log, or a part of one, as JSON values. Nothing in a log ends the reading but its end."""

from __future__ import annotations

import csv
import glob
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.files import ENCODING, reading
from backslide.core.jsontext import JsonError, parse_json
from backslide.core.limits import MAX_LINE_CHARS
from backslide.monitor.times import week_or_none

MAX_DOCUMENT_BYTES = 100_000_000
"""One OTLP document, or a file that is one JSON value. It is parsed whole."""

_CHUNK = 1 << 20
_LONGEST_ROW = 2
"""Lines. A broken row that is longer may have taken others with it."""
_SMALLEST_PART, _LARGEST_PART = 1 << 16, 1 << 21
_MOST_GZIP_PARTS = 64
"""A worker must unpack all that comes before its part, so a packed log gets fewer, larger ones."""
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile)
_START = rb"(?:\xef\xbb\xbf)?\s*"
_OTLP = re.compile(_START + rb'\{\s*"resource_?(?:spans|logs)"', re.IGNORECASE)
# An array's bracket alone, or a first line that is left open for an indented second one.
_DOCUMENT = re.compile(_START + rb'(?:\[\s*\n\s*\{|[{\[](?:[^\n]*[{\[,:])?[ \r]*\n[ \t"])')
_NEXT_DOCUMENT = re.compile(rb"(?<=\n\})\r?\n(?=\s*\{)")
_LOG_NAME = re.compile(r"\.(jsonl|ndjson|json|log|csv|tsv)\b", re.IGNORECASE)
_TABLE_NAME = re.compile(r"\.[ct]sv\b", re.IGNORECASE)
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True, slots=True)
class Part:
    """The lines of a log that start in this range of its unpacked bytes."""

    path: Path
    name: str
    start: int = 0
    end: int | None = None


@dataclass(frozen=True, slots=True)
class Bad:
    """Stands for a record that cannot be scored. Records are counted by `reason`."""

    reason: str
    detail: str = ""
    week: str | None = None
    """When it was written, if that much can be made out."""


DAMAGED = Bad("a gzip file that is cut off or damaged, whose rest is unread")
OPEN_QUOTE = "a quote that is left open, which swallows the rows after it"
UNFINISHED = "an unfinished last line"
UNREADABLE = "a whole JSON document that cannot be read"


def find_logs(named: Iterable[Path]) -> list[Part]:
    """The logs that these files, folders and globs name, whole."""
    paths: list[Path] = []
    for path in named:
        if path.is_dir():
            found = [p for p in path.rglob("*") if p.is_file() and _is_log(p.relative_to(path))]
        elif path.exists():
            found = [path]
        else:
            found = [Path(match) for match in glob.glob(str(path))]  # noqa: PTH207
        if not found:
            raise UsageError(f"{path}: no log is there")
        paths += sorted(found)
    return [Part(path.absolute(), path.as_posix()) for path in paths]


def _is_log(path: Path) -> bool:
    return bool(_LOG_NAME.search(path.name)) and not any(p.startswith(".") for p in path.parts)


def split(log: Part) -> list[Part]:
    """A whole log as parts for workers."""
    if not log.path.is_file():
        raise UsageError(f"{log.name}: workers read their own parts, so this must be a plain file")
    with _opened(log) as file:
        if _TABLE_NAME.search(log.path.name) or _is_document(file):
            return [log]
        size, least = log.path.stat().st_size, _SMALLEST_PART
        if isinstance(file, gzip.GzipFile):
            size = 0
            with suppress(*_DAMAGE):
                while chunk := file.read(_CHUNK):
                    size += len(chunk)
            least = max(least, size // _MOST_GZIP_PARTS)
    step = max(least, min(size // 16, _LARGEST_PART))
    # The last part has no end, and is long enough that it alone meets any damage.
    starts = list(range(0, max(size - step, 1), step))
    ends = [*starts[1:], None]
    return [Part(log.path, log.name, *span) for span in zip(starts, ends, strict=True)]


def read(part: Part) -> Iterator[tuple[int, Any]]:
    """Each line's number within the part, and its value: a Bad, or None for a blank line."""
    number = 0
    with _opened(part) as file:
        try:
            if _TABLE_NAME.search(part.path.name):
                yield from _rows(file)
                return
            if part.start == 0 and _is_document(file):
                yield from _documents(file)
                return
            place = part.start
            if place:
                file.seek(place - 1)
                place += _skip_line(file) - 1
            while (part.end is None or place < part.end) and (line := _line(file))[1]:
                number += 1
                place += line[1]
                value = _value(line[0]) if line[0] else Bad("a line that is too long")
                if isinstance(value, Bad):
                    value = replace(value, week=week_or_none(line[0].decode(errors="replace")))
                yield number, value
        except _DAMAGE:
            yield number + 1, DAMAGED


@contextmanager
def _opened(part: Part) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    with reading(part.name), part.path.open("rb") as file:
        if file.peek(2).startswith(b"\x1f\x8b"):
            with gzip.GzipFile(fileobj=file) as unpacked:
                yield unpacked
        else:
            yield file


def _is_document(file: io.BufferedReader | gzip.GzipFile) -> bool:
    """Whether the log is JSON laid out over many lines."""
    with suppress(*_DAMAGE):
        return bool(_DOCUMENT.match(file.peek(4096)))
    return False


def _rows(file: io.BufferedReader | gzip.GzipFile) -> Iterator[tuple[int, Any]]:
    """A table's rows by column name. Unlike a case file, it is read past a bad row."""
    csv.field_size_limit(MAX_LINE_CHARS)
    text = io.TextIOWrapper(file, ENCODING, errors="surrogateescape", newline="")
    first = text.readline(MAX_LINE_CHARS)
    separator = max(",;\t|", key=first.count)
    header = [name.strip() for name in next(csv.reader([first], delimiter=separator), [])]
    reader = csv.reader(text, delimiter=separator, strict=True)
    while True:
        line = reader.line_num + 2
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            lost = reader.line_num + 2 - line
            yield line, Bad(OPEN_QUOTE if lost > _LONGEST_ROW else "invalid CSV", str(error))
            continue
        whole = separator.join(cells)
        if _UNDECODED.search(whole + first):
            yield line, Bad("not UTF-8 text", week=week_or_none(whole))
        elif len(cells) != len(header) and "".join(cells).strip():
            found = f"{len(cells)} cells, and the header has {len(header)}"
            yield line, Bad("a row that does not fit the header", found, week_or_none(whole))
        elif "".join(cells).strip() and cells != header:
            yield line, dict(zip(header, cells, strict=True))


def _documents(file: io.BufferedIOBase) -> Iterator[tuple[int, Any]]:
    data = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        yield 1, Bad(UNREADABLE, "it is too large; write one record a line")
        return
    line = 1
    for document in _NEXT_DOCUMENT.split(data):
        if isinstance(value := _value(document), Bad):
            value = Bad(UNREADABLE, ": ".join(filter(None, [value.reason, value.detail])))
        yield line, value
        line += document.count(b"\n") + 1


def _line(file: io.BufferedIOBase) -> tuple[bytes, int]:
    """The next line, or nothing if it is too long to hold, and its length."""
    line = file.readline(MAX_LINE_CHARS)
    if len(line) < MAX_LINE_CHARS or line.endswith(b"\n"):
        return line, len(line)
    if _OTLP.match(line):
        line += file.readline(MAX_DOCUMENT_BYTES - len(line))
        if len(line) < MAX_DOCUMENT_BYTES or line.endswith(b"\n"):
            return line, len(line)
    return b"", len(line) + _skip_line(file)


def _skip_line(file: io.BufferedIOBase) -> int:
    length = 0
    while chunk := file.readline(_CHUNK):
        length += len(chunk)
        if chunk.endswith(b"\n"):
            break
    return length


def _value(data: bytes) -> Any:
    try:
        text = data.decode(ENCODING)
        if not text.strip():
            return None
        return value if (value := parse_json(text)) else Bad("not an exchange")
    except UnicodeDecodeError:
        return Bad("not UTF-8 text")
    except JsonError as error:
        if b"\0" in data[:4]:
            return Bad("not UTF-8 text")
        if b"}\r{" in data:
            return Bad("lines that end in a carriage return alone: save the log with line feeds")
        if b"\n" not in data:
            return Bad(UNFINISHED, str(error))
        return Bad("invalid JSON", str(error))
