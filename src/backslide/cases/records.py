"""One record of a case file or a log, as a Case."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from backslide.cases.checks import with_checks
from backslide.cases.columns import fields_and_variables
from backslide.cases.expect import Scope
from backslide.cases.fields import CaseFields
from backslide.cases.references import with_files
from backslide.core.errors import UsageError
from backslide.core.files import Data
from backslide.core.hashes import digest
from backslide.core.jsontext import text_or_json
from backslide.core.messages import UNSEEN, read_messages
from backslide.core.replies import open_reply
from backslide.core.types import Attachment, Case, Message, Passage, Reply, Turn
from backslide.core.validation import validating
from backslide.core.wire import finish_of, without_reasoning
from backslide.prompts.chats import refuse_unread_keys
from backslide.prompts.settings import as_tools

_NO_REPLY = Reply()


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
        case = _without_checks(fields, variables, data, scope)
        if "output" in known or fields.tool_calls:
            case = _with_reply(case, fields, known.get("output"))
        elif scope.strict and not (scope.as_written or fields.verbatim):
            case = with_files(case, fields.attach, scope.root)
    except (UsageError, ValueError) as error:
        raise data.error((), str(error)) from None
    for index, message in enumerate(fields.messages if scope.strict and not case.recorded else ()):
        refuse_unread_keys(data.at(["messages", index], message))
    if not (fields.expect or fields.turns or scope.unfilled or case.variables):
        return case
    return with_checks(case, fields, data, scope)


def _without_checks(
    fields: CaseFields, variables: dict[str, Any], data: Data, scope: Scope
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


def _with_reply(case: Case, fields: CaseFields, output: Any) -> Case:
    """With its recorded reply, which may stand in a vendor's envelope."""
    opened = open_reply(output) if isinstance(output, dict | list) else None
    said = opened.reply if opened else _NO_REPLY
    reason = fields.finish_reason or (opened.reason if opened else None)
    finish = finish_of(reason)
    reply = Reply(
        text=without_reasoning(said.text if opened else fields.output or "", keep_offsets=True),
        tool_calls=fields.tool_calls or said.tool_calls,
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
