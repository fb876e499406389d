"""A config's prompts: texts, chats and functions."""

from __future__ import annotations

import csv
import io
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from backslide.cases.references import SCHEME
from backslide.checks.settings import as_list
from backslide.core.errors import UsageError
from backslide.core.jinja import TemplateError
from backslide.core.types import Message
from backslide.core.version import PromptFile
from backslide.programs.workers import Code
from backslide.promptfoo import nunjucks
from backslide.promptfoo.files import Files, Keys, is_file, template_file, unsupported, where
from backslide.promptfoo.scripts import code_file
from backslide.promptfoo.values import structure_of

_EXTENSIONS = r"\.(?:txt|md|j2|njk|json|jsonl|ya?ml|csv|py|[cm]?[jt]s)(?::[\w.]+)?"
_PATH = re.compile(rf"[^\n{{]+{_EXTENSIONS}|[^\s{{]*[*/][^\s{{]*")
_PARTS = re.compile(r"(?m)^---[ \t]*$")


@dataclass(frozen=True)
class ListedPrompt:
    """A text has one template, and a `chat` has one for the text of each message."""

    label: str
    templates: tuple[PromptFile, ...] = ()
    chat: Any = None
    """The chat's structure, with a Slot in place of each of those texts."""
    code: Code | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    id: str = ""


@dataclass(frozen=True, slots=True)
class Slot:
    index: int


def prompts_of(written: Any, files: Files) -> list[ListedPrompt]:
    if isinstance(written, dict) and not written.keys() & {"id", "raw"}:
        written = [{"id": name, "label": label} for name, label in written.items()]
    found: list[ListedPrompt] = []
    for index, one in enumerate(as_list(written or "{{prompt}}")):
        own = Keys(one if isinstance(one, dict) else {"raw": one}, written)
        label, config = own.first("label", "display"), dict(own.part("config"))
        if not (raw := own.typed("raw", str, list) or own.typed("id", str)):
            raise unsupported("a prompt that is not text, a file, {id} or {raw}", one, written)
        if isinstance(raw, list):
            read = [_chat(f"prompt {index + 1}", raw, files)]
        else:
            read = list(_read(raw, files, f"prompts.{index}"))
        name = own.typed("id", str) or (raw if isinstance(raw, str) else "")
        found += (replace(p, label=str(label or p.label), id=name, config=config) for p in read)
        own.ignore("display")
        own.refuse_unread()
    return found


def _read(text: str, files: Files, key: str) -> Iterator[ListedPrompt]:
    if re.match(r"(?:exec:|(?:langfuse|portkey|helicone)://)", text):
        raise unsupported(f'the prompt "{text[:60]}"', text)
    names = files.matching(text) if is_file(text) or _PATH.fullmatch(text) else []
    exists = names and files.content(names[0].removeprefix(SCHEME).partition(":")[0]) is not None
    if not (exists or is_file(text) or (names and re.search(f"{_EXTENSIONS}$", text))):
        yield _template(text, template_file(text, key), files)
        return
    if not names:
        raise UsageError(f"{where(text)}: {text}: no file matches")
    for name in names:
        yield from _from_file(name, files)


def _from_file(name: str, files: Files) -> Iterator[ListedPrompt]:
    label = name.removeprefix(SCHEME)
    if code := code_file(name):
        if code.language == "python" and not code.name:
            raise unsupported(f"a Python prompt with no function named ({label}:NAME)", name)
        yield ListedPrompt(label, code=code)
        return
    text, ending = files.text(name), label.lower().rpartition(".")[2]
    if ending in ("yaml", "yml") or (ending == "json" and structure_of(text) is not None):
        chat = None
        with suppress(UsageError):  # It may be YAML only once it is filled.
            chat = files.data(name)
        if isinstance(chat, list | dict):
            yield _chat(label, chat, files)
            return
    parts = [str(text)]
    if ending == "txt":
        parts = [part.strip() for part in _PARTS.split(text) if part.strip()]
    elif ending == "jsonl":
        parts = [line for line in text.split("\n") if line.strip()]
    elif ending == "csv":
        parts = [row[0] for row in csv.reader(io.StringIO(text)) if row and row[0] != "prompt"]
    if not parts:
        raise UsageError(f"{label}:1: this file holds no prompt")
    for number, part in enumerate(parts, 1):
        key = f"part {number}" if len(parts) > 1 else ""
        line = text.count("\n", 0, max(0, text.find(part))) + 1
        file = PromptFile(text.data.name, part, key, source=str(text), first_line=line)
        yield _template(f"{label} {key}".strip(), file, files)


def _template(label: str, file: PromptFile, files: Files) -> ListedPrompt:
    if (chat := structure_of(file.text)) is not None:
        return _chat(label, chat, files, file)
    return ListedPrompt(label, (_checked(file),))


def _chat(label: str, chat: Any, files: Files, whole: PromptFile | None = None) -> ListedPrompt:
    """A chat is filled string by string, so that no value needs escaping."""
    templates: list[PromptFile] = []

    def slotted(value: Any, key: str, role: str) -> Any:
        if isinstance(value, dict):
            role = str(value.get("role", role))
            return {name: slotted(item, name, role) for name, item in value.items()}
        if isinstance(value, list):
            return [slotted(item, key, role) for item in value]
        if not isinstance(value, str) or key not in ("content", "text"):
            return value
        if is_file(value):
            beside = posixpath.join(posixpath.dirname(label), value.removeprefix(SCHEME))
            is_beside = files.content(value) is None and files.content(beside)
            file = template_file(files.text(beside if is_beside else value))
        else:
            file = replace(template_file(value), message=Message(role, ""))
        templates.append(_checked(_inside(file, whole) if whole and not file.path else file))
        return Slot(len(templates) - 1)

    structure = slotted(chat, "", "user")
    return ListedPrompt(label, tuple(templates), structure)


def _inside(file: PromptFile, whole: PromptFile) -> PromptFile:
    """Places a message's text in the file, where the whole chat is one JSON string there."""
    line = whole.line(max(0, whole.text.find(file.text[:20])))
    return replace(file, path=whole.path, key=whole.key, source=whole.source, first_line=line)


def _checked(file: PromptFile) -> PromptFile:
    try:
        names = nunjucks.names_in(file.text)
    except TemplateError as error:
        before = sum(len(line) + 1 for line in file.text.split("\n")[: error.line - 1])
        raise UsageError(f"{file.path}:{file.line(before)}: {error}") from None
    if "_conversation" in names:
        raise UsageError(f"{file.path}:{file.line()}: `_conversation` is not supported")
    return file
