"""A stream reads as the response that it stands for, and a broken one as no reply."""

import base64
import json
import random
import struct
import zlib

import pytest
from botocore.eventstream import EventStreamBuffer

from backslide.core.errors import EndpointError
from backslide.core.streams import join_stream
from backslide.core.vendors import read_response
from support.server import Raw, Say, responses_body

TEXT, ARGUMENTS = 'Try "Globex":\n\ndata: 12 é\u2028.', '{"id": 7}'
USAGE = {"inputTokens": 10, "outputTokens": 5}


def events(*chunks):
    lines = (c if isinstance(c, str) else json.dumps(c, ensure_ascii=False) for c in chunks)
    return "".join(f"data: {line}\r\n\r\n" for line in lines).encode()


def lines(*chunks):
    return "".join(json.dumps(chunk, ensure_ascii=False) + "\n" for chunk in chunks).encode()


def frame(name, payload, kind="event"):
    pairs = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    headers = b"".join(
        bytes([len(k)]) + k.encode() + struct.pack(">BH", 7, len(v)) + v.encode()
        for k, v in pairs.items()
    )
    body = headers + json.dumps(payload).encode()
    prelude = struct.pack(">II", len(body) + 16, len(headers))
    whole = prelude + struct.pack(">I", zlib.crc32(prelude)) + body
    whole += struct.pack(">I", zlib.crc32(whole))
    (buffer := EventStreamBuffer()).add_data(whole)
    assert next(buffer).headers == pairs
    return whole


