"""Template languages, and the filling of a prompt's placeholders with a case's values."""

from __future__ import annotations

import re
import string
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from backslide.core import jinja
from backslide.core.cells import TableCell
from backslide.core.errors import UsageError
from backslide.core.jsontext import text_or_json
from backslide.core.messages import attachment_at
from backslide.core.names import field_name
from backslide.core.types import Attachment, Case, Message
from backslide.core.version import Include, PromptFile, Syntax
from backslide.core.yamltext import yaml_value

Values = Mapping[str, Any]

_FIELD = r"""([A-Za-z_]\w*)(?:\??\.\w+|\[[\w'" -]+\])*(?:![rs])?(?::[^{}\s'"]*)?"""
"""What stands between the braces of `{order.total:.2f}`. The group is the variable's name."""
_IN_FORMAT = re.compile(rf"\{{\{{|\}}\}}|\{{{_FIELD}\}}")
_IN_BRACES = re.compile(rf"(?<![{{$])\{{{_FIELD}\}}(?!\}})")
_PERCENT = re.compile(r"%\((\w+)\)[-+ #0-9.]*[sdrf]")
_INCLUDE = re.compile(r"""\{%[-+]?\s*(?:include|extends|import|from)\s+(["'])(.+?)\1(.*)""")

_VARIABLE = re.compile(r"""\$?\{ ?[\w$]+(\??\.[\w$]+|\[[\w'" -]+\])*(![rs])?(:[^{}]*)? ?\}""")
_FIRST_MARK = 0xF1000
"""The first of the private characters that stand for fields while the rest is filled."""

HISTORY = "history"
"""The role of the place at which a case's earlier messages go."""

_ROLE, _MEDIA, _END = "\U000f0001", "\U000f0002", "\U000f0003"
"""Prompty and dotprompt mark roles and images in the text. The marks become these private
characters, so a loop can write messages, and a case's value cannot pass itself off as a role."""
_SENT_ROLES = ("system", "developer", "user", "assistant")


def _steps_in(field: str) -> list[str]:
    """The name and the keys in a field such as `${order.items[0]}`."""
    path = re.split(r"[!:]", field.lstrip("${").removesuffix("}"))[0]
    steps = re.findall(r"[\w$][\w$ -]*", path.strip())
    return steps[1:] if steps[0] in ("self", "this") and steps[1:] else steps


def _printed(field: str, value: Any) -> str:
    """A field whose variable has this value, as Python or for `${x}` JavaScript would print it."""
    for step in _steps_in(field)[1:]:
        whole = value.parsed if isinstance(value, TableCell) else value
        value = whole[int(step) if isinstance(whole, list) else step]
    if field.startswith("$"):
        items = value if isinstance(value, list) else [value]
        return ",".join(str(text_or_json(item)) for item in items)
    path, _, spec = field[1:-1].partition(":")
    value = value.parsed if spec and isinstance(value, TableCell) else value
    return format(repr(value) if path.endswith("!r") else value, spec)


def jinja_syntax(prepared: Callable[[str], str] = str, first_role: str = "") -> Syntax:
    """Jinja, for texts that are first put through `prepared`."""

    def texts(prompt: PromptFile) -> tuple[str, jinja.Includes]:
        return prepared(prompt.text), tuple((name, file.text) for name, file in prompt.includes)

    return Syntax(
        "jinja",
        lambda prompt: jinja.names_in(*texts(prompt)),
        lambda prompt, values: jinja.render(*texts(prompt), values),
        re.compile(r"\{\{ *([A-Za-z_]\w*) *(?:[.|][^{}]*)?\}\}"),
        _jinja_includes,
        first_role,
    )


def _jinja_includes(text: str) -> Iterator[Include]:
    for tag in jinja.TAG.finditer(text):
        if found := _INCLUDE.match(tag[0]):
            yield Include(found[2], found[2], tag.start(), "ignore missing" in found[3])


def _format_names(prompt: PromptFile) -> Iterator[str]:
    return filter(None, _IN_FORMAT.findall(prompt.text))


