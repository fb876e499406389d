"""One record of a case file or a log, as a Case with its checks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from backslide.cases.columns import EXPECTED, exported, fields_and_variables
from backslide.cases.expect import Expect, Scope, is_blank
from backslide.cases.fields import CaseFields
from backslide.cases.references import with_files
from backslide.checks.registry import all_checks
from backslide.checks.settings import as_list
from backslide.core.cells import structure
from backslide.core.errors import UsageError
from backslide.core.files import Data
from backslide.core.hashes import digest
from backslide.core.jsontext import first_of, text_or_json
from backslide.core.messages import UNSEEN, read_messages
from backslide.core.names import field_name
from backslide.core.types import Attachment, Case, Message, Passage, Reply, Turn
from backslide.core.validation import validating
from backslide.core.vendors import open_reply
from backslide.core.wire import finish_of, without_reasoning
from backslide.prompts.chats import refuse_unread_keys
from backslide.prompts.settings import as_tools

_NO_REPLY = Reply()

ANSWERS = ("answer", "truth", "ground_truth", "reference", "target", "gold", "completion")
"""Names that may mean the right answer, though other things go by them too."""
_INPUTS = ("target", "reference")
"""Those that are as likely to be an application's input, such as a language or an order's id."""
_RIGHT_ANSWER = re.compile(
    r"(expected|ideal)(calls|(output|answer|response|completion)s?)?"
    r"|(reference|correct|gold|outputs?)(answer|output)s?|groundtruths?"
)
"""Names that can only mean the right answer, without their underscores."""
_ANSWER_KEYS = (*ANSWERS, "output", "response", "content", "text")
_LONGEST_SHORT_ANSWER = 6


def case_from(data: Data, scope: Scope) -> Case:
    """The case for one record. A bare string is a query."""
    if isinstance(data.value, str):
        data = data.at((), {"query": data.value})
    if not isinstance(data.value, dict):
        raise data.error((), 'a case is a mapping, such as {"query": "..."}')
    known, variables = fields_and_variables(data, scope)
    with validating(data.at((), known)):
        fields = CaseFields.model_validate(known)
    try:
        has_reply = "output" in known or fields.tool_calls
        reply, searched = _recorded(fields, known.get("output")) if has_reply else (None, False)
        case = _without_checks(fields, variables, data, scope, reply)
        if searched:
            case = replace(case, attachments=(*case.attachments, UNSEEN))
        if scope.strict and not (reply or scope.as_written or fields.verbatim):
            case = with_files(case, fields.attach, scope.root)
    except (UsageError, ValueError) as error:
        raise data.error((), str(error)) from None
    for index, message in enumerate(fields.messages if scope.strict and not case.recorded else ()):
        refuse_unread_keys(data.at(["messages", index], message))
    if not (fields.expect or fields.turns or scope.unfilled or case.variables):
        return case
    return _with_checks(case, fields, data, scope)


def _without_checks(
    fields: CaseFields, variables: dict[str, Any], data: Data, scope: Scope, reply: Reply | None
) -> Case:
    query, file = fields.query, data.name
    parts: tuple[str | Attachment, ...] = ()
    was_recorded = not scope.strict or fields.output is not None or bool(fields.tool_calls)
    messages = read_messages(fields.messages, logged=was_recorded) if fields.messages else ()
    turns = tuple(Turn(turn.query) for turn in fields.turns)
    if turns:
        turns = (Turn(query), *turns) if query else turns
        query = turns[0].query
    context = tuple(passage for passage in fields.context if passage.text.strip())
    category = fields.category.strip() or _stem(file)
    if not (name := fields.id.strip()):
        name = f"{_stem(file)}-{_content_hash(fields, context, category, variables)}"
    ends_in_answer = not query and messages and messages[-1].role == "assistant"
    if ends_in_answer and scope.needs_query and not was_recorded:
        # The last message of a fine-tuning line is the right answer.
        calls = [call.name for call in messages[-1].tool_calls]
        answer = {"ideal_calls": calls} if calls else {"ideal": messages[-1].content}
        messages, variables = messages[:-1], answer | variables
    if not query and messages and messages[-1].role == "user" and not messages[-1].name:
        query, parts, messages = messages[-1].content, messages[-1].parts, messages[:-1]
    inherited = {tool: text_or_json(result) for tool, result in scope.tool_results.items()}
    return Case(
        id=name,
        query=query,
        category=category,
        messages=messages,
        context=context,
        variables={**scope.defaults, **variables} if scope.defaults else variables,
        tools=None if fields.tools is None else as_tools(fields.tools),
        tool_results=inherited | (fields.tool_results or {}) or None,
        expect=scope.expect,
        asked=scope.asked,
        draws=fields.draws,
        nudge=fields.nudge,
        file=file,
        # Lines of JSON take a second parse, so only errors pay for them.
        line=0 if file.lower().endswith(".json") else data.line_of(),
        system=fields.system,
        recorded=reply,
        timestamp=fields.timestamp,
        prompt_version=fields.prompt_version,
        named=bool(fields.id.strip()),
        attachments=tuple(part for part in parts if isinstance(part, Attachment)),
        parts=parts,
        turns=turns,
    )


@lru_cache(maxsize=1024)
def _stem(name: str) -> str:
    return PurePath(name.removesuffix(".gz")).stem


def _recorded(fields: CaseFields, output: Any) -> tuple[Reply, bool]:
    """The reply, which may stand in a vendor's envelope, and whether it drew on a search."""
    opened = open_reply(output) if isinstance(output, dict | list) else None
    said = opened.reply if opened else _NO_REPLY
    reason = fields.finish_reason or (opened.reason if opened else None)
    finish = finish_of(reason)
    reply = Reply(
        text=without_reasoning(said.text if opened else fields.output or "", keep_offsets=True),
        tool_calls=fields.tool_calls or (*said.hosted, *said.tool_calls),
        hosted=said.hosted,
        finish=finish,
        refusal=said.refusal or (reason if finish == "filtered" else None),
        interim=said.interim,
    )
    return reply, bool(opened and opened.searched)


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


