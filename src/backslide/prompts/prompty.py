"""Prompty: front matter, and then a Jinja template with lines such as `system:`."""

from __future__ import annotations

import re

from backslide.core.version import Prompt, PromptFile, Read
from backslide.prompts.front import FRONT_MATTER, below_front_matter
from backslide.prompts.templates import jinja_syntax, media_mark, role_mark

_ROLE = re.compile(
    r"(?im)^[ \t#]*(system|developer|user|assistant|\{\{[^{}]*\brole\b[^{}]*\}\})[ \t]*:[ \t]*$"
)
_ROLE_WITH_OPTIONS = re.compile(r"(?im)^[ \t#]*(system|developer|user|assistant)\[.*\] *: *$")
_IMAGE = re.compile(r"!\[[^\]\n]*\]\(([^()\n]+)\)")


def read(whole: PromptFile, _: Read) -> Prompt:
    head = FRONT_MATTER.match(whole.text)
    if whole.path.lower().endswith(".prompty") or (head and _ROLE.search(whole.text, head.end())):
        return (below_front_matter(whole, "prompty", _SYNTAX),)
    return ()


def _with_marks(text: str) -> str:
    if found := _ROLE_WITH_OPTIONS.search(text):
        raise ValueError(f"the options in `{found[0].strip()}` cannot be sent")
    return _ROLE.sub(role_mark(r"\1"), _IMAGE.sub(media_mark(r"\1"), text))


_SYNTAX = jinja_syntax(_with_marks, first_role="system")
