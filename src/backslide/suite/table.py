"""Rows of a CSV file, as spreadsheets and people save them."""

from __future__ import annotations

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice

from backslide.core.errors import UsageError
from backslide.core.limits import MAX_LINE_CHARS
from backslide.suite.expect import field_name

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 10


def read_table(
    text: str, name: str, known: Collection[str], needed: str = "query"
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that holds something, by column name, with its line.

    The header is the first row that names the most `known` columns, under whichever separator
    makes that so. A title above it is passed over.
    """
    csv.field_size_limit(MAX_LINE_CHARS)
    separator, header_line = _layout(text, name, known, needed)
    rows = (row for row in _rows(text, name, separator) if row[0] >= header_line)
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
        padded = [*cells, *[""] * len(header)]
        if any(cell.strip() and not column for column, cell in zip(header, padded, strict=False)):
            raise UsageError(f"{name}:{line}: a cell stands under a column that has no name")
        if [field_name(cell) for cell in cells] != header:
            yield line, {c: cell for c, cell in zip(header, padded, strict=False) if c}


def _layout(text: str, name: str, known: Collection[str], needed: str) -> tuple[str, int]:
    best, layout, errors = 0, None, []
    for separator in _SEPARATORS:
        try:
            for line, cells in islice(_rows(text, name, separator), _ROWS_ABOVE_HEADER):
                if (score := sum(field_name(cell) in known for cell in cells)) > best:
                    best, layout = score, (separator, line)
        except UsageError as error:
            errors.append(error)
    if layout is None:
        if len(errors) == len(_SEPARATORS):
            raise errors[0]
        raise UsageError(f'{name}:1: no header row was found. Name a column "{needed}".')
    return layout


def _rows(text: str, name: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"{name}:{line}: invalid CSV ({error}). Check its quotes.") from None
