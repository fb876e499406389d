import json

import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from support.spans import NANOSECONDS, chat, structured, text
from support.traffic import GOOD, counts, totals


def from_the_sdk(spans):
    """As the real SDK encodes them, with messages as JSON strings."""
    exporter = InMemorySpanExporter()
    provider = TracerProvider(resource=Resource({"service.name": "shop", "service.version": "v7"}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    for span in spans:
        flat = {k: v if isinstance(v, str) else json.dumps(v) for k, v in span.items()}
        provider.get_tracer("app").start_span("chat", attributes=flat, start_time=NANOSECONDS).end()
    return MessageToDict(encode_spans(exporter.get_finished_spans()))


SPANS = [
    chat({"type": "reasoning", "content": "Globex?"}, text(GOOD)),
    chat(text("Your parcel is"), finish="length"),
    chat({"type": "tool_call", "id": "c1", "name": "find", "arguments": {"id": 1}}),
    {"gen_ai.operation.name": "chat", "gen_ai.request.model": "no-text"},
    {"http.request.method": "GET"},
    {"gen_ai.operation.name": "execute_tool"},
]


@pytest.mark.parametrize(
    "written",
    [
        lambda: json.dumps(structured(SPANS)),
        lambda: json.dumps(structured(SPANS), indent=2),
        lambda: json.dumps(from_the_sdk(SPANS), indent="\t"),
        lambda: "".join(json.dumps(structured([s], n)) + "\n" for n, s in enumerate(SPANS)),
    ],
)
def test_spans_in_every_layout(project, written):
    project.write("backslide.yaml", "expect: {never_say: Globex}")
    project.write("spans.json", written().encode())
    ran = project.json("monitor", "spans.json", "spans.json")
    assert (counts(ran), totals(ran)) == ((8, 3, 3, 2), {"2025-W40": (1, 3)})
    (flag,) = ran.result["flags"]
    assert (flag["category"], flag["prompt_version"]) == ("shop", "v7")
    assert (flag["query"], flag["checks"]) == ("Where is it?", ["complete"])
    assert "without text" in ran.out


def test_spans_without_text_are_not_healthy(project):
    project.write("spans.json", structured([SPANS[3]] * 4))
    ran = project.json("monitor", "spans.json")
    assert (ran.code, counts(ran)) == (3, (4, 0, 0, 4))


def test_a_document_that_is_cut_off_is_more_than_one_bad_line(project):
    project.write("good.json", structured(SPANS[:1]))
    project.write("cut.json", json.dumps(structured(SPANS), indent=2)[:-50].encode())
    ran = project.cli("monitor", "good.json", "cut.json")
    assert ran.code == 3 and "cut.json:1" in ran.out


def test_a_tool_result_in_the_input_grounds_the_reply(project):
    asked = [
        {"role": "user", "parts": [text("Where is it?")]},
        {"role": "assistant", "parts": [{"type": "tool_call", "name": "find"}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "response": {"id": "ORD-123"}}]},
    ]
    spans = [chat(text(f"It is order {order}."), asked=asked) for order in ("ORD-123", "ORD-987")]
    project.write("spans.json", structured(spans))
    flags = project.json("monitor", "spans.json").result["flags"]
    assert [flag["output"] for flag in flags] == ["It is order ORD-987."]


def test_numbered_and_mapped_attributes_and_broken_spans(project):
    numbered = {"gen_ai.prompt.0.content": "Hi", "gen_ai.completion.0.content": GOOD, "app": "faq"}
    cut_off = chat() | {"gen_ai.output.messages": '[{"role": "assi'}
    project.write(
        "spans.json", structured([cut_off, chat(7) | {"gen_ai.input.messages": [7]}, numbered])
    )
    ran = project.json("monitor", "spans.json", "--field", "category=app")
    assert counts(ran) == (3, 1, 0, 2)
    assert ran.result["weeks"][0]["categories"][0]["name"] == "faq"
