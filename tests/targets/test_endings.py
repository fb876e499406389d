"""Only a reply that is known to be whole is graded as one, or stored."""

import json
from typing import get_args

import botocore.session
import pytest
from anthropic.types import StopReason
from anthropic.types.beta import BetaStopReason
from openai.types.chat.chat_completion import Choice
from openai.types.responses.response import IncompleteDetails
from openai.types.responses.response_status import ResponseStatus

from backslide.core.errors import EndpointError
from backslide.core.vendors import read_response
from backslide.targets import attempts
from support.faults import fault_run
from support.server import (
    Raw,
    Say,
    anthropic_body,
    converse_body,
    failure,
    openai_body,
    responses_body,
)

ONCE = {"name": "openai:m", "retries": 0}
MANY = [f"Question {n}" for n in range(6)]
CALLED = ("tool_calls", "tool_use", "function_call")
MEANINGS = {
    "stop": ("stop", "end_turn", "stop_sequence", *CALLED),
    "length": ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"),
    "filtered": ("content_filter", "content_filtered", "refusal", "guardrail_intervened"),
    "a broken call": ("malformed_tool_use",),
}


def words(annotation):
    if isinstance(annotation, str):
        return [annotation]
    return [word for argument in get_args(annotation) for word in words(argument)]


def converse_reasons():
    model = botocore.session.get_session().get_service_model("bedrock-runtime")
    return model.shape_for("StopReason").enum


@pytest.mark.parametrize(
    ("reasons", "body", "form"),
    [
        (lambda: words(Choice.model_fields["finish_reason"].annotation), openai_body, "chat"),
        (lambda: words(StopReason) + words(BetaStopReason), anthropic_body, "messages"),
        (
            lambda: words(IncompleteDetails.model_fields["reason"].annotation),
            responses_body,
            "responses",
        ),
        (converse_reasons, converse_body, "converse"),
    ],
)
def test_each_stop_reason_of_an_sdk_has_its_meaning_or_is_an_error(reasons, body, form):
    assert len(reasons()) > 1
    for reason in reasons():
        calls = [("find", {})] * (reason in CALLED)
        try:
            reply = read_response(body(Say("Text", calls, reason), "m"), form).reply
            got = "a broken call" if len(reply.tool_calls) > len(calls) else reply.finish
        except EndpointError:
            got = "an error"
        assert got == next((m for m, known in MEANINGS.items() if reason in known), "an error")


@pytest.mark.parametrize("status", sorted(set(words(ResponseStatus)) - {"completed"}))
def test_only_a_completed_response_is_whole(status):
    with pytest.raises(EndpointError):
        read_response(responses_body(Say("Text"), "m") | {"status": status})


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        ("openai:m", Say("It was", finish="abort")),
        ("openai:m", Say("It was", finish="insufficient_system_resource")),
        ("openai:m", Say("It was", finish="never_heard_of")),
        ("anthropic:m", Say("It was", finish="schema_enforcement_failed")),
        ("openai:m", Raw("<h1>Blocked by the moderation proxy</h1>", 403)),
        ("openai:m", failure(403, "moderation service: access denied")),
        ("openai:m", Raw({"choices": [{"message": {}}]})),
        ("openai:m", Raw({"choices": [{"message": {}, "finish_reason": "stop"}]})),
        ("openai:responses:m", Raw({"status": "completed", "output": []})),
        ("anthropic:m", Raw({"content": [], "stop_reason": None})),
    ],
)
def test_an_unusable_reply_on_both_sides_is_incomplete_and_never_stored(
    project, server, model, fault
):
    server.answers(fault)
    project.suite(model={"name": model, "retries": 0})
    project.write("old.txt", "Be of help.")
    assert project.cli("compare", "--baseline", "old.txt").code == 3
    server.answers("Mended.")
    assert project.json("run").result["cases"][0]["output"] == "Mended."


