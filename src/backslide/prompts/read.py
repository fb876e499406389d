"""Reads what `prompt` names: a text, a string in a file, or a chat."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from backslide.core.errors import UsageError, nearest
from backslide.core.files import DOCUMENTS, Data
from backslide.core.jsontext import JsonError, parse_json
from backslide.core.messages import read_chat
from backslide.core.types import Message
from backslide.core.version import Origin, PromptFile
from backslide.core.yamltext import parse_yaml
from backslide.prompts.front import front_matter
from backslide.prompts.located import Located, Unreadable, locate, plain, strings_in
from backslide.prompts.marked import DOTPROMPT_ROLE, PROMPTY_ROLE
from backslide.prompts.sources import CODE, Source, candidates, source_of

Read = Callable[[str], str | None]
"""A file's text by its path from the suite's folder, or None if it is not there."""
Prompt = tuple[PromptFile, ...]

_FRONT = re.compile(r"\s*---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|\Z)", re.DOTALL)
_INCLUDE = re.compile(r"""\{%[-+]?\s*(?:include|extends|import|from)\s+(["'])(.+?)\1(.*?)%\}""")
_PARTIAL = re.compile(r"\{\{~?>\s*([\w/-]+)\s*~?\}\}")
_ROLES = ("system", "developer", "user", "human", "assistant", "ai")
_RUN_IT = "To test it as it runs, make the application the model: python:module:function."


class Absent(UsageError):
    """A prompt's file, or its name in that file, is not there."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


def path_of(name: str) -> str:
    return name.partition("::")[0].strip()


def read_prompt(name: str, read: Read, template: str = "") -> Prompt:
    path, _, key = map(str.strip, name.partition("::"))
    if (text := read(path)) is None:
        raise Absent(path, f"{path}: cannot be read: there is no such file")
    return _parsed(path, key, template, read, text)


def _parsed(path: str, key: str, template: str, read: Read, text: str) -> Prompt:
    blank = PromptFile(path, "", key, template)
    reread = partial(_parsed, path, key, template, read)
    whole = Origin(text, (), (0, len(text)), reread)
    if key:
        files = _named(blank, whole)
    elif path.lower().endswith(CODE):
        _refuse_whole_source(path, text)
        files = (replace(blank, text=text),)
    else:
        files = _listed(blank, whole) or _marked(blank, whole) or (replace(blank, text=text),)
    return tuple(replace(f, includes=tuple(_includes(f, read, {}).items())) for f in files)


def _refuse_whole_source(path: str, text: str) -> None:
    try:
        source = source_of(text, path)
    except UsageError:
        return
    if source and (found := candidates(source)):
        listed = ", ".join(f"{path}::{name}" for name in list(found)[:10])
        raise UsageError(f"{path} is source code. Name the prompt in it: {listed}")


def _named(blank: PromptFile, whole: Origin) -> Prompt:
    path = blank.path
    if (source := source_of(whole.file, path)) is None:
        raise UsageError(f"{blank.name}: `::` is for Python, JavaScript, TypeScript, YAML and JSON")
    try:
        value, span = source.value(_full_name(source, blank))
    except Unreadable as error:
        where = f"{path}:{whole.file.count(chr(10), 0, error.at) + 1}"
        raise UsageError(
            f"{where}: {blank.key} cannot be read without running it: {error}. {_RUN_IT}"
        ) from None
    blank, origin = replace(blank, form="source"), replace(whole, span=span)
    if isinstance(value, Located) and value.fields != (value.text,):
        return (_file(blank, value, origin),)
    if chat := _chat(blank, value, origin):
        return chat
    where = f"{path}:{whole.file.count(chr(10), 0, span[0]) + 1}"
    raise UsageError(
        f"{where}: {blank.key} is no text written in this file, and no list of messages"
    )


def _full_name(source: Source, blank: PromptFile) -> str:
    """A name may leave out what it stands in, if no other ends so."""
    key, names = re.sub(r"""\[['"]?(.*?)['"]?\]""", r".\1", blank.key), source.names()
    found = [key] if key in names else [name for name in names if name.endswith(f".{key}")]
    if len(found) > 1:
        raise UsageError(f"{blank.name} could be {' or '.join(found[:5])}. Write one of those.")
    if not found:
        by_lower = {name.lower(): name for name in names}
        known = [by_lower[near]] if (near := nearest(key, by_lower, 0.8)) else candidates(source)
        advice = f" It has: {', '.join(list(known)[:10])}" if known else ""
        raise Absent(blank.name, f'{blank.path} has no "{blank.key}".{advice}')
    return found[0]


def _listed(blank: PromptFile, whole: Origin) -> Prompt:
    """A chat in JSON or YAML. Any other such file is a text like any other."""
    path, text = blank.path, whole.file
    if not re.search(r"\b(?:role|human|system)\b", text):
        return ()
    if not path.lower().endswith(DOCUMENTS):
        try:
            parse_json(text)
        except JsonError:
            return ()
        path += ".json"
    try:
        source = source_of(text, path)
    except UsageError:
        if re.search(r'(?m)^[\s\[{,-]*"?role"?\s*:', text):
            raise
        return ()
    assert source
    return _chat(blank, source.value("")[0], whole)


def _chat(blank: PromptFile, value: Any, origin: Origin) -> Prompt:
    written, front = plain(value), None
    if isinstance(written, dict) and isinstance(written.get("messages"), list):
        front = front_matter(Data(blank.path, written, origin.file))
        system = written.get("system") or written.get("instructions")
        written = [*([["system", system]] if system else []), *written["messages"]]
    if not isinstance(written, list):
        return ()
    items = [{"role": m[0], "content": m[1]} if _is_pair(m) else m for m in written]
    if not any(isinstance(item, dict) and "role" in item for item in items):
        return ()
    try:
        messages = read_chat(items)
    except ValueError as error:
        number = re.match(r"message (\d+)", str(error))
        index = int(number[1]) - 1 if number else 0
        steps: list[str | int] = ["messages", index] if front else [index]
        data = Data(blank.path, None, "" if blank.key else origin.file)
        raise data.error(steps, str(error)) from None
    strings = list(strings_in(value))
    files = [file for message in messages for file in _parts(blank, message, strings, origin)]
    return (replace(files[0], front=front), *files[1:])


def _is_pair(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2 and item[0] in _ROLES


def _parts(
    blank: PromptFile, message: Message, strings: list[Located], origin: Origin
) -> Iterator[PromptFile]:
    """A file for each text of a message, with the attachments that follow it."""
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
        place = next((i for i, one in enumerate(strings) if one.text == text), None)
        located = Located(text) if place is None else strings.pop(place)
        own = replace(message, content="", parts=tuple(attached))
        yield _file(replace(blank, message=own, continues=bool(index)), located, origin)


def _marked(blank: PromptFile, whole: Origin) -> Prompt:
    """Prompty and dotprompt: front matter, and then a template that marks its own roles."""
    path, text = blank.path.lower(), whole.file
    head = _FRONT.match(text)
    if DOTPROMPT_ROLE.search(text) or (head and path.endswith(".prompt")):
        form = "dotprompt"
    elif path.endswith(".prompty") or (head and PROMPTY_ROLE.search(text, head.end())):
        form = "prompty"
    else:
        return ()
    start = head.end() if head else 0
    matter = "\n" * text.count("\n", 0, head.start(1)) + head[1] if head and head[1] else ""
    data = Data(blank.path, parse_yaml(matter, blank.path), matter)
    if "mustache" in str(isinstance(data.value, dict) and data.value.get("template")):
        raise data.error(["template"], "only Jinja templates are read in a Prompty file")
    body = locate(text[start:], text, start, len(text), "", escapes=False)
    return (_file(replace(blank, form=form, front=front_matter(data)), body, whole),)


def _file(blank: PromptFile, located: Located, origin: Origin) -> PromptFile:
    own = replace(origin, spots=located.spots)
    return replace(blank, text=located.text, fields=located.fields, origin=own)


def _includes(file: PromptFile, read: Read, found: dict[str, PromptFile]) -> dict[str, PromptFile]:
    """They are looked for beside the file, and then in each folder above it."""
    wanted = [
        (m.start(), m[2], m[2], "ignore missing" in m[3]) for m in _INCLUDE.finditer(file.text)
    ]
    if file.form == "dotprompt":
        partials = ((m, *posixpath.split(m[1])) for m in _PARTIAL.finditer(file.text))
        wanted = [
            (m.start(), m[1], posixpath.join(d, f"_{n}.prompt"), False) for m, d, n in partials
        ]
    for at, name, written, optional in wanted if file.template in ("", "jinja") else ():
        if name in found or re.search(r"\{%-?\s*raw\b(?!.*endraw)", file.text[:at], re.DOTALL):
            continue
        folders = file.path.split("/")[:-1]
        above = ("/".join([*folders[:depth], written]) for depth in range(len(folders), -1, -1))
        paths = (path for path in map(posixpath.normpath, above) if read(path) is not None)
        if path := next(paths, None):
            form = file.form if file.form == "dotprompt" else ""
            found[name] = PromptFile(path, read(path) or "", template=file.template, form=form)
            _includes(found[name], read, found)
        elif not optional:
            raise UsageError(f'{file.path}:{file.line(at)}: "{written}" is included, and not found')
    return found
