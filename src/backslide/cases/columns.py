"""Which key or column of a record is a field, which a check and which a variable.

Datasets are read as other tools export them, with those tools' names for our fields.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from backslide.cases.expect import Scope, is_blank
from backslide.cases.fields import EVERYDAY_NAMES, FIELDS, STRUCTURED
from backslide.checks.registry import all_checks
from backslide.checks.settings import as_list
from backslide.core.cells import TableCell, opened_cell, structure
from backslide.core.files import Data
from backslide.core.jsontext import value_at
from backslide.core.names import field_name, near_miss

QUESTIONS = (
    ("question", "input", "inputs", "user_input", "prompt", "instruction", "problem"),
    ("text", "message", "user_message", "utterance", "sentence", "user"),
)
"""Names for the query. The second kind counts only where there is none of the first."""
OUTPUTS = ("actual_output", "response")
"""Other names for the output."""
EXPECTED = ("expected", "ideal", "expected_output", "expected_answer", "expected_response")
"""The plainest names for the right answer. Of several, the first counts."""

_OTHER_FIELDS = {
    "messages": ("conversations", "conversation"),
    "context": ("contexts", "retrieved_contexts", "retrieval_context"),
    "output": OUTPUTS,
}
_ENVELOPES = ("item", "row", "inputs", "input", "vars", "outputs")
_ASKING = ("query", "messages", "turns", *_OTHER_FIELDS["messages"], *sum(QUESTIONS, ()))
_ALWAYS_FIELDS = ("id", "query", "category", "context", "output")
_LIKE_A_LIST = re.compile(r"""\[(?:\s*['"“‘].+['"”’][\s,]*|(?=.*\w, \w)[^\[\]]+)\]""")
_SEPARATOR = re.compile(r"\s*(?:[|;\n]|,(?!\d))\s*")
_FORBID = ("never_say", "must_not_claim")


def fields_and_variables(data: Data, scope: Scope) -> tuple[dict[str, Any], dict[str, Any]]:
    """Sort a record's values into the fields of a case, and its variables."""
    record, named = data.value, _named_columns(data, scope) if scope.columns else {}
    guessing = scope.strict and not {"query", "messages"} & named.keys()
    if guessing and (scope.needs_query or not record.keys() & scope.placed):
        record = _without_envelope(record, scope)
    fields: dict[str, Any] = {}
    variables: dict[str, Any] = {}
    for written, value in record.items():
        name = written if written in FIELDS else field_name(written)
        if name in fields or name in variables:
            raise data.error([written], f'"{name}" is given twice')
        if is_field := _is_field(name, value, scope):
            fields[name] = value
        if not is_field or (name == "output" and name in scope.placed):
            variables[name] = value
    if guessing and scope.needs_query and not any(map(fields.get, ("query", "messages", "turns"))):
        for name, column in _guessed_columns(variables, scope, data).items():
            if not fields.get(name):
                named[name] = variables[column]
                scope.used.add(column)
                scope.say(f'{data.name}: read "{column}" as the {name}.')
    for written in record if scope.strict and variables else ():
        if problem := _mistake_in(name := field_name(written), variables.get(name), scope):
            raise data.error([written], problem)
    for name, value in named.items():
        fields[name] = opened_cell(value) if name in STRUCTURED else value
    return fields, variables


def _is_field(name: str, value: Any, scope: Scope) -> bool:
    """Whether a key is one of a case's fields, and not a variable that shares its name."""
    if name not in FIELDS or (name in scope.placed and name not in _ALWAYS_FIELDS):
        return False
    if name in ("attach", "turns", "nudge", "expect", "draws", "verbatim") and not scope.strict:
        return False
    if name in ("nudge", "verbatim"):
        return str(value).lower() in ("true", "false", "yes", "no", "on", "off")
    if name == "attach":
        return all(isinstance(one, str) and ("." in one or "/" in one) for one in as_list(value))
    return name != "turns" or isinstance(value, list)


def _mistake_in(name: str, value: Any, scope: Scope) -> str | None:
    """Why this is more likely a misplaced check or a misspelt field than a variable, if it is."""
    holds_checks = isinstance(value, dict) and value.keys() & all_checks()
    if value is None or name in scope.used or (name == "expected" and not holds_checks):
        return None
    problem = _mistaken_name(name, scope.judged)
    return problem if problem and name not in scope.variables else None


@lru_cache(maxsize=1024)
def _mistaken_name(name: str, judged: bool) -> str | None:
    needs_judge = name in all_checks() and all_checks()[name].judged
    if name in EVERYDAY_NAMES and not (needs_judge and judged):
        return None
    if name in all_checks() and name != "language":
        return f'"{name}" is a check, and belongs under "expect"'
    if likely := near_miss(name, FIELDS - EVERYDAY_NAMES):
        return f'unknown field "{name}". Did you mean "{likely}"?'
    return None


def _named_columns(data: Data, scope: Scope) -> dict[str, Any]:
    """The fields whose columns the suite names. A dot leads into a column."""
    found, by_name = {}, {field_name(key): value for key, value in data.value.items()}
    for name, column in scope.columns.items():
        first, _, rest = (
            (column, "", "") if field_name(column) in by_name else column.partition(".")
        )
        if (first := field_name(first)) not in by_name:
            problem = f'no "{column}" to read as {name}. It has: {", ".join(data.value)}.'
            raise data.error((), problem)
        found[name] = value_at(opened_cell(by_name[first]), rest) if rest else by_name[first]
        scope.used.add(first)
    return found


def _without_envelope(record: dict[str, Any], scope: Scope) -> dict[str, Any]:
    """A record without the envelope that an evaluation tool puts around its fields.

    A cell's JSON is an envelope only if it names a query or a variable that the row lacks, and
    nothing uses the cell as it is. Any other is meant as text.
    """
    for key in (key for key in _ENVELOPES if key in record and "query" not in record):
        inner = record[key] if key in scope.variables else exported(record[key])
        lacking = {*scope.placed} - record.keys()
        if key in _ASKING or record.keys().isdisjoint(_ASKING):
            lacking.update(_ASKING)
        if not isinstance(inner, dict):
            record = {**record, key: inner}
        elif inner is record[key] or lacking.intersection(map(field_name, inner)):
            if key == "outputs" and len(inner) == 1:
                inner = {"expected": next(iter(inner.values()))}
            record = {**{k: v for k, v in record.items() if k != key}, **inner}
    return record


def with_closed_cells(record: dict[str, Any]) -> dict[str, Any] | None:
    """The record with the JSON in its envelopes' cells as plain text, if it has any."""
    cells = {key: record[key] for key in _ENVELOPES if key in record}
    closed = {key: str(cell) for key, cell in cells.items() if exported(cell) is not cell}
    return record | closed if closed else None


def exported(value: Any) -> Any:
    """Unwrap a cell that an export wrote as JSON, as some do even for plain text."""
    is_json = isinstance(value, TableCell) and isinstance(value.parsed, str | dict)
    return value.parsed if is_json else value


def _guessed_columns(variables: Mapping[str, Any], scope: Scope, data: Data) -> dict[str, str]:
    """For a record with no query: the column of each field, where only one can be meant."""
    given = {name for name, value in variables.items() if not is_blank(value)}
    found = {
        name: columns[0]
        for name, names in _OTHER_FIELDS.items()
        if (columns := [n for n in names if n in given and n not in scope.placed])
    }
    for names in QUESTIONS if "messages" not in found else ():
        if len(columns := [name for name in names if name in given]) > 1:
            problem = f"the query could be {' or '.join(columns)}"
            setting = f"`cases: {{file: ..., query: {columns[0]}}}`"
            advice = f"Name one with {setting}, or place them in a `user_prompt`."
            raise data.error((), f"{problem}. {advice}")
        if columns:
            is_chat = are_records(opened_cell(variables[columns[0]]))
            return {**found, "messages" if is_chat else "query": columns[0]}
    return found if "messages" in found else {}


def are_records(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(v, dict) for v in value)


def known_columns(scope: Scope) -> set[str]:
    """The names by which a header row is told from a title."""
    named = (field_name(column).partition(".")[0] for column in scope.columns.values())
    usual = (*FIELDS, *all_checks(), *EXPECTED, *sum(QUESTIONS, ()))
    return {*usual, *scope.variables, *named}


def record_of(row: Data, scope: Scope) -> Data:
    """The record that a table's row stands for. A column named after a check sets that check."""
    record: dict[str, Any] = {}
    expect: dict[str, Any] = {}
    spoken_for = known_columns(scope) | {"contexts"}
    variables = {*scope.variables, *map(field_name, scope.columns.values())}
    for column, cell in row.value.items():
        if _sets_a_check(column, cell, scope, column in variables):
            expect[column] = _setting(column, cell.strip(), row, scope)
        if column in all_checks() and column not in variables:
            if column in EVERYDAY_NAMES and column not in expect:
                record[column] = TableCell(cell)
        elif column in FIELDS & EVERYDAY_NAMES:
            value = structure(cell)
            is_text = isinstance(value, str) or column in variables
            record[column] = TableCell(cell) if is_text else value
        elif (column in FIELDS and column not in scope.placed) or column in ("query", "context"):
            # An empty output is a reply, but not in a row that asks nothing, such as a total.
            if cell.strip() or (column == "output" and row.value.get("query", "?").strip()):
                record[column] = structure(cell) if column in STRUCTURED else cell
        elif column not in spoken_for and (likely := _meant(column)):
            raise row.error((), f'unknown column "{column}". Did you mean "{likely}"?')
        else:
            record[column] = TableCell(cell)
    if expect and isinstance(record.setdefault("expect", {}), dict):
        record["expect"].update(expect)
    return row.at((), record)


@lru_cache(maxsize=1024)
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


def _setting(check: str, cell: str, row: Data, scope: Scope) -> Any:
    setting = _typed(check, cell)
    if not isinstance(setting, str) or check == "equals":
        return setting
    if _LIKE_A_LIST.fullmatch(cell):
        raise row.error((), f'{check}: a list in a cell is written as JSON: ["a", "b"]')
    parts = [part for part in _SEPARATOR.split(cell) if part]
    if len(parts) < 2 or check not in (*_FORBID, "contains", "must_claim", "secrets"):
        return setting
    # Split a list of forbidden phrases: taken as one phrase, it would never match.
    names = all(len(part.split()) == 1 or part.istitle() for part in parts)
    several = check == "secrets" or (check in _FORBID and (names or "," not in cell))
    how = "several phrases" if several else "one phrase"
    scope.say(
        f"{row.name}: a {check} cell with a comma, bar or semicolon is read as {how}. "
        'To say which you mean, write JSON: ["a", "b"] or ["a, b"].'
    )
    if check == "secrets":
        return [cell, *(part for part in parts if len(part) >= 4)]
    return parts if several else setting
