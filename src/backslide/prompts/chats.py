"""A list of messages: in a JSON or YAML file, or under a name in any source."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.files import DOCUMENTS, Steps
from backslide.core.jsontext import map_leaves
from backslide.core.messages import RECORD_KEEPING, read_messages
from backslide.core.tracked import Tracked
from backslide.core.types import Message
from backslide.core.version import Prompt, PromptFile, Read
from backslide.prompts.documents import Document
from backslide.prompts.front import front_matter
from backslide.prompts.marks import HISTORY
from backslide.prompts.sources import SourceString

_ROLES = ("system", "developer", "user", "human", "assistant", "ai")
_MESSAGE_KEYS = (
    *("role", "content", "parts", "name", "phase", "cache_control"),
    *("tool_calls", "function_call", "tool_call_id"),
)


def read(whole: PromptFile, _: Read) -> Prompt:
    """The messages of a JSON or YAML chat. Empty for any other file, which is sent as text."""
    path, text = whole.path, whole.text
    is_document = path.lower().endswith(DOCUMENTS)
    if not re.search(r"\b(?:role|human|system)\b", text):
        return ()
    try:
        document = Document(text, path if is_document else f"{path}.json")
    except UsageError:
        if is_document and re.search(r'(?m)^[\s\[{,-]*"?role"?\s*:', text):
            raise
        return ()
    blank = replace(whole, source=text)
    return messages_in(blank, document.value(""), lambda *steps: document.line("", *steps))


def messages_in(blank: PromptFile, value: Any, line: Callable[..., int]) -> Prompt:
    """A prompt for each text of a chat, if `value` is one. `line` takes keys into it."""

    def where(steps: Steps) -> str:
        return f"{blank.path}:{line(*steps)}"

    front = None
    listed: list[tuple[Steps, Any]] = []
    if isinstance(value, dict) and isinstance(value.get("messages"), list):
        request = Tracked(value, where)
        system = request.first("system", "instructions")
        listed = [((), ["system", system])] if system else []
        listed += [(("messages", index), item) for index, item in enumerate(request["messages"])]
        front = front_matter(request)
    elif isinstance(value, list):
        listed = [((index,), item) for index, item in enumerate(value)]
    places = [steps for steps, _ in listed]
    items = [{"role": m[0], "content": m[1]} if _is_pair(m) else m for _, m in listed]
    if not any(isinstance(item, dict) and "role" in item for item in items):
        return ()
    try:
        messages = read_messages(items)
    except ValueError as error:
        number = re.match(r"message (\d+)", str(error))
        steps = places[int(number[1]) - 1] if number else ()
        raise UsageError(f"{where(steps)}: {error}") from None
    for steps, item in zip(places, items, strict=True):
        refuse_unread_keys(item, where, steps)
    strings: dict[str, str] = {}
    map_leaves(items, lambda text: strings.setdefault(text, text))
    files: list[PromptFile] = []
    for index, message in enumerate(messages):
        first_line = line(*places[index]) if len(messages) == len(places) else blank.first_line
        files += _texts_of(message, replace(blank, first_line=first_line), strings)
    return (replace(files[0], front=front), *files[1:])


def refuse_unread_keys(message: Any, where: Callable[[Steps], str], at: Steps) -> None:
    """Refuse a key of a message that would not be sent, such as Ollama's `images`."""
    if "role" in message and message.keys() - _MESSAGE_KEYS:
        keys = Tracked(message, where, at)
        keys.ignore(*_MESSAGE_KEYS, *filter(RECORD_KEEPING.search, message))
        keys.refuse_unread('If it is only a note, move it under "metadata".')


def with_text(blank: PromptFile, text: str) -> PromptFile:
    own = text if isinstance(text, SourceString) else SourceString(text)
    if own.is_slot:
        return replace(blank, text="", message=Message(HISTORY, "", name=str(own)))
    if own.syntax:
        blank = replace(blank, syntax=own.syntax, template=own.syntax.name)
    return replace(blank, text=str(own), fields=tuple(own.fields), unknown=own.fields)


def _is_pair(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2 and item[0] in _ROLES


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
