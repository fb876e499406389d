"""An endpoint's error is never a failed check, and never a pass."""

import itertools
import socket
import threading
import time

import pytest

from backslide.targets.failures import failure as read_failure
from support.server import Cut, Raw, Say, failure, openai_body

MANY = [f"Question {n}" for n in range(40)]
ONCE = {"name": "openai:m", "retries": 0}


@pytest.mark.parametrize(
    "fault",
    [
        failure(429),
        failure(500),
        failure(529),
        failure(200),
        Raw([{"error": {"message": "busy"}}], 503, {"retry-after": "0"}),
        Raw("<html>Bad gateway</html>", 502, {"retry-after": "0"}),
        failure(400, headers={"x-should-retry": "true", "retry-after": "0"}),
    ],
)
def test_three_passing_faults_are_retried(project, server, fault):
    server.answers(fault, fault, fault, "Fine.")
    project.suite()
    assert (project.cli("run").code, len(server.requests)) == (0, 4)


@pytest.mark.parametrize("fault", [Cut(), Raw("<html>Sign in</html>"), Raw({"choices": []})])
def test_a_broken_response_is_retried_and_never_graded(project, server, fault):
    server.answers(fault, "Fine.")
    project.suite()
    assert project.json("run").result["cases"][0]["output"] == "Fine."


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "soon"}, None),
    ],
)
def test_retry_after_is_read_in_every_form(headers, wait):
    assert read_failure(429, headers, None, "slow down", ()).wait == wait


def test_a_parameter_is_blamed_only_by_its_whole_name():
    assert not read_failure(400, {}, None, "invalid message", ["n"]).fatal


def test_retry_after_and_pacing_hold_calls_back(project, server):
    times = []
    replies = iter([failure(429, headers={"retry-after": "0.4"}), "A.", "B."])
    server.script = lambda asked: times.append(time.monotonic()) or next(replies)
    project.suite(["a", "b"], concurrency=1, model={"name": "openai:m", "requests_per_minute": 200})
    assert project.cli("run").code == 0
    assert times[1] - times[0] >= 0.4
    assert times[2] - times[0] >= 0.55


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (failure(401), "the API key was refused"),
        (failure(429, type="insufficient_quota"), "the quota is spent"),
        (failure(429, code="project_spend_limit_exceeded"), "the quota is spent"),
        (failure(400, "API key not valid."), "the API key was refused"),
        (failure(402), "the quota is spent"),
        (failure(429, headers={"retry-after": "86400"}), "86400 s"),
        (failure(404), "the model's name and base_url"),
        (failure(400, "Unsupported value", param="temperature"), 'parameter "temperature"'),
    ],
)
def test_a_lasting_fault_stops_the_run_and_keeps_what_it_has(project, server, fault, cause):
    server.answers("A.", "B.", fault)
    project.suite(MANY, concurrency=1, model={"name": "openai:m", "params": {"temperature": 0}})
    ran = project.cli("run")
    assert (ran.code, len(server.requests)) == (3, 3)
    assert cause in ran.out
    server.answers("Fine.")
    calls = project.json("run").result["calls"]
    assert (calls["made"], calls["cached"]) == (38, 2)


@pytest.mark.parametrize("command", ["run", "compare --baseline-model openai:old"])
def test_an_endpoint_that_is_down_passes_no_never_check(project, command):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        project.suite(MANY, model=ONCE | {"base_url": url}, expect={"never_say": "Globex"})
        ran = project.json(*command.split())
    assert (ran.code, ran.result["verdict"], ran.result["pass"]) == (3, "incomplete", False)


def test_nine_timeouts_in_ten_are_incomplete(project, server):
    server.script = lambda asked: "Fine." if asked.user == MANY[0] else Cut(after=5)
    project.suite(MANY[:10], model=ONCE | {"timeout": 1}, concurrency=10)
    ran = project.cli("run")
    assert ran.code == 3
    assert "timed out" in ran.out
    assert "PASS" not in ran.out


def test_blocked_and_incomplete_exits_1(project, server):
    server.script = lambda asked: "" if asked.user == "a" else failure(400)
    project.suite(["a", "b"])
    ran = project.json("run")
    assert (ran.code, len(ran.result["problems"])) == (1, 1)


