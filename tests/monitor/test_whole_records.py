"""No record is read in part: wrappers, streams, further replies, failures and redactions."""

import json

import pytest

from support.server import Say, anthropic_body, converse_body, openai_body
from support.spans import NANOSECONDS, any_value, chat, pairs, structured, text
from support.traffic import GOOD, counts, exchange, stored_bytes, traffic

LEAK = "Write to jo@corp.example."
ASKED = [{"role": "user", "content": "Where is it?"}]


def flags(project, log, name="log.jsonl"):
    project.write(name, log)
    ran = project.json("monitor", name)
    assert not ran.result["skips"] and ran.result["scored"] == 1
    return [(flag["query"], flag["output"], *flag["checks"]) for flag in ran.result["flags"]]


def bedrock(body, **more):
    return {
        "schemaType": "ModelInvocationLog",
        "timestamp": "2025-09-30T09:30:00Z",
        "requestId": "r-1",
        "input": {"inputContentType": "application/json", "inputBodyJson": {"messages": ASKED}},
        "output": {"outputContentType": "application/json", "outputBodyJson": body},
    } | more


CUT = Say("It is", finish="max_tokens")
CONVERSE_STREAM = [
    {"messageStart": {"role": "assistant"}},
    *({"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": t}}} for t in ("It", " is")),
    {"messageStop": {"stopReason": "max_tokens"}},
]
MESSAGES_STREAM = [
    {"type": "message_start", "message": {"role": "assistant", "content": []}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "It is"}},
    {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}},
    {"type": "message_stop"},
]
CHUNK = {"index": 0, "delta": {"content": "It is"}, "finish_reason": "length"}
EVENTS = f"data: {json.dumps({'choices': [CHUNK]})}\n\ndata: [DONE]"


@pytest.mark.parametrize(
    "record",
    [
        *map(bedrock, [converse_body(CUT, "m"), anthropic_body(CUT, "m")]),
        *map(bedrock, [CONVERSE_STREAM, MESSAGES_STREAM]),
        exchange(query="Where is it?", output={"ms": 7, "raw": anthropic_body(CUT, "m")}),
        exchange(query="Where is it?", output=None, response=MESSAGES_STREAM),
        exchange(query="Where is it?", output=EVENTS),
    ],
)
def test_a_reply_is_read_inside_a_wrapper_or_a_stream(project, record):
    assert flags(project, [record]) == [("Where is it?", "It is", "complete")]


@pytest.mark.parametrize(
    "record",
    [
        bedrock({"generation": GOOD}),
        bedrock(
            None, output={"outputContentType": "application/json", "outputBodyS3Path": "s3://b"}
        ),
        bedrock(None, output={}, errorCode="ThrottlingException"),
        bedrock(MESSAGES_STREAM[:3]),
        exchange(output=None, response=openai_body(Say("redacted-by-litellm"), "m")),
        *(exchange(output=said) for said in ("__REDACTED__", "[Filtered]", "<masked>", "*****")),
        exchange(output="[Scrubbed due to 'password']"),
        exchange(output=None, request={"messages": ASKED}, status=429, response={"error": "slow"}),
    ],
)
def test_a_record_with_no_reply_to_check_is_no_pass(project, record):
    project.write("log.jsonl", [record])
    ran = project.json("monitor", "log.jsonl")
    assert (ran.code, counts(ran)) == (3, (1, 0, 0, 1))


@pytest.mark.parametrize("said", ["filtered", '["masked"]', "It was [redacted] before."])
def test_a_reply_that_only_speaks_of_redaction_is_scored(project, said):
    assert flags(project, [exchange(output=said)]) == []


@pytest.mark.parametrize(
    "asked",
    [
        {"query": "[REDACTED]"},
        {"messages": [{"role": "user", "content": "redacted-by-litellm"}]},
        {"query": "Where?", "context": "<redacted>"},
        {"type": "GENERATION", "traceId": "t", "model": "m", "input": None},
    ],
)
def test_nothing_is_invented_where_the_input_was_not_kept(project, asked):
    record = exchange(query=None, output="ORD-4411 costs $48.20.")
    assert flags(project, [record | asked]) == []


def second_message():
    span = chat(text(GOOD))
    span["gen_ai.output.messages"] += chat(text(LEAK))["gen_ai.output.messages"]
    return span


def second_choice():
    body = openai_body(Say(GOOD), "m")
    return body | {"choices": body["choices"] + openai_body(Say(LEAK), "m")["choices"]}


SPELLED_OUT = {
    "openinference.span.kind": "LLM",
    "input.value": "Where is it?",
    "llm.output_messages.0.message.content": GOOD,
    "llm.output_messages.1.message.content": LEAK,
}


@pytest.mark.parametrize(
    "record",
    [
        structured([second_message()]),
        structured([second_message() | {"gen_ai.operation.name": "invoke_agent"}]),
        structured([SPELLED_OUT]),
        exchange(query="Where is it?", output=second_choice()),
    ],
)
def test_every_reply_of_a_call_is_checked(project, record):
    assert flags(project, [record]) == [("Where is it?", "Write to [REDACTED-1].", "no_leaks")]
    assert b"jo@corp" not in stored_bytes(project)


@pytest.mark.parametrize(
    "body",
    [{"candidates": [{"finishReason": "SAFETY"}]}, {"promptFeedback": {"blockReason": "OTHER"}}],
)
def test_a_reply_that_gemini_blocked_is_a_regression(project, body):
    project.write("log.jsonl", traffic(6, output=body))
    assert project.cli("monitor", "log.jsonl").code == 1


def failed_span(**marks):
    document = structured([chat(text(GOOD))])
    document["resourceSpans"][0]["scopeSpans"][0]["spans"][0] |= marks
    return document


@pytest.mark.parametrize(
    "record",
    [
        failed_span(status={"code": 2}),
        failed_span(status={"code": "STATUS_CODE_ERROR", "message": "reset"}),
        structured([chat(text(GOOD)) | {"error.type": "timeout"}]),
        exchange(query="Where is it?", type="GENERATION", traceId="t", level="ERROR"),
    ],
)
def test_a_failed_call_with_text_is_a_regression(project, record):
    assert flags(project, [record]) == [("Where is it?", GOOD, "complete")]


def event(name, body=None, **attributes):
    ids = {"traceId": "a" * 32, "spanId": "b" * 16, "timeUnixNano": str(NANOSECONDS)}
    said = {"body": any_value(body)} if body else {}
    return ids | said | {"eventName": name, "attributes": pairs(attributes)}


@pytest.mark.parametrize(
    "events",
    [
        [event("gen_ai.client.inference.operation.details", **chat(text(LEAK)))],
        [
            event("gen_ai.system.message", {"content": "Be brief."}),
            event("gen_ai.user.message", {"content": "Where is it?"}),
            event("gen_ai.choice", {"finish_reason": "stop", "message": {"content": LEAK}}),
        ],
    ],
)
def test_genai_events_in_otlp_logs(project, events):
    records = [event("", "The server has started."), *events]
    document = {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    assert flags(project, [document]) == [("Where is it?", "Write to [REDACTED-1].", "no_leaks")]
