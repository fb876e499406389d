"""Both wire formats, over real HTTP. The vendors' SDKs are the reference for their shapes."""

import anthropic
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter

from support.server import Raw, Say, Server, anthropic_body, failure, openai_body

BOTH = pytest.mark.parametrize("model", ["openai:m", "anthropic:m"])
FIND = {"name": "find", "description": "Finds.", "parameters": {"type": "object"}}


def only_case(project, **settings):
    project.suite(**settings)
    return project.json("run").result["cases"][0]


@pytest.mark.parametrize("say", [Say("Hi"), Say(None, [("find", {"id": 1})])])
def test_the_scripted_server_speaks_as_the_sdks_expect(say):
    chat = openai.types.chat.ChatCompletion.model_validate(openai_body(say, "m"))
    message = anthropic.types.Message.model_validate(anthropic_body(say, "m"))
    assert (chat.choices[0].message.content, message.model) == (say.text, "m")


@pytest.mark.parametrize(
    ("model", "shape", "path"),
    [
        ("openai:m", CompletionCreateParamsNonStreaming, "/v1/chat/completions"),
        ("anthropic:m", MessageCreateParamsNonStreaming, "/v1/messages"),
    ],
)
def test_a_tool_loop_sends_what_the_sdks_would(project, server, model, shape, path):
    server.answers(Say("Looking.", [("find", {"id": 1})]), "Found it.")
    cases = [{"query": "Where?", "tool_results": {"find": {"at": "home"}}}]
    case = only_case(
        project, cases=cases, model=model, tools=[{"type": "function", "function": FIND}]
    )
    assert (case["output"], case["tool_calls"][0]["result"]) == ("Found it.", '{"at": "home"}')
    adapter = TypeAdapter(shape)
    for asked in server.requests:
        valid = adapter.validate_python(asked.body)
        assert (asked.path, len(list(valid["messages"]))) == (path, len(asked.messages))
        assert len(list(valid["tools"])) == 1
    assert "home" in str(server.requests[1].messages[-1])


@BOTH
def test_only_what_is_given_is_sent(project, server, model, monkeypatch):
    monkeypatch.setenv("MY_KEY", "k-123")
    monkeypatch.setenv("TEAM", "blue")
    headers = {"X-Team": "${TEAM}"}
    only_case(project, model={"name": model, "api_key_env": "MY_KEY", "headers": headers})
    (asked,) = server.requests
    assert set(asked.body) <= {"model", "messages", "system", "max_tokens"}
    assert asked.headers["x-team"] == "blue"
    assert asked.headers.get("x-api-key", asked.headers.get("authorization")).endswith("k-123")


def test_the_base_url_is_used_as_it_is(project, server):
    only_case(project, model={"name": "openai:m", "base_url": f"{server.url}/v1beta/openai/?v=2"})
    assert server.requests[0].path == "/v1beta/openai/chat/completions?v=2"


def test_the_proxy_variables_are_honoured(project, server, monkeypatch):
    proxy = Server()
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    only_case(project)
    proxy.stop()
    assert (proxy.requests[0].path, server.requests) == (f"{server.url}/v1/chat/completions", [])


@pytest.mark.parametrize(
    ("model", "finish"), [("openai:m", "length"), ("anthropic:m", "max_tokens")]
)
def test_a_cut_off_reply_fails_though_the_word_is_there(project, server, model, finish):
    server.answers(Say("Paris is", finish=finish))
    project.suite(model=model, expect={"contains": "Paris"})
    ran = project.json("run")
    assert (ran.code, ran.check("contains")["status"]) == (1, "pass")
    assert "cut off" in ran.check("complete")["findings"][0]["message"]


@pytest.mark.parametrize(
    ("text", "graded"),
    [
        ('<think>say {Globex}?</think>{"a":1}', '{"a":1}'),
        ('{"a":"<think>"}', '{"a":"<think>"}'),
        ("<think>never ends", ""),
    ],
)
def test_reasoning_is_not_graded(project, server, text, graded):
    server.answers(text)
    assert only_case(project)["output"] == graded


@BOTH
@pytest.mark.parametrize(
    ("say", "text", "calls"),
    [
        (Say(None, [("find", {})]), "", 1),
        (Say("Hi"), "Hi", 0),
        (Say("Hi", [("find", {})]), "Hi", 1),
    ],
)
def test_text_and_calls_are_separate(project, server, model, say, text, calls):
    server.answers(say)
    case = only_case(project, model=model, tools=[FIND])
    assert (case["output"], len(case["tool_calls"]), len(server.requests)) == (text, calls, 1)


def test_anthropic_blocks_are_joined_and_a_pause_is_resumed(project, server):
    thought = {"type": "thinking", "thinking": "Globex", "signature": "s"}
    paused = anthropic_body(Say("One, ", finish="pause_turn"), "m")
    paused["content"].insert(0, thought)
    server.answers(Raw(paused), "two.")
    assert only_case(project, model="anthropic:m")["output"] == "One, two."
    assert server.requests[1].messages[-1]["content"][0] == thought


def test_a_calls_extra_fields_go_back_unaltered(project, server):
    first = openai_body(Say(None, [("find", {})]), "m")
    first["choices"][0]["message"]["tool_calls"][0]["extra_content"] = {"signature": "s"}
    server.answers(Raw(first), "Done.")
    only_case(project, tools=[FIND], tool_results={"find": "x"})
    assert server.requests[1].messages[-2]["tool_calls"][0]["extra_content"] == {"signature": "s"}


def test_a_filtered_prompt_is_a_refusal_and_no_error(project, server):
    server.answers(failure(400, code="content_filter"))
    project.suite()
    ran = project.json("run")
    assert (ran.code, ran.check("refusal")["status"]) == (1, "fail")
