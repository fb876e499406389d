"""Tests in a table: a column is a variable, unless its name starts with two underscores."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from backslide.cases.references import SCHEME
from backslide.cases.table import csv_rows, layout_of, sheets_of
from backslide.core.errors import UsageError, nearest
from backslide.core.names import field_name
from backslide.promptfoo.files import Files, Mapped, is_file
from backslide.promptfoo.kinds import KINDS, NOT_SUPPORTED

_EXPECTED = re.compile(
    r"(?P<not>not-)?(?P<type>[a-z-]+)(?:\((?P<threshold>[\d.]+)\))?(?::(?P<value>.*))?", re.DOTALL
)
_USUAL = ("__expected", "__expected1", "__expected2", "__description")
_CHECKING = ("__expected", "__threshold")
_NO_CHECK = ("metric", "metadata")
_SHORT = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}


def rows_of(written: str, files: Files, used: Collection[str]) -> Iterator[Mapped]:
    """`used` are the variables that the prompts take."""
    name, _, sheet = written.partition("#")
    is_csv = name.lower().endswith(".csv")
    rows = _csv_rows(name, files, used) if is_csv else _sheet_rows(name, sheet, files)
    header = [cell.strip() for cell in next(rows, (0, []))[1]]
    spelt = {field_name(one): one for one in (*_USUAL, *used)}
    for column in header:
        meant = spelt.get(field_name(column), column)
        is_other = column.startswith("__") and not column.startswith(_CHECKING)
        slip_for = nearest(column, _CHECKING, 0.8) if is_other else None
        if slip_for or meant not in header:
            problem = f'the column "{column}" is not read as "{slip_for or meant}". Rename it.'
            raise UsageError(f"{name.removeprefix(SCHEME)}:1: {problem}")
    for line, cells in rows:
        test = Mapped()
        test.file, test.line = name.removeprefix(SCHEME), line
        if len(cells) > len(header):
            raise UsageError(f"{test.file}:{line}: this row has more cells than the header")
        try:
            test.update(_test(dict(zip(header, cells, strict=False)), test))
        except ValueError as error:
            raise UsageError(f"{test.file}:{line}: {error}") from None
        yield test


def _csv_rows(name: str, files: Files, used: Collection[str]) -> Iterator[tuple[int, list[str]]]:
    text, separator, header = files.text(name), ",", 1
    with suppress(UsageError):
        separator, header = layout_of(text, text.file, {*_USUAL, *map(field_name, used)}, "")
    return (row for row in csv_rows(text, text.file, separator, trim=False) if row[0] >= header)


def _sheet_rows(name: str, sheet: str, files: Files) -> Iterator[tuple[int, list[str]]]:
    sheets = sheets_of(files.bytes_of(name), name)
    by_number = {str(number): rows for number, rows in enumerate(sheets.values(), 1)}
    if (rows := (by_number | sheets).get(sheet or "1")) is None:
        raise UsageError(f'{name}: there is no sheet "{sheet}"')
    return iter(rows)


def _test(row: Mapping[str, str], place: Mapped) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {k: v for k, v in row.items() if k and not k.startswith("__")}}
    special = {key[2:]: cell for key, cell in row.items() if key.startswith("__") and cell.strip()}
    assertions = {
        k: _assertion(v.strip(), place) for k, v in special.items() if k.startswith("expected")
    }
    for key, cell in special.items():
        if key in ("prefix", "suffix"):
            test.setdefault("options", {})[key] = cell
        elif key in ("description", "providerOutput"):
            test[key] = cell
        elif key == "threshold":
            test[key] = float(cell)
        elif setting := re.fullmatch(r"config:__(expected\d*):threshold", key):
            named = assertions.get(setting[1]) or assertions.get(setting[1].removesuffix("1"), {})
            named["threshold"] = float(cell)
        elif not key.startswith(("expected", *_NO_CHECK)) and _is_typed(cell, place):
            raise ValueError(f'the column "__{key}" is not read as "__expected". Rename it.')
    return test | {"assert": list(assertions.values())}


def _is_typed(cell: str, place: Mapped) -> bool:
    """Whether it names a kind of assertion. Any other text may be a remark."""
    return bool(_assertion(cell.strip(), place)["value"] != cell.strip())


def _assertion(cell: str, place: Mapped) -> dict[str, Any]:
    one = Mapped(type="equals", value=cell)
    one.file, one.line = place.file, place.line
    match = _EXPECTED.fullmatch(cell)
    if is_file(cell) and re.search(r"\.(py|[cm]?[jt]s)\b", cell):
        one["type"] = "python" if ".py" in cell else "javascript"
    elif match and (kind := _SHORT.get(match["type"], match["type"])) in (*KINDS, *NOT_SUPPORTED):
        one.update(type=(match["not"] or "") + kind, value=(match["value"] or "").strip() or None)
        if match["threshold"] or kind == "similar":
            one["threshold"] = float(match["threshold"] or 0.8)
    return one
