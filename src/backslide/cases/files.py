"""Case files: JSON Lines, JSON, YAML, tables, and the case files of fixtures."""

from __future__ import annotations

import glob
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from backslide.cases.columns import are_records, known_columns, record_of, with_closed_cells
from backslide.cases.expect import Scope
from backslide.cases.fields import FIELDS, CaseSource, is_inline
from backslide.cases.records import case_from
from backslide.cases.table import WORKBOOKS, read_table, read_workbook
from backslide.checks.registry import all_checks
from backslide.core.errors import UsageError, missing_extra
from backslide.core.files import (
    DOCUMENTS,
    JSON_LINES,
    Data,
    decode,
    fetched,
    json_lines,
    parse_data,
    reading,
)
from backslide.core.jsontext import JsonError, parse_json
from backslide.core.names import SUITE_NAMES, near_miss
from backslide.core.plugins import provided
from backslide.core.types import Case
from backslide.core.validation import validating
from backslide.prompts.settings import FeatureSettings

_TABLES, _PARQUET = (".csv", ".tsv"), ".parquet"
_ENDINGS = (*JSON_LINES, *_TABLES, *DOCUMENTS, *WORKBOOKS, _PARQUET)
_KINDS = ".jsonl, .json, .yaml, .csv, .xlsx or .parquet"
_LISTS = ("rows", "data", "examples", "goldens", "records", "samples", "test", "train")
_OF_ONE_CASE = ("query", "output", "messages")
_OF_THE_SUITE = re.compile(
    r"prompt|instruction|model|param|temperature|judge|gate|check|assert|default|severity|drift"
)


@dataclass(frozen=True, slots=True)
class CaseFile:
    """A file's own settings. Its cases are read once what they inherit is known."""

    data: Data
    settings: FeatureSettings = field(default_factory=FeatureSettings)
    records: Sequence[Data] = ()
    """The cases of a JSON, YAML or Parquet file."""
    written: Mapping[int, Any] = field(default_factory=dict)
    """By row, the records that differ from what a Parquet file holds, as it holds them."""
    workbook: bytes = b""
    source: CaseSource | None = None
    unused: Sequence[str] = ()
    """The keys that another tool wrote beside the cases."""

    def cases(self, scope: Scope) -> Iterator[Case]:
        name, text = self.data.name, self.data.text
        if self.source:
            scope = replace(scope, columns=self.source.columns)
            scope = scope.under(Data(name, self.source.checks, line=0))
        if self.unused:
            scope.say(f"{name}: these keys are not used: {', '.join(self.unused)}.")
        rows: Iterable[Data] = ()
        if self.workbook:
            sheet = self.source.sheet if self.source else ""
            rows = read_workbook(self.workbook, name, known_columns(scope), sheet)
        elif name.lower().endswith(_TABLES) and text.strip():
            rows = read_table(text, name, known_columns(scope))
        elif name.lower().endswith(JSON_LINES):
            yield from (case_from(line, scope) for line in json_lines(text, name))
        for record in (record_of(row, scope) for row in rows):
            yield _case(record, scope, with_closed_cells(record.value))
        for number, record in enumerate(self.records, 1):
            try:
                yield _case(record, scope, self.written.get(number))
            except UsageError as error:
                has_line = record.steps and text
                raise error if has_line else UsageError(f"{error} (row {number})") from None


def _case(record: Data, scope: Scope, written: Any) -> Case:
    """A derived id comes from the record as it was `written`, since users have such ids stored."""
    case = case_from(record, scope)
    if written and not case.named:
        with suppress(UsageError):
            quiet = replace(scope, as_written=True, notes={}, used=set())
            return replace(case, id=case_from(record.at((), written), quiet).id)
    return case


def parse_case_file(content: bytes, name: str, source: CaseSource | None = None) -> CaseFile:
    ending, data = name.lower(), Data(name, None, line=0)
    if source and not source.file:  # This is the suite file, which lists cases among its sources.
        data = parse_data(decode(content, name), name)
        listed = data.at(["cases"], data.value["cases"]).items
        return CaseFile(data, records=[one for one in listed if is_inline(one.value)])
    if not ending.endswith(_ENDINGS):
        raise UsageError(f"{name}: a case file ends in {_KINDS}")
    if ending.endswith(WORKBOOKS):
        return CaseFile(data, workbook=fetched(content, name), source=source)
    if ending.endswith(_PARQUET):
        rows = _parquet_rows(fetched(content, name), name)
        records = [data.at((), row) for row, _ in rows]
        written = {number: raw for number, (row, raw) in enumerate(rows, 1) if raw != row}
        return CaseFile(data, records=records, written=written, source=source)
    if ending.endswith(DOCUMENTS):
        return replace(_from_document(_document(decode(content, name), name)), source=source)
    return CaseFile(Data(name, None, decode(content, name)), source=source)


def _from_document(data: Data) -> CaseFile:
    """A JSON or YAML file: a fixture, a list, settings with a list, a table, or one case."""
    if kind := next((kind for kind in provided("fixture") if kind.owns(data)), None):
        return CaseFile(data, kind())
    if not data.value or isinstance(data.value, list):
        return CaseFile(data, records=data.items)
    value = data.value if isinstance(data.value, dict) else {}
    lists = [key for key in _LISTS if are_records(value.get(key)) and "query" not in value]
    key = "cases" if "cases" in value else lists[0] if len(lists) == 1 else ""
    try:
        rows = None if key else _pandas_rows(value)
    except (TypeError, ValueError) as error:
        raise data.error((), f"this cannot be read as a table: {error}") from None
    if rows or (not key and value.keys() & _OF_ONE_CASE):
        return CaseFile(data, records=[data.at((), row) for row in rows or [value]])
    if not isinstance(value.get(key), list):
        raise data.error(["cases"], 'a case file is a list of cases, or has one under "cases"')
    unused = [name for name in value if name != key and _is_another_tools(name, key)]
    with validating(data):
        own = FeatureSettings.model_validate({k: value[k] for k in value.keys() - {key, *unused}})
    return CaseFile(data, own, data.at([key], value[key]).items, unused=unused)


