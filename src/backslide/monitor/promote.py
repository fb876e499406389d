"""`backslide promote`: logged exchanges become cases of the suite."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from cyclopts.types import PositiveInt

from backslide.cases.appending import addition
from backslide.cases.files import parse_case_file, read_case_file, relative_name
from backslide.cases.records import case_from
from backslide.cases.references import SCHEME
from backslide.cli.driver import progress_bar
from backslide.cli.options import ANY_CALLS, CallFlags, SuiteFile
from backslide.core.errors import UsageError
from backslide.core.files import JSON_LINES, Data, read_text, writing
from backslide.core.grades import Status
from backslide.core.jsontext import dump_json
from backslide.core.messages import read_messages
from backslide.core.policy import gates
from backslide.core.types import Case, Reply
from backslide.core.yamltext import yaml_item
from backslide.drift.settings import DRIFT
from backslide.engine.engine import Engine
from backslide.monitor.commands import MonitorFlags
from backslide.monitor.flags import LOGGED_FIELDS, NOT_KEPT, find_flag
from backslide.monitor.picking import Picker
from backslide.monitor.results import Flag
from backslide.reports.terminal.screen import Screen
from backslide.suite.load import Suite, with_cases
from backslide.suite.recorded import as_recorded, own_case_files
from backslide.targets.bodies import chat_messages
from backslide.text.words import excerpt

_NOT_ASKED = ("id", "output", "tool_calls", "finish_reason", "system", "prompt_version")
_FILE, _YAML, _USUAL_SAMPLE = "production.jsonl", (".yaml", ".yml"), 30


def promote(
    *names: str,
    from_: Annotated[tuple[Path, ...], Parameter(name="--from")] = (),
    sample: PositiveInt | None = None,
    field: tuple[str, ...] = (),
    to: Path | None = None,
    suite: SuiteFile = None,
    calls: CallFlags = ANY_CALLS,
) -> int:
    """Turn logged exchanges, or a production failure, into cases.

    Leaked values and personal details are replaced by stand-ins, such as `[REDACTED-1]`.

    Example: `backslide promote --from logs/chat.jsonl --sample 30 --to cases/traffic.jsonl`

    Parameters
    ----------
    names
        Ids of exchanges, or flags as `backslide monitor` shows them.
    from_
        A log, folder or glob that `monitor` can read. Repeat it. Default: the store's flags.
    sample
        Take this many exchanges that cover the log's topics. Default: 30, if no id is named.
    field
        OURS=THEIRS, as in output=response.text: where the log keeps a field. Repeat it.
    to
        The .jsonl or .yaml file to add the cases to. Default: one that the suite loads.
    """
    if not from_ and (sample or not names):
        raise UsageError("name a log with --from, or a flag. `backslide mark` lists the newest.")
    loaded, screen = MonitorFlags(field=field).load(suite), Screen()
    file = relative_name(to, loaded.root) if to else _usual_file(loaded)
    if not file.lower().endswith((*_YAML, *JSON_LINES)):
        raise UsageError(f"{file}: cases can be added to a .jsonl or a .yaml file")
    engine = (replace(calls, max_calls=0) if calls.dry_run else calls).engine(loaded)

    async def main() -> None:
        async with engine:
            if from_:
                picker = Picker(engine, from_, loaded.root / file)
                if not calls.dry_run:
                    await picker.see_application()
                elif loaded.model and loaded.model.is_tapped:
                    screen.line("A real run drops the application's inner steps and templates.")
                with progress_bar() as engine.progress:
                    picked = picker.pick(names, sample or (0 if names else _USUAL_SAMPLE))
                screen.line((f"{picker.read:,} read · {len(picked):,} picked", "bold"))
                for reason, count in picker.skipped.most_common():
                    screen.line(f"  skipped {count:,}: {reason}")
            else:
                picked = [find_flag(engine.store, name) for name in names]
            made = {one.flag: (one, *_case(loaded, one)) for one in picked}.values()
            old, cases = _append(loaded, file, [record for _, record, _ in made], calls.dry_run)
            added = "would be added to" if calls.dry_run else "was added to"
            for one, record, reply in made:
                case = as_recorded(cases[record["id"]], loaded)
                about = f"{file} · {case.category}: {excerpt(case.query, 60)}"
                screen.line(f"{case.id} {'is already in' if case.id in old else added} {about}")
                if one.checks:
                    screen.line(f"  {await _whether_caught(engine, case, reply, one.checks)}")

    asyncio.run(main())
    if not calls.dry_run and file not in own_case_files(loaded):
        screen.line(f'The suite does not load {file} yet: add it to "cases" in backslide.yaml.')
    return 0


async def _whether_caught(engine: Engine, case: Case, reply: Reply, failed: Sequence[str]) -> str:
    """Says whether the new case catches the logged reply, which `failed` these checks."""
    results = engine.checker.check_offline(case, reply)
    if set(failed) - {DRIFT, *(result.name for result in results)}:
        results = (await engine.check(case, reply)).checks
    if fails := [r.name for r in results if gates(r, engine.suite.settings.gate.level)]:
        return f"The reply from production fails it: {', '.join(fails)}."
    if error := next((result for result in results if result.status is Status.ERROR), None):
        return f"It is not known whether that reply fails it: {error.name} could not decide."
    if set(failed) == {DRIFT}:
        return "That reply only drifted, which `compare` measures. For `run`, add an `expect`."
    return (
        f"warning: that reply failed {', '.join(failed)}, but passes this case with today's "
        "suite and the stand-ins. Add an `expect` that catches it."
    )


def _case(suite: Suite, one: Flag) -> tuple[dict[str, Any], Reply]:
    """The new case, and the logged reply. Only what was asked comes from the log, and no check."""
    logged = {k: v for k, v in one.record.items() if k in (*LOGGED_FIELDS, *suite.scope.placed)}
    logged.setdefault("output", "")
    case = case_from(Data(one.flag, logged, line=0), replace(suite.scope, strict=False))
    reply = case.recorded or Reply()
    record: dict[str, Any] = {"id": f"production-{one.flag}"}
    record |= {name: value for name, value in logged.items() if name not in _NOT_ASKED}
    if not (one.query.strip() or suite.shared.user):
        raise UsageError(f'the exchange "{case.id}" has no query, so it cannot be asked again')
    if NOT_KEPT in dump_json(record):
        raise UsageError(
            f'the exchange "{case.id}" held an image or a PDF, which was not kept. Write its case '
            'by hand, with the file under "attach".'
        )
    # The suite's own prompt and tools are what is tested, and not those that were logged.
    record.pop("messages", None)
    if any(message.role != "system" for message in case.messages):
        record["messages"] = [own for item in logged["messages"] for own in _sendable(item)]
    elif case.query:
        record["query"] = case.query
    if suite.shared.offered:
        record.pop("tools", None)
    if results := {call.name: call.result for call in reply.tool_calls if call.result}:
        record["tool_results"] = results | record.get("tool_results", {})
    if SCHEME in dump_json(record):
        record["verbatim"] = True
    if one.leaked:
        # `no_leaks` would not recognise a stand-in, so list it as a secret.
        record["expect"] = {"secrets": one.leaked}
    return record, reply


def _sendable(item: Any) -> list[Any]:
    """A logged message without the keys that a framework added, which a case would refuse."""
    said = tuple(m for m in read_messages([item], logged=True) if m.role != "system")
    return [item] if any(m.attachments for m in said) else chat_messages(said)


def _usual_file(suite: Suite) -> str:
    """A file that the suite loads: a new one in its folder of cases, or else its own."""
    for pattern in suite.settings.case_patterns:
        path = suite.root / pattern
        if path.is_dir():
            return relative_name(path / _FILE, suite.root)
        if "*" in path.name and path.parent.is_dir() and Path(_FILE).match(path.name):
            return relative_name(path.with_name(_FILE), suite.root)
    for name in own_case_files(suite):
        is_list = name.lower().endswith(_YAML) and read_case_file(suite.root, name).data.value
        if name.lower().endswith(JSON_LINES) or isinstance(is_list, list):
            return name
    return _FILE


def _append(
    suite: Suite, name: str, records: list[dict[str, Any]], dry_run: bool
) -> tuple[set[str], dict[str, Case]]:
    """The ids that the file had, and its cases with the new ones, as the suite loads them.

    They are added only if the file still loads with them. What it held is never rewritten.
    """
    path = suite.root / name
    text = read_text(path, name) if path.exists() else ""
    old = {record["id"] for record in records if record["id"] in text}
    if (new := [one for one in records if one["id"] not in old]) and name.lower().endswith(_YAML):
        added = addition(text, "".join(map(yaml_item, new)), name)
    else:
        added = "\n" * (text[-1:] not in ("", "\n")) + "".join(f"{dump_json(r)}\n" for r in new)
    cases = with_cases(suite, [parse_case_file((text + added).encode(), name)]).cases
    if new and not dry_run:
        with writing(path), path.open("a", encoding="utf-8", newline="") as file:
            file.write(added)
    return old, {case.id: case for case in cases}
