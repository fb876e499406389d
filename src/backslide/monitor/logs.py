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
from itertools import chain, islice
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
    """A log or, for a worker, the whole lines in this range of its unpacked bytes."""

    path: Path
    name: str
    columns: tuple[str, ...] = ()
    """The log's own names for our fields, by which a table's header is found."""
    start: int = 0
    end: int | None = None
    first_line: int = 1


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
    return [LogPart(path.absolute(), path.as_posix(), known) for path in paths]


def _is_log(path: Path) -> bool:
    return bool(_LOG_NAME.search(path.name)) and not any(p.startswith(".") for p in path.parts)


def split(log: LogPart) -> list[LogPart]:
    """A whole log as parts for workers."""
    if not log.path.is_file():
        raise UsageError(f"{log.name}: workers read their own parts, so this must be a plain file")
    parts = [log]
    with _opened(log) as file, suppress(*_DAMAGE):
        if _TABLE_NAME.search(log.path.name) or _is_document(file):
            return parts
        step = max(_SMALLEST_PART, min(log.path.stat().st_size // 32, _LARGEST_PART))
        for number, _ in enumerate(_raw_lines(file), 2):
            if file.tell() >= parts[-1].start + step:
                parts[-1] = replace(parts[-1], end=file.tell())
                parts.append(replace(log, start=file.tell(), first_line=number))
                # A worker must unpack all that comes before its part, so a packed log's parts grow.
                step = max(step, file.tell() // 16) if isinstance(file, gzip.GzipFile) else step
    # The last part has no end, and is long enough that it alone meets any damage.
    parts = parts[:-1] or parts
    return [*parts[:-1], replace(parts[-1], end=None)]


def read(part: LogPart) -> Iterator[tuple[int, Any]]:
    """Each line's number and its value, which may be an Unscored, or None for a blank line."""
    line = part.first_line - 1
    with _opened(part) as file:
        try:
            if _TABLE_NAME.search(part.path.name):
                values = _rows(file, part)
            elif part.start == 0 and _is_document(file):
                values = _documents(file)
            else:
                values = enumerate(map(_value, _raw_lines(file, part.start, part.end)), line + 1)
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


def _raw_lines(file: _File, start: int = 0, end: int | None = None) -> Iterator[bytes | None]:
    """None stands for a line that is too long, which is never held whole."""
    if start:
        file.seek(start)
    while (end is None or file.tell() < end) and (line := file.readline(MAX_LINE_CHARS)):
        limit = MAX_DOCUMENT_BYTES if _OTLP.match(line) else MAX_LINE_CHARS
        if not line.endswith(b"\n"):
            line += file.readline(limit - len(line))
        fits = line.endswith(b"\n") or len(line) < limit
        while not fits and line and not line.endswith(b"\n"):
            line = file.readline(MAX_LINE_CHARS)
        yield line if fits else None


def _value(data: bytes | None) -> Any:
    if data is None:
        return Unscored("a line that is too long")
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