def _pandas_rows(table: dict[str, Any]) -> list[Any] | None:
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
    is_one_case = are_records(table.get("messages"))
    if is_one_case or not all(isinstance(column, list) for column in columns):
        return None
    if len(set(map(len, columns))) > 1:
        sizes = ", ".join(f"{name} has {len(column)}" for name, column in table.items())
        raise ValueError(f"its columns differ in length: {sizes}")
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]


def _is_another_tools(name: str, list_key: str) -> bool:
    """Whether a key can be ignored as another tool's. Anything like one of ours cannot."""
    ours = {*FeatureSettings.model_fields, *FIELDS, *all_checks()} - {"id"}
    if list_key != "cases":
        ours.discard("schema")  # Pandas describes its columns so.
    return not (name in ours or near_miss(name, ours) or _OF_THE_SUITE.search(name.lower()))


def _document(text: str, name: str) -> Data:
    """Parse a file. A `.json` file may hold JSON Lines, as Hugging Face writes it."""
    try:
        return parse_data(text, name)
    except UsageError:
        with suppress(JsonError):
            lines = [parse_json(line) for line in text.split("\n") if line.strip()]
            if name.lower().endswith(".json") and all(isinstance(one, dict) for one in lines):
                return Data(name, lines, line=0)
        raise


def _parquet_rows(content: bytes, name: str) -> list[tuple[Any, Any]]:
    """Each row as it is meant, and as it is held."""
    try:
        from pyarrow import ArrowException, BufferReader, parquet
    except ImportError:
        raise missing_extra(name, "parquet") from None
    try:
        table = parquet.read_table(BufferReader(content), use_threads=False)
    except (ArrowException, OSError) as error:
        raise UsageError(f"{name}: this Parquet file cannot be read: {error}") from None
    both = [(_as_meant(row, table.schema), row) for row in table.to_pylist()]
    both = json.loads(json.dumps(both, default=str), parse_constant=lambda _: None)
    for row, _ in both:
        if isinstance(expect := row.get("expect"), dict):  # It has the keys of every row's.
            row["expect"] = {name: value for name, value in expect.items() if value is not None}
    return [(row, raw) for row, raw in both if any(value is not None for value in row.values())]


def _as_meant(value: Any, kind: Any) -> Any:
    """A value of this Arrow type, with bytes as text and each float in its shortest form."""
    match value:
        case dict():
            return {key: _as_meant(one, kind.field(key).type) for key, one in value.items()}
        case list() if hasattr(kind, "item_type"):  # A map comes as a list of pairs.
            return [[key, _as_meant(one, kind.item_type)] for key, one in value]
        case list():
            return [_as_meant(one, kind.value_type) for one in value]
        case float():
            return float(str(kind.to_pandas_dtype()(value)))  # A float32 0.1 is not 0.1000000015.
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def read_case_file(root: Path, name: str, source: CaseSource | None = None) -> CaseFile:
    with reading(name):
        file = parse_case_file((root / name).read_bytes(), name, source)
    is_fixture = any(kind.lies_at(root / name) for kind in provided("fixture"))
    if is_fixture and not isinstance(file.data.value, dict):
        raise file.data.error((), 'a fixture expects an object, such as {"doc_class": "guide"}')
    return file


def is_case_file(name: str) -> bool:
    """Whether a file may hold cases. Suite files and Excel's `~$` lock files do not."""
    base = name.rpartition("/")[2]
    return base.lower().endswith(_ENDINGS) and base not in SUITE_NAMES and not base.startswith("~$")


def find_case_files(root: Path, patterns: Iterable[str], *, required: bool = True) -> list[str]:
    """The files that these files, folders and globs name, relative to `root`, each once."""
    found: list[Path] = []
    for pattern in patterns:
        if (root / pattern).is_file():
            found.append(root / pattern)
            continue
        search = f"{glob.escape(pattern)}/**" if (root / pattern).is_dir() else pattern
        matches = sorted(glob.glob(search, root_dir=root, recursive=True))  # noqa: PTH207
        paths = [root / match for match in matches if is_case_file(match)]
        paths = [path for path in paths if path.is_file()]
        for kind in provided("fixture"):
            own = (root / match / kind.file for match in matches)
            paths = kind.outside([*paths, *(p for p in own if p.is_file() and kind.lies_at(p))])
            parents = {path.parent.parent for path in paths if path.name == kind.file}
            for parent in sorted(p for p in parents if p.is_relative_to(root / pattern)):
                kind.refuse_half_made(parent, relative_name(parent, root))
        if required and not paths:
            others = "".join(f" or {kind.noun}" for kind in provided("fixture"))
            raise UsageError(f"{pattern}: no case file ({_KINDS}){others} is there")
        found += paths
    return list(dict.fromkeys(relative_name(path, root) for path in found))


def relative_name(path: Path, root: Path) -> str:
    """A path as a suite in `root` would write it; whole, if it lies elsewhere."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
    return (whole.relative_to(root) if whole.is_relative_to(root) else whole).as_posix()
