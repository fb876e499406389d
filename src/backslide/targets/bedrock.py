"""Amazon Bedrock's Converse format."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from backslide.core.types import Attachment, Message, Tool
from backslide.core.version import Request
from backslide.targets.client import Params
from backslide.targets.remote import RemoteClient
from backslide.targets.sending import (
    PDF,
    WEB_IMAGES,
    Unsendable,
    answered_call,
    arguments_of,
    cache_mark,
    definition,
    parts_of,
    refuse_name,
    system_and_turns,
    with_cache_marks,
)

_INFERENCE = {
    "max_tokens": "maxTokens",
    "temperature": "temperature",
    "top_p": "topP",
    "stop": "stopSequences",
    "stop_sequences": "stopSequences",
}
_FIELDS = (
    *("inferenceConfig", "additionalModelRequestFields", "additionalModelResponseFieldPaths"),
    *("toolConfig", "guardrailConfig", "outputConfig", "performanceConfig"),
    *("projectIdentifier", "promptVariables", "requestMetadata", "serviceTier"),
)


class BedrockClient(RemoteClient):
    form, path = "converse", "/model/{model}/converse"

    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        system, turns = system_and_turns(request)
        body: dict[str, Any] = _params(params) | {"messages": self.messages(turns)}
        if system:
            body["system"] = _with_cache_points(system)
        if request.tools:
            tools = _with_cache_points([_tool(tool) for tool in request.tools])
            body["toolConfig"] = {**body.get("toolConfig", {}), "tools": tools}
        if "toolConfig" not in body and any(message.tool_calls for message in turns):
            raise Unsendable("earlier tool calls without `tools` that define them")
        return body

    def messages(self, messages: Sequence[Message]) -> list[Any]:
        """Roles must alternate, so neighbours of one role become the blocks of one message."""
        documents = itertools.count(1)
        roles = {"tool": "user", "developer": "system"}
        return [
            {"role": role, "content": [block for m in run for block in _blocks(m, documents)]}
            for role, run in itertools.groupby(messages, lambda m: roles.get(m.role, m.role))
        ]


def _params(params: Params) -> dict[str, Any]:
    """Converse's own fields stay. Any other parameter goes where Converse wants it."""
    body = {name: value for name, value in params.items() if name in _FIELDS}
    for name, value in params.items():
        if name in _FIELDS:
            continue
        key = _INFERENCE.get(name, name)
        field = "inferenceConfig" if key in _INFERENCE.values() else "additionalModelRequestFields"
        one_stop = key == "stopSequences" and isinstance(value, str)
        body[field] = {**body.get(field, {}), key: [value] if one_stop else value}
    return body


def _tool(tool: Tool) -> dict[str, Any]:
    defined = definition(tool, "inputSchema") | {"inputSchema": {"json": tool.parameters}}
    return {"toolSpec": {k: v for k, v in defined.items() if v != ""}, **cache_mark(tool)}


def _blocks(message: Message, documents: Iterator[int]) -> list[dict[str, Any]]:
    refuse_name(message)
    blocks = [_block(part, documents) for part in parts_of(message, "user", "tool")]
    if message.role == "tool":
        blocks = [{"toolResult": {"toolUseId": answered_call(message), "content": blocks}}]
    blocks += [
        {"toolUse": {"toolUseId": call.id, "name": call.name, "input": arguments_of(call)}}
        for call in message.tool_calls
    ]
    return _with_cache_points(with_cache_marks(blocks, message))


def _with_cache_points(blocks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Converse marks the end of what is cached with a block of its own."""
    sent = []
    for block in blocks:
        mark = block.pop("cache_control", None)
        sent += [block, {"cachePoint": {**mark, "type": "default"}}] if mark else [block]
    return sent


def _block(part: str | Attachment, documents: Iterator[int]) -> dict[str, Any]:
    if isinstance(part, str):
        return {"text": part}
    if part.media_type not in (PDF, *WEB_IMAGES):
        raise Unsendable(f"a file of the type {part.media_type}")
    if part.url and not part.url.startswith("s3://"):
        raise Unsendable("a file by its address: attach the file itself")
    source = {"s3Location": {"uri": part.url}} if part.url else {"bytes": part.data}
    file = {"format": part.media_type.partition("/")[2], "source": source}
    if part.media_type != PDF:
        return {"image": file}
    # A document needs a name of its own, and one with a dot in it is refused.
    return {"document": file | {"name": f"document {next(documents)}"}}
