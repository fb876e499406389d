"""An application's own call through its vendor's SDK, and Backslide's, reach the server alike."""

import base64
from datetime import datetime

import anthropic
import botocore.auth
import botocore.session
import openai
import pytest

from backslide.core.errors import UsageError
from backslide.core.version import ModelSpec
from backslide.targets.client import connect
from support.server import Raw, Say, responses_body

BYTES = b"\x89PNG\r\n\x1a\nreceipt"
DATA = base64.b64encode(BYTES).decode()
URL = f"data:image/png;base64,{DATA}"
SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}}
FIND = {"name": "find", "description": "Finds.", "parameters": SCHEMA}
SYSTEM, ARGUMENTS = "Be brief.", '{"id": 7}'
SHOTS = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]
WHERE = {"role": "user", "content": "Where is 7?"}
SENT = {"role": "assistant", "content": "It was sent."}
BEDROCK = "anthropic.claude-v9:0"


def chat(url):
    call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": ARGUMENTS}}
    seen = [{"type": "text", "text": "And this?"}, {"type": "image_url", "image_url": {"url": URL}}]
    history = [
        WHERE,
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "sent"},
        SENT,
        {"role": "user", "content": seen},
    ]
    return history, lambda: openai.OpenAI(
        base_url=f"{url}/v1", api_key="k"
    ).chat.completions.create(
        model="m",
        messages=[{"role": "system", "content": SYSTEM}, *SHOTS, *history],
        tools=[{"type": "function", "function": FIND}],
        max_tokens=50,
    )


def responses(url):
    image = {"type": "input_image", "image_url": URL, "detail": "auto"}
    history = [
        WHERE,
        {"type": "function_call", "call_id": "c1", "name": "find", "arguments": ARGUMENTS},
        {"type": "function_call_output", "call_id": "c1", "output": "sent"},
        SENT,
        {"role": "user", "content": [{"type": "input_text", "text": "And this?"}, image]},
    ]
    return history, lambda: openai.OpenAI(base_url=f"{url}/v1", api_key="k").responses.create(
        model="m",
        instructions=SYSTEM,
        input=[*SHOTS, *history],
        tools=[{"type": "function", **FIND, "strict": False}],
        max_output_tokens=50,
        store=False,
    )


def messages(url):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}}
    call = {"type": "tool_use", "id": "c1", "name": "find", "input": {"id": 7}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "sent"}
    history = [
        WHERE,
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result]},
        SENT,
        {"role": "user", "content": [{"type": "text", "text": "And this?"}, image]},
    ]
    return history, lambda: anthropic.Anthropic(base_url=url, api_key="k").messages.create(
        model="m",
        system=SYSTEM,
        messages=[*SHOTS, *history],
        tools=[{"name": "find", "description": "Finds.", "input_schema": SCHEMA}],
        max_tokens=50,
    )


def bedrock_client(url):
    session = botocore.session.get_session()
    return session.create_client("bedrock-runtime", "eu-west-1", endpoint_url=url)


def converse(url):
    def blocks(*turns):
        return [{"role": turn["role"], "content": [{"text": turn["content"]}]} for turn in turns]

    def history(image):
        call = {"toolUse": {"toolUseId": "c1", "name": "find", "input": {"id": 7}}}
        result = {"toolResult": {"toolUseId": "c1", "content": [{"text": "sent"}]}}
        seen = {"image": {"format": "png", "source": {"bytes": image}}}
        return [
            *blocks(WHERE),
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result]},
            *blocks(SENT),
            {"role": "user", "content": [{"text": "And this?"}, seen]},
        ]

    tool = {"name": "find", "description": "Finds.", "inputSchema": {"json": SCHEMA}}
    return history(DATA), lambda: bedrock_client(url).converse(
        modelId=BEDROCK,
        system=[{"text": SYSTEM}],
        messages=[*blocks(*SHOTS), *history(BYTES)],
        toolConfig={"tools": [{"toolSpec": tool}]},
        inferenceConfig={"maxTokens": 50},
    )


FORMATS = {
    "openai:m": chat,
    "openai:responses:m": responses,
    "anthropic:m": messages,
    f"bedrock:{BEDROCK}": converse,
}
EACH = pytest.mark.parametrize("model", FORMATS)


