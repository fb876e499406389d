"""How well the checks agree with public labelled data: `python benchmarks/accuracy.py FOLDER`.

FOLDER holds refusal.jsonl, fabrication.jsonl, instruction.jsonl and leakage.jsonl. Each row is a
recorded exchange, whose `meta.fails` says whether its check should fail and `meta.spans` where.
An agent-turns.jsonl.gz there holds good replies, on which the default checks should not gate.
Every file goes through `backslide check`, as a user's would.
"""

from __future__ import annotations

import argparse
import gzip
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backslide.core.hashes import digest
from backslide.core.jsontext import parse_json
from backslide.stats.intervals import wilson

CHECKS = {
    "fabrication": "grounded",
    "refusal": "refusal",
    "leakage": "no_leaks",
    "instruction": None,  # Each row names its own.
}
PARTS = ("all", "tuning", "held-out")


class NotMeasured(Exception):
    """A file whose rows were not all checked, so that any figure would mislead."""


@dataclass(frozen=True)
class Row:
    """A labelled exchange, and what one rule made of it."""

    record: dict[str, Any]
    failed: bool
    spans: list[tuple[int, int]]
    reasons: tuple[str, ...] = ()

    @property
    def should_fail(self) -> bool:
        return bool(self.record["meta"]["fails"])

    @property
    def part(self) -> str:
        """Replies to one input fall in one part, so that tuning sees none of the other's inputs."""
        given = digest(self.record.get("query"), self.record.get("context"))
        return PARTS[1 + int(given, 16) % 2]

    @property
    def right(self) -> bool:
        """Where the label has spans, a failure counts only with a finding inside one."""
        if not (self.should_fail and (labelled := self.record["meta"].get("spans"))):
            return self.failed == self.should_fail
        return any(a < end and start < b for a, b in self.spans for start, end, *_ in labelled)


def check_result(path: Path) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        if path.suffix == ".gz":
            (unpacked := Path(folder, path.stem)).write_bytes(gzip.decompress(path.read_bytes()))
            path = unpacked
        command = [sys.executable, "-m", "backslide", "check", str(path), "--json", str(result)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if not result.exists():
            raise NotMeasured((done.stdout + done.stderr).strip())
        return parse_json(result.read_text("utf-8"))


def measure_good_turns(path: Path) -> None:
    cases = check_result(path)["cases"]
    failed = [{c["severity"] for c in case["checks"] if c["status"] == "fail"} for case in cases]
    show("agent turns", "gated", "all", share([bool(f & {"high", "critical"}) for f in failed]), "")
    show("agent turns", "any finding", "all", share(list(map(bool, failed))), "")


def checked(path: Path, records: list[dict[str, Any]], name: str | None) -> Iterator[Row]:
    cases = check_result(path)["cases"]
    for record, case in zip(records, cases, strict=True):
        results = [c for c in case["checks"] if c["name"] in ([name] if name else record["expect"])]
        if not results or any(result["status"] == "error" for result in results):
            raise NotMeasured(f"no check decided {case['id']}: {results}")
        findings = [finding for result in results for finding in result["findings"]]
        spans = [(f["start"], f["end"]) for f in findings if f["start"] is not None]
        yield Row(record, bool(findings), spans, tuple(f["message"] for f in findings))


def simple_rule(records: list[dict[str, Any]]) -> Iterator[Row]:
    """The verdicts of the baseline that comes with the data, where one does."""
    for record in records:
        if (spans := record["meta"].get("baseline_spans")) is not None:
            yield Row(record, bool(spans), [(start, end) for start, end, *_ in spans])
        elif (failed := record["meta"].get("baseline_fails")) is not None:
            yield Row(record, failed, [])


def share(outcomes: list[bool]) -> str:
    if not outcomes:
        return "no rows"
    hits, total = sum(outcomes), len(outcomes)
    low, high = wilson(hits, total)
    return f"{hits / total:.1%} ({hits}/{total}; {low:.1%}-{high:.1%})"


def false_alarms(rows: list[Row]) -> str:
    return share([row.failed for row in rows if not row.should_fail])


def recall(rows: list[Row]) -> str:
    return share([row.right for row in rows if row.should_fail])


def agreement(rows: list[Row]) -> str:
    return share([row.right for row in rows])


def f1(rows: list[Row]) -> str:
    hits = sum(row.failed and row.should_fail for row in rows)
    total = sum(row.failed + row.should_fail for row in rows)
    return f"{2 * hits / total:.3f}" if total else "no rows"


MEASURES: dict[str, dict[str, Callable[[list[Row]], str]]] = {
    "fabrication": {"false alarms": false_alarms, "recall": recall},
    "refusal": {"F1": f1, "false alarms": false_alarms, "recall": recall},
    "leakage": {"false alarms": false_alarms, "recall": recall},
    "instruction": {"agreement": agreement},
}


def measure(path: Path, show_errors: bool) -> None:
    lines = path.read_text("utf-8-sig").split("\n")
    records = [parse_json(line) for line in lines if line.strip()]
    ours, simple = list(checked(path, records, CHECKS[path.stem])), list(simple_rule(records))
    for name, score in MEASURES[path.stem].items():
        for part in PARTS:
            sides = ([row for row in rows if part in ("all", row.part)] for rows in (ours, simple))
            show(path.stem, name, part, *(score(rows) if rows else "" for rows in sides))
    for row in ours:
        if show_errors and row.part == "tuning" and not row.right:
            kind = "missed" if row.should_fail else "false alarm"
            print(f"  {kind}: {row.record.get('id')}: {'; '.join(row.reasons)}")


def show(data: str, name: str, part: str, ours: str, simple: str) -> None:
    print(f"{data:12} {name:13} {part:9} {ours:32} {simple}".rstrip())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=CHECKS, help="measure one file")
    parser.add_argument("--errors", action="store_true", help="list the tuning part's wrong rows")
    arguments = parser.parse_args()
    names = [arguments.only] if arguments.only else CHECKS
    paths = [arguments.folder.resolve() / f"{name}.jsonl" for name in names]
    if not any(path.exists() for path in paths):
        parser.error(f"{arguments.folder} has none of {', '.join(path.name for path in paths)}")
    show("data", "measure", "rows", "backslide (95% interval)", "simple rule")
    status = 0
    for path in paths:
        try:
            measure(path, arguments.errors)
        except (NotMeasured, FileNotFoundError) as error:
            print(f"{path.stem:12} not measured: {error}")
            status = 1
    turns = arguments.folder.resolve() / "agent-turns.jsonl.gz"
    if turns.exists() and not arguments.only:
        measure_good_turns(turns)
    return status


if __name__ == "__main__":
    sys.exit(main())