def _with_checks(case: Case, fields: CaseFields, data: Data, scope: Scope) -> Case:
    scope = scope.under(data.at(["expect"], fields.expect))
    values = {"id": case.id, "category": case.category, "query": case.query, **case.variables}
    where = case.where if case.line or not scope.unfilled else data.where()
    expect = scope.filled(values, where)
    of_turns = [field_name(name) for turn in fields.turns for name in turn.expect]

    def over(inherited: Expect, settings: Data) -> Expect:
        return replace(scope, expect=inherited, unfilled=()).under(settings).filled(values, where)

    if scope.strict and not scope.as_written and case.variables:
        own = [*map(field_name, fields.expect or ()), *of_turns, *dict(scope.unfilled)]
        check, unread = _check_of_the_answer(case, data, expect, own, scope)
        expect = over(expect, data.at((), check)) if check else expect
        case = _with_unread(case, unread, data, scope) if unread else case
    turns = []
    opening = len(case.turns) - len(fields.turns)  # A `query` beside `turns` is the first turn.
    for place, turn in enumerate(case.turns, -opening):
        written = fields.turns[place].expect if place >= 0 else {}
        inherited = _of_a_turn(expect, is_last=place == len(fields.turns) - 1)
        turns.append(
            Turn(turn.query, over(inherited, data.at(["turns", place, "expect"], written)))
        )
    return replace(case, expect=expect, turns=tuple(turns), asked=scope.asked.union(of_turns))


def _of_a_turn(expect: Expect, *, is_last: bool) -> Expect:
    """The case's checks for one turn. Those that ask for something apply only to the last."""
    checks, left_out = all_checks(), {"calls"}
    if not is_last:
        left_out |= {name for name in expect if name in checks and checks[name].of_the_answer}
        left_out |= {"refusal"} if getattr(expect.get("refusal"), "required", False) else set()
    return {name: setting for name, setting in expect.items() if name not in left_out}


