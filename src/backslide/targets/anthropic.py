"""Anthropic's Messages format."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from backslide.core.errors import EndpointError
from backslide.core.jsontext import dump_json
from backslide.core.types import Reply, ToolCall
from backslide.core.version import ModelSpec, Request
from backslide.core.wire import finish_of, without_reasoning
from backslide.targets.client import Params
from backslide.targets.http import Vendor
from backslide.targets.remote import RemoteClient

ANTHROPIC = Vendor(
    "https://api.anthropic.com",
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_API_KEY",
    lambda key: {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {}),
)
_MAX_TOKENS = 4096
"""The API demands a limit, so this one is sent unless the user gives another."""
_MAX_PAUSES = 5
_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def connect(spec: ModelSpec, root: Path) -> AnthropicClient:
    return AnthropicClient(spec)


class AnthropicClient(RemoteClient):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec, ANTHROPIC)

    def opening(self, request: Request, params: Params) -> dict[str, Any]:
        body = {"max_tokens": _MAX_TOKENS, **params, "model": self.spec.target}
        body["messages"] = [
            {"role": "assistant" if m.role == "assistant" else "user", "content": m.content}
            for m in request.messages
            if m.role != "system"
        ]
        system = [request.system, *(m.content for m in request.messages if m.role == "system")]
        if joined := "\n\n".join(part for part in system if part.strip()):
            body["system"] = joined
        if request.tools:
            body["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": t.parameters}
                | ({} if t.strict is None else {"strict": t.strict})
                for t in request.tools
            ]
        return body

    async def turn(self, body: dict[str, Any]) -> tuple[Reply, Any]:
        blocks: list[Any] = []
        for _ in range(_MAX_PAUSES):
            so_far = [{"role": "assistant", "content": blocks}] if blocks else []
            sent = body | {"messages": [*body["messages"], *so_far]}
            reply, blocks, paused = await self.http.post(
                "/v1/messages", sent, partial(_read, earlier=blocks)
            )
            if not paused:
                return reply, {"role": "assistant", "content": blocks}
        raise EndpointError(f"the model paused its turn {_MAX_PAUSES} times and never ended it")

    def results(self, calls: list[ToolCall]) -> list[Any]:
        blocks = [{"type": "tool_result", "tool_use_id": c.id, "content": c.result} for c in calls]
        return [{"role": "user", "content": blocks}]


def _read(body: Any, earlier: list[Any]) -> tuple[Reply, list[Any], bool]:
    blocks = [*earlier, *body["content"]]
    finish = finish_of(body.get("stop_reason"))
    usage = body.get("usage") or {}
    billed = int(usage.get("output_tokens") or 0) or None
    thought = any(block["type"].endswith("thinking") for block in blocks)
    explanation = (body.get("stop_details") or {}).get("explanation")
    reply = Reply(
        text=without_reasoning("".join(b["text"] for b in blocks if b["type"] == "text")),
        tool_calls=tuple(
            ToolCall(str(b["name"]), dump_json(b["input"]), str(b.get("id") or ""))
            for b in blocks
            if b["type"] == "tool_use"
        ),
        finish=finish,
        refusal=str(explanation or "refusal") if finish == "filtered" else None,
        model=str(body.get("model") or ""),
        input_tokens=sum(int(usage.get(name) or 0) for name in _INPUT) or None,
        output_tokens=None if thought else billed,
        billed_output_tokens=billed,
    )
    return reply, blocks, body.get("stop_reason") == "pause_turn"
