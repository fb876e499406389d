"""The scores that people gave, from a CSV or JSON Lines file."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from backslide.cases.table import read_table
from backslide.core.errors import UsageError
from backslide.core.files import JSON_LINES, json_lines, read_text
from backslide.core.names import field_name

_SCORES = ("score", "pass", "label", "verdict")
_COLUMNS = ("id", "case", "rubric", "criterion", *_SCORES, "reply_hash")
_PASSES = dict.fromkeys(("pass", "passed", "yes", "true"), 1.0)
_PASSES |= dict.fromkeys(("fail", "failed", "no", "false"), 0.0)


@dataclass(frozen=True, slots=True)
class GivenScore:
    """One score. `rubric` defaults to the case's only one, and `reply_hash` to today's reply."""

    case: str
    score: float
    rubric: str
    reply_hash: str
    where: str
    pass_fail: bool = False
    """It is a label, 1 for a pass, and `rubric` is a criterion."""


def read_scores(path: Path, name: str) -> list[GivenScore]:
    """The rows that hold a score. A row whose score is blank has not been scored yet."""
    text, scores = read_text(path, name), []
    is_lines = name.lower().endswith(JSON_LINES)
    for data in json_lines(text, name) if is_lines else read_table(text, name, _COLUMNS, "score"):
        given = data.value if isinstance(data.value, dict) else {}
        row, where = {field_name(key): value for key, value in given.items()}, data.where()
        cells = {key: "" if row.get(key) is None else str(row[key]).strip() for key in _COLUMNS}
        column = next((key for key in _SCORES if key in row), None)
        if column is None or not (case := cells["id"] or cells["case"]):
            raise UsageError(f'{where}: a row needs an "id" and a "score"')
        if not (written := cells[column]):
            continue
        is_word = written.lower() in _PASSES
        try:
            score = _PASSES[written.lower()] if is_word else float(written.replace(",", "."))
        except ValueError:
            problem = f'the score "{written}" is not a number, pass or fail'
            raise UsageError(f"{where}: {problem}") from None
        about, mark = cells["rubric"] or cells["criterion"], cells["reply_hash"].lower()
        scores.append(GivenScore(case, score, about, mark, where, is_word or column == "pass"))
    return scores
