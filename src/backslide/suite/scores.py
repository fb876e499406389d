"""The scores that people gave, from a CSV or JSON Lines file."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.files import JSON_LINES, read_text
from backslide.core.jsontext import JsonError, parse_json
from backslide.suite.names import field_name
from backslide.suite.table import read_table

_COLUMNS = ("id", "case", "rubric", "score", "reply_hash")


@dataclass(frozen=True, slots=True)
class GivenScore:
    """With no `rubric` it is for the case's only one; with no `reply_hash`, for today's reply."""

    case: str
    score: float
    rubric: str
    reply_hash: str
    where: str


def read_scores(path: Path, name: str) -> list[GivenScore]:
    """The rows that hold a score. A row whose score is blank has not been scored yet."""
    scores = []
    for line, row in _rows(read_text(path, name), name):
        cells = {key: "" if row.get(key) is None else str(row[key]).strip() for key in _COLUMNS}
        if "score" not in row or not (case := cells["id"] or cells["case"]):
            raise UsageError(f'{name}:{line}: a row needs an "id" and a "score"')
        if not cells["score"]:
            continue
        try:
            score = float(cells["score"].replace(",", "."))
        except ValueError:
            raise UsageError(f'{name}:{line}: the score "{cells["score"]}" is no number') from None
        where = f"{name}:{line}"
        scores.append(GivenScore(case, score, cells["rubric"], cells["reply_hash"].lower(), where))
    return scores


def _rows(text: str, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    if not name.lower().endswith(JSON_LINES):
        yield from read_table(text, name, _COLUMNS, "score")
        return
    for line, record in enumerate(text.split("\n"), 1):
        try:
            if record.strip():
                row = parse_json(record)
                yield (
                    line,
                    {field_name(k): v for k, v in row.items()} if isinstance(row, dict) else {},
                )
        except JsonError as error:
            raise UsageError(f"{name}:{line}: invalid JSON: {error}") from None
