"""Prompty and dotprompt templates, which mark their own roles and images.

A mark is turned into a sign before the template is filled, and the result is cut at the signs. So a
loop can write messages, and a case's value cannot pass itself off as a role.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from backslide.core.messages import attachment_at
from backslide.core.types import Attachment, Message

PROMPTY_ROLE = re.compile(
    r"(?im)^[ \t#]*(system|developer|user|assistant|\{\{[^{}]*\brole\b[^{}]*\}\})[ \t]*:[ \t]*$"
)
DOTPROMPT_ROLE = re.compile(r"""\{\{~?\s*role\s+["'](\w+)["']\s*~?\}\}""")
HISTORY = "history"
"""The role of the place at which a case's earlier messages go."""

_ROLE, _MEDIA, _END = "\U000f0001", "\U000f0002", "\U000f0003"
_IMAGE = re.compile(r"!\[[^\]\n]*\]\(([^()\n]+)\)")
_HANDLEBARS = re.compile(r"\{\{!--.*?--\}\}|\{\{\{?(~?)\s*(.*?)\s*(~?)\}?\}\}", re.DOTALL)
_ALONE = re.compile(r"(?m)^[ \t]*(\{\{\s*(?:[#/!]|else\b)[^{}]*\}\})[ \t]*\n")
_PATH = re.compile(r"(?:\.\./)*@?[\w.]+")
_SENT_ROLES = ("system", "developer", "user", "assistant")
_LOOP_VALUES = {"@index": "loop.index0", "@first": "loop.first", "@last": "loop.last"}


def prompty_as_jinja(text: str) -> str:
    text = _IMAGE.sub(rf"{_MEDIA}\1{_END}", text)
    return PROMPTY_ROLE.sub(rf"{_ROLE}\1{_END}", text)


def dotprompt_as_jinja(text: str) -> str:
    """Raises a ValueError for a helper that only the application has."""
    loops: list[str] = []

    def value(path: str) -> str:
        if not _PATH.fullmatch(path):
            raise ValueError(f"{{{{{path}}}}} needs a helper that only the application has")
        if path in _LOOP_VALUES:
            return _LOOP_VALUES[path]
        depth = len(loops) - path.count("../")
        name = path.replace("../", "").removeprefix("@root.")
        if depth <= 0 or path.startswith("@root."):
            return name.removeprefix("this.")
        return ".".join(filter(None, [loops[depth - 1], re.sub(r"^this\.?", "", name)]))

    def tag(match: re.Match[str]) -> str:
        opens, closes = ("-" if match[side] else "" for side in (1, 3))
        match (match[2] or "!").replace(">", "> ", 1).split():
            case [word, *_] if word.startswith("!"):
                return ""
            case ["role", role]:
                return f"{_ROLE}{role[1:-1].replace('model', 'assistant')}{_END}"
            case ["history"]:
                return f"{_ROLE}{HISTORY}{_END}{_ROLE}assistant{_END}"
            case ["section", _]:
                return ""
            case ["media", *given] if urls := [g[4:] for g in given if g.startswith("url=")]:
                url = urls[0][1:-1] if urls[0][0] in "'\"" else f"{{{{ {value(urls[0])} }}}}"
                return f"{_MEDIA}{url}{_END}"
            case ["#if", path]:
                statement = f"if {value(path)} | default(false)"
            case ["#unless", path]:
                statement = f"if not {value(path)} | default(false)"
            case ["else", "if", path]:
                statement = f"elif {value(path)} | default(false)"
            case ["#each", path]:
                statement = f"for _item{len(loops)} in {value(path)} | default([])"
                loops.append(f"_item{len(loops)}")
            case ["/each"] if loops:
                statement = "endfor"
                loops.pop()
            case ["/if" | "/unless"]:
                statement = "endif"
            case ["else"]:
                statement = "else"
            case [">", name]:
                statement = f'include "{name}"'
            case ["json", path]:
                return f"{{{{{opens} {value(path)} | stringify {closes}}}}}"
            case _:
                return f"{{{{{opens} {value(match[2])} {closes}}}}}"
        return f"{{%{opens} {statement} {closes}%}}"

    return _HANDLEBARS.sub(tag, _ALONE.sub(r"\1", re.sub(r"(?<!\{)\{(?=[%#])", "\0", text)))


def marked_messages(filled: str, first_role: str) -> Iterator[Message]:
    """Raises a ValueError for a role or an image that cannot be sent."""
    sections = re.split(f"{_ROLE}(.*?){_END}", filled.replace("\0", "{"))
    for written, text in zip([first_role, *sections[1::2]], sections[::2], strict=True):
        if (role := written.strip().lower()) not in (*_SENT_ROLES, HISTORY):
            raise ValueError(f'has the role "{role}". Use system, user or assistant.')
        parts: list[str | Attachment] = []
        for index, piece in enumerate(re.split(f"{_MEDIA}(.*?){_END}", text)):
            if index % 2:
                parts.append(attachment_at(piece.strip(), Attachment("image/jpeg")))
            elif piece.strip():
                parts.append(piece.strip())
        if parts or role == HISTORY:
            yield Message(role, "").with_parts(parts)
