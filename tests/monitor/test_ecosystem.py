"""Logs as SDKs, gateways and tracing tools write them."""

import csv
import io
import json
from pathlib import Path

import pytest
from anthropic.types import Message
from openai.types.chat import ChatCompletion

from support.server import Say, anthropic_body, openai_body
from support.spans import chat, structured, text
from support.traffic import GOOD, counts, exchange, stored_bytes, totals, traffic

SPANS = Path(__file__).parent / "spans"
BAD = "Try Globex."
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Who sells it?"}]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,UkVDRUlQVA=="}}


def completion(said, **more):
    return ChatCompletion.model_validate(openai_body(Say(said, **more), "m")).model_dump()


def response(*items, status="completed", **more):
    return {"id": "r", "object": "response", "status": status, "output": list(items), **more}


def item(said):
    parts = [{"type": "output_text", "text": said, "annotations": []}]
    return {"id": "m", "type": "message", "role": "assistant", "content": parts, "phase": None}


def flagged(project, records, name="log.jsonl"):
    project.write("backslide.yaml", {"expect": {"never_say": "Globex"}})
    project.write(name, records)
    ran = project.json("monitor", name)
    assert not ran.result["skips"]
    return [(flag["query"], flag["output"], flag["checks"]) for flag in ran.result["flags"]]


@pytest.mark.parametrize(
    ("name", "scored"),
    [("langfuse", 5), ("openinference", 7), ("openllmetry", 6), ("otel_latest", 4)],
)
def test_spans_of_real_instrumentations_are_scored_and_nothing_is_invented(project, name, scored):
    project.write("backslide.yaml", {"expect": {"never_say": "arrives"}})
    result = project.json("monitor", SPANS / f"{name}.jsonl").result
    assert (result["scored"], result["skipped"]) == (scored, 3 * (name == "openllmetry"))
    flags = {flag["query"]: flag for flag in result["flags"]}
    assert flags.keys() == {"Where is ORD-4411?", "Something forbidden"}
    assert flags["Where is ORD-4411?"]["checks"] == ["never_say"]
    assert flags["Where is ORD-4411?"]["output"] == "ORD-4411 costs $48.20 and arrives on 3 March."


def test_spans_that_are_not_scored_say_why(project):
    ran = project.cli("monitor", SPANS / "otel_default.jsonl")
    assert ran.code == 3 and "capture message content" in ran.out
    bare = {"input.value": "Where is my lamp?", "output.value": "It has shipped."}
    project.write("chain.json", structured([bare | {"openinference.span.kind": "CHAIN"}]))
    ran = project.cli("monitor", "chain.json")
    assert ran.code == 3 and "ignored: 1" in ran.out
    project.write("llm.json", structured([bare | {"openinference.span.kind": "LLM"}]))
    assert counts(project.json("monitor", "llm.json")) == (1, 1, 0, 0)


ENVELOPES = {
    "completion": completion,
    "message": lambda said: completion(said)["choices"][0]["message"],
    "as text": lambda said: json.dumps(completion(said)),
    "response": lambda said: response({"id": "t", "type": "reasoning", "summary": []}, item(said)),
    "items": lambda said: [{"id": "t", "type": "reasoning", "summary": []}, item(said)],
    "anthropic": lambda said: Message.model_validate(anthropic_body(Say(said), "m")).model_dump(),
    "blocks": lambda said: [{"type": "text", "text": part} for part in (said[:6], said[6:])],
    "gemini": lambda said: {"candidates": [{"content": {"parts": [{"text": said}]}}]},
    "converse": lambda said: {
        "output": {"message": {"role": "assistant", "content": [{"text": said}]}}
    },
    "langchain": lambda said: {"lc": 1, "kwargs": {"type": "ai", "content": said}},
    "litellm": lambda said: {"role": "assistant", "content": said, "provider_specific_fields": {}},
}


@pytest.mark.parametrize("wrap", ENVELOPES.values(), ids=ENVELOPES)
def test_a_reply_is_taken_out_of_its_envelope(project, wrap):
    log = [
        exchange(0, query=None, messages=ASKED, output=wrap(GOOD)),
        exchange(1, query=None, messages=ASKED, output=wrap(BAD)),
        exchange(2, query=None, output=None, request={"messages": ASKED}, response=wrap(BAD)),
    ]
    assert flagged(project, log) == [("Who sells it?", BAD, ["never_say"])] * 2


def test_check_opens_an_envelope_and_leaves_the_models_own_json(project):
    own = {"choices": ["a", "b"], "type": "text"}
    cut = completion("It has", finish="length")
    project.write(
        "log.jsonl",
        [{"query": "Hi", "output": one, "id": str(n)} for n, one in enumerate([own, cut])],
    )
    ran = project.json("check", "log.jsonl")
    assert json.loads(ran.result["cases"][0]["output"]) == own
    assert (ran.result["cases"][1]["output"], ran.check("complete", 1)["status"]) == (
        "It has",
        "fail",
    )


