"""OpenAI's Responses format."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from backslide.core.errors import EndpointError
from backslide.core.messages import read_call
from backslide.core.providers import model_of
from backslide.core.types import Attachment, Message, Reply, ToolCall
from backslide.core.version import Request
from backslide.targets.client import Params, Turn
from backslide.targets.reading import answer_tokens, count, ended, listed, stated_cost
from backslide.targets.remote import RemoteClient
from backslide.targets.sending import PDF, answered_call, parts_of, refuse_name, url_of


class ResponsesClient(RemoteClient):
    conversation = "input"

    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        body = {"store": False, **_params(params), "model": model_of(self.spec)}
        body["input"] = [item for message in request.messages for item in _items(message)]
        if request.system.strip():
            body["instructions"] = request.system
        if request.tools:
            # Left unsaid, `strict` would be on here and off in every other format.
            functions = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                    "strict": bool(tool.strict),
                }
                for tool in request.tools
            ]
            body["tools"] = [*body.get("tools", ()), *functions]
        return body

    async def turn(self, body: dict[str, Any]) -> Turn:
        return await self.post("/responses", body, read_body)

    def results(self, calls: list[ToolCall]) -> list[Any]:
        return [_output(call.id, call.result) for call in calls]


def _params(params: Params) -> dict[str, Any]:
    """With this format's names for those of chat completions, so that one suite serves both."""
    sent: dict[str, Any] = {}
    nested: list[tuple[str, str, Any]] = []
    for name, value in params.items():
        match name, value:
            case "max_tokens" | "max_completion_tokens", _:
                sent["max_output_tokens"] = value
            case "reasoning_effort", _:
                nested.append(("reasoning", "effort", value))
            case "verbosity", _:
                nested.append(("text", "verbosity", value))
            case "response_format", {"json_schema": dict(schema)}:
                nested.append(("text", "format", {"type": "json_schema", **schema}))
            case "response_format", _:
                nested.append(("text", "format", value))
            case "tool_choice", {"function": dict(function)}:
                sent[name] = {"type": "function", **function}
            case _:
                sent[name] = value
    for outer, inner, value in nested:
        sent[outer] = {**sent.get(outer, {}), inner: value}
    return sent


def _items(message: Message) -> Iterator[dict[str, Any]]:
    refuse_name(message)
    content: Any = message.content
    if message.parts:
        parts = [_part(part) for part in parts_of(message, "user", "tool", "system")]
        content = message.content if message.role == "assistant" else parts
    if message.role == "tool":
        yield _output(answered_call(message), content)
    elif content or not message.tool_calls:
        yield {"role": message.role, "content": content}
    for c in message.tool_calls:
        yield {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments}


def _output(call_id: str, output: Any) -> dict[str, Any]:
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def _part(part: str | Attachment) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.media_type != PDF:
        return {"type": "input_image", "image_url": url_of(part), "detail": part.detail or "auto"}
    file = {"type": "input_file"} | ({"detail": part.detail} if part.detail else {})
    if part.url:
        return file | {"file_url": part.url}
    return file | {"filename": part.name or "document.pdf", "file_data": url_of(part)}


def read_body(body: Any) -> Turn:
    status, items, usage = body["status"], listed(body["output"]), body.get("usage")
    if status not in ("completed", "incomplete"):
        problem = f'the response is "{str(status)[:60]}", and not completed'
        raise EndpointError(problem, retry=status == "failed")
    messages = [item for item in items if item["type"] == "message"]
    answers = [message for message in messages if message.get("phase") != "commentary"]
    asides = [_joined([message], "text") for message in messages if message not in answers]
    billed = count(usage, "output_tokens")
    thought = count(usage, "output_tokens_details", "reasoning_tokens")
    reply = Reply(
        text=_joined(answers, "text"),
        tool_calls=tuple(
            read_call(item)
            for item in items
            if item["type"] in ("function_call", "custom_tool_call")
        ),
        refusal=_joined(messages, "refusal") or None,
        interim=tuple(filter(None, asides)),
        model=str(body.get("model") or ""),
        input_tokens=count(usage, "input_tokens") or None,
        output_tokens=answer_tokens(billed, thought, reasoned=False),
        billed_output_tokens=billed or None,
        cached_input_tokens=count(usage, "input_tokens_details", "cached_tokens") or None,
        cost=stated_cost(usage),
    )
    if status == "completed":
        if not items or any(m.get("status") in ("incomplete", "in_progress") for m in messages):
            raise ValueError("it holds no finished output")
        return reply, items
    reply = ended(reply, (body.get("incomplete_details") or {}).get("reason") or status)
    if reply.finish == "stop":
        raise ValueError("it is incomplete")
    return reply, items


def _joined(messages: list[Any], key: str) -> str:
    """The messages' text, or their refusals."""
    kind = "output_text" if key == "text" else "refusal"
    parts = [part for message in messages for part in listed(message["content"])]
    return "".join(part[key] for part in parts if part["type"] == kind)
