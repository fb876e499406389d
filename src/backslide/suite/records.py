"""One record of a case file or a log, as a Case."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePath
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from backslide.checks.registry import all_checks
from backslide.checks.settings import ONE_OR_MORE, Options, Phrase, Text, as_list
from backslide.core.cells import Cell, structure
from backslide.core.errors import UsageError
from backslide.core.files import Data, Steps
from backslide.core.hashes import digest
from backslide.core.jsontext import dump_json, text_or_json
from backslide.core.messages import UNSEEN, read_call, read_messages, read_system
from backslide.core.replies import open_reply
from backslide.core.types import Attachment, Case, Message, Passage, Reply, ToolCall, Turn
from backslide.core.wire import UnknownFinish, finish_of, without_reasoning
from backslide.suite import datasets
from backslide.suite.expect import Expect
from backslide.suite.names import field_name, near_miss
from backslide.suite.references import SCHEME, attachment, with_files
from backslide.suite.scope import Scope
from backslide.suite.tools import Tools, as_tools
from backslide.suite.validation import validating

EVERYDAY_NAMES = frozenset(
    {"attach", "turns", "nudge", "label", "answers", "criteria", "agrees_with", "not_worse"}
    | {"max_cost", "max_latency", "verbatim"}
)
"""Fields and checks whose names datasets also use for their own ends, so that none is a slip."""
STRUCTURED = ("messages", "context", "tools", "tool_results", "tool_calls", "expect", "turns")

_ALWAYS_FIELDS = ("id", "query", "category", "context", "output")
_LONGEST_SHORT_ANSWER = 6


def _passage(raw: Any) -> Any:
    if isinstance(raw, dict) and "text" in raw:
        rest = {key: value for key, value in raw.items() if key not in ("id", "text")}
        text = f"{text_or_json(raw['text'])}\n{dump_json(rest)}" if rest else raw["text"]
        return {"id": raw.get("id"), "text": text}
    return {"id": raw.get("id") if isinstance(raw, dict) else None, "text": raw}


def _call(raw: Any) -> Any:
    if not isinstance(raw, dict):
        return raw
    call = read_call(raw)
    own = {key: raw[key] for key in ("turn", "result") if key in raw}
    return {"name": call.name, "arguments": call.arguments, "id": call.id, **own}


AnyText = Annotated[str, BeforeValidator(text_or_json)]


class _Passage(Options):
    text: AnyText
    id: Text | None = None


class _Call(Options):
    name: Text
    arguments: AnyText = "{}"
    id: Text = ""
    turn: int = 0
    result: AnyText | None = None


class _Turn(Options):
    shorthand = "query"

    query: Phrase
    expect: dict[str, Any] = Field(default_factory=dict)


class CaseFields(Options):
    """The fields of a case. Any other is a template variable."""

    id: Text = ""
    query: AnyText = ""
    category: Text = ""
    messages: tuple[Any, ...] = ()
    context: Annotated[tuple[Annotated[_Passage, BeforeValidator(_passage)], ...], ONE_OR_MORE] = ()
    attach: Annotated[tuple[Phrase, ...], ONE_OR_MORE] = ()
    turns: tuple[_Turn, ...] = ()
    tools: Tools | None = None
    tool_results: dict[str, AnyText] | None = None
    expect: dict[str, Any] | None = None
    draws: Annotated[int, Field(ge=1, le=100)] = 1
    nudge: bool | None = None
    verbatim: bool = False
    output: AnyText | None = None
    tool_calls: Annotated[tuple[Annotated[_Call, BeforeValidator(_call)], ...], ONE_OR_MORE] = ()
    finish_reason: Text | None = None
    system: Annotated[Text, BeforeValidator(read_system)] = ""
    timestamp: Text | None = None
    prompt_version: Text | None = None


FIELDS = frozenset(CaseFields.model_fields)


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
    if not (fields.expect or fields.turns or scope.waiting or case.variables):
        return case
    return _with_checks(case, fields, data, at, scope)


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
        columns = datasets.guessed_columns(variables, scope, data.where(at))
        columns = {
            name: column for name, column in columns.items() if name not in known or name == "query"
        }
        named |= {name: variables[column] for name, column in columns.items()}
        scope.reading.used.update(columns.values())
        if how := ", ".join(f'"{column}" as the {name}' for name, column in columns.items()):
            scope.reading.say(f"{data.name}: read {how}.")
    for written in record if scope.strict and variables else ():
        name = field_name(written)
        value = variables.get(name)
        is_answer = name == "expected" and not (
            isinstance(value, dict) and value.keys() & all_checks()
        )
        problem = value is not None and not is_answer and _slip(name, scope.judged)
        if problem and name not in scope.variables and name not in scope.reading.used:
            raise data.error([*at, written], problem)
    for name, value in named.items():
        known[name] = structure(value) if isinstance(value, Cell) and name in STRUCTURED else value
    return known, variables


def _is_field(name: str, value: Any, scope: Scope) -> bool:
    """A name that the prompt places is a variable, and so is a dataset's own count of `turns`."""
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
    query, parts = fields.query, tuple[str | Attachment, ...]()
    was_recorded = not scope.strict or fields.output is not None or bool(fields.tool_calls)
    messages = read_messages(fields.messages, logged=was_recorded) if fields.messages else ()
    turns = tuple(Turn(turn.query) for turn in fields.turns)
    if turns:
        turns = (Turn(query), *turns) if query else turns
        query = turns[0].query
    context = tuple(Passage(p.text, p.id) for p in fields.context if p.text.strip())
    category = fields.category.strip() or _stem(file)
    name = fields.id.strip() or f"{_stem(file)}-{_hash(fields, context, category, variables)}"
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
        variables=variables,
        tools=None if fields.tools is None else as_tools(fields.tools),
        tool_results={**(inherited or {}), **(fields.tool_results or {})} or None,
        expect=scope.expect,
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
    """A line for fine-tuning ends in the answer that is wanted."""
    wanted = messages[-1]
    calls = [call.name for call in wanted.tool_calls]
    return messages[:-1], {
        **({"ideal_calls": calls} if calls else {"ideal": wanted.content}),
        **variables,
    }


