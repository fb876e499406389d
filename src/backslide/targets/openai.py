"""The chat completions format, as OpenAI and the servers that follow it speak it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from backslide.core.errors import EndpointError
from backslide.core.jsontext import dump_json
from backslide.core.types import Reply, Tool, ToolCall
from backslide.core.version import ModelSpec, Request
from backslide.core.wire import finish_of, without_reasoning
from backslide.targets.client import Params
from backslide.targets.failures import PromptFiltered
from backslide.targets.http import Vendor
from backslide.targets.remote import RemoteClient

OPENAI = Vendor(
    "https://api.openai.com/v1",
    "OPENAI_BASE_URL",
    "OPENAI_API_KEY",
    lambda key: {"authorization": f"Bearer {key}"} if key else {},
)


def connect(spec: ModelSpec, root: Path) -> OpenAIClient:
    return OpenAIClient(spec)


class OpenAIClient(RemoteClient):
    def __init__(self, spec: ModelSpec, key: str | None = None) -> None:
        super().__init__(spec, OPENAI, key)

    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        body = {**params, "model": self.spec.target, "messages": chat_messages(request)}
        return body | {"tools": chat_tools(request.tools)} if request.tools else body

    async def turn(self, body: dict[str, Any]) -> tuple[Reply, Any]:
        try:
            return await self.http.post("/chat/completions", body, _read)
        except PromptFiltered as filtered:
            return Reply(finish="filtered", refusal=str(filtered)), None

    def results(self, calls: list[ToolCall]) -> list[Any]:
        return [{"role": "tool", "tool_call_id": c.id, "content": c.result} for c in calls]


def chat_messages(request: Request) -> list[dict[str, str]]:
    system = [{"role": "system", "content": request.system}] if request.system.strip() else []
    return system + [{"role": m.role, "content": m.content} for m in request.messages]


def chat_tools(tools: tuple[Tool, ...]) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": t.parameters}
            | ({} if t.strict is None else {"strict": t.strict}),
        }
        for t in tools
    ]


def read_calls(message: dict[str, Any]) -> tuple[ToolCall, ...]:
    """The calls of an assistant's message, in any of the forms that servers send."""
    legacy = [message["function_call"]] if message.get("function_call") else []
    calls = []
    for call in message.get("tool_calls") or legacy:
        inner = call.get("function") or call.get("custom") or call
        given = inner.get("arguments", inner.get("input")) or "{}"
        arguments = given if isinstance(given, str) else dump_json(given)
        calls.append(ToolCall(str(inner["name"]), arguments, str(call.get("id") or "")))
    return tuple(calls)


def _read(body: Any) -> tuple[Reply, Any]:
    choice = body["choices"][0]
    if choice.get("error") or choice.get("finish_reason") == "error":
        raise EndpointError("the endpoint reported an error while generating", retry=True)
    finish = finish_of(choice.get("finish_reason"))
    message = choice.get("message") or {} if finish == "filtered" else choice["message"]
    text = message.get("content") or ""
    if not isinstance(text, str):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    usage = body.get("usage") or {}
    billed = int(usage.get("completion_tokens") or 0) or None
    thought = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    answer = without_reasoning(text)
    uncounted = not thought and (
        answer != text or message.get("reasoning") or message.get("reasoning_content")
    )
    reply = Reply(
        text=answer,
        tool_calls=read_calls(message),
        finish=finish,
        refusal=str(message.get("refusal") or "")
        or (choice["finish_reason"] if finish == "filtered" else None),
        model=str(body.get("model") or ""),
        input_tokens=int(usage.get("prompt_tokens") or 0) or None,
        output_tokens=None if uncounted or billed is None else billed - thought,
        billed_output_tokens=billed,
    )
    return reply, {key: value for key, value in message.items() if value is not None}