def _strict_format_names(prompt: PromptFile) -> Iterator[str]:
    if re.search("[{}]", _IN_FORMAT.sub("", prompt.text)):
        raise ValueError("LangChain would fail on a brace that is no placeholder: double it")
    return _format_names(prompt)


def _format(prompt: PromptFile, values: Values) -> str:
    # With braces that Python would refuse, the application must be using `replace`.
    keeps_double_braces = re.search("[{}]", _IN_FORMAT.sub("", prompt.text))

    def filled(found: re.Match[str]) -> str:
        if found[1]:
            return _printed(found[0], values[found[1]])
        return found[0] if keeps_double_braces else found[0][0]

    return _IN_FORMAT.sub(filled, prompt.text)


def _shell(prompt: PromptFile, values: Values) -> str:
    return string.Template(prompt.text).substitute({k: text_or_json(v) for k, v in values.items()})


JINJA = jinja_syntax()
LITERAL = Syntax("none", lambda _: (), lambda prompt, _: prompt.text)
STRICT_FORMAT = Syntax("format", _strict_format_names, _format)
_BY_NAME = {
    "jinja": JINJA,
    "format": Syntax("format", _format_names, _format, _IN_BRACES),
    "shell": Syntax(
        "shell",
        lambda prompt: string.Template(prompt.text).get_identifiers(),
        _shell,
        re.compile(rf"""\$\{{{_FIELD}\}}|(?<![\w$"'\\])\$([a-z_]\w+)"""),
    ),
    "percent": Syntax(
        "percent",
        lambda prompt: _PERCENT.findall(prompt.text),
        lambda prompt, values: prompt.text % values,
        _PERCENT,
    ),
    "none": LITERAL,
}


class Stray(NamedTuple):
    """A placeholder in another syntax than its prompt's, and the `template` that would fill it."""

    name: str
    written: str
    where: str
    template: str


def syntax_of(prompt: PromptFile) -> Syntax:
    """The declared syntax. Failing that, Jinja for a file, and a guess for a string in source."""
    if prompt.syntax or prompt.template or prompt.form != "source":
        return prompt.syntax or _BY_NAME[prompt.template or "jinja"]
    if prompt.fields:
        return LITERAL
    # In Python, `${price}` is a dollar sign and a placeholder.
    text = prompt.text.replace("${", "{") if prompt.path.endswith(".py") else prompt.text
    if _BY_NAME["format"].placeholder.search(text):
        return _BY_NAME["format"]
    return JINJA if JINJA.placeholder.search(text) or "{%" in text else LITERAL


def how_to_run(path: str) -> str:
    """The way to test a prompt that cannot be read, in the language of its file."""
    ending = path.rpartition(".")[2].lower()
    model = "command:PROGRAM"
    if ending in ("py", "ipynb"):
        model = "python:module:function"
    elif re.fullmatch("[mc]?[jt]sx?", ending):
        model = "command:node adapter.mjs" if "js" in ending else "command:npx tsx adapter.ts"
    return f"To test it as it runs, make the application the model: `model: {model}`."


def placed_by(prompt: PromptFile) -> frozenset[str]:
    """The names of the variables that a prompt uses."""
    return frozenset([*_spellings(prompt).values(), *map(_variable_of, prompt.fields)])


def fill(prompt: PromptFile, values: Values, case: Case) -> str:
    """The prompt for one case. `values` is keyed by names as `field_name` spells them."""
    if prompt.form == "source" and not (prompt.template or prompt.fields):
        # `/orders/{id}` is not about the case's own id.
        values = {name: value for name, value in values.items() if name != "id"}
    given = {used: values[name] for used, name in _spellings(prompt).items() if name in values}
    fields = [_field(prompt, field, values, case) for field in prompt.fields]
    try:
        text = syntax_of(prompt).render(_without_fields(prompt), given)
    except Exception as error:
        problem = f"{error} is undefined" if isinstance(error, KeyError) else error
        raise UsageError(
            f'{case.where}: case "{case.id}" cannot fill {prompt.name}: {problem}. Give the case '
            f"or the suite's `variables` that field.{_as_it_stands(prompt)}"
        ) from None
    return text.translate(dict(enumerate(fields, _FIRST_MARK))) if fields else text


