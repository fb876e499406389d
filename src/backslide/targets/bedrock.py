"""Amazon Bedrock's Converse format."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from backslide.core.types import Attachment, Message, Tool, ToolCall
from backslide.core.version import ModelSpec, Request
from backslide.targets.aws import bedrock_endpoint
from backslide.targets.client import Params, Turn
from backslide.targets.remote import RemoteClient
from backslide.targets.sending import (
    PDF,
    WEB_IMAGES,
    Unsendable,
    answered_call,
    arguments_of,
    parts_of,
    refuse_name,
    system_and_turns,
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


def connect(spec: ModelSpec, root: Path) -> BedrockClient:
    return BedrockClient(spec, bedrock_endpoint(spec))


class BedrockClient(RemoteClient):
    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        system, turns = system_and_turns(request)
        body: dict[str, Any] = _params(params) | {"messages": _messages(turns)}
        if system:
            body["system"] = [{"text": text} for text in system]
        if request.tools:
            tools = [_tool(tool) for tool in request.tools]
            body["toolConfig"] = {**body.get("toolConfig", {}), "tools": tools}
        if "toolConfig" not in body and any(message.tool_calls for message in turns):
            raise Unsendable("earlier tool calls without `tools` that define them")
        return body

    async def turn(self, body: dict[str, Any]) -> Turn:
        return await self.post(
            f"/model/{quote(self.spec.target, safe='')}/converse", body, "converse"
        )

    def results(self, calls: list[ToolCall]) -> list[Any]:
        blocks = [_result(call.id, [{"text": call.result}]) for call in calls]
        return [{"role": "user", "content": blocks}]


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
    spec: dict[str, Any] = {"name": tool.name, "inputSchema": {"json": tool.parameters}}
    if tool.description:
        spec["description"] = tool.description
    if tool.strict is not None:
        spec["strict"] = tool.strict
    return {"toolSpec": spec}


def _messages(turns: tuple[Message, ...]) -> list[dict[str, Any]]:
    """Roles must alternate, so neighbours of one role become the blocks of one message."""
    documents = itertools.count(1)
    runs = itertools.groupby(turns, lambda m: "user" if m.role == "tool" else m.role)
    return [
        {"role": role, "content": [block for m in run for block in _blocks(m, documents)]}
        for role, run in runs
    ]


def _blocks(message: Message, documents: Iterator[int]) -> list[dict[str, Any]]:
    refuse_name(message)
    blocks = [_block(part, documents) for part in parts_of(message, "user", "tool")]
    if message.role == "tool":
        return [_result(answered_call(message), blocks)]
    return blocks + [
        {"toolUse": {"toolUseId": call.id, "name": call.name, "input": arguments_of(call)}}
        for call in message.tool_calls
    ]


def _result(call_id: str, blocks: list[dict[str, Any]]) -> dict[str, Any]:
    return {"toolResult": {"toolUseId": call_id, "content": blocks}}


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
