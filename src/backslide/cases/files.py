"""Case files: JSON Lines, JSON, YAML, tables, and the case files of fixtures."""

from __future__ import annotations

import glob
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from backslide.cases.columns import known_columns, record_of
from backslide.cases.datasets import rows_of
from backslide.cases.records import case_from
from backslide.cases.scope import Scope
from backslide.cases.source import CaseSource
from backslide.cases.table import WORKBOOKS, read_table, read_workbook
from backslide.core.errors import UsageError, missing_extra
from backslide.core.files import (
    DOCUMENTS,
    JSON_LINES,
    Data,
    decode,
    json_lines,
    parse_data,
    reading,
)
from backslide.core.jsontext import JsonError, parse_json
from backslide.core.names import SUITE_NAMES
from backslide.core.plugins import provided
from backslide.core.types import Case
from backslide.core.validation import validating
from backslide.prompts.settings import FeatureSettings

_TABLES, _PARQUET = (".csv", ".tsv"), ".parquet"
_ENDINGS = (*JSON_LINES, *_TABLES, *DOCUMENTS, *WORKBOOKS, _PARQUET)
_KINDS = ".jsonl, .json, .yaml, .csv, .xlsx or .parquet"


class CaseFileSettings(FeatureSettings):
    """A JSON or YAML case file that sets its own prompts, tools or checks."""

    cases: list[Any]


@dataclass(frozen=True, slots=True)
class CaseFile:
    """A file's own settings. Its cases are read once what they inherit is known."""

    data: Data
    settings: FeatureSettings
    workbook: bytes = b""
    rows: Sequence[Any] | None = None
    """Of a table whose layout has no lines to name."""
    source: CaseSource | None = None

    def cases(self, scope: Scope) -> Iterator[Case]:
        name, text = self.data.name, self.data.text
        if self.source:
            scope = replace(scope, columns=self.source.columns)
            scope = scope.under(self.source.checks, Data(name, self.source.checks, line=0), ())
        if name.lower().endswith(JSON_LINES):
            for data in json_lines(text, name):
                yield case_from(data.value, data, (), scope, data.line)
        elif self.workbook or (name.lower().endswith(_TABLES) and text.strip()):
            yield from self._table_cases(scope)
        elif self.rows is not None:
            for number, row in enumerate(self.rows, 1):
                try:
                    yield case_from(row, Data(name, row, line=0), (), scope)
                except UsageError as error:
                    raise UsageError(f"{error} (row {number})") from None
        else:
            value: Any = self.data.value or []
            at: list[str | int] = ["cases"] if isinstance(value, dict) else []
            for index, record in enumerate(value["cases"] if at else value):
                steps = [*at, index]
                # Lines of JSON take a slow second parse, so only errors pay for them.
                line = 0 if name.lower().endswith(".json") else self.data.line_of(steps)
                yield case_from(record, self.data, steps, scope, line)

    def where(self, index: int) -> str:
        """`file:line` of the case at this index of a JSON or YAML file."""
        return self.data.where(["cases", index] if isinstance(self.data.value, dict) else [index])

    def _table_cases(self, scope: Scope) -> Iterator[Case]:
        name, known = self.data.name, known_columns(scope)
        if self.workbook:
            rows = read_workbook(
                self.workbook, name, known, self.source.sheet if self.source else ""
            )
        else:
            rows = read_table(self.data.text, name, known)
        for line, row in rows:
            data = Data(name, record_of(row, name, line, scope), line=line)
            yield case_from(data.value, data, (), scope, line)


def parse_case_file(content: bytes, name: str) -> CaseFile:
    ending = name.lower()
    if not ending.endswith(_ENDINGS):
        raise UsageError(f"{name}: a case file ends in {_KINDS}")
    if ending.endswith(WORKBOOKS):
        return CaseFile(Data(name, None), FeatureSettings(), workbook=content)
    if ending.endswith(_PARQUET):
        return CaseFile(Data(name, None), FeatureSettings(), rows=_parquet_rows(content, name))
    text = decode(content, name)
    if not ending.endswith(DOCUMENTS):
        return CaseFile(Data(name, None, text), FeatureSettings())
    data = _document(text, name)
    for kind in provided("fixture"):
        if kind.owns(data):
            return CaseFile(data, kind())
    try:
        if (rows := rows_of(data.value)) is not None:
            return CaseFile(data, FeatureSettings(), rows=rows)
    except (TypeError, ValueError) as error:
        raise data.error((), f"this is no table: {error}") from None
    one_case = isinstance(data.value, dict) and data.value.keys() & {"query", "output", "messages"}
    if one_case:
        data = Data(name, [data.value], text)
    if isinstance(data.value, list | None):
        return CaseFile(data, FeatureSettings())
    with validating(data):
        return CaseFile(data, CaseFileSettings.model_validate(data.value))


def _document(text: str, name: str) -> Data:
    """Hugging Face writes JSON Lines into a `.json` file."""
    try:
        return parse_data(text, name)
    except UsageError:
        with suppress(JsonError):
            lines = [parse_json(line) for line in text.split("\n") if line.strip()]
            if name.lower().endswith(".json") and all(isinstance(one, dict) for one in lines):
                return Data(name, {"rows": lines})
        raise


def _parquet_rows(content: bytes, name: str) -> list[Any]:
    try:
        from pyarrow import ArrowException, BufferReader, parquet
    except ImportError:
        raise missing_extra(name, "parquet") from None
    try:
        rows = parquet.read_table(BufferReader(content), use_threads=False).to_pylist()
    except (ArrowException, OSError) as error:
        raise UsageError(f"{name}: this Parquet file cannot be read: {error}") from None
    return list(json.loads(json.dumps(rows, default=str), parse_constant=lambda _: None))


def read_case_file(root: Path, name: str) -> CaseFile:
    with reading(name):
        file = parse_case_file((root / name).read_bytes(), name)
    is_fixture = any(kind.lies_at(root / name) for kind in provided("fixture"))
    if is_fixture and not isinstance(file.data.value, dict):
        raise file.data.error((), 'a fixture expects an object, such as {"doc_class": "guide"}')
    return file


def is_case_file(name: str) -> bool:
    """Excel keeps a lock file beside a workbook that is open."""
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
