"""LangChain's prompt templates and messages, as the chat that LangChain makes of them."""

from __future__ import annotations

import re
from typing import Any

from backslide.core.files import Data
from backslide.core.jsontext import map_leaves
from backslide.core.names import snake_case
from backslide.core.validation import Tracked
from backslide.core.version import Syntax
from backslide.prompts.chats import SourceString
from backslide.prompts.templates import JINJA, LITERAL, STRICT_FORMAT

_MAKERS = re.compile(
    r"(Chat|(System|Human|AI)Message)?PromptTemplate(\.from_(template|messages))?"
    r"|(System|Human|AI)Message|MessagesPlaceholder"
)
_FORMATS = {"f-string": STRICT_FORMAT, "jinja2": JINJA}


class _Chat(list[Any]):
    """A template's messages. Adding two templates is not adding two lists, so it is refused."""


def maker(owner: str, called: str) -> str | None:
    """The class or class method of LangChain's that a call names, if it names one."""
    names = (called, f"{owner}.{snake_case(called)}")
    return next((name for name in names if _MAKERS.fullmatch(name)), None)


def messages(maker: str, given: list[Any], keywords: Data) -> Any:
    """What a call with these arguments makes: a message, or a list of them."""
    has_options = given and isinstance(given[-1], dict)  # JavaScript's named arguments.
    given, named = (given[:-1], given[-1]) if has_options else (given, keywords.value)
    named = {snake_case(key): value for key, value in named.items()}
    options = Tracked(keywords.at((), {**named, "second argument": given[1:]}))
    first = given[0] if given else options.first("template", "messages", "content", "variable_name")
    if (syntax := _FORMATS.get(options.get("template_format", "f-string"))) is None:
        raise options.error("only f-string and jinja2 templates are read", "template_format")
    options.ignore("input_variables", "optional", "validate_template")
    options.refuse_unread("To test it as it runs, make the application the model.")
    if maker == "MessagesPlaceholder":
        return _slot(str(first))
    if role := re.match("System|Human|AI", maker):
        syntax = syntax if "Template" in maker else LITERAL
        return {"role": role[0].lower(), "content": _written_in(syntax, first)}
    items = first if isinstance(first, list | tuple) else [first]
    return _Chat(message for item in items for message in _messages_of(item, syntax))


def _messages_of(item: Any, syntax: Syntax) -> list[Any]:
    match item:
        case _Chat():
            return item
        case ["placeholder", str(name) | [str(name), _]]:
            return [_slot(name.strip("{}"))]
        case [role, content]:
            item = {"role": role, "content": content}
        case str():
            item = {"role": "user", "content": item}
    return [_written_in(syntax, item)]


def _written_in(syntax: Syntax, value: Any) -> Any:
    """Mark each text in `value` as a template in this syntax, unless it already has one."""

    def marked(text: str) -> SourceString:
        own = text if isinstance(text, SourceString) else SourceString(text)
        own.syntax = own.syntax or syntax
        return own

    return map_leaves(value, marked)


def _slot(name: str) -> dict[str, Any]:
    content = SourceString(name)
    content.is_slot = True
    return {"role": "user", "content": content}