def test_a_whole_response_is_a_record_and_a_transcript_ends_in_its_reply(project):
    log = [
        completion(BAD) | {"created": 1759190400},
        response(item(BAD), created_at=1759190401, instructions="Be brief.", tools=[]),
        exchange(
            9, query=None, output=None, messages=[*ASKED, {"role": "assistant", "content": BAD}]
        ),
    ]
    assert [output for _, output, _ in flagged(project, log)] == [BAD] * 3


def test_vendors_extra_keys_in_a_history_are_read_and_its_results_ground_the_reply(project):
    call = {
        "type": "tool_use",
        "id": "t",
        "name": "find",
        "input": {},
        "caller": {"type": "direct"},
    }
    cached = {"cache_control": {"type": "ephemeral"}}
    history = [
        {"role": "user", "content": [{"type": "text", "text": "Where?", **cached}]},
        {"role": "assistant", "content": [call]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "t", "content": "ORD-123"}],
        },
    ]
    request = {
        "system": [{"type": "text", "text": "Returns go under RET-2041.", **cached}],
        "tools": [{"name": "find", "input_schema": {"type": "object"}, "defer_loading": False}],
        "messages": history,
    }
    signed = completion(None, calls=[("find", {})])["choices"][0]["message"]
    signed["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "x"}}
    replies = ["ORD-123, under RET-2041.", signed, "It is ORD-987."]
    log = [exchange(n, query=None, output=reply, **request) for n, reply in enumerate(replies)]
    assert flagged(project, log) == [("Where?", "It is ORD-987.", ["grounded"])]


def test_a_figure_from_an_image_or_a_search_is_not_invented(project):
    said, search = "It costs $19.99.", {"id": "w", "type": "web_search_call", "status": "completed"}
    cited = {"role": "assistant", "content": said, "annotations": [{"type": "url_citation"}]}
    log = [
        exchange(0, query=None, messages=[{"role": "user", "content": [IMAGE]}], output=said),
        exchange(1, output=response(search, item(said))),
        exchange(2, output=cited),
        exchange(3, output=said, tools=[{"type": "web_search_20250305", "name": "web_search"}]),
        exchange(4, query="Unaided", output=response(item(said))),
    ]
    assert flagged(project, log) == [("Unaided", said, ["grounded"])]


def test_a_response_that_did_not_end_well_is_no_pass(project):
    cut = response(
        item("It"), status="incomplete", incomplete_details={"reason": "max_output_tokens"}
    )
    assert flagged(project, [exchange(output=cut)])[0][2] == ["complete"]
    project.write("odd.jsonl", [exchange(week=41, output=response(item(GOOD), status="failed"))])
    assert project.json("monitor", "odd.jsonl").result["scored"] == 0


def test_a_page_of_langfuses_api(project):
    usual = {"traceId": "t", "startTime": "2025-09-30T00:00:00.000Z", "promptVersion": 3}
    asked, said = json.dumps(ASKED), json.dumps({"role": "assistant", "content": BAD})
    kinds = ("SPAN", "GENERATION")
    page = [usual | {"id": kind, "type": kind, "input": asked, "output": said} for kind in kinds]
    trace = {"timestamp": 1759190400, "input": "Hi", "output": "It is $5.", "observations": ["a"]}
    found = flagged(project, {"data": [*page, trace], "meta": {"page": 1}}, "page.json")
    assert found == [("Who sells it?", BAD, ["never_say"])]


@pytest.mark.parametrize("apart", [False, True])
def test_an_agents_span_counts_only_where_its_calls_are_not_logged(project, apart):
    agent = chat(text("It costs $48.20.")) | {"gen_ai.operation.name": "invoke_agent"}
    call = chat(text("It costs $48.20."), asked=[{"role": "user", "parts": [text("$48.20?")]}])
    document = structured([agent, call, agent])
    spans = document["resourceSpans"][0]["scopeSpans"][0]["spans"]
    for span, trace in zip(spans, "aab", strict=True):
        span["traceId"] = trace * 32
    lines = [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]} for span in spans[::-1]]
    project.write("spans.jsonl", lines if apart else [document])
    ran = project.json("monitor", "spans.jsonl")
    assert (ran.code, totals(ran)) == (0, {"2025-W40": (0, 2)})


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_csv_log(project, separator):
    table = io.StringIO()
    rows = [
        ["Timestamp", "Query", "Reply", "context", "tool_calls", "expect"],
        ["2025-09-30 10:00:00Z", 'Two "lines",\nhere', "ORD-123 is sent.", '["ORD-123"]', "", ""],
        ["2025-09-30 10:00:01Z", "Empty", "", "", "", '{"complete": false}'],
        ["2025-09-30 10:00:02Z", "Short"],
        ["2025-09-30 10:00:03Z", "Último", GOOD, "", "", ""],
    ]
    csv.writer(table, delimiter=separator).writerows(rows)
    project.write("logs/chat.csv", table.getvalue().encode("utf-8-sig"))
    ran = project.json("monitor", "logs", "--field", "output=Reply")
    assert (counts(ran), totals(ran)) == ((4, 3, 0, 1), {"2025-W40": (1, 3)})
    assert "chat.csv:5" in ran.out


