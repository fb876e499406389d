"""A scripted reply in each wire format, as a stream where the request asks for one."""

import json
import struct
import zlib

from support.server import SHAPES, Raw, Say, openai_body


def streaming(script):
    """A script for the server, which also speaks Gemini's format and streams."""

    def answer(asked):
        say, path = script(asked), asked.path.partition("?")[0]
        if not isinstance(say := Say(say) if isinstance(say, str) else say, Say):
            return say
        if path.endswith("enerateContent"):
            return _events([_gemini(say)]) if ":stream" in path else Raw(_gemini(say))
        kind = path.rpartition("/")[2].removesuffix("-stream")
        body = SHAPES.get(kind, openai_body)(say, asked.body.get("model"))
        for item in body["output"] if kind == "responses" else ():
            item.setdefault("id", f"fc_{item.get('call_id')}")
        _number_calls(body, len(json.dumps(asked.body)))
        if path.endswith("-stream"):
            return _converse(body)
        chunks = {"messages": _messages, "responses": _responses}.get(kind, _chat)
        return _events(chunks(body)) if asked.body.get("stream") else Raw(body)

    return answer


def _number_calls(value, number):
    """Frameworks refuse a call's id that an earlier turn has used."""
    for inner in value.values() if isinstance(value, dict) else value:
        if isinstance(inner, dict | list):
            _number_calls(inner, number)
    for key in value.keys() & {"id", "call_id"} if isinstance(value, dict) else ():
        value[key] += f"_{number}"


def _events(chunks):
    lines = []
    for chunk in chunks:
        lines += [f"event: {chunk['type']}\n"] if "type" in chunk else []
        lines.append(f"data: {json.dumps(chunk)}\n\n")
    return Raw("".join(lines), headers={"content-type": "text/event-stream"})


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]] if text else []


def _chat(body):
    choice, usage = body.pop("choices")[0], body.pop("usage")
    body["object"], message = "chat.completion.chunk", choice["message"]
    deltas = [{"role": "assistant"}, *({"content": half} for half in _halves(message["content"]))]
    deltas += [{"tool_calls": [{"index": n, **c}]} for n, c in enumerate(message["tool_calls"])]
    for delta in deltas:
        yield body | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    last = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    yield body | {"choices": [last], "usage": usage}


def _messages(body):
    yield {"type": "message_start", "message": body | {"content": [], "stop_reason": None}}
    for index, block in enumerate(body["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            written = json.dumps(block["input"])
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": written}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": body["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": body["usage"]}
    yield {"type": "message_stop"}


def _responses(body):
    events = [{"type": "response.created", "response": body | {"output": []}}]
    for index, item in enumerate(body["output"]):
        item["status"], place = "completed", {"output_index": index}
        events.append({"type": "response.output_item.added", **place, "item": item})
        for part in item.get("content", ()):
            inner = {**place, "item_id": item["id"], "content_index": 0, "logprobs": []}
            events.append({"type": "response.output_text.delta", **inner, "delta": part["text"]})
        events.append({"type": "response.output_item.done", **place, "item": item})
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    usage |= {"input_tokens_details": {"cached_tokens": 0}}
    usage |= {"output_tokens_details": {"reasoning_tokens": 0}}
    events.append({"type": f"response.{body['status']}", "response": body | {"usage": usage}})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def _gemini(say):
    parts = [{"text": say.text}] * bool(say.text)
    parts += [{"functionCall": {"name": name, "args": given}} for name, given in say.calls]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": say.finish or "STOP"}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    return {"candidates": [candidate], "usageMetadata": usage}


def _converse(body):
    text = body["output"]["message"]["content"][0]["text"]
    events = [("messageStart", {"role": "assistant"})]
    for half in _halves(text):
        events.append(("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": half}}))
    events.append(("messageStop", {"stopReason": body["stopReason"]}))
    events.append(("metadata", {"usage": body["usage"], "metrics": body["metrics"]}))
    kind = {"content-type": "application/vnd.amazon.eventstream"}
    return Raw(b"".join(_frame(*event) for event in events), headers=kind)


def _frame(name, payload):
    headers = b"".join(
        bytes([len(key)]) + key + b"\x07" + struct.pack(">H", len(value)) + value
        for key, value in ((b":event-type", name.encode()), (b":message-type", b"event"))
    )
    data = json.dumps(payload).encode()
    frame = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + data
    return frame + struct.pack(">I", zlib.crc32(frame))