def _check_of_the_answer(
    case: Case, data: Data, expect: Expect, own: list[str], scope: Scope
) -> tuple[Expect, list[str]]:
    """The check that a dataset's answer stands for, or else the columns that may be the answer.

    `own` are the checks whose settings come from this case, which may be reading its answer.
    """
    if "answers" in scope.asked or any(not all_checks()[name].is_ours for name in expect):
        return {}, []
    given = {**case.variables, "outputs": data.value.get("outputs")}
    column, value = _right_answer(given, as_json="json" in expect or "schema" in expect)
    if column in scope.variables:
        return {}, []
    if column and not _ask_for_an_answer(expect) and (check := _check_for(column, value)):
        scope.say(
            f'{case.file}: read "{column}" as the right answer, and checked it by {min(check)}.'
        )
        scope.used.add(column)
        return check, []
    if column.startswith("ideal") and column not in map(field_name, data.value):
        column = ""  # A conversation's last message need not be meant as the right answer.
    read = {*scope.used, *scope.variables}
    unread = [name for name in ANSWERS if not (name in read or is_blank(given.get(name)))]
    # A case that cannot run at all gets that error instead.
    has_input = case.query or case.messages or not scope.needs_query
    can_run = case.recorded if scope.in_a_log else has_input
    if not can_run or _ask_for_an_answer(own):
        return {}, []
    return {}, [column] if column else unread


def _with_unread(case: Case, columns: list[str], data: Data, scope: Scope) -> Case:
    """Refuse a column that may be the answer, unless it may also be an application's input."""
    for column in columns:
        if not (scope.for_application and column in _INPUTS):
            raise data.error((), unchecked_answer(column))
        scope.say(f'"{column}" is taken for an input, so {unchecked_answer(column)}')
    return replace(case, unread=tuple(columns))


def unchecked_answer(column: str) -> str:
    """What to tell the user of a column that may be the right answer, and that no check reads."""
    return (
        f'nothing would check the replies against "{column}". If it is the right answer, set '
        f'`answers` (for up to six words), `agrees_with`, `contains` or `equals` to "{{{{ '
        f'{column} }}}}". To leave it unchecked, put `answers: false` under `expect`.'
    )


def _ask_for_an_answer(names: Iterable[str]) -> bool:
    return any(name in all_checks() and all_checks()[name].of_the_answer for name in names)


def _check_for(column: str, value: Any) -> Expect:
    """The check that compares a reply with this answer, if that takes no judge."""
    value = structure(value.strip()) if isinstance(value, str) else value
    if column == "ideal_calls":
        return {"calls": {"include": value}}
    if any(isinstance(one, dict | list) for one in as_list(value)):
        return {"equals": value}
    answers = [text_or_json(one) for one in as_list(value)]
    are_short = all(0 < len(str(one).split()) <= _LONGEST_SHORT_ANSWER for one in answers)
    return {"answers": answers} if answers and are_short else {}


def _right_answer(record: Mapping[str, Any], *, as_json: bool) -> tuple[str, Any]:
    """The field that holds a record's right answer, at any depth, and that answer.

    Unless the reply is wanted `as_json`, `{"answer": "brass"}` stands for "brass".
    """
    for name in [*(name for name in EXPECTED if name in record), *record]:
        value, bare = exported(record[name]), re.sub(r"[\W_]", "", name).lower()
        holder = value if isinstance(value, dict) and not as_json else {}
        is_wrapper = bare.endswith("outputs") or len(holder.keys() - {"role"}) == 1
        inner = first_of(holder, *_ANSWER_KEYS) if is_wrapper else None
        if inner is not None and (bare == "outputs" or _RIGHT_ANSWER.fullmatch(bare)):
            return name, inner
        if _RIGHT_ANSWER.fullmatch(bare) and not is_blank(value):
            return name, value
        if isinstance(value, dict) and (found := _right_answer(value, as_json=as_json))[0]:
            return name, found[1]
    return "", None
