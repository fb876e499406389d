"""Case files: JSON Lines, JSON, YAML, CSV, and the `expected.json` of a docs fixture."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backslide.checks.registry import all_checks
from backslide.core.errors import UsageError
from backslide.core.files import JSON_LINES, Data, parse_data, read_text
from backslide.core.jsontext import JsonError, parse_json
from backslide.core.limits import MAX_LINE_CHARS
from backslide.core.types import Case
from backslide.drafting.fixtures import (
    EXPECTED,
    is_expectations,
    outside_fixtures,
    refuse_half_made,
)
from backslide.suite.records import FIELDS, Scope, case_from, near_miss
from backslide.suite.sections.feature import FeatureSettings
from backslide.suite.settings import SUITE_NAMES
from backslide.suite.table import read_table
from backslide.suite.validation import validating

_TABLES, _DOCUMENTS = (".csv", ".tsv"), (".json", ".yaml", ".yml")
_ENDINGS = JSON_LINES + _TABLES + _DOCUMENTS
_STRUCTURED = ("messages", "context", "tools", "tool_results", "tool_calls", "expect")
_LIKE_A_LIST = re.compile(r"""\[(?:\s*['"“‘].+['"”’][\s,]*|(?=.*\w, \w)[^\[\]]+)\]""")


class CaseFileSettings(FeatureSettings):
    """A JSON or YAML case file that sets its own prompts, tools or checks."""

    cases: list[Any]


class FixtureSettings(FeatureSettings):
    """Marks a docs fixture, which sets no prompts or tools of its own."""


@dataclass(frozen=True, slots=True)
class CaseFile:
    """A file's own settings. Its cases are read once what they inherit is known."""

    data: Data
    settings: FeatureSettings

    def cases(self, scope: Scope) -> Iterator[Case]:
        name, text = self.data.name, self.data.text
        if name.lower().endswith(JSON_LINES):
            for line, record in enumerate(text.split("\n"), 1):
                if record.strip():
                    yield case_from_line(record, name, line, scope)
        elif name.lower().endswith(_TABLES) and text.strip():
            for line, row in read_table(text, name, {*FIELDS, *scope.placed, *all_checks()}):
                data = Data(name, _record(row, f"{name}:{line}", scope), line=line)
                yield case_from(data.value, data, (), scope, line)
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


def parse_case_file(text: str, name: str) -> CaseFile:
    if not name.lower().endswith(_ENDINGS):
        raise UsageError(f"{name}: a case file ends in .jsonl, .json, .yaml or .csv")
    if not name.lower().endswith(_DOCUMENTS):
        return CaseFile(Data(name, None, text), FeatureSettings())
    data = parse_data(text, name)
    if is_expectations(data):
        return CaseFile(data, FixtureSettings())
    if isinstance(data.value, dict) and ("query" in data.value or "output" in data.value):
        data = Data(name, [data.value], text)
    if isinstance(data.value, list | None):
        return CaseFile(data, FeatureSettings())
    with validating(data):
        return CaseFile(data, CaseFileSettings.model_validate(data.value))


def read_case_file(root: Path, name: str) -> CaseFile:
    file = parse_case_file(read_text(root / name, name), name)
    beside_source = (root / name).name == EXPECTED and (root / name).with_name("source").is_dir()
    if beside_source and not isinstance(file.data.value, dict):
        raise file.data.error((), 'a fixture expects an object, such as {"doc_class": "guide"}')
    return file


def case_from_line(text: str, name: str, line: int, scope: Scope) -> Case:
    """The case on one line of a JSON Lines file."""
    if len(text) > MAX_LINE_CHARS:
        raise UsageError(f"{name}:{line}: a line may hold {MAX_LINE_CHARS:,} characters at most")
    try:
        data = Data(name, parse_json(text), line=line)
    except JsonError as error:
        raise UsageError(f"{name}:{line}: invalid JSON: {error}") from None
    return case_from(data.value, data, (), scope, line)


def find_case_files(root: Path, patterns: Iterable[str], *, required: bool = True) -> list[str]:
    """The files that these files, folders and globs name, relative to `root`, each once."""
    found: list[Path] = []
    for pattern in patterns:
        if (root / pattern).is_file():
            found.append(root / pattern)
            continue
        search = f"{glob.escape(pattern)}/**" if (root / pattern).is_dir() else pattern
        matches = sorted(glob.glob(search, root_dir=root, recursive=True))  # noqa: PTH207
        paths = [root / match for match in matches if match.lower().endswith(_ENDINGS)]
        paths += [
            root / match / EXPECTED for match in matches if (root / match / "source").is_dir()
        ]
        paths = [path for path in paths if path.is_file() and path.name not in SUITE_NAMES]
        paths = outside_fixtures(paths)
        if (root / pattern).is_dir():
            shelves = {path.parent.parent for path in paths if path.name == EXPECTED}
            for shelf in sorted(s for s in shelves if s.is_relative_to(root / pattern)):
                refuse_half_made(shelf, relative_name(shelf, root))
        if required and not paths:
            raise UsageError(
                f"{pattern}: no case file (.jsonl, .json, .yaml or .csv) or docs fixture is there"
            )
        found += paths
    return list(dict.fromkeys(relative_name(path, root) for path in found))


def relative_name(path: Path, root: Path) -> str:
    """A path as a suite in `root` would write it; whole, if it lies elsewhere."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
    return (whole.relative_to(root) if whole.is_relative_to(root) else whole).as_posix()


def _record(row: dict[str, str], where: str, scope: Scope) -> dict[str, Any]:
    """A CSV row as the record that it stands for. A column named after a check sets that check."""
    record: dict[str, Any] = {}
    expect: dict[str, Any] = {}
    for column, cell in row.items():
        if column in all_checks():
            if cell.strip():
                expect[column] = _setting(column, cell.strip(), where)
            if column in scope.placed:
                record[column] = cell
        elif column in FIELDS:
            # An empty output is a reply, but not in a row that asks nothing, such as a total.
            if cell.strip() or (column == "output" and row.get("query", "?").strip()):
                record[column] = _structure(cell) if column in _STRUCTURED else cell
        elif column not in scope.placed and (likely := near_miss(column, {*FIELDS, *all_checks()})):
            raise UsageError(f'{where}: unknown column "{column}". Did you mean "{likely}"?')
        else:
            record[column] = cell
    if expect and isinstance(record.setdefault("expect", {}), dict):
        record["expect"].update(expect)
    return record


def _setting(check: str, cell: str, where: str) -> Any:
    if cell.lower() in ("true", "false") and check != "equals":
        return cell.lower() == "true"
    setting = _structure(cell)
    if isinstance(setting, str) and check != "equals" and _LIKE_A_LIST.fullmatch(cell):
        raise UsageError(f'{where}: {check}: a list in a cell is written as JSON: ["a", "b"]')
    return setting


def _structure(cell: str) -> Any:
    if cell.lstrip().startswith(("[", "{")):
        with suppress(JsonError):
            return parse_json(cell)
    return cell
