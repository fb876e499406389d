"""Writes a request's body in each wire format. `sending.py` has refused what one cannot carry."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count, groupby, takewhile
from typing import Any

from backslide.core.jsontext import parse_json, value_at
from backslide.core.types import Attachment, Message, Tool, ToolCall
from backslide.core.version import Request

Json = dict[str, Any]

PDF = "application/pdf"
_RESPONSES_PLACES = {
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
    "response_format": ("text", "format"),
}
_CONVERSE_SETTINGS = {"max_tokens": "maxTokens", "temperature": "temperature", "top_p": "topP"}
_CONVERSE_SETTINGS |= {"stop": "stopSequences", "stop_sequences": "stopSequences"}
_CONVERSE_FIELDS = (
    *("inferenceConfig", "additionalModelRequestFields", "additionalModelResponseFieldPaths"),
    *("toolConfig", "guardrailConfig", "outputConfig", "performanceConfig"),
    *("projectIdentifier", "promptVariables", "requestMetadata", "serviceTier"),
)


def _parts(message: Message) -> list[str | Attachment]:
    """Its texts and files in order, without empty texts, which endpoints refuse."""
    return [part for part in message.parts or (message.content,) if part]


def _marked(blocks: list[Json], message: Message) -> list[Json]:
    """A message's blocks, each with the `cache_control` that its prompt gave it."""
    for after, mark in message.cache:
        if after < len(blocks):
            blocks[-1 - after] |= {"cache_control": parse_json(mark)}
    return blocks


def _system_and_turns(request: Request) -> tuple[list[Json], tuple[Message, ...]]:
    """The blocks of system text that open the conversation, and the rest of its messages."""
    leading = list(takewhile(lambda message: message.sets_rules, request.messages))
    blocks = [
        block
        for message in (Message("system", request.system), *leading)
        for block in _marked([{"text": part} for part in _parts(message)], message)
        if block["text"].strip()
    ]
    return blocks, request.messages[len(leading) :]


def _definition(tool: Tool, **schema: Any) -> Json:
    """A tool, with its schema under the key that the format wants."""
    defined = {"name": tool.name, "description": tool.description, **schema}
    return defined if tool.strict is None else defined | {"strict": tool.strict}


def _set(**fields: Any) -> Json:
    """Those of these fields that are not empty."""
    return {key: value for key, value in fields.items() if value}


# OpenAI's chat completions


def chat(model: str, request: Request, params: Json) -> Json:
    system = [Message("system", request.system)] if request.system.strip() else []
    body = {**params, "model": model, "messages": chat_messages([*system, *request.messages])}
    return body | _set(tools=chat_tools(request.tools))


def chat_tools(tools: Sequence[Tool]) -> list[Json]:
    return [
        {"type": "function", "function": _definition(tool, parameters=tool.parameters)}
        | _set(cache_control=tool.cache_control)
        for tool in tools
    ]


def chat_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def chat_messages(messages: Sequence[Message]) -> list[Json]:
    sent = []
    for message in messages:
        parts = [*map(_chat_part, _parts(message))] if message.parts or message.cache else []
        calls = [chat_call(call) for call in message.tool_calls]
        _marked([*parts, *calls], message)
        content = parts or message.content or (None if calls else "")
        others = _set(tool_calls=calls, tool_call_id=message.tool_call_id, name=message.name)
        sent.append({"role": message.role, "content": content, **others})
    return sent


def _chat_part(part: str | Attachment) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.media_type != PDF:
        return {"type": "image_url", "image_url": _set(url=part.address, detail=part.detail)}
    file = {"filename": part.name or "document.pdf", "file_data": part.address}
    return {"type": "file", "file": file}


# OpenAI's Responses


def responses(model: str, request: Request, params: Json) -> Json:
    """Parameters get this format's names for those of chat, so that one suite serves both."""
    body = {"store": False, **params, "model": model, "input": responses_messages(request.messages)}
    for name in (name for name in params if name in ("max_tokens", "max_completion_tokens")):
        body["max_output_tokens"] = body.pop(name)
    for name, kind in (("response_format", "json_schema"), ("tool_choice", "function")):
        if isinstance(nested := value_at(params, f"{name}.{kind}"), dict):
            body[name] = {"type": kind, **nested}
    for name, (outer, inner) in _RESPONSES_PLACES.items():
        if name in body:
            body[outer] = {**body.get(outer, {}), inner: body.pop(name)}
    # Left unsaid, `strict` would be on here and off in every other format.
    functions = [
        {"type": "function", "strict": False, **_definition(tool, parameters=tool.parameters)}
        for tool in request.tools
    ]
    system, tools = request.system.strip() and request.system, [*body.get("tools", ()), *functions]
    return body | _set(instructions=system, tools=tools)


def responses_messages(messages: Sequence[Message]) -> list[Json]:
    items: list[Json] = []
    for message in messages:
        has_parts = message.parts and message.role != "assistant"
        content = [*map(_input_part, _parts(message))] if has_parts else message.content
        if message.role == "tool":
            call_id = message.tool_call_id
            items.append({"type": "function_call_output", "call_id": call_id, "output": content})
        elif content or not message.tool_calls:
            items.append({"role": message.role, "content": content, **_set(phase=message.phase)})
        items += [
            {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments}
            for c in message.tool_calls
        ]
    return items


def _input_part(part: str | Attachment) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.media_type != PDF:
        return {"type": "input_image", "image_url": part.address, "detail": part.detail or "auto"}
    inline = {"filename": part.name or "document.pdf", "file_data": part.address}
    return _set(type="input_file", detail=part.detail) | (_set(file_url=part.url) or inline)


# Anthropic's Messages