def _hash(
    fields: CaseFields, context: Sequence[Passage], category: str, variables: Mapping[str, Any]
) -> str:
    """Waivers name a case by this, so it is frozen: messages enter it as a role and a text."""
    query, messages = fields.query, [_flat(raw) for raw in fields.messages]
    if not query and messages and messages[-1].role == "user":
        query = messages.pop().content
    later = filter(None, [fields.attach, [turn.query for turn in fields.turns]])
    return digest(query, messages, context, category, sorted(variables.items()), *later)[:8]


def _flat(raw: dict[str, Any]) -> Message:
    role, content = str(raw.get("role")).strip().lower(), raw.get("content", raw)
    if not raw.get("content"):
        content = raw.get("tool_calls") or raw.get("refusal") or content
    elif isinstance(content, list) and all(_is_text_part(part) for part in content):
        content = "\n".join(str(part["text"]) for part in content)
    return Message("system" if role == "developer" else role, str(text_or_json(content)))


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and "text" in part


def _with_files(case: Case, fields: CaseFields, scope: Scope) -> Case:
    """With its attachments, and with the text of each `file://` value."""
    root = scope.root
    if fields.attach:
        files = (attachment(name, root) for name in fields.attach)
        case = replace(case, attachments=(*case.attachments, *files), parts=())
    others = case.context or case.variables or case.tool_results
    if not (case.query.startswith(SCHEME) or (others and SCHEME in repr(case))):
        return case
    case = replace(
        case,
        query=with_files(case.query, root),
        context=tuple(replace(p, text=with_files(p.text, root)) for p in case.context),
        variables=with_files(dict(case.variables), root),
        tool_results=case.tool_results and with_files(dict(case.tool_results), root),
    )
    if any(text.startswith("data:") for text in (case.query, *(p.text for p in case.context))):
        raise ValueError('an image or a PDF is no text. To send it, name it under "attach".')
    return case


