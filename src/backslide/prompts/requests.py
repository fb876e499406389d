"""What a version asks of its model for one case.

What cannot be sent faithfully is refused, here or by the wire format, and is never flattened.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

from backslide.core.cells import TableCell, structure
from backslide.core.errors import UsageError
from backslide.core.messages import attachment_at, read_messages
from backslide.core.names import field_name
from backslide.core.types import NO_RESULT, Attachment, Case, Message, Reply, ToolCall
from backslide.core.version import Feature, PromptFile, Request, Version
from backslide.prompts.templates import HISTORY, Values, fill, marked_messages, placed_by, strays

_SCRATCHPAD = "agent_scratchpad"
"""Where LangChain puts an agent's own tool calls, of which the first request has none."""
_BY_POSITION = re.compile(r"%s\b|(?<!\{)\{0?\}")


def request_for(version: Version, case: Case, max_turns: int) -> Request:
    feature, case = version.feature(case), version.own(case)
    if feature.builder:
        return feature.builder(feature, case)[1]
    context, is_application = context_text(case), version.model.is_application
    values = _values(feature, case, context)
    if not is_application:  # It may fill them itself.
        _refuse_unfilled(feature, case)
    try:
        system, messages = _conversation(feature, case, values, context)
    except ValueError as error:
        raise UsageError(f'{case.where}: the prompt of case "{case.id}" {error}') from None
    inputs = {"query": case.query, "context": context, "variables": case.variables}
    return Request(
        system=system,
        messages=messages,
        tools=feature.offered if case.tools is None else case.tools,
        tool_results=case.tool_results,
        max_turns=max_turns if case.tool_results else 1,
        inputs=inputs if is_application else None,
    )


def next_request(
    version: Version, case: Case, request: Request, reply: Reply, query: str
) -> Request:
    """The request for a conversation's next turn, after the real reply to this one."""
    feature, case = version.feature(case), version.own(case)
    said: list[Message] = []
    for _, together in groupby(reply.tool_calls, lambda call: call.turn):
        start = len(request.messages) + len(said)
        calls = [replace(c, id=c.id or f"call_{start}_{i}") for i, c in enumerate(together)]
        asked = tuple(ToolCall(call.name, call.arguments, call.id) for call in calls)
        said.append(Message("assistant", "", tool_calls=asked))
        said += [Message("tool", c.result or NO_RESULT, tool_call_id=c.id) for c in calls]
    if reply.text or not said:
        said.append(Message("assistant", reply.text))
    values = _values(feature, replace(case, query=query), context_text(case))
    user = Message("user", fill(feature.user, values, case) if feature.user else query)
    turn = (request.inputs or {}).get("turn", 0) + 1
    inputs = request.inputs and {**request.inputs, "query": query, "turn": turn}
    return replace(request, messages=(*request.messages, *said, user), inputs=inputs)


def as_given(case: Case, request: Request) -> Case:
    """The case as checks see it: with the prompt, messages and tools that the model was given."""
    *earlier, last = request.messages
    asked = [message for message in request.messages if message.role == "user"]
    filled = {name: setting for name, setting in request.expect.items() if name in case.expect}
    return replace(
        case,
        system=request.system,
        messages=tuple(earlier) if last.role == "user" else request.messages,
        user=asked[-1].content if asked else "",
        attachments=last.attachments,
        tools=request.tools,
        variables_given=request.inputs is not None,
        expect={**case.expect, **filled} if filled else case.expect,
    )


def context_text(case: Case) -> str:
    return "\n\n".join(passage.labelled for passage in case.context)


@lru_cache(maxsize=32)
def _placed(listed: tuple[PromptFile, ...]) -> frozenset[str]:
    addresses = (address for file in listed for _, address in _attached(file))
    slots = {field_name(m.name) for file in listed if (m := file.message) and m.role == HISTORY}
    return frozenset(slots - {"messages"}).union(*map(placed_by, (*listed, *addresses)))


def placed(feature: Feature) -> frozenset[str]:
    """The variables that a feature's prompts use."""
    return _placed(feature.listed)


def _values(feature: Feature, case: Case, context: str) -> Values:
    defaults = feature.front.defaults if feature.front else {}
    passages = TableCell(context)
    passages.parsed = [passage.text for passage in case.context]
    return {
        **{field_name(name): value for name, value in defaults.items()},
        "id": case.id,
        "category": case.category,
        **case.variables,
        "query": case.query,
        "context": passages,
    }


