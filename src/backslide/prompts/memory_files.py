"""A coding agent's instructions, such as CLAUDE.md, in which `@AGENTS.md` brings in that file."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from backslide.core.version import Prompt, PromptFile, Read

_NAMES = ("claude.md", "claude.local.md", "agents.md", "gemini.md")
_CODE_OR_IMPORT = re.compile(r"(`+).*?\1|<!--.*?-->|(?<!\S)@([\w./-]*\w)", re.DOTALL)


def read(whole: PromptFile, read: Read) -> Prompt:
    """The file, and after it each that it imports. An `@name` that is no file is just text."""
    if posixpath.basename(whole.path).lower() not in _NAMES:
        return ()
    return (whole, *_imported(whole, read, {whole.path}))


def _imported(file: PromptFile, read: Read, seen: set[str]) -> Iterator[PromptFile]:
    for _, written in _CODE_OR_IMPORT.findall(file.text):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), written))
        if written and path not in seen and (text := read(path)) is not None:
            seen.add(path)
            yield (imported := PromptFile(path, text, template=file.template or "none"))
            yield from _imported(imported, read, seen)