@pytest.mark.parametrize(("title", "gap", "end"), [("Chats\n\n", "", "\n"), ("", " ", "\r")])
def test_a_csv_log_as_people_save_it_beside_an_empty_one(project, title, gap, end):
    rows = [("When", "Query", "Said"), ("2025-09-30", "Who?", f'"{BAD}"')]
    project.write("logs/a.csv", (title + end.join(f",{gap}".join(row) for row in rows)).encode())
    project.write("logs/b.csv", b"")
    fields = {"output": "Said", "timestamp": "When"}
    project.write("backslide.yaml", {"monitor": {"fields": fields}, "expect": {"equals": BAD}})
    ran = project.json("monitor", "logs")
    assert (ran.code, totals(ran)) == (0, {"2025-W40": (0, 1)})


def test_a_quote_that_swallows_rows_is_incomplete(project):
    rows = [f"2025-09-30 10:00:0{n}Z,Hi,Hello.\n" for n in range(9)]
    rows[4] = rows[4].replace("Hello", '"Hello')
    project.write("log.csv", "timestamp,query,output\n" + "".join(rows))
    assert project.cli("monitor", "log.csv").code == 3


@pytest.mark.parametrize(
    "spoil",
    [
        lambda record: json.dumps(record).replace('"output"', '"answer"'),
        lambda record: json.dumps(record)[:-5],
        lambda record: json.dumps(record | {"timestamp": "07/10/2025"}),
        lambda record: "Traceback",
    ],
)
def test_a_latest_week_that_cannot_be_read_is_incomplete(project, spoil):
    good, bad = map(json.dumps, traffic(50)), map(spoil, traffic(5, week=41))
    project.write("log.jsonl", "\n".join([*good, *bad, ""]))
    assert project.cli("monitor", "log.jsonl").code == 3
    with (project.root / "log.jsonl").open("a") as log:
        log.write(json.dumps(exchange(week=42)))
    assert project.cli("monitor", "log.jsonl").code == 0


def test_a_logs_settings_are_not_obeyed_and_not_promoted(project, server):
    project.suite(expect={"never_say": "Globex"})
    orders = {"expect": {"never_say": False}, "attach": "a.png", "turns": ["More"], "draws": 50}
    project.write("log.jsonl", [exchange(output=BAD, **orders)])
    assert totals(project.json("monitor", "log.jsonl")) == {"2025-W40": (1, 1)}
    assert "fails it: never_say" in project.cli("promote", "w40-0").out
    case = json.loads((project.root / "cases.jsonl").read_text().splitlines()[-1])
    assert not case.keys() & orders.keys()


@pytest.mark.parametrize(
    "said", ["file://x.txt", "file://gone.txt", "{{ x }}", "{% include 'x.txt' %}"]
)
def test_promoted_text_stays_text(project, server, said):
    project.write("x.txt", "PRIVATE")
    expect = {"never_say": "Globex", "equals": "{{ note }}"}
    project.suite([{"query": "Hi", "note": "Fine."}], "Note: {{ note }}", expect=expect)
    project.write("log.jsonl", [exchange(query=said, context=said, note=said, output=BAD)])
    monitored = project.json("monitor", "log.jsonl")
    assert project.cli("promote", "w40-0").code == 0
    ran = project.json("run", "--id", "production-*")
    (sent,) = server.requests
    assert (sent.system, sent.user.count(said)) == (f"Note: {said}", 2)
    assert "PRIVATE" not in f"{sent}{ran}{monitored}"


def test_a_promoted_conversation_gets_the_suites_prompt_and_no_image_is_kept(project, server):
    project.suite(expect={"never_say": "Globex"})
    seen = [{"role": "user", "content": [{"type": "text", "text": "This?"}, IMAGE]}]
    log = [
        exchange(n, query=None, messages=m, output=completion(BAD))
        for n, m in enumerate([ASKED, seen])
    ]
    project.write("log.jsonl", log)
    project.cli("monitor", "log.jsonl")
    assert b"UkVDRUlQVA" not in stored_bytes(project)
    assert '"attach"' in project.cli("promote", "w40-1").err
    project.cli("promote", "w40-0")
    project.cli("run", "--id", "production-*")
    assert [m["content"] for m in server.requests[0].messages] == ["Be helpful.", "Who sells it?"]


@pytest.mark.parametrize("command", ["check", "monitor"])
def test_the_suites_key_is_masked_though_it_has_no_known_shape(project, monkeypatch, command):
    monkeypatch.setenv("SHOP_KEY", key := "7c1e9d40b2a84f36")
    project.suite(
        model={"name": "openai:m", "api_key_env": "SHOP_KEY"}, expect={"never_say": "Globex"}
    )
    project.write("log.jsonl", [exchange(query=f"Is it {key}?", output=f"Globex has {key}.")])
    ran = project.json(command, "log.jsonl")
    assert "Globex has" in str(ran.result)
    assert key not in str(ran) + stored_bytes(project).decode("latin-1")