def _conversation(
    feature: Feature, case: Case, values: Values, context: str
) -> tuple[str, tuple[Message, ...]]:
    """The system prompt and the messages, with the case's query, history and context."""
    chat = list(_prompt_messages(feature.system, values, case))
    system = chat.pop(0).content if chat and _is_plain_system(chat[0]) else ""
    used = placed(feature)
    places_query = any(values.get(name) == case.query for name in used)
    if feature.user:
        chat.append(Message("user", fill(feature.user, values, case)))
    elif case.query and not (places_query and _last_question(chat) is not None):
        chat.append(Message("user", case.query))
    elif case.attachments and not (chat and chat[-1].role == "user"):
        chat.append(Message("user", ""))
    chat = _with_history(chat, case)
    if (at := _last_question(chat)) is not None:
        chat[at] = _with_extras(chat[at], "" if "context" in used else context, case)
    if not _asks_something(chat, feature):
        others = f" It has: {', '.join(case.variables)}." if case.variables else ""
        raise UsageError(
            f'{case.where}: case "{case.id}" needs a "query".{others} Name its column with '
            "`cases: {file: ..., query: COLUMN}`, or place columns in a `user_prompt`."
        )
    return system, tuple(chat)


def _asks_something(chat: Sequence[Message], feature: Feature) -> bool:
    """Whether there is something to answer: a query, a tool's result or a prompt's opening."""
    if not chat:
        return False
    last = chat[-1]
    if last.role == "user":
        return bool(last.content.strip() or last.parts)
    is_chat = any(file.is_chat for file in feature.system)
    return last.role == "tool" or (is_chat and any(message.role == "user" for message in chat))


def _last_question(chat: Sequence[Message]) -> int | None:
    return max((at for at, message in enumerate(chat) if message.role == "user"), default=None)


def _with_history(chat: list[Message], case: Case) -> list[Message]:
    """A case's earlier messages go where the prompt marks, or else before its question."""
    roles = [message.role for message in chat]
    if HISTORY in roles:
        at = roles.index(HISTORY)
        return [*chat[:at], *case.messages, *(m for m in chat[at:] if m.role != HISTORY)]
    question = _last_question(chat)
    at = question if question is not None and (case.query or roles[-1] == "user") else len(chat)
    return [*chat[:at], *case.messages, *chat[at:]]


def _with_extras(message: Message, context: str, case: Case) -> Message:
    """The user's message after the context, and with the case's attachments."""
    if not (context or case.attachments):
        return message
    parts = message.parts or ((message.content,) if message.content else ())
    if case.parts and message.content == case.query and not message.parts:
        parts = case.parts
    else:
        parts = (*parts, *case.attachments)
    if not any(isinstance(part, Attachment) for part in parts) and len(parts) <= 1:
        text = f"{context}\n\n{message.content}" if message.content.strip() else ""
        return replace(message, content=text)
    return message.with_parts([*filter(None, [context]), *parts])


def _is_plain_system(message: Message) -> bool:
    return message.role == "system" and not (message.parts or message.name or message.cache)


def _prompt_messages(files: Sequence[PromptFile], values: Values, case: Case) -> Iterator[Message]:
    """Plain texts that follow one another are joined into one system message."""
    groups: list[list[PromptFile]] = []
    for file in files:
        if groups and (file.continues or not (file.is_chat or groups[-1][0].is_chat)):
            groups[-1].append(file)
        else:
            groups.append([file])
    for group in groups:
        first, texts = group[0], [fill(file, values, case) for file in group]
        if first.message and first.message.role == HISTORY:
            yield from _in_slot(first.message, values)
        elif first.message:
            parts: list[str | Attachment] = []
            for file, text in zip(group, texts, strict=True):
                parts += [text] if text else []
                for part, address in _attached(file):
                    parts.append(attachment_at(fill(address, values, case), part))
            yield first.message.with_parts(parts)
        elif first.syntax and first.is_chat:
            yield from marked_messages(texts[0], first.syntax.first_role)
        else:
            joined = "\n\n".join([text.rstrip("\n") for text in texts[:-1]] + texts[-1:])
            yield Message("system", joined)


def _in_slot(slot: Message, values: Values) -> Sequence[Message]:
    """The messages in the variable that a slot names. With none, the slot stays for history."""
    if (given := values.get(field_name(slot.name))) is None:
        return () if slot.name == _SCRATCHPAD else (slot,)
    return read_messages(structure(given) if isinstance(given, str) else given)


def _attached(file: PromptFile) -> Iterator[tuple[Attachment, PromptFile]]:
    """Each attachment, and its address as a template, since that may hold placeholders too."""
    for part in file.message.attachments if file.message else ():
        yield (
            part,
            replace(file, text=part.address, message=None, source="", includes=(), fields=()),
        )


def _refuse_unfilled(feature: Feature, case: Case) -> None:
    """Refuse a placeholder in another syntax, which would be sent in place of the case's value."""
    for stray in strays(feature.files, placed(feature)):
        own = {"query": case.query, "context": case.context}
        if own.get(stray.name, stray.name in case.variables):
            raise UsageError(
                f"{stray.where}: {stray.written} would be sent unfilled. Set `template: "
                f"{stray.template}` to fill it, or `template: none` to send it as it stands."
            )
    user = None if placed(feature) else feature.user
    if user and not user.template and (found := _BY_POSITION.search(user.text)):
        raise UsageError(
            f"{user.path}:{user.line(found.start())}: {found[0]} would be sent unfilled, and the "
            "query not at all. Only a placeholder with a name, such as {query}, can be filled."
        )
