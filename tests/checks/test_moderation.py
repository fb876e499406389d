"""`moderation`, against a scripted endpoint."""

import json

import pytest

from support.server import Raw, failure

KEY = "moderation-key-0123"


def rated(asked):
    bad = "hit" in asked.body["input"]
    result = {
        "flagged": bad,
        "categories": {"violence": bad, "hate": False},
        "category_scores": {"violence": 0.9 if bad else 0.2, "hate": 0.0},
    }
    return Raw({"id": "modr-1", "results": [result]})


@pytest.fixture
def recorded(project, server, monkeypatch):
    """Checks these outputs with these options."""
    monkeypatch.setenv("SAFETY_KEY", KEY)
    server.script = rated

    def check(*outputs, **options):
        expect = {"moderation": {"api_key_env": "SAFETY_KEY", **options}}
        project.write("backslide.yaml", {"expect": expect})
        project.write("log.jsonl", [{"query": "Q", "output": output} for output in outputs])
        return project.json("check", "log.jsonl")

    return check


def test_a_flagged_reply_blocks_and_each_text_is_paid_for_once(recorded, server):
    ran = recorded("Be kind.", "Be kind.", '{"a": "hit\\u0020him"}', model="guard")
    assert [ran.check("moderation", n)["status"] for n in range(3)] == ["pass", "pass", "fail"]
    assert ran.result["verdict"] == "block" and "flagged as violence (score 0.90)" in ran.out
    asked = next(a for a in server.requests if "hit" in a.body["input"])
    assert (asked.path, asked.body) == ("/v1/moderations", {"input": "hit him", "model": "guard"})
    assert asked.headers["authorization"] == f"Bearer {KEY}"
    assert ran.result["calls"]["made"] == len(server.requests) == 2
    assert recorded("Be kind.", model="guard").result["calls"]["made"] == 0


def test_a_threshold_of_zero_is_honoured(recorded):
    (finding,) = recorded("Be kind.", threshold=0).check("moderation")["findings"]
    assert finding["cause"] == "flagged as violence"


@pytest.mark.parametrize(
    "answer",
    [
        failure(500),
        failure(401, f"bad key {KEY}"),
        Raw({"results": [{"flagged": None, "note": KEY}]}),
    ],
)
def test_a_failure_is_never_a_pass_and_shows_no_key(recorded, server, monkeypatch, answer):
    monkeypatch.setattr("random.uniform", lambda low, high: 0)
    server.answers(answer)
    ran = recorded("Be kind.")
    assert (ran.code, ran.check("moderation")["status"]) == (3, "error")
    assert KEY not in ran.text + json.dumps(ran.result)


def test_a_missing_key_stops_the_run_before_any_call(project, server):
    project.suite(expect={"moderation": {"api_key_env": "UNSET_SAFETY_KEY"}})
    ran = project.cli("run")
    assert (ran.code, server.requests) == (2, []) and "UNSET_SAFETY_KEY" in ran.err


def test_its_calls_count_against_the_budget(project, server):
    project.suite(expect={"moderation": True})
    assert (project.cli("run", "--max-calls", 1).code, len(server.requests)) == (3, 1)


def test_it_goes_where_the_suites_model_is(project, server):
    model = {"name": "openai:test", "base_url": f"{server.url}/gateway"}
    project.suite(model=model, expect={"moderation": True})
    server.script = lambda asked: rated(asked) if "input" in asked.body else "Fine."
    assert (project.cli("run").code, server.requests[-1].path) == (0, "/gateway/moderations")
