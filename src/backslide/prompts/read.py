"""Reads what `prompt` names. A new kind of prompt file is a module with a `read`, listed here."""

from __future__ import annotations

import posixpath
from dataclasses import replace

from backslide.core.errors import UsageError
from backslide.core.version import Prompt, PromptFile, Read
from backslide.prompts import chats, dotprompt, memory_files, named, prompty
from backslide.prompts.named import Absent
from backslide.prompts.templates import syntax_of

KINDS = (named.read, chats.read, dotprompt.read, prompty.read, memory_files.read)
"""Each is given the file as one plain text, and returns its prompts, or none if it is not of that
kind. The first that knows it wins, and a file that none knows is sent as that text."""


def path_of(name: str) -> str:
    return name.partition("::")[0].strip()


def read_prompt(name: str, read: Read, template: str = "") -> Prompt:
    path, _, key = map(str.strip, name.partition("::"))
    if (text := read(path)) is None:
        raise Absent(path, f"{path}: cannot be read: there is no such file")
    whole = PromptFile(path, text, key, template)
    files = next(filter(None, (kind(whole, read) for kind in KINDS)), (whole,))
    return tuple(replace(f, includes=tuple(_includes(f, read, {}).items())) for f in files)


def _includes(file: PromptFile, read: Read, found: dict[str, PromptFile]) -> dict[str, PromptFile]:
    """They are looked for beside the file, and then in each folder above it."""
    for include in syntax_of(file).includes(file.text):
        if include.name in found:
            continue
        folders = file.path.split("/")[:-1]
        above = ("/".join([*folders[:n], include.path]) for n in range(len(folders), -1, -1))
        paths = (path for path in map(posixpath.normpath, above) if read(path) is not None)
        if path := next(paths, None):
            syntax = file.syntax if syntax_of(file).name != "jinja" else None
            text = read(path) or ""
            found[include.name] = PromptFile(path, text, template=file.template, syntax=syntax)
            _includes(found[include.name], read, found)
        elif not include.optional:
            where = f"{file.path}:{file.line(include.offset)}"
            raise UsageError(f'{where}: "{include.path}" is included, and not found')
    return found
