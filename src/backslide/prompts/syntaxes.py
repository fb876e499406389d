"""The ways of writing a placeholder that `template` can name."""

from __future__ import annotations

import re
import string
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from backslide.core import jinja
from backslide.core.cells import TableCell
from backslide.core.jsontext import text_or_json
from backslide.core.version import Include, PromptFile, Syntax

Values = Mapping[str, Any]

_FIELD = r"""([A-Za-z_]\w*)(?:\??\.\w+|\[[\w'" -]+\])*(?:![rs])?(?::[^{}\s'"]*)?"""
"""What stands between the braces of `{order.total:.2f}`. The group is the variable's name."""
_IN_FORMAT = re.compile(rf"\{{\{{|\}}\}}|\{{{_FIELD}\}}")
_IN_BRACES = re.compile(rf"(?<![{{$])\{{{_FIELD}\}}(?!\}})")
_PERCENT = re.compile(r"%\((\w+)\)[-+ #0-9.]*[sdrf]")
_INCLUDE = re.compile(r"""\{%[-+]?\s*(?:include|extends|import|from)\s+(["'])(.+?)\1(.*)""")


def steps_in(field: str) -> list[str]:
    """The name and the keys in a field such as `${order.items[0]}`."""
    path = re.split(r"[!:]", field.lstrip("${").removesuffix("}"))[0]
    steps = re.findall(r"[\w$][\w$ -]*", path.strip())
    return steps[1:] if steps[0] in ("self", "this") and steps[1:] else steps


def printed(field: str, value: Any) -> str:
    """A field whose variable has this value, as Python or for `${x}` JavaScript would print it."""
    for step in steps_in(field)[1:]:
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
            return printed(found[0], values[found[1]])
        return found[0] if keeps_double_braces else found[0][0]

    return _IN_FORMAT.sub(filled, prompt.text)


def _shell(prompt: PromptFile, values: Values) -> str:
    return string.Template(prompt.text).substitute({k: text_or_json(v) for k, v in values.items()})


JINJA = jinja_syntax()
LITERAL = Syntax("none", lambda _: (), lambda prompt, _: prompt.text)
STRICT_FORMAT = Syntax("format", _strict_format_names, _format)
BY_NAME = {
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
