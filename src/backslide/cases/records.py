"""One record of a case file or a log, as a Case."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import PurePath
from typing import Any

from backslide.cases import datasets
from backslide.cases.checks import with_checks
from backslide.cases.fields import EVERYDAY_NAMES, FIELDS, STRUCTURED, CaseFields
from backslide.cases.references import SCHEME, attachment, with_files
from backslide.cases.scope import Scope
from backslide.checks.registry import all_checks
from backslide.checks.settings import as_list
from backslide.core.cells import opened_cell
from backslide.core.errors import UsageError
from backslide.core.files import Data, Steps
from backslide.core.hashes import digest
from backslide.core.jsontext import text_or_json
from backslide.core.messages import UNSEEN, read_messages
from backslide.core.names import field_name, near_miss
from backslide.core.replies import open_reply
from backslide.core.tree import Tree
from backslide.core.types import Attachment, Case, Message, Passage, Reply, ToolCall, Turn
from backslide.core.validation import validating
from backslide.core.wire import finish_of, without_reasoning
from backslide.prompts.chats import refuse_unread_keys
from backslide.prompts.tools import as_tools

_NO_REPLY = Reply()
_ALWAYS_FIELDS = ("id", "query", "category", "context", "output")


def case_from(record: Any, data: Data, at: Steps, scope: Scope, line: int = 0) -> Case:
    """The case for `record`, which stands at `at` in `data`. A bare string is a query."""
    if isinstance(record, str):
        record = {"query": record}
    if not isinstance(record, dict):
        raise data.error(at, 'a case is a mapping, such as {"query": "..."}')
    known, variables = _sorted_out(record, data, at, scope)
    with validating(data, at):
        fields = CaseFields.model_validate(known)
    try:
        case = _asked(fields, variables, data.name, line, scope)
        if "output" in known or fields.tool_calls:
            case = _with_reply(case, fields, known.get("output"))
        elif scope.strict and not (scope.as_written or fields.verbatim):
            case = _with_files(case, fields, scope)
    except (UsageError, ValueError) as error:
        raise data.error(at, str(error)) from None
    for index, message in enumerate(fields.messages if scope.strict and not case.recorded else ()):
        refuse_unread_keys(message, lambda _: data.where(at), ["messages", index])
    if not (fields.expect or fields.turns or scope.waiting or case.variables):
        return case
    return with_checks(case, fields, record, data, at, scope)


def _sorted_out(
    record: dict[str, Any], data: Data, at: Steps, scope: Scope
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The record's fields, and its variables."""
    named = datasets.named_columns(record, scope, data.where(at)) if scope.columns else {}
    guessing = scope.strict and not {"query", "messages"} & named.keys()
    if guessing and (scope.needs_query or not record.keys() & scope.placed):
        record = datasets.opened(record)
    known: dict[str, Any] = {}
    variables: dict[str, Any] = {}
    for written, value in record.items():
        name = written if written in FIELDS else field_name(written)
        if name in known or name in variables:
            raise data.error([*at, written], f'"{name}" is given twice')
        if is_field := _is_field(name, value, scope):
            known[name] = value
        if not is_field or (name == "output" and name in scope.placed):
            variables[name] = value
    if guessing and scope.needs_query and not any(map(known.get, ("query", "messages", "turns"))):
        found = datasets.guessed_columns(variables, scope, data.where(at))
        for name, column in (pair for pair in found.items() if not known.get(pair[0])):
            named[name] = variables[column]
            scope.remarks.used.add(column)
            scope.remarks.say(f'{data.name}: read "{column}" as the {name}.')
    if scope.strict and variables:
        _refuse_slips(record, variables, data, at, scope)
    for name, value in named.items():
        known[name] = opened_cell(value) if name in STRUCTURED else value
    return known, variables


def _refuse_slips(
    record: Mapping[str, Any], variables: Mapping[str, Any], data: Data, at: Steps, scope: Scope
) -> None:
    for written in record:
        name = field_name(written)
        value = variables.get(name)
        holds_checks = isinstance(value, dict) and value.keys() & all_checks()
        if value is None or (name == "expected" and not holds_checks):
            continue
        problem = _slip(name, scope.judged)
        if problem and name not in scope.variables and name not in scope.remarks.used:
            raise data.error([*at, written], problem)


def _is_field(name: str, value: Any, scope: Scope) -> bool:
    """Whether a key is one of a case's fields, and not a variable that shares its name."""
    if name not in FIELDS or (name in scope.placed and name not in _ALWAYS_FIELDS):
        return False
    if name in ("attach", "turns", "nudge", "expect", "draws", "verbatim") and not scope.strict:
        return False
    if name in ("nudge", "verbatim"):
        return str(value).lower() in ("true", "false", "yes", "no", "on", "off")
    if name == "attach":
        return all(isinstance(one, str) and ("." in one or "/" in one) for one in as_list(value))
    return name != "turns" or isinstance(value, list)


@lru_cache(maxsize=1024)
def _slip(name: str, judged: bool) -> str | None:
    """Why this is more likely a mistake than a variable, if it is."""
    needs_judge = name in all_checks() and all_checks()[name].judged
    if name in EVERYDAY_NAMES and not (needs_judge and judged):
        return None
    if name in all_checks() and name != "language":
        return f'"{name}" is a check, and belongs under "expect"'
    if likely := near_miss(name, FIELDS - EVERYDAY_NAMES):
        return f'unknown field "{name}". Did you mean "{likely}"?'
    return None


