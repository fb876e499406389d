"""Fills a prompt's placeholders. A value is inserted once, as it is.

`template` says how they are written: `jinja`, `format` (`{x}`), `shell` (`${x}`) or `none`. Where
the suite does not say, a file is Jinja, and a string in source is what it looks like.
"""

from __future__ import annotations

import re
import string
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from backslide.core import jinja
from backslide.core.cells import Cell
from backslide.core.errors import UsageError
from backslide.core.jsontext import text_or_json
from backslide.core.names import field_name
from backslide.core.types import Case
from backslide.core.version import PromptFile
from backslide.prompts.marked import dotprompt_as_jinja, prompty_as_jinja

_STEPS = r"""(?:\??\.\w+|\[[\w'" -]+\])*"""
_SINGLE = re.compile(rf"(?<!\{{)\{{([A-Za-z_]\w*){_STEPS}(?:![rs])?(?::[^{{}}\s'\"]*)?\}}(?!\}})")
_IN_FORMAT = re.compile(rf"\{{\{{|\}}\}}|\{{([A-Za-z_]\w*){_STEPS}(?:![rs])?(?::[^{{}}\s'\"]*)?\}}")
_DOUBLE = re.compile(r"\{\{ *([A-Za-z_]\w*) *(?:[.|][^{}]*)?\}\}")
_HELD = 0xF1000
"""The first of the private characters that stand for fields while the rest is filled."""


def syntax_of(prompt: PromptFile) -> str:
    if prompt.template or prompt.form != "source":
        return prompt.template or "jinja"
    if prompt.fields:
        return "none"
    # In JavaScript, `${x}` outside backticks is a slip, and no price.
    text = prompt.text if prompt.path.endswith(".py") else prompt.text.replace("${", "")
    if _SINGLE.search(text):
        return "format"
    return "jinja" if _DOUBLE.search(prompt.text) or "{%" in prompt.text else "none"


def placed_by(prompt: PromptFile) -> frozenset[str]:
    """The names of the variables that a prompt uses."""
    own = (_field_steps(field)[0] for field in prompt.fields)
    return frozenset([*_spellings(prompt).values(), *map(field_name, own)])


def fill(prompt: PromptFile, values: Mapping[str, Any], case: Case) -> str:
    """The prompt for one case. `values` is keyed by names as `field_name` spells them."""
    if prompt.form == "source" and not (prompt.template or prompt.fields):
        # `/orders/{id}` is not about the case's own id.
        values = {name: value for name, value in values.items() if name != "id"}
    given = {used: values[name] for used, name in _spellings(prompt).items() if name in values}
    try:
        text = _filled(prompt, given, values)
        held = {_HELD + i: _field(field, values) for i, field in enumerate(prompt.fields)}
        return text.translate(held) if held else text
    except Exception as error:
        problem = f"{error} is undefined" if isinstance(error, KeyError) else error
        advice = " Give the case that field or, to send it as it stands, set `template: none`."
        if prompt.fields:
            advice = " A name in it must be a constant of that file, or a variable of the case."
        raise UsageError(
            f'{case.where}: case "{case.id}" cannot fill {prompt.name}: {problem}.{advice}'
        ) from None


def unfilled(prompt: PromptFile) -> Iterator[tuple[str, re.Match[str], str]]:
    """Placeholders in another syntax than the prompt's: each one's name, and its `template`."""
    syntax = syntax_of(prompt)
    if prompt.template == "none":
        return
    tags = [tag.span() for tag in jinja.TAG.finditer(prompt.text)] if syntax == "jinja" else []
    for match in _SINGLE.finditer(prompt.text) if syntax != "format" else ():
        is_shell = prompt.text[match.start() - 1 : match.start()] == "$"
        written = f"${match[0]}" if is_shell else match[0]
        filled = written in prompt.fields or (is_shell and syntax == "shell")
        if not filled and not any(start <= match.start() < end for start, end in tags):
            yield field_name(match[1]), match, "shell" if is_shell else "format"
    for match in _DOUBLE.finditer(prompt.text) if syntax != "jinja" else ():
        yield field_name(match[1]), match, "jinja"


def _filled(prompt: PromptFile, given: Mapping[str, Any], values: Mapping[str, Any]) -> str:
    text = _text(prompt)
    match syntax_of(prompt):
        case "jinja":
            return jinja.render(text, given, _includes(prompt))
        case "format":
            # With braces that Python would refuse, the application must be using `replace`.
            escapes = not re.search("[{}]", _IN_FORMAT.sub("", text))
            return _IN_FORMAT.sub(
                lambda m: _field(m[0], values) if m[1] else m[0][: 2 - escapes], text
            )
        case "shell":
            return string.Template(text).substitute({k: text_or_json(v) for k, v in given.items()})
    return text


@lru_cache(maxsize=32)
def _text(prompt: PromptFile) -> str:
    text = prompt.text
    for index, field in enumerate(prompt.fields):
        text = text.replace(field, chr(_HELD + index))
    if prompt.form == "dotprompt":
        return dotprompt_as_jinja(text)
    return prompty_as_jinja(text) if prompt.form == "prompty" else text


def _includes(prompt: PromptFile) -> jinja.Includes:
    return tuple((name, _text(file)) for name, file in prompt.includes)


@lru_cache(maxsize=32)
def _spellings(prompt: PromptFile) -> dict[str, str]:
    """Each variable that the template uses: as it spells it, and as cases do."""
    try:
        match syntax_of(prompt):
            case "jinja":
                used = list(jinja.names_in(_text(prompt), _includes(prompt)))
            case "format":
                used = list(filter(None, _IN_FORMAT.findall(_text(prompt))))
            case "shell":
                used = string.Template(_text(prompt)).get_identifiers()
            case _:
                used = []
    except ValueError as error:
        lines_before = prompt.text.split("\n")[: max(1, getattr(error, "line", 0)) - 1]
        line = prompt.line(sum(len(one) + 1 for one in lines_before))
        raise UsageError(
            f"{prompt.path}:{line}: {error}. To send the prompt as it stands, set "
            "`template: none`; or put double braces between {% raw %} and {% endraw %}."
        ) from None
    return {name: field_name(name) for name in used}


def _field_steps(field: str) -> list[str]:
    path = re.split(r"[!:]", field.lstrip("${").removesuffix("}"))[0]
    steps = re.findall(r"[\w$][\w$ -]*", path.strip())
    return steps[1:] if steps[0] in ("self", "this") and steps[1:] else steps


def _field(field: str, values: Mapping[str, Any]) -> str:
    """A field's value, printed as Python would, or for `${x}` as JavaScript would."""
    name, *steps = _field_steps(field)
    value = values[field_name(name)]
    for step in steps:
        whole = value.meaning if isinstance(value, Cell) else value
        value = whole[int(step) if isinstance(whole, list) else step]
    if field.startswith("$"):
        items = value if isinstance(value, list) else [value]
        return ",".join(str(text_or_json(item)) for item in items)
    path, _, spec = field[1:-1].partition(":")
    value = value.meaning if spec and isinstance(value, Cell) else value
    return format(repr(value) if path.endswith("!r") else value, spec)