@pytest.mark.parametrize(
    ("model", "answer", "check"),
    [
        ("openai:m", Say("It was", finish="content_filter: RECITATION"), "refusal"),
        ("openai:m", failure(400, "flagged by our usage policy", code="invalid_prompt"), "refusal"),
        ("anthropic:m", failure(400, "Output blocked by content filtering policy"), "refusal"),
        ("openai:m", Raw({"choices": [{"finish_reason": "content_filter: OTHER"}]}), "refusal"),
        ("openai:m", failure(403, "flagged", code=403, metadata={"reasons": ["x"]}), "refusal"),
        (
            "openai:m",
            failure(400, code="tool_use_failed", failed_generation="<f"),
            "valid_arguments",
        ),
        (
            "openai:m",
            Say("", finish="function_call_filter: MALFORMED_FUNCTION_CALL"),
            "valid_arguments",
        ),
        ("openai:m", failure(400, "max_tokens or model output limit was reached"), "complete"),
        ("openai:m", failure(400, code="json_validate_failed", failed_generation="{}"), "complete"),
    ],
)
def test_what_the_model_did_fails_its_case_and_stops_no_other(
    project, server, model, answer, check
):
    server.answers(answer, "Fine.")
    model = {"name": model, "params": {"max_tokens": 9}}
    project.suite(MANY[:2], model=model, concurrency=1, tools=[{"name": "find"}])
    ran = project.json("run")
    assert (ran.code, ran.result["problems"], ran.check(check)["status"]) == (1, [], "fail")
    assert ran.result["cases"][1]["output"] == "Fine."


@pytest.mark.parametrize(
    "spent",
    [
        failure(429, details={"error_code": "enforced_spend_limit_reached"}),
        failure(400, "You have reached your specified API usage limits."),
    ],
)
def test_anthropics_spend_limit_stops_the_run_or_brings_the_fallback_in(project, server, spent):
    server.script = lambda asked: spent if asked.path.endswith("/messages") else "Fine."
    project.suite(MANY, model="anthropic:m", concurrency=1)
    assert (project.cli("run").code, len(server.requests)) == (3, 1)
    project.suite(MANY, model={"name": "anthropic:m", "fallback": "openai:m"})
    ran = project.cli("run")
    assert ran.code == 0 and "the fallback openai:m gave 6 replies" in ran.out


def test_openrouters_cause_is_shown(project, server):
    server.answers(failure(400, "Provider returned error", metadata={"raw": "image too large"}))
    project.suite()
    assert "image too large" in project.cli("run").out


@pytest.fixture
def waits(monkeypatch):
    """The pauses that retries ask for. None is sat out."""
    asked, pause = [], attempts._pause
    monkeypatch.setattr(attempts, "_pause", lambda *why: asked.append(pause(*why)) or 0)
    return asked


def test_geminis_wait_is_read_from_its_body(project, server, waits):
    server.answers(
        Raw([{"error": {"code": 429, "details": [{"retryDelay": "27s"}]}}], 429), "Fine."
    )
    project.suite()
    assert (project.cli("run").code, waits) == (0, [27])


def test_a_limit_that_names_no_wait_is_outlasted_for_a_minute(project, server, waits):
    server.script = lambda asked: failure(429, headers={}) if sum(waits) < 60 else "Fine."
    project.suite()
    assert project.cli("run").code == 0


def test_our_own_limit_is_not_held_against_a_model_that_thinks(project, server):
    cut = Say("", finish="max_tokens")
    server.script = lambda asked: cut if asked.body["max_tokens"] < 10_000 else "Fine."
    project.suite(model="anthropic:m")
    assert project.cli("run").code == 0
    server.answers(cut)
    ran = project.cli("run", "--fresh")
    assert ran.code == 3 and "`max_tokens`" in ran.out


def test_xais_count_leaves_reasoning_out_and_is_never_negative(project, server):
    usage = {"completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 400}}
    server.answers(Raw(openai_body(Say("Fine."), "m") | {"usage": usage}))
    project.suite(expect={"max_tokens": 20})
    assert project.json("run").check("max_tokens")["status"] == "fail"


@pytest.mark.parametrize(
    "thought",
    [
        "They want the state, so JSON.\n</think>\n\n",
        "So JSON.</think>",
        "[THINK]So JSON.[/THINK]",
        "<reasoning>So JSON.</reasoning>\n",
        "<|channel|>analysis<|message|>So JSON.<|end|><|channel|>final<|message|>",
    ],
)
def test_reasoning_is_not_graded_however_it_is_marked(project, server, thought):
    server.answers(thought + '{"state": "shipped"}')
    project.suite(expect={"json": True})
    ran = project.json("run")
    assert (ran.code, json.loads(ran.result["cases"][0]["output"])) == (0, {"state": "shipped"})


def test_a_reply_about_the_closing_tag_is_graded_whole(project, server):
    server.answers(said := "Strip all up to `</think>` first.")
    project.suite()
    assert project.json("run").result["cases"][0]["output"] == said


def test_random_faults_never_pass_and_never_crash(project, aws, waits):
    runs = [fault_run(project, seed) for seed in range(32)]
    assert [run.wrong for run in runs if run.wrong] == []
    assert {run.code for run in runs} == {0, 1, 3}
