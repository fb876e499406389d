"""Prompt templates. A value is inserted once, as it is, and a prompt with no tags is left alone."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from backslide.core.errors import UsageError
from backslide.core.types import Case
from backslide.core.version import PromptFile
from backslide.suite.expect import field_name
from backslide.suite.records import text_or_json

if TYPE_CHECKING:
    import jinja2


def placed_by(prompt: PromptFile) -> frozenset[str]:
    """The names of the variables that a prompt uses."""
    compiled = _compiled(prompt)
    return frozenset(compiled[1].values()) if compiled else frozenset()


def fill(prompt: PromptFile, values: Mapping[str, Any], case: Case) -> str:
    """The prompt for one case. `values` is keyed by names as `field_name` spells them."""
    if not (compiled := _compiled(prompt)):
        return prompt.text
    template, names = compiled
    try:
        return template.render({used: values[n] for used, n in names.items() if n in values})
    except Exception as error:
        raise UsageError(
            f'{case.where}: case "{case.id}" cannot fill {prompt.path}: {error}'
        ) from None


@lru_cache(maxsize=512)
def _compiled(prompt: PromptFile) -> tuple[jinja2.Template, dict[str, str]] | None:
    if "{{" not in prompt.text and "{%" not in prompt.text:
        return None
    from jinja2 import TemplateSyntaxError, meta, nodes

    try:
        tree = _environment().parse(prompt.text)
        # Jinja's own functions, such as `range` and `namespace`, are variables unless called.
        own = {name.name for name in tree.find_all(nodes.Name)} & _environment().globals.keys()
        own -= {getattr(call.node, "name", "") for call in tree.find_all(nodes.Call)}
        used = meta.find_undeclared_variables(tree) | own
        return _environment().from_string(tree), {name: field_name(name) for name in used}
    except TemplateSyntaxError as error:
        raise UsageError(
            f"{prompt.path}:{error.lineno}: invalid template: {error.message}. To send double "
            "braces as they are, put them between {% raw %} and {% endraw %}."
        ) from None


def _shown(value: Any) -> Any:
    from jinja2 import Undefined

    if callable(value) and not isinstance(value, Undefined):
        raise TypeError("a name in it has no value, and stands for one of Jinja's functions")
    return "" if value is None else text_or_json(value)


@cache
def _environment() -> jinja2.Environment:
    import jinja2.sandbox

    class KeysFirst(jinja2.sandbox.ImmutableSandboxedEnvironment):
        """`order.items` is the order's items, if it has any, and not a dictionary's method."""

        def getattr(self, obj: Any, attribute: str) -> Any:
            return self.getitem(obj, attribute)

    return KeysFirst(
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        finalize=_shown,
        # `{#` is ordinary text in a prompt, so comments get markers that no prompt holds.
        comment_start_string="\0{#",
        comment_end_string="#}\0",
    )
