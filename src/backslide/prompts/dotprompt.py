"""Dotprompt: front matter, and then a Handlebars template with tags such as `{{role "user"}}`."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from backslide.core.cells import TableCell
from backslide.core.version import Include, Prompt, PromptFile, Read, Syntax
from backslide.prompts.front import FRONT_MATTER, below_front_matter
from backslide.prompts.templates import HISTORY, media_mark, role_mark

_ROLE = re.compile(r"""\{\{~?\s*role\s+["'](\w+)["']\s*~?\}\}""")
_PARTIAL = re.compile(r"(?<!\\)\{\{~?>\s*([\w/-]+)")
_TAG = re.compile(r"\{\{!--.*?--\}\}|(?<!\\)\{\{[{~]*\s*(?!!)([#/>^]?)(.*?)\}\}", re.DOTALL)
_PATH = re.compile(r"""(?<![^\s(=])((?:\.\./)*|@root\.|this\.)([^\W\d][\w-]*+)(?!=)(\.?)""")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_KEYWORDS = ("if", "unless", "each", "with", "else", "this", "lookup", "true", "false", "null")


def _json(given: list[Any], options: Any) -> str:
    indent = options.hash.get("indent") or None
    separators = (",", ": " if indent else ":")
    return json.dumps(given[0], ensure_ascii=False, indent=indent, separators=separators)


_HELPERS = {
    "role": lambda given, _: role_mark(given[0].replace("model", "assistant")),
    "history": lambda *_: role_mark(HISTORY) + role_mark("assistant"),
    "section": lambda *_: "",
    "media": lambda _, options: media_mark(options.hash["url"] or ""),
    "json": _json,
    "ifEquals": lambda given, block: block.fn() if given[0] == given[1] else block.inverse(),
    "unlessEquals": lambda given, block: block.fn() if given[0] != given[1] else block.inverse(),
}


def read(whole: PromptFile, _: Read) -> Prompt:
    has_head = whole.path.lower().endswith(".prompt") and FRONT_MATTER.match(whole.text)
    is_ours = has_head or _ROLE.search(whole.text)
    return (below_front_matter(whole, "dotprompt", _SYNTAX),) if is_ours else ()


def _partials(text: str) -> Iterator[Include]:
    for found in _PARTIAL.finditer(text):
        folder, name = posixpath.split(found[1])
        yield Include(found[1], posixpath.join(folder, f"_{name}.prompt"), found.start())


def _names(prompt: PromptFile) -> set[str]:
    _compiled(prompt)
    return {name for name, _ in _variables(prompt)}


@lru_cache(maxsize=32)
def _variables(prompt: PromptFile) -> list[tuple[str, str]]:
    """Each use of a case's variable, and the helper or the dot that it stands with."""
    found = []
    for text in (prompt.text, *(partial.text for _, partial in prompt.includes)):
        depth = 0
        for sign, inside in _TAG.findall(text):
            helper = next(iter(inside.split()), "")
            for up, name, dot in _PATH.findall(_QUOTED.sub("", inside.partition(" as |")[0])):
                is_outermost = up == "@root." or up.count("../") >= depth
                is_word = name in (*_KEYWORDS, *_HELPERS) or (sign and helper.startswith(name))
                if is_outermost and not is_word:
                    found.append((name, dot or helper))
            if helper.rstrip("~") in ("each", "with"):
                depth += {"#": 1, "/": -1}.get(sign, 0)
    return found


def _render(prompt: PromptFile, values: Mapping[str, Any]) -> str:
    given = dict(values)
    for name, helper in _variables(prompt):
        if isinstance(cell := values.get(name), TableCell):
            is_opened = helper in (".", "each", "with", "json", "lookup")
            is_false = helper in ("if", "unless", "else") and not cell.parsed
            given[name] = cell.parsed if is_opened or is_false else given[name]
    return str(_compiled(prompt)(given))


@lru_cache(maxsize=32)
def _compiled(prompt: PromptFile) -> Any:
    from dotpromptz_handlebars import Handlebars

    engine = Handlebars(escape_html=False, strict=True)
    engine.unregister_helper("log")
    for name, helper in _HELPERS.items():
        engine.register_helper(name, helper)
    for name, partial in prompt.includes:
        engine.register_partial(name, partial.text)
    return engine.compile(prompt.text)


_SYNTAX = Syntax("handlebars", _names, _render, includes=_partials, first_role="user")
