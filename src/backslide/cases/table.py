"""Rows of a CSV file or a workbook, as spreadsheets and people save them."""

from __future__ import annotations

import csv
import io
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.limits import MAX_LINE_CHARS
from backslide.core.names import field_name

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
Row = tuple[int, list[str]]
Record = tuple[int, dict[str, str]]

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 10


def read_table(
    text: str, name: str, known: Collection[str], needed: str = "query"
) -> Iterator[Record]:
    """Each row that holds something, by column name, with its line.

    The header is the first row that names the most `known` columns, under whichever separator
    makes that so. A title above it is passed over.
    """
    separator, line = layout_of(text, name, known, needed)
    return _records(csv_rows(text, name, separator), line, name, separator)


def layout_of(text: str, name: str, known: Collection[str], needed: str) -> tuple[str, int]:
    """A CSV file's separator, and the line of its header."""
    csv.field_size_limit(MAX_LINE_CHARS)
    tops, errors = {}, []
    for separator in _SEPARATORS:
        top: list[Row] = []
        tops[separator] = top
        try:
            top.extend(islice(csv_rows(text, name, separator), _ROWS_ABOVE_HEADER))
        except UsageError as error:
            errors.append(error)
    separator = max(tops, key=lambda one: _header(tops[one], known)[0])
    score, line = _header(tops[separator], known)
    if not score and len(errors) == len(_SEPARATORS):
        raise errors[0]
    if not score:
        raise _no_header(name, [row for top in tops.values() for row in top[:1]], needed)
    return separator, line


def read_workbook(
    data: bytes, name: str, known: Collection[str], sheet: str = ""
) -> Iterator[Record]:
    """As `read_table`, for the sheet that is named, or else the only one with a header."""
    sheets = sheets_of(data, name)
    if sheet and sheet not in sheets:
        raise UsageError(f'{name}: there is no sheet "{sheet}". It has: {", ".join(sheets)}.')
    headers = {
        title: _header(rows[:_ROWS_ABOVE_HEADER], known)
        for title, rows in sheets.items()
        if sheet in ("", title)
    }
    titles = [title for title, (score, _) in headers.items() if score]
    if not titles:
        raise _no_header(name, [row for title in headers for row in sheets[title][:1]], "query")
    if len(titles) > 1:
        raise UsageError(
            f"{name}: the cases could be on the sheet {' or '.join(titles)}. Name one with "
            f"`cases: {{file: {name}, sheet: {titles[0]}}}`."
        )
    return _records(sheets[titles[0]], headers[titles[0]][1], name, ",")


def _header(rows: Iterable[Row], known: Collection[str]) -> tuple[int, int]:
    """The most known columns that one row names, and that row's line."""
    scores = ((sum(field_name(cell) in known for cell in cells), line) for line, cells in rows)
    return max(scores, key=lambda score: score[0], default=(0, 0))


def _no_header(name: str, first_rows: list[Row], needed: str) -> UsageError:
    widest = max((cells for _, cells in first_rows), key=len, default=[])
    found = ", ".join(cell.strip()[:30] for cell in widest[:12])
    advice = ""
    if needed == "query":
        advice = ", or name yours with `cases: {file: ..., query: COLUMN}`"
    return UsageError(
        f"{name}:1: no header row was found. The first row has: {found}. "
        f'Name a column "{needed}"{advice}.'
    )


def _records(every: Iterable[Row], header_line: int, name: str, separator: str) -> Iterator[Record]:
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
            yield line, {column: cell for column, cell in pairs if column}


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
