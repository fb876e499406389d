"""Datasets as other tools export them: their layouts, and their names for our fields."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from backslide.cases.scope import Scope
from backslide.core.cells import opened_cell
from backslide.core.errors import UsageError
from backslide.core.jsontext import value_at
from backslide.core.names import field_name

QUESTIONS = (
    ("question", "input", "inputs", "user_input", "prompt", "instruction", "problem"),
    ("text", "message", "user_message", "utterance", "sentence", "user"),
)
"""Names for the query. The second kind counts only where there is none of the first."""
REFERENCES = ("expected", "ideal", "expected_output", "expected_answer", "expected_response")
ANSWERS = ("answer", "truth", "ground_truth", "reference", "target", "gold", "completion")
"""These may be a right answer too, but other things go by the same names."""

OUTPUTS = ("actual_output", "response")
"""Other names for the output."""

_OTHER_FIELDS = {
    "messages": ("conversations", "conversation"),
    "context": ("contexts", "retrieved_contexts", "retrieval_context"),
    "output": OUTPUTS,
}
_ENVELOPES = ("item", "row", "inputs", "input", "vars", "outputs")
_LISTS = ("rows", "data", "examples", "goldens", "records", "samples", "test", "train")


def rows_of(value: Any) -> list[Any] | None:
    """The rows of a table as pandas, Hugging Face and others write it in JSON."""
    match value:
        case {"cases": _}:
            return None
        case {"columns": list(names), "data": list(rows)}:
            return [dict(zip(map(str, names), row, strict=False)) for row in rows]
        case dict() if len(keys := [k for k in _LISTS if _are_records(value.get(k))]) == 1:
            return None if "query" in value else list(value[keys[0]])
        case dict() if value:
            return _by_column(value)
    return None


def _are_records(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(v, dict) for v in value)


def _by_column(table: dict[str, Any]) -> list[Any] | None:
    columns = list(table.values())
    if all(isinstance(column, dict) for column in columns):
        if all(map(str.isdigit, table)):
            return columns
        if not (columns[0] and all(key.isdigit() for column in columns for key in column)):
            return None
        return [{name: table[name].get(index) for name in table} for index in columns[0]]
    if not all(isinstance(column, list) for column in columns) or _are_records(
        table.get("messages")
    ):
        return None
    if len(set(map(len, columns))) > 1:
        sizes = ", ".join(f"{name} has {len(column)}" for name, column in table.items())
        raise ValueError(f"its columns differ in length: {sizes}")
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]


def named_columns(record: Mapping[str, Any], scope: Scope, where: str) -> dict[str, Any]:
    """The fields whose columns the suite names. A dot leads into a column."""
    found, by_name = {}, {field_name(key): value for key, value in record.items()}
    for name, column in scope.columns.items():
        first, _, rest = column.partition(".")
        if field_name(column) in by_name:
            first, rest = column, ""
        if field_name(first) not in by_name:
            raise UsageError(
                f'{where}: no "{column}" to read as {name}. It has: {", ".join(record)}.'
            )
        value = by_name[field_name(first)]
        if rest:
            value = value_at(opened_cell(value), rest)
        found[name] = value
        scope.reading.used.add(field_name(first))
    return found


def opened(record: dict[str, Any]) -> dict[str, Any]:
    """A record without the envelope that an evaluation tool puts around its fields."""
    for key in _ENVELOPES:
        if isinstance(inner := record.get(key), dict) and "query" not in record:
            if key == "outputs" and len(inner) == 1:
                inner = {"expected": next(iter(inner.values()))}
            record = {**{k: v for k, v in record.items() if k != key}, **inner}
    return record


def guessed_columns(variables: Mapping[str, Any], scope: Scope, where: str) -> dict[str, str]:
    """For a record with no query: the column of each field, where only one can be meant."""
    given = {n for n, value in variables.items() if value is not None and str(value).strip()}
    found = {
        name: columns[0]
        for name, names in _OTHER_FIELDS.items()
        if (columns := [n for n in names if n in given and n not in scope.placed])
    }
    for names in QUESTIONS if "messages" not in found else ():
        if len(columns := [name for name in names if name in given]) > 1:
            raise UsageError(
                f"{where}: the query could be {' or '.join(columns)}. Name one with `cases: "
                f"{{file: ..., query: {columns[0]}}}`, or place them in a `user_prompt`."
            )
        if columns:
            value = variables[columns[0]]
            is_chat = _are_records(opened_cell(value))
            return {**found, "messages" if is_chat else "query": columns[0]}
    return found if "messages" in found else {}