def _with_checks(case: Case, fields: CaseFields, data: Data, at: Steps, scope: Scope) -> Case:
    own = scope.under(fields.expect or {}, data, [*at, "expect"])
    values = {"id": case.id, "category": case.category, "query": case.query, **case.variables}
    where = case.where if case.line or not own.waiting else data.where(at)
    expect = own.filled(values, where)
    if scope.strict and not scope.as_written and (wanted := dict(_references(case, expect, own))):
        expect = replace(own, expect=expect, waiting=()).under(wanted, data, at).expect
    turns = list(case.turns)
    for index, turn in enumerate(fields.turns):
        place = index + len(turns) - len(fields.turns)
        base = _of_a_turn(expect, is_last=place == len(turns) - 1)
        steps = [*at, "turns", index, "expect"]
        inner = replace(own, expect=base, waiting=()).under(turn.expect, data, steps)
        turns[place] = Turn(turn.query, inner.filled(values, where))
    if len(turns) > len(fields.turns):
        turns[0] = Turn(case.query, _of_a_turn(expect, is_last=False))
    return replace(case, expect=expect, turns=tuple(turns))


def _of_a_turn(expect: Expect, *, is_last: bool) -> Expect:
    """A case's limits hold for every reply. What it asks for is the last one's to give."""
    checks, left_out = all_checks(), {"calls"}
    if not is_last:
        left_out |= {name for name in expect if name in checks and checks[name].of_the_answer}
        left_out |= {"refusal"} if getattr(expect.get("refusal"), "required", False) else set()
    return {name: setting for name, setting in expect.items() if name not in left_out}


def _references(case: Case, expect: Expect, scope: Scope) -> Iterator[tuple[str, Any]]:
    """The check that a dataset's own answer stands for, where nothing else makes use of it."""
    names = [
        n for n in (*datasets.REFERENCES, "ideal_calls") if case.variables.get(n) not in (None, "")
    ]
    if not names or names[0] in scope.variables:
        return
    if any(all_checks()[name].of_the_answer or not all_checks()[name].is_ours for name in expect):
        return
    column, value = names[0], case.variables[names[0]]
    value = structure(value.strip()) if isinstance(value, str) else value
    answers = [text_or_json(one) for one in as_list(value)]
    setting: Any
    if column == "ideal_calls":
        check, setting = "calls", {"include": value}
    elif any(isinstance(one, dict | list) for one in as_list(value)):
        check, setting = "equals", value
    elif answers and all(0 < len(str(one).split()) <= _LONGEST_SHORT_ANSWER for one in answers):
        check, setting = "answers", answers
    else:
        scope.reading.say(
            f'{case.file}: long answers under "{column}" are not checked. To check them, set '
            f'`agrees_with`, `contains` or `equals` to "{{{{ {column} }}}}".'
        )
        scope.reading.used.add(column)
        return
    scope.reading.say(
        f'{case.file}: read "{column}" as the right answer, and checked it by {check}.'
    )
    scope.reading.used.add(column)
    yield check, setting


@lru_cache(maxsize=1024)
def _stem(name: str) -> str:
    return PurePath(name.removesuffix(".gz")).stem


def _with_reply(case: Case, fields: CaseFields, output: Any) -> Case:
    """With its recorded reply, which may stand in a vendor's envelope."""
    opened = open_reply(output) if isinstance(output, dict | list) else None
    reply = opened.reply if opened else Reply(fields.output or "")
    reason = fields.finish_reason or (opened.reason if opened else None)
    try:
        finish = finish_of(reason)
    except UnknownFinish:
        finish = "unknown"
    reply = replace(
        reply,
        text=without_reasoning(reply.text, keep_offsets=True),
        tool_calls=tuple(ToolCall(**dict(call)) for call in fields.tool_calls) or reply.tool_calls,
        finish=finish,
        refusal=reply.refusal or (reason if finish == "filtered" else None),
    )
    unseen = (UNSEEN,) if opened and opened.searched else ()
    return replace(case, recorded=reply, attachments=case.attachments + unseen)