def chat(texts, arguments):
    deltas = [{"role": "assistant", "content": text} for text in texts]
    deltas += [{"tool_calls": [{"index": 0, "id": "c", "function": {"name": "find"}}]}]
    deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": a}}]} for a in arguments]
    chunks = [{"model": "m", "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    usage = {"prompt_tokens": 10, "completion_tokens": 5}
    return [
        *map(events, chunks),
        events({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}, {"usage": usage}),
    ]


def responses(texts, arguments):
    whole = responses_body(Say(TEXT, [("find", {"id": 7})]), "m")
    whole["usage"] = {"input_tokens": 10, "output_tokens": 5}
    deltas = [{"type": "response.output_text.delta", "delta": text} for text in texts]
    return [*map(events, deltas), events({"type": "response.completed", "response": whole})]


def message_events(texts, arguments):
    def block(index, start, kind, key, pieces):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for one in pieces:
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: one}}

    call = {"type": "tool_use", "id": "c", "name": "find", "input": {}}
    usage = {"output_tokens": 5}
    return [
        {"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 10}}},
        *block(0, {"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", "hm"),
        *block(1, {"type": "text", "text": ""}, "text_delta", "text", texts),
        *block(2, call, "input_json_delta", "partial_json", arguments),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage},
    ]


def messages(texts, arguments):
    return [b"event: x\n" + events(event) for event in message_events(texts, arguments)]


def invoked(texts, arguments):
    encoded = (base64.b64encode(lines(e)).decode() for e in message_events(texts, arguments))
    return [frame("chunk", {"bytes": one}) for one in encoded]


def converse(texts, arguments):
    def delta(index, value):
        return frame("contentBlockDelta", {"contentBlockIndex": index, "delta": value})

    start = {"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "c", "name": "find"}}}
    return [
        frame("messageStart", {"role": "assistant"}),
        *(delta(0, {"text": text}) for text in texts),
        frame("contentBlockStart", start),
        *(delta(1, {"toolUse": {"input": piece}}) for piece in arguments),
        frame("messageStop", {"stopReason": "tool_use"}) + frame("metadata", {"usage": USAGE}),
    ]


def gemini(texts, arguments):
    call = {"parts": [{"functionCall": {"name": "find", "args": {"id": 7}}}]}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5}
    return [
        *(events({"candidates": [{"content": {"parts": [{"text": text}]}}]}) for text in texts),
        events({"candidates": [{"content": call, "finishReason": "STOP"}], "usageMetadata": usage}),
    ]


def ollama(texts, arguments):
    said = [{"role": "assistant", "content": text} for text in texts]
    said += [said[0] | {"content": "", "tool_calls": [{"name": "find", "arguments": {"id": 7}}]}]
    end = {"done": True, "done_reason": "stop", "prompt_eval_count": 10, "eval_count": 5}
    return [*(lines({"message": one, "done": False}) for one in said), lines(end)]


def split(text, chance):
    cuts = sorted(chance.sample(range(1, len(text)), 3))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


FORMATS = [chat, responses, messages, invoked, converse, gemini, ollama]


@pytest.mark.parametrize("stream", FORMATS)
def test_a_stream_is_its_reply_however_it_is_split_and_no_reply_if_it_stops_early(stream):
    for chance in map(random.Random, range(10)):
        chunks = stream(split(TEXT, chance), split(ARGUMENTS, chance))
        reply = read_response(join_stream(b"".join(chunks))).reply
        assert reply.said == (TEXT, (("find", ARGUMENTS),))
        assert (reply.finish, reply.input_tokens, reply.tokens_out) == ("stop", 10, 5)
        with pytest.raises(ValueError, match="stopped before the end"):
            join_stream(b"".join(chunks[: chance.randrange(2, len(chunks))]))


@pytest.mark.parametrize(
    ("stream", "error"),
    [
        (chat, events({"error": {"message": "overloaded"}})),
        (chat, b"event: error\ndata: overloaded\n\n"),
        (responses, events({"type": "error", "message": "overloaded"})),
        (messages, events({"type": "error", "error": {"message": "overloaded"}})),
        (converse, frame("throttlingException", {"message": "overloaded"}, "exception")),
        (ollama, lines({"error": "overloaded"})),
    ],
)
def test_an_error_frame_is_an_error(stream, error):
    with pytest.raises(EndpointError, match="overloaded"):
        read_response(join_stream(b"".join(stream([TEXT], [ARGUMENTS])) + error))


@pytest.mark.parametrize("body", ["", "Fine.", "Your data: 12", '{\n"a": 1\n}', "[1]", "1: eggs"])
def test_anything_else_is_no_stream(body):
    assert join_stream(body.encode()) is None


def serve(project, server, body, output=None, **settings):
    model = {"name": f"{server.url}/chat", "body": {"message": "{{ query }}"}, "output": output}
    project.suite(model=model, **settings)
    server.answers(Raw(body, headers={"content-type": "text/plain; charset=utf-8"}))
    return project.json("run")


GLOBEX = [{"choices": [{"delta": {"content": text}}]} for text in ("Try Glo", "bex.")]
UI = [{"type": "text-delta", "id": "t", "delta": text} for text in ("Try Glo", "bex.")]


@pytest.mark.parametrize(
    ("body", "output"),
    [
        ('f:{"messageId":"m"}\n0:"Try Glo"\n0:"bex."\nd:{"finishReason":"stop"}\n', None),
        (events({"type": "start"}, *UI, {"type": "finish"}, "[DONE]"), None),
        (events(*GLOBEX, "[DONE]"), None),
        (events(*GLOBEX, "[DONE]"), "choices.0.delta.content"),
        (b": hello\n\n" + events("Try Glo", "bex.") + b"event: end\ndata: done\n\n", None),
        (events('"Try Glo"', '"bex."'), None),
        (events({"token": "Try Glo"}, {"token": "bex."}, {"done": True}), "token"),
        (lines({"a": {"text": "Try Glo"}}, {"a": {"text": "bex."}}), "a.text"),
    ],
)
def test_a_service_that_streams_is_checked_on_its_joined_text(project, server, body, output):
    ran = serve(project, server, body, output, expect={"never_say": "Globex"})
    assert (ran.code, ran.result["cases"][0]["output"]) == (1, "Try Globex.")


def test_the_ai_sdks_calls_and_ending_are_read(project, server):
    call = '9:{"toolCallId":"c","toolName":"refund","args":{}}\na:{"toolCallId":"c","result":1}\n'
    body = call + '0:"It is"\nd:{"finishReason":"length"}\n'
    ran = serve(project, server, body, expect={"calls": {"never": "refund"}})
    assert [ran.check(name)["status"] for name in ("calls", "complete")] == ["fail", "fail"]


@pytest.mark.parametrize(
    ("body", "output", "problem"),
    [
        ('3:"The model is overloaded."\n', None, "overloaded"),
        (events(*UI, {"type": "error", "errorText": "overloaded"}), None, "overloaded"),
        (events(*GLOBEX), None, "stopped before the end"),
        (events({"token": "Hi"}), None, "chunks have token. Name the field"),
        (events({"token": "Hi"}, {"success": False}), "token", "reported an error"),
        (b"\xff<html>", "answer", "no usable reply"),
        ({"success": False, "answer": "Try later."}, "answer", "reported an error"),
        ({"data": {"errors": ["no index"], "answer": "Sorry."}}, "data.answer", "no index"),
        ({"error": "overloaded"}, None, "overloaded"),
    ],
)
def test_a_200_with_no_reply_is_incomplete_and_posted_once(project, server, body, output, problem):
    ran = serve(project, server, body, output)
    assert (ran.code, len(server.requests)) == (3, 1)
    assert problem in ran.result["problems"][0]


CUT = {"message": {"role": "assistant", "content": "Turn"}, "done": True, "done_reason": "length"}
CHOICE = {"choices": [{"message": {"content": "Turn"}, "finish_reason": "length"}]}


@pytest.mark.parametrize(
    ("body", "output"),
    [
        (CUT, "message.content"),
        ({"data": CHOICE}, "data.choices[0].message.content"),
        ({"data": {"text": "Turn", "stopReason": "max_tokens"}}, "data.text"),
    ],
)
def test_a_named_field_does_not_hide_the_ending(project, server, body, output):
    ran = serve(project, server, body, output)
    assert (ran.result["cases"][0]["output"], ran.check("complete")["status"]) == ("Turn", "fail")


def test_a_service_keeps_state_under_an_id_for_each_draw(project, server):
    heard = {}

    def script(asked):
        heard.setdefault(asked.body["id"], []).append(asked.body["text"])
        return Raw({"output": " ".join(heard[asked.body["id"]])})

    server.script = script
    body = {"id": "{{ conversation }}", "text": "{{ query }}"}
    cases = [{"turns": ["Hi", last], "draws": 2} for last in "ab"]
    project.suite(cases, model={"name": f"{server.url}/chat", "body": body, "version": "1"})
    assert [project.cli("run").code for _ in range(2)] == [0, 0]
    assert sorted(heard.values()) == [["Hi", "a"]] * 4 + [["Hi", "b"]] * 4

    earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    project.write("cases.jsonl", [{"query": "And?", "messages": earlier}])
    assert project.cli("run").code == 2
    project.write("cases.jsonl", [{"query": "Hi"}])
    assert [project.json("run").result["calls"]["made"] for _ in range(2)] == [1, 0]