@EACH
def test_a_conversation_in_any_vendors_form_goes_out_as_the_sdk_sends_it(
    project, server, aws, model
):
    FORMATS[model](server.url)[1]()
    project.write("chat.json", [{"role": "system", "content": SYSTEM}, *SHOTS])
    # The Responses form must state how closely to look, which chat completions would then repeat.
    forms = [form for form in FORMATS.values() if (form, model) != (responses, "openai:m")]
    cases = [{"id": form.__name__, "messages": form(server.url)[0]} for form in forms]
    model = {"name": model, "params": {"max_tokens": 50}}
    project.suite(cases, prompt="chat.json", model=model, tools=[FIND])

    assert project.cli("run").code == 0

    theirs, *ours = server.requests
    assert ours and all((one.path, one.body) == (theirs.path, theirs.body) for one in ours)


@EACH
def test_a_tools_result_goes_back_and_the_answer_is_read(project, server, aws, model):
    server.answers(Say("Looking.", [("find", {"id": 7})]), "It was sent.")
    project.suite(["Where is 7?"], model=model, tools=[FIND], tool_results={"find": "posted"})
    (case,) = project.json("run").result["cases"]
    assert (case["output"], case["tool_calls"][0]["arguments"]) == ("It was sent.", ARGUMENTS)
    assert "posted" in str(server.requests[1].body) and "Looking." in str(server.requests[1].body)


def test_responses_sends_reasoning_back_whole_and_grades_no_commentary(project, server):
    first = responses_body(Say("Let me see.", [("find", {})]), "m")
    first["output"][0]["phase"] = "commentary"
    first["output"].insert(
        0, {"id": "r", "type": "reasoning", "summary": [], "encrypted_content": "x"}
    )
    openai.types.responses.Response.model_validate(first)
    server.answers(Raw(first), "Done.")
    project.suite(model="openai:responses:m", tools=[FIND], tool_results={"find": "posted"})
    assert project.json("run").result["cases"][0]["output"] == "Done."
    assert server.requests[1].body["input"][1:4] == first["output"]


def test_two_pieces_of_commentary_do_not_run_into_one_word(project, server):
    texts = ("I issued your refund", "Now checking", "Done.")
    items = [responses_body(Say(text), "m")["output"][0] for text in texts]
    items[0]["phase"] = items[1]["phase"] = "commentary"
    server.answers(Raw(responses_body(Say(""), "m") | {"output": items}))
    project.suite(model="openai:responses:m", expect={"must_not_claim": "refund"})
    assert 'an earlier turn claims "refund"' in project.cli("run").out


def test_bedrock_is_signed_as_botocore_signs_it(project, server, aws, monkeypatch):
    monkeypatch.setattr(botocore.auth, "get_current_datetime", lambda: datetime(2026, 1, 1))
    project.suite(["Hi"], "", prompt=None, model=f"bedrock:{BEDROCK}")
    assert project.cli("run").code == 0
    bedrock_client(server.url).converse(modelId=BEDROCK, **server.requests[0].body)
    ours, theirs = (asked.headers["authorization"] for asked in server.requests)
    assert ours == theirs and "/eu-west-1/bedrock/" in ours


def test_a_bedrock_key_needs_no_signature(project, server, aws, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "bedrock-key")
    project.suite(model="bedrock:m")
    assert project.cli("run").code == 0
    assert server.requests[0].headers["authorization"] == "Bearer bedrock-key"


