"""The admission record: a committed file of entries, which CI consults without calling a model."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from backslide.cases.files import relative_name
from backslide.core.files import read_data, write_text
from backslide.core.validation import refuse_newer, validating
from backslide.drafting.policy import VERSION
from backslide.drafting.results import Admission, Decision

RECORD_NAME = "admissions.json"


@dataclass(frozen=True, slots=True)
class _RecordFile:
    version: int
    admissions: tuple[Admission, ...]


class Record:
    """One entry for each class and model. A file that is not there yet holds none."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, relative_name(path, Path.cwd())
        self.entries: dict[tuple[str, str], Admission] = {}
        if path.exists():
            data = read_data(path, self.name)
            refuse_newer(data, VERSION)
            with validating(data):
                file = TypeAdapter(_RecordFile).validate_python(data.value)
            self.entries = {(entry.doc_class, entry.model): entry for entry in file.admissions}

    def with_first_policy(self, cell: Admission) -> Admission:
        """Carries over the hash of the policy under which this cell's scores were first seen.

        That exposes a policy that was edited to fit the scores. It starts anew when the model, the
        prompt or the fixtures change.
        """
        old = self.entries.get((cell.doc_class, cell.model))
        if old is None or not old.fixtures:
            return cell
        same = _what_was_scored(old) == _what_was_scored(cell)
        return replace(cell, first_policy_hash=old.first_policy_hash if same else old.policy_hash)

    def save(self, cells: Iterable[Admission]) -> None:
        """Adds the cells to the file. An incomplete one does not replace an earlier entry."""
        for cell in cells:
            key = cell.doc_class, cell.model
            if cell.decision is not Decision.INCOMPLETE or key not in self.entries:
                self.entries[key] = cell
        file = _RecordFile(VERSION, tuple(self.entries[key] for key in sorted(self.entries)))
        # A field to a line, so that a reviewer's diff shows what changed.
        write_text(self.path, json.dumps(asdict(file), indent=2, ensure_ascii=False) + "\n")


def _what_was_scored(entry: Admission) -> tuple[object, ...]:
    return entry.answered, entry.params, entry.prompt_hash, entry.fixtures_hash
