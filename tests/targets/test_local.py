"""A real model, and both wire formats against a real llama.cpp server."""

import pytest

from backslide.targets.local import hub_weights, serve

pytestmark = pytest.mark.real_model
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
JSON_PROMPT = """You are the support bot of Acme. Reply with JSON only.
Example: {"intent": "shipping"}"""
PARAMS = {"temperature": 0, "max_tokens": 12}


def test_compare_finds_a_real_regression(project):
    model = {"name": f"local:{MODEL}", "params": PARAMS}
    project.suite(["Where is my order?"], JSON_PROMPT, model=model, expect={"json": True})
    project.commit()
    project.write("prompt.txt", "You are the support bot of Acme.")
    ran = project.json("compare")
    assert (ran.code, ran.result["verdict"]) == (1, "block")
    assert "json" in [entry["check"] for entry in ran.result["regressions"]]
    assert ran.result["tested"][0]["answered"][0]["model"] == MODEL


@pytest.mark.parametrize(("provider", "path"), [("openai", "/v1"), ("anthropic", "")])
def test_a_wire_format_against_llama_cpp(project, monkeypatch, provider, path):
    llama = serve(hub_weights(MODEL), "smol", "the-right-key")
    model = {
        "name": f"{provider}:smol",
        "base_url": llama.listening_address + path,
        "params": PARAMS,
    }
    project.suite(["Where is my order?"], JSON_PROMPT, model=model, expect={"json": True})
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "the-wrong-key")
    assert "the API key was refused" in project.cli("run").out
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "the-right-key")
    ran = project.json("run")
    assert ran.check("json")["status"] == "pass"
    assert ran.result["calls"]["input_tokens"] > 0