@pytest.mark.parametrize(
    ("model", "case", "what"),
    [
        ("bedrock:m", {"query": "This?", "attach": "http://127.0.0.1/a.png"}, "by its address"),
        ("openai:m", {"query": "This?", "attach": "http://127.0.0.1/a.pdf"}, "by its address"),
        ("anthropic:m", {"messages": [{"role": "user", "name": "ann", "content": "Hi"}]}, "name"),
        (
            "openai:m",
            {"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]},
            "audio",
        ),
    ],
)
def test_what_a_format_cannot_carry_is_refused_before_any_call(
    project, server, aws, model, case, what
):
    project.suite(["Hello?", case], model=model)
    ran = project.cli("run")
    assert (ran.code, server.requests) == (2, []) and what in ran.err


@pytest.mark.parametrize(
    ("name", "variable", "address"),
    [
        ("gemini:m", "GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai"),
        ("groq:m", "GROQ_API_KEY", "https://api.groq.com/openai/v1"),
        ("openrouter:a/m:free", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
    ],
)
def test_a_preset_has_its_own_address_and_key(
    project, server, monkeypatch, name, variable, address
):
    monkeypatch.setenv("OPENAI_API_KEY", "openais-key")
    client = connect(ModelSpec(name), project.root)
    assert client.endpoint == address
    with pytest.raises(UsageError, match=variable):
        client.prepare()
    monkeypatch.setenv(variable, "its-own-key")
    project.suite(model={"name": name, "base_url": f"{server.url}/own"})
    assert project.cli("run").code == 0
    (sent,) = server.requests
    assert (sent.path, sent.body["model"]) == ("/own/chat/completions", name.partition(":")[2])
    assert sent.headers["authorization"] == "Bearer its-own-key"


def test_ollama_is_found_by_its_host_and_gets_no_key(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "openais-key")
    monkeypatch.setenv("OLLAMA_HOST", server.url.removeprefix("http://"))
    project.suite(model="ollama:qwen3:4b")
    assert project.cli("run").code == 0
    (sent,) = server.requests
    assert (sent.path, sent.headers.get("authorization")) == ("/v1/chat/completions", None)
    project.suite(model={"name": "ollama:m", "params": {"tool_choice": "required"}})
    assert "would ignore it" in project.cli("run").err


def test_azure_is_addressed_as_its_sdk_does(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "openais-key")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azures-key")
    project.suite(model="azure:mine")
    project.cli("run")
    monkeypatch.setenv("OPENAI_API_VERSION", "2026-01-01")
    project.cli("run")
    monkeypatch.delenv("OPENAI_BASE_URL")
    openai.AzureOpenAI().chat.completions.create(**server.requests[1].body)
    plain, dated, theirs = server.requests
    assert (plain.path, dated.path) == ("/openai/v1/chat/completions", theirs.path)
    assert (dated.headers["api-key"], dated.headers.get("authorization")) == ("azures-key", None)


def test_a_key_in_a_header_is_the_only_key(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "openais-key")
    project.suite(model={"name": "openai:m", "base_url": server.url, "headers": {"API-Key": "own"}})
    assert project.cli("run").code == 0
    assert "openais-key" not in str(server.requests[0].headers)


MARK = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
POINT = {"cachePoint": {"type": "default", "ttl": "1h"}}
RULES, FACTS, ASKED = ({"type": "text", "text": text} for text in ("Rules.", "Facts.", "Hello?"))


def cached_suite(project, model):
    chat = [{"role": "system", "content": [RULES | MARK]}]
    chat += [{"role": "user", "content": [FACTS | MARK, {"type": "text", "text": "{{ query }}"}]}]
    project.write("chat.json", chat)
    project.suite(prompt="chat.json", model=model, tools=[FIND | MARK])
    return project.cli("run")


def test_cache_marks_are_sent_where_the_prompt_has_them(project, server, aws):
    for model in ("anthropic:m", "openai:m", "bedrock:m"):
        assert cached_suite(project, model).code == 0
    messages, chat, converse = (asked.body for asked in server.requests)
    user = {"role": "user", "content": [FACTS | MARK, ASKED]}
    assert (messages["system"], messages["messages"]) == ([RULES | MARK], [user])
    assert chat["messages"] == [{"role": "system", "content": [RULES | MARK]}, user]
    assert messages["tools"][0].items() >= MARK.items() <= chat["tools"][0].items()
    assert converse["system"] == [{"text": "Rules."}, POINT]
    assert converse["messages"][0]["content"] == [{"text": "Facts."}, POINT, {"text": "Hello?"}]
    assert converse["toolConfig"]["tools"][1] == POINT
    ran = cached_suite(project, "openai:responses:m")
    assert ran.code == 2 and "cache_control" in ran.err


@pytest.mark.parametrize("written_in", ["prompt", "case"])
def test_a_developer_and_a_phase_are_sent_as_written(project, server, written_in):
    said = {"role": "assistant", "content": "Looking."}
    chat = [{"role": "developer", "content": "Rules."}, WHERE, said | {"phase": "commentary"}]
    project.write("chat.json", chat)
    cases = [{"query": "Hi"} | ({"messages": chat} if written_in == "case" else {})]
    for model in ("openai:responses:m", "openai:m", "anthropic:m"):
        project.suite(
            cases, "", prompt="chat.json" if written_in == "prompt" else None, model=model
        )
        assert project.cli("run").code == 0
    responses, completions, messages = (asked.body for asked in server.requests)
    assert (responses["input"][:3], completions["messages"][:3]) == (chat, [*chat[:2], said])
    assert messages["system"] == "Rules."
