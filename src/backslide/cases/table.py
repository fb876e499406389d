"""Rows of a CSV file or a workbook, as spreadsheets and people save them."""

from __future__ import annotations

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.files import Data
from backslide.core.limits import MAX_LINE_CHARS
from backslide.core.names import field_name

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
Row = tuple[int, list[str]]

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 10


def read_table(
    text: str, name: str, known: Collection[str], needed: str = "query"
) -> Iterator[Data]:
    """Each row that holds something, by column name.

    The header is the first row that names a `known` column, so a title above it is passed over.
    """
    separator, line = layout_of(text, name, known, needed)
    return _records(csv_rows(text, name, separator), line, name, separator)


def layout_of(text: str, name: str, known: Collection[str], needed: str) -> tuple[str, int]:
    """A CSV file's separator, and the line of its header."""
    csv.field_size_limit(MAX_LINE_CHARS)
    tops: dict[str, list[Row]] = {separator: [] for separator in _SEPARATORS}
    for separator, top in tops.items():
        with suppress(UsageError):
            top.extend(islice(csv_rows(text, name, separator), _ROWS_ABOVE_HEADER))
    headers = _headers(tops, known, name, needed)
    separator = min(headers, key=lambda one: (headers[one][0], -len(headers[one][1])))
    return separator, headers[separator][0]


def read_workbook(
    data: bytes, name: str, known: Collection[str], sheet: str = ""
) -> Iterator[Data]:
    """As `read_table`, for the sheet that is named, or else the only one with a header."""
    sheets = sheets_of(data, name)
    if sheet and sheet not in sheets:
        raise UsageError(f'{name}: there is no sheet "{sheet}". It has: {", ".join(sheets)}.')
    headers = _headers({sheet: sheets[sheet]} if sheet else sheets, known, name, "query")
    titles = list(headers)
    if len(titles) > 1:
        raise UsageError(
            f"{name}: the cases could be on the sheet {' or '.join(titles)}. Name one with "
            f"`cases: {{file: {name}, sheet: {titles[0]}}}`."
        )
    return _records(sheets[titles[0]], headers[titles[0]][0], name, ",")


def _headers(
    tables: Mapping[str, list[Row]], known: Collection[str], name: str, needed: str
) -> dict[str, Row]:
    """The header of each table that has one. Raises a UsageError if none has."""
    if found := {key: row for key, rows in tables.items() if (row := header_of(rows, known))}:
        return found
    widest = max((rows[0][1] for rows in tables.values() if rows), key=len, default=[])
    advice = ", or name yours with `cases: {file: ..., query: COLUMN}`" if needed == "query" else ""
    raise UsageError(
        f"{name}:1: no header row was found. The first row has: "
        f'{", ".join(cell.strip()[:30] for cell in widest[:12])}. Name a column "{needed}"{advice}.'
    )


def header_of(rows: list[Row], known: Collection[str]) -> Row | None:
    """The first row that names a known column. None if a row above it looks like the header."""
    widest = 0
    for line, cells in rows[:_ROWS_ABOVE_HEADER]:
        names = [field_name(cell) for cell in cells if cell.strip()]
        if any(name in known for name in names):
            return None if 1 < widest >= len(names) and "query" not in names else (line, names)
        widest = max(widest, len(names))
    return None


def _records(every: Iterable[Row], header_line: int, name: str, separator: str) -> Iterator[Data]:
    rows = (row for row in every if row[0] >= header_line)
    header = [field_name(cell) for cell in next(rows)[1]]
    for column in filter(None, header):
        if header.count(column) > 1:
            raise UsageError(f'{name}:{header_line}: the column "{column}" is repeated')
    for line, cells in rows:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise UsageError(
                f"{name}:{line}: this row has {len(cells)} cells and the header has {len(header)}. "
                f"Put double quotes around a cell that holds {separator!r}."
            )
        pairs = list(zip(header, [*cells, *[""] * len(header)], strict=False))
        is_index = not header[0] and cells[0].strip().isdigit()  # As pandas numbers its rows.
        if any(cell.strip() and not column for column, cell in pairs[is_index:]):
            raise UsageError(f"{name}:{line}: a cell stands under a column that has no name")
        if [field_name(cell) for cell in cells] != header:
            yield Data(name, {column: cell for column, cell in pairs if column}, line=line)


def csv_rows(text: str, name: str, separator: str, *, trim: bool = True) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True, skipinitialspace=trim)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip(" \t\n`"):  # A table copied from a chat ends in a code fence.
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"{name}:{line}: invalid CSV ({error}). Check its quotes.") from None


def sheets_of(data: bytes, name: str) -> dict[str, list[Row]]:
    """The rows of each sheet that is not hidden."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                cells = book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
                rows = enumerate(([*map(_as_typed, row)] for row in cells), 1)
                sheets[sheet.name] = [row for row in rows if "".join(row[1]).strip()]
    except CalamineError as error:
        raise UsageError(f"{name}: this workbook cannot be read: {error}") from None
    return sheets


def _as_typed(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).replace("\r\n", "\n")
