"""The chat completions format, as OpenAI and the servers that follow it speak it."""

from __future__ import annotations

from typing import Any

from backslide.core.messages import read_calls
from backslide.core.providers import PROVIDERS, model_of
from backslide.core.types import Attachment, Message, Reply, Tool, ToolCall
from backslide.core.version import Request
from backslide.targets.client import Params, Turn
from backslide.targets.reading import answer_tokens, count, ended, listed, stated_cost
from backslide.targets.remote import RemoteClient
from backslide.targets.sending import PDF, Unsendable, parts_of, url_of

OPENAI = PROVIDERS["openai"]


class OpenAIClient(RemoteClient):
    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        body = {**params, "model": model_of(self.spec), "messages": chat_messages(request)}
        return body | {"tools": chat_tools(request.tools)} if request.tools else body

    async def turn(self, body: dict[str, Any]) -> Turn:
        return await self.post("/chat/completions", body, read_body)

    def results(self, calls: list[ToolCall]) -> list[Any]:
        return [{"role": "tool", "tool_call_id": c.id, "content": c.result} for c in calls]


def chat_messages(request: Request) -> list[dict[str, Any]]:
    """Raises Unsendable."""
    system = [{"role": "system", "content": request.system}] if request.system.strip() else []
    return system + [_message(message) for message in request.messages]


def chat_tools(tools: tuple[Tool, ...]) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": t.parameters}
            | ({} if t.strict is None else {"strict": t.strict}),
        }
        for t in tools
    ]


def chat_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def _message(message: Message) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.parts:
        sent["content"] = [_part(part) for part in parts_of(message, "user")]
    if message.tool_calls:
        sent["content"] = sent["content"] or None
        sent["tool_calls"] = [chat_call(call) for call in message.tool_calls]
    if message.tool_call_id:
        sent["tool_call_id"] = message.tool_call_id
    if message.name:
        sent["name"] = message.name
    return sent


def _part(part: str | Attachment) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.media_type != PDF:
        detail = {"detail": part.detail} if part.detail else {}
        return {"type": "image_url", "image_url": {"url": url_of(part), **detail}}
    if part.url:
        raise Unsendable("a PDF by its address: attach the file itself")
    file = {"filename": part.name or "document.pdf", "file_data": url_of(part)}
    return {"type": "file", "file": file}


def read_body(body: Any) -> Turn:
    choice = body["choices"][0]
    reason, message = choice.get("finish_reason"), choice.get("message") or {}
    text, calls, usage = _text(message.get("content")), read_calls(message), body.get("usage")
    reasoned = bool(message.get("reasoning") or message.get("reasoning_content"))
    billed, answer = _output_tokens(usage, reasoned=reasoned)
    cached = count(usage, "prompt_tokens_details", "cached_tokens")
    reply = Reply(
        text=text,
        tool_calls=calls,
        refusal=str(message.get("refusal") or "") or None,
        model=str(body.get("model") or ""),
        input_tokens=count(usage, "prompt_tokens") or None,
        output_tokens=answer,
        billed_output_tokens=billed or None,
        cached_input_tokens=cached or count(usage, "prompt_cache_hit_tokens") or None,
        cost=stated_cost(usage),
    )
    reply = ended(reply, reason)
    said_nothing = not (reply.text or reply.tool_calls or reply.refusal) and reply.finish == "stop"
    if said_nothing and not (reason and message.keys() & {"role", "content"}):
        raise ValueError("nothing shows that a model meant this empty reply")
    return reply, [{key: value for key, value in message.items() if value is not None}]


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    parts = [part for part in listed(content) if part["type"] not in ("thinking", "reasoning")]
    return "".join(part["text"] for part in parts)


def _output_tokens(usage: Any, *, reasoned: bool) -> tuple[int, int | None]:
    """Those that are billed, and those of the answer alone."""
    completion, prompt = count(usage, "completion_tokens"), count(usage, "prompt_tokens")
    thought = count(usage, "completion_tokens_details", "reasoning_tokens")
    # xAI and Gemini leave reasoning out of the completion's tokens.
    if prompt and (billed := count(usage, "total_tokens") - prompt) > completion:
        return billed, completion or None
    if thought > completion:
        return completion + thought, completion or None
    return completion, answer_tokens(completion, thought, reasoned=reasoned)
