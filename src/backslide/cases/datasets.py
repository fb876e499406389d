"""Datasets as other tools export them: their layouts, and their names for our fields."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from backslide.cases.scope import Scope
from backslide.core.cells import TableCell, opened_cell
from backslide.core.errors import UsageError
from backslide.core.jsontext import first_of, value_at
from backslide.core.names import field_name

QUESTIONS = (
    ("question", "input", "inputs", "user_input", "prompt", "instruction", "problem"),
    ("text", "message", "user_message", "utterance", "sentence", "user"),
)
"""Names for the query. The second kind counts only where there is none of the first."""
ANSWERS = ("answer", "truth", "ground_truth", "reference", "target", "gold", "completion")
"""Names that may mean the right answer, though other things go by them too."""
OUTPUTS = ("actual_output", "response")
"""Other names for the output."""

_OTHER_FIELDS = {
    "messages": ("conversations", "conversation"),
    "context": ("contexts", "retrieved_contexts", "retrieval_context"),
    "output": OUTPUTS,
}
_ENVELOPES = ("item", "row", "inputs", "input", "vars", "outputs")
_LISTS = ("rows", "data", "examples", "goldens", "records", "samples", "test", "train")
_RIGHT_ANSWER = re.compile(
    r"(expected|ideal)(calls|(output|answer|response|completion)s?)?"
    r"|(reference|correct|gold|outputs?)(answer|output)s?"
)
"""Names that can only mean the right answer, without their underscores."""
_ANSWER_KEYS = (*ANSWERS, "output", "response", "content", "text")


def list_key(file: Mapping[str, Any]) -> str:
    """The key under which a file lists its cases, if it does."""
    keys = [key for key in _LISTS if _are_records(file.get(key)) and "query" not in file]
    return "cases" if "cases" in file else keys[0] if len(keys) == 1 else ""


def _are_records(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(v, dict) for v in value)


def rows_of(table: dict[str, Any]) -> list[Any] | None:
    """The rows of a table that pandas wrote as JSON, if this is one."""
    if isinstance(table.get("columns"), list) and isinstance(table.get("data"), list):
        return [dict(zip(map(str, table["columns"]), row, strict=False)) for row in table["data"]]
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
        scope.remarks.used.add(field_name(first))
    return found


def opened(record: dict[str, Any]) -> dict[str, Any]:
    """A record without the envelope that an evaluation tool puts around its fields."""
    for key in (key for key in _ENVELOPES if key in record and "query" not in record):
        if isinstance(inner := _exported(record[key]), dict):
            if key == "outputs" and len(inner) == 1:
                inner = {"expected": next(iter(inner.values()))}
            record = {**{k: v for k, v in record.items() if k != key}, **inner}
        else:
            record = {**record, key: inner}
    return record


def _exported(value: Any) -> Any:
    """Unwrap a cell that an export wrote as JSON, as some do even for plain text."""
    is_json = isinstance(value, TableCell) and isinstance(value.parsed, str | dict)
    return value.parsed if is_json else value


def right_answer(record: Mapping[str, Any], *, as_json: bool) -> tuple[str, Any] | None:
    """The field that holds a record's right answer, at any depth, and that answer.

    Unless the reply is wanted `as_json`, `{"answer": "brass"}` stands for "brass".
    """
    for name, written in record.items():
        value, bare = _exported(written), re.sub(r"[\W_]", "", name).lower()
        holder = value if isinstance(value, dict) and not as_json else {}
        is_wrapper = bare.endswith("outputs") or len(holder.keys() - {"role"}) == 1
        inner = first_of(holder, *_ANSWER_KEYS) if is_wrapper else None
        if inner is not None and (bare == "outputs" or _RIGHT_ANSWER.fullmatch(bare)):
            return name, inner
        if _RIGHT_ANSWER.fullmatch(bare) and value is not None and str(value).strip():
            return name, value
        if isinstance(value, dict) and (found := right_answer(value, as_json=as_json)):
            return name, found[1]
    return None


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
