"""A table's row as the record that it stands for. A column named after a check sets that check."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from backslide.cases import datasets
from backslide.cases.fields import EVERYDAY_NAMES, FIELDS, STRUCTURED
from backslide.cases.scope import Scope
from backslide.checks.registry import all_checks
from backslide.core.cells import TableCell, structure
from backslide.core.errors import UsageError
from backslide.core.names import field_name, near_miss

_LIKE_A_LIST = re.compile(r"""\[(?:\s*['"“‘].+['"”’][\s,]*|(?=.*\w, \w)[^\[\]]+)\]""")
_SEPARATOR = re.compile(r"\s*(?:[|;\n]|,(?!\d))\s*")
_FORBID = ("never_say", "must_not_claim")


def known_columns(scope: Scope) -> set[str]:
    """The names by which a header row is told from a title."""
    named = (field_name(column).partition(".")[0] for column in scope.columns.values())
    usual = (*FIELDS, *all_checks(), "expected", "ideal", *sum(datasets.QUESTIONS, ()))
    return {*usual, *scope.variables, *named}


def record_of(row: Mapping[str, str], file: str, line: int, scope: Scope) -> dict[str, Any]:
    record: dict[str, Any] = {}
    expect: dict[str, Any] = {}
    spoken_for = known_columns(scope) | {"contexts"}
    variables = {*scope.variables, *map(field_name, scope.columns.values())}
    for column, cell in row.items():
        if _sets_a_check(column, cell, scope, column in variables):
            expect[column] = _setting(column, cell.strip(), file, line, scope)
        if column in all_checks() and column not in variables:
            if column in EVERYDAY_NAMES and column not in expect:
                record[column] = TableCell(cell)
        elif column in FIELDS & EVERYDAY_NAMES:
            value = structure(cell)
            is_text = isinstance(value, str) or column in variables
            record[column] = TableCell(cell) if is_text else value
        elif (column in FIELDS and column not in scope.placed) or column in ("query", "context"):
            # An empty output is a reply, but not in a row that asks nothing, such as a total.
            if cell.strip() or (column == "output" and row.get("query", "?").strip()):
                record[column] = structure(cell) if column in STRUCTURED else cell
        elif column not in spoken_for and (likely := _meant(column)):
            raise UsageError(f'{file}:{line}: unknown column "{column}". Did you mean "{likely}"?')
        else:
            record[column] = TableCell(cell)
    if expect and isinstance(record.setdefault("expect", {}), dict):
        record["expect"].update(expect)
    return record


def _meant(column: str) -> str | None:
    return near_miss(column, {*FIELDS, *all_checks()} - EVERYDAY_NAMES)


def _sets_a_check(column: str, cell: str, scope: Scope, is_variable: bool) -> bool:
    """Whether a cell sets a check. If the prompt uses it too, it must be a valid setting."""
    if column not in all_checks() or not cell.strip():
        return False
    check = all_checks()[column]
    if column in EVERYDAY_NAMES:
        asked_for = column.startswith("max_") or (check.judged and scope.judged)
        return asked_for and not is_variable
    try:
        return (
            not is_variable or check.validate(_typed(column, cell.strip()), scope.root) is not None
        )
    except ValidationError:
        return False


def _typed(check: str, cell: str) -> Any:
    if cell.lower() in ("true", "false") and check != "equals":
        return cell.lower() == "true"
    is_number = check.startswith(("min_", "max_")) and re.fullmatch(r"\d(\.\d+)?[eE][-+]?\d+", cell)
    return float(cell) if is_number else structure(cell)


def _setting(check: str, cell: str, file: str, line: int, scope: Scope) -> Any:
    setting = _typed(check, cell)
    if not isinstance(setting, str) or check == "equals":
        return setting
    if _LIKE_A_LIST.fullmatch(cell):
        raise UsageError(f'{file}:{line}: {check}: a list in a cell is written as JSON: ["a", "b"]')
    parts = [part for part in _SEPARATOR.split(cell) if part]
    if len(parts) < 2 or check not in (*_FORBID, "contains", "must_claim", "secrets"):
        return setting
    # Split a list of forbidden phrases: taken as one phrase, it would never match.
    names = all(len(part.split()) == 1 or part.istitle() for part in parts)
    several = check == "secrets" or (check in _FORBID and (names or "," not in cell))
    how = "several phrases" if several else "one phrase"
    scope.remarks.say(
        f"{file}: a {check} cell with a comma, bar or semicolon is read as {how}. "
        'To say which you mean, write JSON: ["a", "b"] or ["a, b"].'
    )
    if check == "secrets":
        return [cell, *(part for part in parts if len(part) >= 4)]
    return parts if several else setting
