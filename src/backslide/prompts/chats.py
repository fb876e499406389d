"""A list of messages: in a JSON or YAML file, or under a name in any source."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.files import DOCUMENTS, Data, parse_data
from backslide.core.jsontext import map_leaves
from backslide.core.messages import RECORD_KEEPING, read_messages
from backslide.core.types import Message
from backslide.core.validation import Tracked
from backslide.core.version import Prompt, PromptFile, Read, Syntax
from backslide.prompts.front import front_matter
from backslide.prompts.templates import HISTORY

_ROLES = ("system", "developer", "user", "human", "assistant", "ai")
_MESSAGE_KEYS = (
    *("role", "content", "parts", "name", "phase", "cache_control"),
    *("tool_calls", "function_call", "tool_call_id"),
)


class SourceString(str):
    """A string in code, with what the code around it says of it."""

    fields: Mapping[str, str] = {}
    """The parts that its programming language fills in, each with why its value is not known."""
    syntax: Syntax | None = None
    is_slot: bool = False
    """It is the name of a LangChain placeholder for earlier messages, and is not sent."""


def read(whole: PromptFile, _: Read) -> Prompt:
    """The messages of a JSON or YAML chat. Empty for any other file, which is sent as text."""
    path, text = whole.path, whole.text
    is_document = path.lower().endswith(DOCUMENTS)
    if not re.search(r"\b(?:role|human|system)\b", text):
        return ()
    try:
        data = parse_data(text, path if is_document else f"{path}.json")
    except UsageError:
        if is_document and re.search(r'(?m)^[\s\[{,-]*"?role"?\s*:', text):
            raise
        return ()
    return messages_in(replace(whole, source=text), replace(data, name=path))


def messages_in(blank: PromptFile, data: Data) -> Prompt:
    """A prompt for each text of a chat, if `data` is a list of messages or a request with one."""
    front, listed = None, data.items
    if isinstance(data.value, dict) and isinstance(data.value.get("messages"), list):
        request = Tracked(data)
        listed = data.at(["messages"], request["messages"]).items
        if system := request.first("system", "instructions"):
            listed.insert(0, data.at((), ["system", system]))
        front = front_matter(request)
    items = [_as_message(one.value) for one in listed]
    if not any(isinstance(item, dict) and "role" in item for item in items):
        return ()
    try:
        messages = read_messages(items)
    except ValueError as error:
        number = re.match(r"message (\d+)", str(error))
        raise (listed[int(number[1]) - 1] if number else data).error((), str(error)) from None
    for one in listed:
        refuse_unread_keys(one)
    strings: dict[str, str] = {}
    map_leaves(items, lambda text: strings.setdefault(text, text))
    files: list[PromptFile] = []
    for index, message in enumerate(messages):
        line = listed[index].line_of() if len(messages) == len(listed) else blank.first_line
        files += _texts_of(message, replace(blank, first_line=line), strings)
    return (replace(files[0], front=front), *files[1:])


def refuse_unread_keys(message: Data) -> None:
    """Refuse a key of a message that would not be sent, such as Ollama's `images`."""
    if isinstance(message.value, dict) and "role" in message.value:
        keys = Tracked(message)
        keys.ignore(*_MESSAGE_KEYS, *filter(RECORD_KEEPING.search, keys))
        keys.refuse_unread('If it is only a note, move it under "metadata".')


def with_text(blank: PromptFile, text: str) -> PromptFile:
    own = text if isinstance(text, SourceString) else SourceString(text)
    if own.is_slot:
        return replace(blank, text="", message=Message(HISTORY, "", name=str(own)))
    if own.syntax:
        blank = replace(blank, syntax=own.syntax, template=own.syntax.name)
    return replace(blank, text=str(own), fields=tuple(own.fields), unknown=own.fields)


def _as_message(item: Any) -> Any:
    is_pair = isinstance(item, list) and len(item) == 2 and item[0] in _ROLES
    return {"role": item[0], "content": item[1]} if is_pair else item


def _texts_of(message: Message, blank: PromptFile, strings: dict[str, str]) -> Iterator[PromptFile]:
    """A prompt for each text of a message, with the attachments that follow it.

    `strings` gives each text as its source had it, which may know its fields and its syntax.
    """
    groups: list[tuple[str, list[Any]]] = []
    for part in message.parts or (message.content,):
        if isinstance(part, str) or not groups:
            groups.append((part if isinstance(part, str) else "", []))
        if not isinstance(part, str):
            groups[-1][1].append(part)
    for index, (text, attached) in enumerate(groups):
        if re.fullmatch(r"file://\S+", text):
            include = f'{{% include "{text.removeprefix("file://")}" %}}'
            raise UsageError(f"{blank.name}: a message would be sent as {text}. Write {include}.")
        own = replace(message, content="", parts=tuple(attached))
        yield with_text(replace(blank, message=own, continues=bool(index)), strings.get(text, text))