def _asked(
    fields: CaseFields, variables: dict[str, Any], file: str, line: int, scope: Scope
) -> Case:
    """The case without its checks."""
    query = fields.query
    parts: tuple[str | Attachment, ...] = ()
    was_recorded = not scope.strict or fields.output is not None or bool(fields.tool_calls)
    messages = read_messages(fields.messages, logged=was_recorded) if fields.messages else ()
    turns = tuple(Turn(turn.query) for turn in fields.turns)
    if turns:
        turns = (Turn(query), *turns) if query else turns
        query = turns[0].query
    context = tuple(Passage(p.text, p.id) for p in fields.context if p.text.strip())
    category = fields.category.strip() or _stem(file)
    if not (name := fields.id.strip()):
        name = f"{_stem(file)}-{_content_hash(fields, context, category, variables)}"
    ends_in_answer = not query and messages and messages[-1].role == "assistant"
    if ends_in_answer and scope.needs_query and not was_recorded:
        messages, variables = _without_answer(messages, variables)
    if not query and messages and messages[-1].role == "user" and not messages[-1].name:
        query, parts, messages = messages[-1].content, messages[-1].parts, messages[:-1]
    inherited = scope.tool_results and {k: text_or_json(v) for k, v in scope.tool_results.items()}
    return Case(
        id=name,
        query=query,
        category=category,
        messages=messages,
        context=context,
        variables={**scope.defaults, **variables} if scope.defaults else variables,
        tools=None if fields.tools is None else as_tools(fields.tools),
        tool_results={**(inherited or {}), **(fields.tool_results or {})} or None,
        expect=scope.expect,
        asked=scope.asked,
        draws=fields.draws,
        nudge=fields.nudge,
        file=file,
        line=line,
        system=fields.system,
        timestamp=fields.timestamp,
        prompt_version=fields.prompt_version,
        named=bool(fields.id.strip()),
        attachments=tuple(part for part in parts if isinstance(part, Attachment)),
        parts=parts,
        turns=turns,
    )


def _without_answer(
    messages: tuple[Message, ...], variables: dict[str, Any]
) -> tuple[tuple[Message, ...], dict[str, Any]]:
    """Move a fine-tuning line's last message, which is the right answer, into the variables."""
    wanted = messages[-1]
    calls = [call.name for call in wanted.tool_calls]
    return messages[:-1], {
        **({"ideal_calls": calls} if calls else {"ideal": wanted.content}),
        **variables,
    }


def _with_files(case: Case, fields: CaseFields, scope: Scope) -> Case:
    """With its attachments, and with the text of each `file://` value."""
    others = case.context or case.variables or case.tool_results or case.messages or case.turns
    if not (fields.attach or case.query.startswith(SCHEME) or (others and SCHEME in repr(case))):
        return case
    reread, today = partial(_read_from, case, fields.attach), Tree(scope.root)
    turns = tuple(Turn(with_files(turn.query, today)) for turn in case.turns)
    case = reread(case, today)
    if any(text.startswith("data:") for text in (case.query, *(p.text for p in case.context))):
        raise ValueError('an image or a PDF is no text. To send it, name it under "attach".')
    return replace(case, turns=turns, files=tuple(sorted(today.asked)), reread=reread)


def _read_from(written: Case, attach: Sequence[str], case: Case, tree: Tree) -> Case:
    """`case`, with the inputs of `written` read from this tree's files."""
    variables = {name: value for name, value in written.variables.items() if name in case.variables}
    return replace(
        case,
        query=with_files(written.query, tree),
        context=tuple(replace(p, text=with_files(p.text, tree)) for p in written.context),
        messages=tuple(replace(m, content=with_files(m.content, tree)) for m in written.messages),
        variables={**case.variables, **with_files(variables, tree)},
        tool_results=written.tool_results and with_files(dict(written.tool_results), tree),
        attachments=(*written.attachments, *(attachment(name, tree) for name in attach)),
        parts=() if attach else written.parts,
    )


@lru_cache(maxsize=1024)
def _stem(name: str) -> str:
    return PurePath(name.removesuffix(".gz")).stem


def _with_reply(case: Case, fields: CaseFields, output: Any) -> Case:
    """With its recorded reply, which may stand in a vendor's envelope."""
    opened = open_reply(output) if isinstance(output, dict | list) else None
    said = opened.reply if opened else _NO_REPLY
    reason = fields.finish_reason or (opened.reason if opened else None)
    finish = finish_of(reason)
    reply = Reply(
        text=without_reasoning(said.text if opened else fields.output or "", keep_offsets=True),
        tool_calls=tuple(ToolCall(**dict(call)) for call in fields.tool_calls) or said.tool_calls,
        finish=finish,
        refusal=said.refusal or (reason if finish == "filtered" else None),
        interim=said.interim,
    )
    unseen = (UNSEEN,) if opened and opened.searched else ()
    return replace(case, recorded=reply, attachments=case.attachments + unseen)


def _content_hash(
    fields: CaseFields, context: Sequence[Passage], category: str, variables: Mapping[str, Any]
) -> str:
    """The id of a case that has none. Exceptions name cases by it, so it must never change."""
    query, messages = fields.query, [_flat(raw) for raw in fields.messages]
    if not query and messages and messages[-1].role == "user":
        query = messages.pop().content
    later = filter(None, [fields.attach, [turn.query for turn in fields.turns]])
    return digest(query, messages, context, category, sorted(variables.items()), *later)[:8]


def _flat(raw: dict[str, Any]) -> Message:
    """A message as it enters an id: a role and one text."""
    role, content = str(raw.get("role")).strip().lower(), raw.get("content", raw)
    if not raw.get("content"):
        content = raw.get("tool_calls") or raw.get("refusal") or content
    elif isinstance(content, list) and all(_is_text_part(part) for part in content):
        content = "\n".join(str(part["text"]) for part in content)
    return Message("system" if role == "developer" else role, str(text_or_json(content)))


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and "text" in part