def anthropic(model: str, request: Request, params: Json) -> Json:
    blocks, turns = _system_and_turns(request)
    system: Any = "\n\n".join(block["text"] for block in blocks)
    if any("cache_control" in block for block in blocks):
        system = [{"type": "text", **block} for block in blocks]
    tools = [
        _definition(tool, input_schema=tool.parameters) | _set(cache_control=tool.cache_control)
        for tool in request.tools
    ]
    body = {**params, "model": model, "messages": anthropic_messages(turns)}
    return body | _set(system=system, tools=tools)


def anthropic_messages(messages: Sequence[Message]) -> list[Json]:
    """The results of one turn's calls go in one message."""
    sent: list[Json] = []
    for role, run in groupby(messages, lambda one: "system" if one.sets_rules else one.role):
        contents = [_anthropic_content(message) for message in run]
        if role == "tool":
            role, contents = "user", [[block for result in contents for block in result]]
        sent += [{"role": role, "content": content} for content in contents]
    return sent


def _anthropic_content(message: Message) -> Any:
    blocks = [*map(_anthropic_block, _parts(message))]
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id}
        blocks = [result | {"content": blocks if message.parts else message.content}]
    elif not (message.parts or message.tool_calls or message.cache):
        return message.content
    blocks += [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": parse_json(call.arguments)}
        for call in message.tool_calls
    ]
    return _marked(blocks, message)


def _anthropic_block(part: str | Attachment) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    inline = {"type": "base64", "media_type": part.media_type, "data": part.data}
    source = {"type": "url", "url": part.url} if part.url else inline
    return {"type": "document" if part.media_type == PDF else "image", "source": source}


# Bedrock's Converse


def converse(model: str, request: Request, params: Json) -> Json:
    """Converse's own fields stay. Any other parameter goes where Converse wants it."""
    body = {name: value for name, value in params.items() if name in _CONVERSE_FIELDS}
    for name in (name for name in params if name not in _CONVERSE_FIELDS):
        key, value = _CONVERSE_SETTINGS.get(name, name), params[name]
        is_setting = key in _CONVERSE_SETTINGS.values()
        field = "inferenceConfig" if is_setting else "additionalModelRequestFields"
        is_one_stop = key == "stopSequences" and isinstance(value, str)
        body[field] = {**body.get(field, {}), key: [value] if is_one_stop else value}
    if request.tools:
        tools = _with_cache_points([*map(_converse_tool, request.tools)])
        body["toolConfig"] = {**body.get("toolConfig", {}), "tools": tools}
    system, turns = _system_and_turns(request)
    return body | {"messages": converse_messages(turns)} | _set(system=_with_cache_points(system))


def _converse_tool(tool: Tool) -> Json:
    defined = _definition(tool, inputSchema={"json": tool.parameters})
    spec = {key: value for key, value in defined.items() if value != ""}
    return {"toolSpec": spec, "cache_control": tool.cache_control}


def converse_messages(messages: Sequence[Message]) -> list[Json]:
    """Roles must alternate, so neighbours of one role become the blocks of one message."""
    documents, roles = count(1), {"tool": "user", "developer": "system"}
    return [
        {"role": role, "content": [block for m in run for block in _converse_blocks(m, documents)]}
        for role, run in groupby(messages, lambda m: roles.get(m.role, m.role))
    ]


def _converse_blocks(message: Message, documents: Iterator[int]) -> list[Json]:
    blocks = [_converse_block(part, documents) for part in _parts(message)]
    if message.role == "tool":
        blocks = [{"toolResult": {"toolUseId": message.tool_call_id, "content": blocks}}]
    blocks += [
        {"toolUse": {"toolUseId": call.id, "name": call.name, "input": parse_json(call.arguments)}}
        for call in message.tool_calls
    ]
    return _with_cache_points(_marked(blocks, message))


def _converse_block(part: str | Attachment, documents: Iterator[int]) -> Json:
    if isinstance(part, str):
        return {"text": part}
    source = {"s3Location": {"uri": part.url}} if part.url else {"bytes": part.data}
    file = {"format": part.media_type.partition("/")[2], "source": source}
    if part.media_type != PDF:
        return {"image": file}
    # A document needs a name of its own, and one with a dot in it is refused.
    return {"document": file | {"name": f"document {next(documents)}"}}


def _with_cache_points(blocks: list[Json]) -> list[Json]:
    """Converse marks the end of what is cached with a block of its own."""
    sent = []
    for block in blocks:
        mark = block.pop("cache_control", None)
        sent += [block, {"cachePoint": {**mark, "type": "default"}}] if mark else [block]
    return sent


# Ollama's and Gemini's own formats


def ollama(model: str, request: Request, params: Json) -> Json:
    messages = [
        {"role": m.role, "content": m.content, **_set(images=[file.data for file in m.attachments])}
        for m in request.messages
    ]
    return {"model": model, "stream": False, **params, "messages": messages}


def ollama_generate(model: str, request: Request, params: Json) -> Json:
    return {"model": model, "stream": False, **params, "prompt": request.messages[-1].content}


def gemini(model: str, request: Request, params: Json) -> Json:
    system, turns = _system_and_turns(request)
    own = params.get("systemInstruction") or {"parts": []}
    system = [*([{"text": own}] if isinstance(own, str) else own["parts"]), *system]
    contents = [
        {
            "role": "model" if m.role == "assistant" else "user",
            "parts": [*map(_gemini_part, _parts(m))],
        }
        for m in turns
    ]
    return {**params, "contents": contents, **_set(systemInstruction=_set(parts=system))}


def _gemini_part(part: str | Attachment) -> Json:
    if isinstance(part, str):
        return {"text": part}
    return {"inlineData": {"mimeType": part.media_type, "data": part.data}}
