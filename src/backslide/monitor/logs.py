"""Reads a log, or a part of one, as JSON values. A bad record never stops the reading."""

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
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

from backslide.cases.table import layout_of
from backslide.core.errors import UsageError
from backslide.core.files import ENCODING, reading
from backslide.core.jsontext import JsonError, parse_json
from backslide.core.limits import MAX_LINE_CHARS
from backslide.core.names import field_name
from backslide.monitor.settings import MAPPED_FIELDS, MonitorSettings
from backslide.monitor.times import week_or_none
from backslide.suite.load import Suite

MAX_DOCUMENT_BYTES = 100_000_000
"""One OTLP document, or a file that is one JSON value. It is parsed whole."""

_File = io.BufferedReader | gzip.GzipFile
_SMALLEST_PART, _LARGEST_PART = 1 << 16, 1 << 21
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
class LogPart:
    """The lines of a log that start in this range of its unpacked bytes."""

    path: Path
    name: str
    start: int = 0
    end: int | None = None
    columns: tuple[str, ...] = ()
    """The log's own names for our fields, by which a table's header is found."""


@dataclass(frozen=True, slots=True)
class Unscored:
    """Stands for a record that cannot be scored. Records are counted by `reason`."""

    reason: str
    detail: str = ""
    week: str | None = None
    """When it was written, if that much can be made out."""
    repeats: str = ""
    """The trace of a span with no text. An SDK may add one beside an instrumentation's own."""


DAMAGED = Unscored("a gzip file that is cut off or damaged, whose rest is unread")
OPEN_QUOTE = "a quote that is left open, which swallows the rows after it"
UNFINISHED = "an unfinished last line"
UNREADABLE = "a whole JSON document that cannot be read"


def find_logs(named: Iterable[Path], suite: Suite) -> list[LogPart]:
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
    mapped = suite.settings.section(MonitorSettings).fields.values()
    known = tuple(field_name(name) for path in mapped for name in (path, path.partition(".")[0]))
    return [LogPart(path.absolute(), path.as_posix(), columns=known) for path in paths]


def _is_log(path: Path) -> bool:
    return bool(_LOG_NAME.search(path.name)) and not any(p.startswith(".") for p in path.parts)


def split(log: LogPart) -> list[LogPart]:
    """A whole log as parts for workers."""
    if not log.path.is_file():
        raise UsageError(f"{log.name}: workers read their own parts, so this must be a plain file")
    with _opened(log) as file:
        if _TABLE_NAME.search(log.path.name) or _is_document(file):
            return [log]
        with suppress(*_DAMAGE):
            file.seek(0, io.SEEK_END)
        size = file.tell()
        # A worker must unpack all that comes before its part, so a packed log has few parts.
        largest = size if isinstance(file, gzip.GzipFile) else _LARGEST_PART
    step = max(_SMALLEST_PART, min(size // 32, largest))
    # The last part has no end, and is long enough that it alone meets any damage.
    edges = [*range(0, max(size - step, 1), step), None]
    return [replace(log, start=start or 0, end=end) for start, end in pairwise(edges)]


def read(part: LogPart) -> Iterator[tuple[int, Any]]:
    """Each line's number within the part, and its value: an Unscored, or None for a blank line."""
    line = 0
    with _opened(part) as file:
        try:
            if _TABLE_NAME.search(part.path.name):
                values = _rows(file, part)
            elif part.start == 0 and _is_document(file):
                values = _documents(file)
            else:
                values = enumerate(_lines(file, part), 1)
            for line, value in values:
                yield line, value
        except _DAMAGE:
            yield line + 1, DAMAGED


@contextmanager
def _opened(part: LogPart) -> Iterator[_File]:
    with reading(part.name), part.path.open("rb") as file:
        yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file


def _is_document(file: _File) -> bool:
    """Whether the log is JSON laid out over many lines."""
    with suppress(*_DAMAGE):
        return bool(_DOCUMENT.match(file.peek(4096)))
    return False


def _rows(file: _File, log: LogPart) -> Iterator[tuple[int, Any]]:
    """A table's rows by column name. Unlike a case file, it is read past a bad row."""
    text = io.TextIOWrapper(file, ENCODING, errors="surrogateescape", newline="")
    if not (top := list(islice(text, 20))):
        return
    sample = "\n".join(line.rstrip("\r\n") for line in top)
    separator, title = layout_of(sample, log.name, (*MAPPED_FIELDS, *log.columns), "output")
    lines = chain(top[title - 1 :], text)
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    header = [name.strip() for name in next(reader)]
    while True:
        line = reader.line_num + title
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            swallows_rows = reader.line_num + title - line > 2
            yield line, Unscored(OPEN_QUOTE if swallows_rows else "invalid CSV", str(error))
            continue
        if not (whole := " ".join(cells).strip()) or cells == header:
            continue
        if _UNDECODED.search(whole):
            yield line, Unscored("not UTF-8 text", week=week_or_none(whole))
        elif len(cells) != len(header):
            found = f"{len(cells)} cells, and the header has {len(header)}"
            yield line, Unscored("a row that does not fit the header", found, week_or_none(whole))
        else:
            yield line, dict(zip(header, cells, strict=True))


def _documents(file: _File) -> Iterator[tuple[int, Any]]:
    data = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        yield 1, Unscored(UNREADABLE, "it is too large; write one record a line")
        return
    line = 1
    for document in _NEXT_DOCUMENT.split(data):
        if isinstance(value := _value(document), Unscored):
            value = Unscored(UNREADABLE, f"{value.reason}: {value.detail}")
        yield line, value
        line += document.count(b"\n") + 1


def _lines(file: _File, part: LogPart) -> Iterator[Any]:
    if part.start:
        file.seek(part.start - 1)
        _skip_line(file)
    while (part.end is None or file.tell() < part.end) and (line := file.readline(MAX_LINE_CHARS)):
        limit = MAX_DOCUMENT_BYTES if _OTLP.match(line) else MAX_LINE_CHARS
        if not line.endswith(b"\n"):
            line += file.readline(limit - len(line))
        if line.endswith(b"\n") or len(line) < limit:
            yield _value(line)
        else:
            _skip_line(file)
            yield Unscored("a line that is too long")


def _skip_line(file: _File) -> None:
    while (piece := file.readline(MAX_LINE_CHARS)) and not piece.endswith(b"\n"):
        pass


def _value(data: bytes) -> Any:
    try:
        text = data.decode(ENCODING)
        return (parse_json(text) or Unscored("not an exchange")) if text.strip() else None
    except (UnicodeDecodeError, JsonError) as error:
        week = week_or_none(data.decode(errors="replace"))
        if isinstance(error, UnicodeDecodeError) or b"\0" in data[:4]:
            return Unscored("not UTF-8 text", week=week)
        if b"}\r{" in data:
            return Unscored("lines that end in a carriage return alone: save them with line feeds")
        return Unscored("invalid JSON" if b"\n" in data else UNFINISHED, str(error), week)