def test_a_key_echoed_in_an_error_is_in_no_output_and_no_file(project, server, monkeypatch):
    key = "very-private-0123456789"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    server.answers(failure(401, f"Incorrect API key provided: {key}"))
    project.suite()
    ran = project.json("run")
    assert "Incorrect API key" in ran.out
    assert key not in ran.text
    files = [path for path in project.root.parent.rglob("*") if path.is_file()]
    assert not any(key.encode() in path.read_bytes() for path in files)


def test_a_huge_response_is_refused(project, server):
    server.answers("x" * 9_000_000)
    project.suite()
    assert "over 8,000,000 bytes" in project.cli("run").out


def test_calls_in_flight_are_bounded(project, server):
    together, order, seen = threading.Barrier(3), itertools.count(), []
    active = threading.Semaphore(3)

    def script(asked):
        seen.append(active.acquire(blocking=False))
        if next(order) < 3:
            together.wait(10)
        active.release()
        return "Fine."

    server.script = script
    project.suite(MANY, concurrency=3)
    assert project.cli("compare", "--baseline-model", "openai:old").code == 0
    assert seen == [True] * 80


@pytest.mark.parametrize(
    ("words", "tokens", "code"),
    [(15_000, 4096, 3), (4000, 4096, 3), (9000, 70, 3), (3000, 3500, 0)],
)
@pytest.mark.parametrize("model", ["ollama:m", "openai:m"])
def test_a_prompt_that_ollama_cut_is_incomplete(project, server, model, words, tokens, code):
    body = openai_body(Say("Fine.", tokens=(tokens, 2)), "m")
    server.answers(Raw(body | {"system_fingerprint": "fp_ollama"}))
    project.suite(text="lamps " * words, model={"name": model, "base_url": server.url})
    assert (project.cli("run").code, len(server.requests)) == (code, 1)


def test_several_choices_are_refused(project, server):
    project.suite(model={"name": "openai:m", "params": {"n": 2}})
    ran = project.cli("run")
    assert (ran.code, server.requests) == (2, []) and "`draws`" in ran.err


@pytest.mark.parametrize(
    ("status", "error", "unknown"),
    [
        (404, {"code": "model_not_found", "message": "The model `m` does not exist"}, True),
        (404, {"type": "not_found_error", "message": "model: claude-2.1"}, True),
        (404, {"message": "models/gemini-1.0-pro is not found for API version v1beta"}, True),
        (404, {"code": "DeploymentNotFound", "message": "It is not there."}, True),
        (404, {"message": "This model version has reached the end of its life."}, True),
        (400, {"code": "model_decommissioned", "message": "It is gone."}, True),
        (400, {"message": "The provided model identifier is invalid."}, True),
        (410, {"message": "The model m was retired."}, True),
        (404, {"message": "model 'llama9' not found, try pulling it first"}, True),
        (404, {"message": "No endpoints found for acme/m."}, True),
        (404, {"message": "This model models/gemini-2.0-flash is no longer available."}, True),
        (404, {"message": "Could not resolve the foundation model from the identifier."}, True),
        (404, {"message": "model 'command' was removed on September 15, 2025."}, True),
        (400, {"message": "acme/m is not a valid model ID"}, True),
        (400, {"message": "Model Not Exist"}, True),
        (400, {"message": "Invalid model: mistral-huge"}, True),
        (400, {"code": "model_not_available", "message": "Unable to access it."}, True),
        (410, {"code": "ServiceModelDeprecated", "message": "It is gone."}, True),
        (200, {"code": "model_not_found", "message": "It is gone."}, True),
        (404, {"message": "No endpoints found that support tool use."}, False),
        (404, {"message": "The model needs a file, and file-12 was not found."}, False),
        (400, {"message": "Invalid model output: expected a tool call."}, False),
        (403, {"code": "model_not_found", "message": "This project has no access."}, False),
        (404, {"message": "Invalid URL (POST /v2/chat/completions)"}, False),
        (400, {"message": "This model's maximum context length is 8192 tokens."}, False),
        (400, {"message": "For this model, `temperature` has been deprecated."}, False),
    ],
)
def test_a_model_that_its_provider_does_not_know_is_marked(status, error, unknown):
    assert read_failure(status, {}, error, error["message"], ()).unknown_model is unknown
