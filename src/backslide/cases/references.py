"""Files that a case names: `file://` values, and what it attaches."""

from __future__ import annotations

import base64
import mimetypes
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path, PurePath
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.files import decode, fetched
from backslide.core.messages import can_attach
from backslide.core.tree import Tree
from backslide.core.types import Attachment, Case, Turn

SCHEME = "file://"
_REFERENCE = re.compile(r"file://([^\n*?<>|]+\.\w+)")
mimetypes.add_type("image/webp", ".webp")


def referenced(value: Any, root: Path) -> str | None:
    """The file that a value such as `file://policy.txt` names.

    An absolute address outside the suite's folder is text: people ask models about those.
    """
    if not (isinstance(value, str) and (match := _REFERENCE.fullmatch(value))):
        return None
    name = match[1]
    if PurePath(name).is_absolute() and not PurePath(os.path.normpath(name)).is_relative_to(root):
        return None
    if not os.path.isfile(root / name):  # noqa: PTH113 (Path raises on a long name)
        if " " in name:
            return None
        raise UsageError(f"{value}: there is no such file. Give a path from the suite file.")
    return name


def with_files(case: Case, attach: Sequence[str], root: Path) -> Case:
    """The case with its attachments, and with the text of each `file://` value."""
    others = case.context or case.variables or case.tool_results or case.messages or case.turns
    if not (attach or case.query.startswith(SCHEME) or (others and SCHEME in repr(case))):
        return case
    reread, today = partial(_read_from, case, attach), Tree(root)
    turns = tuple(Turn(_read(turn.query, today)) for turn in case.turns)
    case = reread(case, today)
    if any(text.startswith("data:") for text in (case.query, *(p.text for p in case.context))):
        raise ValueError(
            'an image or a PDF cannot stand in for text. To send it, name it under "attach".'
        )
    return replace(case, turns=turns, files=tuple(sorted(today.asked)), reread=reread)


def _read_from(written: Case, attach: Sequence[str], case: Case, tree: Tree) -> Case:
    """`case`, with the inputs of `written` read from this tree's files."""
    variables = {name: value for name, value in written.variables.items() if name in case.variables}
    return replace(
        case,
        query=_read(written.query, tree),
        context=tuple(replace(p, text=_read(p.text, tree)) for p in written.context),
        messages=tuple(replace(m, content=_read(m.content, tree)) for m in written.messages),
        variables={**case.variables, **_read(variables, tree)},
        tool_results=written.tool_results and _read(dict(written.tool_results), tree),
        attachments=(*written.attachments, *(_attachment(name, tree) for name in attach)),
        parts=() if attach else written.parts,
    )


def _read(value: Any, tree: Tree) -> Any:
    """The value, with the text of each file that it names. An image becomes a `data:` address."""
    if isinstance(value, list):
        return [_read(item, tree) for item in value]
    if isinstance(value, dict):
        return {k: v if k == "id" else _read(v, tree) for k, v in value.items()}
    if (name := referenced(value, tree.root)) is None:
        return value
    if can_attach(mimetypes.guess_type(name)[0] or ""):
        file = _attachment(name, tree)
        return f"data:{file.media_type};base64,{file.data}"
    return decode(_content(name, tree), name).removesuffix("\n")


def _attachment(written: str, tree: Tree) -> Attachment:
    """An image or a PDF, by its path or by an address for the endpoint to fetch."""
    name = written.strip().removeprefix(SCHEME)
    is_url = name.startswith(("http://", "https://"))
    media_type = mimetypes.guess_type(name.partition("?")[0])[0]
    if is_url:
        media_type = media_type or "image/jpeg"
    if not (media_type and can_attach(media_type)):
        raise UsageError(
            f'{name}: only images and PDFs can be attached. For text, write "context": '
            f'"{SCHEME}{name}".'
        )
    if is_url:
        return Attachment(media_type, url=name)
    if not (content := _content(name, tree)):
        raise UsageError(f"{name} is empty")
    return Attachment(media_type, _encoded(content), name=PurePath(name).name)


def _content(name: str, tree: Tree) -> bytes:
    """A file's bytes on this side, or today's if only today's side has the file."""
    for side in (tree, tree.today):
        if (content := side.read(name)) is not None:
            return fetched(content, name)
    raise UsageError(f"{name}: cannot be read: there is no such file")


@lru_cache(maxsize=16)
def _encoded(content: bytes) -> str:
    """A file as base64. It is cached, since many cases may attach the same file."""
    return base64.b64encode(content).decode()
