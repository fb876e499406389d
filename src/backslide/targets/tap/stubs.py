"""Answers a tool call in the application's place, so that its real tool never runs.

The call and its result are kept from the application, and put back into its later requests, so
the model sees one whole conversation.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from backslide.core.jsontext import dump_json, parse_json
from backslide.core.messages import read_messages
from backslide.core.types import Message, Reply, ToolCall
from backslide.core.vendors import parse_response
from backslide.targets.sending import CHAT, MESSAGES
from backslide.targets.tap.formats import ModelCall

STUBBED_FORMATS = ("chat", "responses", "messages")
_CALLS = ("function_call", "custom_tool_call", "tool_use")


@dataclass(frozen=True, slots=True)
class Hidden:
    """Calls and results that the application never saw."""

    format: str
    items: list[Any]
    place: int
    """How many of the application's own items came before them."""
    delivered: Reply
    """What the application got next, by which their place is found again."""

    def put_back(self, call: ModelCall) -> ModelCall:
        if call.format != self.format:
            return call
        history = call.history
        if places := [at for at, item in enumerate(history) if self._is_delivered(item)]:
            at = min(places, key=lambda at: abs(at - self.place))
            while at and history[at - 1].get("type") in ("reasoning", *_CALLS):
                at -= 1
            return call.with_history([*history[:at], *self.items, *history[at:]])
        # The provider keeps this conversation, and still waits for the results of its last turn.
        if {item.get("call_id") for item in history} & {c.id for c in self.delivered.tool_calls}:
            start = max(at for at, item in enumerate(self.items) if item.get("type") in _CALLS)
            return call.with_history([*self.items[start + 1 :], *history])
        return call

    def _is_delivered(self, item: Any) -> bool:
        said = [m for m in read_messages([item], logged=True) if m.role == "assistant"]
        if calls := self.delivered.tool_calls:
            return any(call.id == calls[0].id for message in said for call in message.tool_calls)
        return any(message.content.strip() == self.delivered.text.strip() for message in said)


def answered(form: Any, body: Any, calls: Sequence[ToolCall]) -> list[Any]:
    """The items in which a response's calls that have a `result` are made and answered."""
    stubbed = [call for call in calls if call.result is not None]
    real = [place for place, call in enumerate(calls) if call.result is None]
    said = parse_response(_without(form, copy.deepcopy(body), real)[0], form).items
    if form != "responses":
        results = [Message("tool", call.result or "", tool_call_id=call.id) for call in stubbed]
        return said + (CHAT if form == "chat" else MESSAGES).messages(results)
    kinds = {item["call_id"]: item["type"] for item in said if item["type"] in _CALLS}
    if real:  # The application gets the other items, and none may be sent twice.
        said = [{k: v for k, v in i.items() if k != "id"} for i in said if i["type"] in _CALLS]
    outputs = (
        {"type": f"{kinds[c.id]}_output", "call_id": c.id, "output": c.result} for c in stubbed
    )
    return [*said, *outputs]


def without_calls(form: str, data: bytes, body: Any, dropped: Collection[int]) -> bytes:
    """A response, streamed or not, without the calls at these places. `body` is all of it."""
    body, gone = _without(form, copy.deepcopy(body), dropped)
    if data.lstrip().startswith(b"{"):
        return dump_json(body).encode()

    def is_kept(holder: dict[str, Any]) -> bool:
        """Moves a piece of the stream up to its new index."""
        key = "output_index" if form == "responses" else "index"
        if (index := holder.get(key)) is not None:
            holder[key] -= sum(place < index for place in gone)
        return index not in gone

    events = []
    for event in re.split(r"\r?\n\r?\n", data.decode()):
        head, mark, text = event.partition("data:")
        chunk = parse_json(text) if text.strip().startswith("{") else {}
        for delta in (choice.get("delta") or {} for choice in chunk.get("choices") or ()):
            if delta.get("tool_calls"):
                delta["tool_calls"] = list(filter(is_kept, delta["tool_calls"]))
        if chunk.get("response", {}).get("output"):
            chunk["response"]["output"] = body["output"]
        if is_kept(chunk):
            events.append(f"{head}{mark} {dump_json(chunk)}" if chunk else event)
    return "\n\n".join(events).encode()


def _without(form: str, body: Any, dropped: Collection[int]) -> tuple[Any, set[int]]:
    """The body without these of its calls, and the indexes that they had in its list."""
    holder = body["choices"][0]["message"] if form == "chat" else body
    key = {"chat": "tool_calls", "responses": "output", "messages": "content"}[form]
    calls = [at for at, item in enumerate(holder[key]) if form == "chat" or item["type"] in _CALLS]
    gone = {calls[place] for place in dropped}
    holder[key] = [item for at, item in enumerate(holder[key]) if at not in gone]
    return body, gone
