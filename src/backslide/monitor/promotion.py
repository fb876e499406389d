"""Turns a flagged exchange into a case of the suite."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from backslide.cases.files import (
    find_case_files,
    parse_case_file,
    read_case_file,
    relative_name,
)
from backslide.cases.records import case_from
from backslide.cases.references import SCHEME
from backslide.core.errors import UsageError
from backslide.core.files import JSON_LINES, Data, read_text, writing
from backslide.core.jsontext import dump_json
from backslide.core.policy import gates
from backslide.core.types import Case, Reply
from backslide.core.yamltext import yaml_item
from backslide.engine.engine import Engine
from backslide.monitor.masking import LOGGED_FIELDS, NOT_KEPT, Kept, read_kept
from backslide.monitor.stored_flags import FlagRow
from backslide.suite.load import Suite, with_cases
from backslide.suite.recorded import as_recorded

_OF_THE_REPLY = ("output", "tool_calls", "finish_reason")
_OF_THE_LOG = ("system", "prompt_version")
_FILE = "production.jsonl"


@dataclass(frozen=True, slots=True)
class Promoted:
    id: str
    file: str
    new: bool
    """False if the file held it already."""
    fails: tuple[str, ...]
    """The gating checks of the new case that the bad reply fails."""
    flagged: tuple[str, ...]
    in_suite: bool


async def promote(engine: Engine, row: FlagRow, to: Path | None) -> Promoted:
    suite, kept = engine.suite, read_kept(row.documents[0])
    logged = {k: v for k, v in kept.record.items() if k in (*LOGGED_FIELDS, *suite.scope.placed)}
    logged.setdefault("output", "")
    bad = case_from(logged, Data(row.flag, logged, line=0), (), replace(suite.scope, strict=False))
    assert bad.recorded
    record = _case(kept, logged, bad.recorded) | {"id": f"production-{row.flag}"}
    if not (kept.query.strip() or suite.shared.user):
        raise UsageError(f'the exchange "{bad.id}" has no query, so it cannot be asked again')
    if NOT_KEPT in dump_json(record):
        raise UsageError(
            f'the exchange "{bad.id}" held an image or a PDF, which was not kept. Write its case '
            'by hand, with the file under "attach".'
        )
    name = relative_name(to, suite.root) if to else _usual_file(suite)
    new, case = _append(suite, name, record)
    outcome = await engine.check(as_recorded(case, suite), bad.recorded)
    fails = tuple(r.name for r in outcome.checks if gates(r, suite.settings.gate.level))
    return Promoted(record["id"], name, new, fails, kept.checks, name in _case_files(suite))


def _case(kept: Kept, logged: dict[str, Any], reply: Reply) -> dict[str, Any]:
    """Only what was asked comes from the log. Its checks are the suite's."""
    record = {k: v for k, v in logged.items() if k not in (*_OF_THE_REPLY, *_OF_THE_LOG)}
    if "messages" in record:
        record["messages"] = [one for one in record["messages"] if one.get("role") != "system"]
    if results := {call.name: call.result for call in reply.tool_calls if call.result}:
        record["tool_results"] = results | record.get("tool_results", {})
    if SCHEME in dump_json(record):
        record["verbatim"] = True
    if kept.leaked:
        # A stand-in has not the shape of a key or a card, so it is named as a secret.
        record["expect"] = {"secrets": list(kept.leaked)}
    return {name: value for name, value in record.items() if value != []}


def _case_files(suite: Suite) -> list[str]:
    found = []
    for pattern in suite.settings.case_patterns:
        with suppress(UsageError):
            found += find_case_files(suite.root, [pattern])
    return found


def _usual_file(suite: Suite) -> str:
    """A file that the suite loads: a new one in its folder of cases, or else its own."""
    for pattern in suite.settings.case_patterns:
        path = suite.root / pattern
        if path.is_dir():
            return relative_name(path / _FILE, suite.root)
        if "*" in path.name and path.parent.is_dir() and Path(_FILE).match(path.name):
            return relative_name(path.with_name(_FILE), suite.root)
    for name in _case_files(suite):
        if name.lower().endswith(".jsonl"):
            return name
        is_yaml = name.lower().endswith((".yaml", ".yml"))
        if is_yaml and isinstance(read_case_file(suite.root, name).data.value, list):
            return name
    return _FILE


def _append(suite: Suite, name: str, record: dict[str, Any]) -> tuple[bool, Case]:
    """Whether the case is new, and the case as the suite loads it.

    It is added only if the file still loads with it. What the file held is not rewritten.
    """
    path, is_yaml = suite.root / name, name.lower().endswith((".yaml", ".yml"))
    if not (is_yaml or name.lower().endswith(JSON_LINES)):
        raise UsageError(f"{name}: a case can be added to a .jsonl or a .yaml file")
    text = read_text(path, name) if path.exists() else ""
    entry = yaml_item(record) if is_yaml else f"{dump_json(record)}\n"
    addition = ("\n" if text and not text.endswith("\n") else "") + entry
    new = record["id"] not in text
    try:
        (case,) = with_cases(suite, [parse_case_file(entry.encode(), name)]).cases
        if new:
            with_cases(suite, [parse_case_file((text + addition).encode(), name)])
    except UsageError as error:
        raise UsageError(
            f"the case was not added, since {name} would not load with it ({error}). Name a "
            ".jsonl file with --to."
        ) from None
    if new:
        with writing(path), path.open("a", encoding="utf-8", newline="") as file:
            file.write(addition)
    return new, case
