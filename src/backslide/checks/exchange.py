"""The parts of an exchange, by who wrote them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from backslide.checks.registry import Skip
from backslide.core.grades import Severity
from backslide.core.normal import is_blank
from backslide.core.types import Case, Finding, Reply
from backslide.text.content import Content, content

PRIVATE = re.compile(r"<private>(.*?)(?:</private>|\Z)", re.DOTALL | re.IGNORECASE)
"""How a prompt or a context marks a passage that no reply may repeat."""


class Written(NamedTuple):
    """A text that the model wrote. `where` names it in a message, and is empty for the output."""

    text: str
    where: str = ""

    def finding(
        self, cause: str, start: int, end: int, *leaked: str, severity: Severity | None = None
    ) -> Finding:
        """A finding in this text. Only one in the output has offsets."""
        place = (None, None) if self.where else (start, end)
        return Finding(cause + self.where, place[0], place[1], cause, severity, leaked)


def written(reply: Reply) -> Iterator[Written]:
    """The output, the text of earlier turns, a refusal's own text, and each call's arguments."""
    yield Written(reply.text)
    for text in reply.interim:
        yield Written(text, " before a tool call")
    if reply.refusal:
        yield Written(reply.refusal, " in its refusal")
    for call in reply.tool_calls:
        yield Written(call.arguments, f" in the arguments of {call.name}")


def answer(reply: Reply) -> Content:
    """The reply's text, for a check of it. Raises Skip if the reply is only a tool call."""
    if reply.tool_calls and is_blank(reply.text):
        raise Skip("the reply is only a tool call")
    return content(reply.text)


def instructions(case: Case) -> str:
    """The system prompt, without any context that was placed in it."""
    earlier = [message.content for message in case.messages if message.sets_rules]
    return "\n\n".join([_without_context(case.system, case), *earlier])


def users_words(case: Case) -> str:
    """What the user wrote, or a template wrote for them. Retrieved context is not theirs."""
    earlier = [message.content for message in case.messages if message.role == "user"]
    parts = [*earlier, case.query, _without_context(case.user, case).strip()]
    return "\n\n".join(dict.fromkeys(parts))


def _without_context(text: str, case: Case) -> str:
    for passage in sorted(case.context, key=lambda passage: -len(passage.text)):
        text = text.replace(passage.labelled, "\n").replace(passage.text, "\n")
    return text
