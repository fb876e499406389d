"""What a reviewer needs beside the query, to judge a reply."""

from __future__ import annotations

from collections.abc import Iterator, Set

from backslide.core.jsontext import dump_json
from backslide.core.types import Attachment, Case, Reply
from backslide.prompts.requests import placed
from backslide.results.base import Input
from backslide.suite.load import Suite

_SHOWN_INLINE = ("image/png", "image/jpeg", "image/gif", "image/webp")
_LARGEST_IMAGE = 200_000


def inputs_of(suite: Suite, case: Case, reply: Reply | None) -> tuple[Input, ...]:
    """Only what was sent: a variable that no prompt uses, such as the right label, is left out."""
    used = placed(suite.feature_of(case.feature or case.file)) if case.variables else frozenset()
    return tuple(_inputs(case, reply or Reply(), used))


def _inputs(case: Case, reply: Reply, used: Set[str]) -> Iterator[Input]:
    for message in case.messages:
        yield Input(message.role, Reply(message.content, message.tool_calls).transcript)
        yield from map(_attached, message.attachments)
    sent = [message.content for step in reply.steps for message in step.messages]
    for passage in (*case.context, *reply.context):
        if not sent or any(passage.text in text for text in sent):
            yield Input(f"context [{passage.id}]" if passage.id else "context", passage.text)
    for name, value in case.variables.items():
        if name in used:
            yield Input(name, value if isinstance(value, str) else dump_json(value))
    yield from map(_attached, case.attachments)
    for call in reply.tool_calls:
        if call.result is not None:
            yield Input(f"result of {call.name}", call.result)


def _attached(file: Attachment) -> Input:
    inline = file.media_type in _SHOWN_INLINE and 0 < len(file.data) <= _LARGEST_IMAGE
    image = f"data:{file.media_type};base64,{file.data}" if inline else ""
    return Input("attachment", file.name or file.url or file.media_type, image)