@lru_cache(maxsize=32)
def strays(files: tuple[PromptFile, ...], used: frozenset[str]) -> list[Stray]:
    """The stray placeholders whose names no prompt fills."""
    return [stray for file in files for stray in _strays_in(file) if stray.name not in used]


def _strays_in(prompt: PromptFile) -> Iterator[Stray]:
    own = syntax_of(prompt)
    if prompt.template == "none" or (prompt.syntax and not own.first_role):
        return  # The suite or the code has said that this is how it is sent.
    text = _without_fields(prompt).text
    text = jinja.TAG.sub(" ", text) if own is JINJA or own.first_role else text
    for other in (one for one in _BY_NAME.values() if one.name != own.name):
        for found in {found[0]: found for found in other.placeholder.finditer(text)}.values():
            where = f"{prompt.path}:{prompt.line(max(prompt.text.find(found[0]), 0))}"
            yield Stray(field_name(found[found.lastindex or 0]), found[0], where, other.name)


@lru_cache(maxsize=32)
def _without_fields(prompt: PromptFile) -> PromptFile:
    marks = {field: chr(_FIRST_MARK + number) for number, field in enumerate(prompt.fields)}
    fields = re.compile("|".join(map(re.escape, marks)))
    return replace(prompt, text=fields.sub(lambda m: marks[m[0]], prompt.text)) if marks else prompt


@lru_cache(maxsize=32)
def _spellings(prompt: PromptFile) -> dict[str, str]:
    """Each variable that the template uses: as it spells it, and as cases do."""
    try:
        return {name: field_name(name) for name in syntax_of(prompt).names(_without_fields(prompt))}
    except ValueError as error:
        lines_before = prompt.text.split("\n")[: max(1, getattr(error, "line", 0)) - 1]
        line = prompt.line(sum(len(one) + 1 for one in lines_before))
        raise UsageError(f"{prompt.path}:{line}: {error}.{_as_it_stands(prompt)}") from None


def _as_it_stands(prompt: PromptFile) -> str:
    advice = " To send the prompt as it stands, set `template: none`"
    raw = "; or put double braces between {% raw %} and {% endraw %}"
    return "" if prompt.syntax else f"{advice}{raw if syntax_of(prompt) is JINJA else ''}."


def _inside(field: str) -> str:
    return field.removeprefix("$")[1:-1].strip()


def _variable_of(field: str) -> str:
    """`order` for `{order.id}`. A computed field, such as `{date.today()}`, is its own name."""
    return field_name(_steps_in(field)[0] if _VARIABLE.fullmatch(field) else _inside(field))


def _field(prompt: PromptFile, field: str, values: Values, case: Case) -> str:
    """What the case or the suite gives for a field of an f-string or a template literal."""
    name, whole = _variable_of(field), field_name(_inside(field))
    if whole in values and (whole != name or not _VARIABLE.fullmatch(field)):
        return str(text_or_json(values[whole]))
    try:
        return _printed(field, values[name])
    except (LookupError, TypeError, ValueError):
        where, _, why = prompt.unknown.get(field, f"{prompt.path}: ").partition(": ")
        raise UsageError(
            f'{where}: {prompt.key} cannot be read without running it: {why}, and case "{case.id}" '
            f"has no value for {field}. Give one in the case, or for all cases in the suite: "
            f"`variables: {{{yaml_value(_inside(field))}: VALUE}}`. {how_to_run(prompt.path)}"
        ) from None


def role_mark(role: str) -> str:
    return f"{_ROLE}{role}{_END}"


def media_mark(address: str) -> str:
    return f"{_MEDIA}{address}{_END}"


def marked_messages(filled: str, first_role: str) -> Iterator[Message]:
    """Raises a ValueError for a role or an image that cannot be sent."""
    sections = re.split(f"{_ROLE}(.*?){_END}", filled)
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
