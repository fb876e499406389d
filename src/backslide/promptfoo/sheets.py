"""Tests in a table: a column is a variable, unless its name starts with two underscores."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from backslide.cases.references import SCHEME
from backslide.cases.table import Row, csv_rows, header_of, layout_of, sheets_of
from backslide.core.errors import UsageError, nearest
from backslide.core.files import Data
from backslide.core.names import field_name
from backslide.promptfoo.checks import KINDS, NOT_SUPPORTED
from backslide.promptfoo.files import REMARKS, Files, is_file, located

_EXPECTED = re.compile(
    r"(?P<not>not-)?(?P<type>[a-z-]+)(?:\((?P<threshold>[\d.]+)\))?(?::(?P<value>.*))?", re.DOTALL
)
_HAS_THRESHOLD = re.compile("similar|answer-|context-|cost|latency|levenshtein")
_USUAL = ("__expected", "__expected1", "__expected2", "__description")
_SPECIAL = re.compile(
    r"expected.*|config:__expected\d*:threshold|threshold|prefix|suffix|providerOutput"
    rf"|metric|metadata:.*|{'|'.join(REMARKS)}"
)
_SHORT = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}


def rows_of(written: str, files: Files, used: Collection[str]) -> Iterator[Any]:
    """`used` are the variables that the prompts take."""
    name, _, sheet = written.partition("#")
    rows = _rows(name, sheet, files, {*_USUAL, *map(field_name, used)})
    header = [cell.strip() for cell in next(rows, (0, []))[1]]
    spelt = {field_name(one): one for one in (*_USUAL, *used)}
    for column in header:
        meant = spelt.get(field_name(column), column)
        if column.startswith("__") and not _SPECIAL.fullmatch(column[2:]):
            meant = "__threshold" if nearest(column, ["__threshold"], 0.8) else "__expected"
        elif meant in header:
            continue
        problem = f'the column "{column}" is not read as "{meant}". Rename it.'
        raise UsageError(f"{name.removeprefix(SCHEME)}:1: {problem}")
    for line, cells in rows:
        row = Data(name.removeprefix(SCHEME), None, line=line)
        if len(cells) > len(header):
            raise row.error((), "this row has more cells than the header")
        try:
            yield located(row.at((), _test(dict(zip(header, cells, strict=False)))))
        except ValueError as error:
            raise row.error((), str(error)) from None


def _rows(name: str, sheet: str, files: Files, known: Collection[str]) -> Iterator[Row]:
    """The rows of a CSV file or a workbook from its header on, or all if none names a column."""
    if name.lower().endswith(".csv"):
        text, separator, header = files.text(name), ",", 1
        with suppress(UsageError):
            separator, header = layout_of(text, name, known, "")
        rows = list(csv_rows(text, text.data.name, separator, trim=False))
    else:
        sheets = sheets_of(files.bytes_of(name), name)
        sheets = {str(number): rows for number, rows in enumerate(sheets.values(), 1)} | sheets
        sheet = sheet or next((key for key in sheets if header_of(sheets[key], known)), "1")
        if sheet not in sheets:
            raise UsageError(f'{name}: there is no sheet "{sheet}"')
        rows = sheets[sheet]
        header, _ = header_of(rows, known) or (1, [])
    return (row for row in rows if row[0] >= header)


def _test(row: Mapping[str, str]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {k: v for k, v in row.items() if k and not k.startswith("__")}}
    for key, cell in test["vars"].items():
        is_assertion = ":" in cell and _assertion(cell)["value"] != cell
        if is_assertion and key.lower().lstrip("_").startswith(("expected", "assert")):
            raise ValueError(f'the column "{key}" is not read as "__expected". Rename it.')
    special = {key[2:]: cell for key, cell in row.items() if key.startswith("__") and cell.strip()}
    assertions = [_assertion(v.strip()) for k, v in special.items() if k.startswith("expected")]
    for key, cell in special.items():
        if key in ("prefix", "suffix"):
            test.setdefault("options", {})[key] = cell
        elif key in ("description", "providerOutput"):
            test[key] = cell
        elif key == "threshold":
            test[key] = float(cell)
        elif setting := re.fullmatch(r"config:__expected(\d*):threshold", key):
            for one in assertions[int(setting[1] or 1) - 1 :][:1]:
                one["threshold"] = float(cell)
    return test | {"assert": assertions}


def _assertion(cell: str) -> dict[str, Any]:
    one: dict[str, Any] = {"type": "equals", "value": cell}
    match = _EXPECTED.fullmatch(cell)
    if is_file(cell) and re.search(r"\.(py|[cm]?[jt]s)\b", cell):
        one["type"] = "python" if ".py" in cell else "javascript"
    elif match and (kind := _SHORT.get(match["type"], match["type"])) in (*KINDS, *NOT_SUPPORTED):
        one.update(type=(match["not"] or "") + kind, value=(match["value"] or "").strip() or None)
        if match["threshold"] or _HAS_THRESHOLD.match(kind):
            one["threshold"] = float(match["threshold"] or (0.8 if kind == "similar" else 0.75))
    return one
