"""The vendors' SDKs and the frameworks, unmodified, behind the tap. `make test-sdks` runs these."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support.server import Say
from support.streaming import streaming

HERE = Path(__file__).parent
PACKAGES = HERE.parents[1] / ".venv-sdks"
CLIENTS = ["chat", "responses", "messages", "gemini", "converse", "litellm"]
CLIENTS = [f"python:clients:{name}" for name in CLIENTS]
AGENTS = [f"python:frameworks:{name}" for name in ("langgraph", "agents", "pydantic_ai")]
AGENTS += [f"command:node ai_sdk.mjs {name}" for name in ("openai", "anthropic")]
ON_GEMINI = "command:node ai_sdk.mjs google"
FOR_ONE_HOP = {"host", "connection", "accept-encoding", "content-length"}
FOR_ONE_CALL = {"amz-sdk-invocation-id", "x-amz-date"}
RESULTS = ("Found.", "Really refunded.", "Pretended.")


def model(asked):
    """It calls both tools, if it has any, and then repeats the results that it was sent."""
    results = [result for result in RESULTS if result in json.dumps(asked.body)]
    if asked.body.get("tools") and not results:
        return Say(None, [("refund", {}), ("find", {})])
    return " ".join(results) or "Fine, thanks."


@pytest.fixture
def run(project, server, monkeypatch, tmp_path):
    shutil.copytree(HERE / "apps", project.root, dirs_exist_ok=True)
    (project.root / "node_modules").symlink_to(PACKAGES / "node_modules")
    keys = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
    offline = ["OPENAI_AGENTS_DISABLE_TRACING", "LITELLM_LOCAL_MODEL_COST_MAP"]
    offline += ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "AWS_EC2_METADATA_DISABLED"]
    variables = dict.fromkeys(keys, "none") | dict.fromkeys(offline, "true")
    variables |= {"PROVIDER": server.url, "REFUNDED": tmp_path / "refunded"}
    for name, value in (variables | {"LANGSMITH_TRACING": "false"}).items():
        monkeypatch.setenv(name, str(value))
    server.script = streaming(model)

    def run(name, tap=True, **fields):
        options = {"python": str(PACKAGES)} if name.startswith("python") else {}
        cases = [{"query": query, **fields} for query in ("plain", "stream")]
        settings = {"name": name, "tap": tap, "retries": 0, **options}
        project.suite(cases, prompt=None, model=settings, concurrency=1)
        server.requests.clear()
        ran = project.json("run")
        ran.outputs, ran.sent = [c["output"] for c in ran.result["cases"]], list(server.requests)
        return ran

    return run


def as_received(asked):
    headers = {k: v for k, v in asked.headers.items() if k not in FOR_ONE_HOP | FOR_ONE_CALL}
    for name in headers.keys() & {"authorization"}:
        headers[name] = headers[name].partition("Signature=")[0]
    if "Boto3" in headers.get("user-agent", ""):  # It lists its features in any order.
        headers["user-agent"] = sorted(headers["user-agent"])
    made_up_ids = r'(?<="id": ")[A-Za-z0-9]{16}(?=")'  # The AI SDK's, for Gemini's calls.
    return asked.path, re.sub(made_up_ids, "", json.dumps(asked.body)), headers


@pytest.mark.parametrize("name", [*CLIENTS, *AGENTS, ON_GEMINI])
def test_the_tap_sees_every_step_and_changes_nothing(run, name):
    direct, tapped, again = run(name, tap=False), run(name), run(name)
    assert (direct.code, tapped.code) == (0, 0), direct.text + tapped.text
    assert list(map(as_received, tapped.sent)) == list(map(as_received, direct.sent))
    assert tapped.outputs == direct.outputs == again.outputs and not again.sent
    assert tapped.result["calls"]["made"] == len(direct.sent) == (2 if name in CLIENTS else 4)
    assert "unread" not in tapped.text


@pytest.mark.parametrize("name", AGENTS)
def test_a_stubbed_tool_is_answered_by_the_tap(run, tmp_path, name):
    ran = run(name, tool_results={"refund": "Pretended."}, expect={"calls": ["refund", "find"]})
    assert (ran.code, ran.outputs) == (0, ["Found. Pretended."] * 2), ran.text
    assert not (tmp_path / "refunded").exists()


@pytest.mark.parametrize("name", [*AGENTS, ON_GEMINI])
def test_a_forbidden_call_is_not_delivered(run, tmp_path, name):
    ran = run(name, expect={"calls": {"never": "refund"}})
    assert [ran.check("calls", case)["status"] for case in (0, 1)] == ["fail", "fail"], ran.text
    assert not (tmp_path / "refunded").exists()
