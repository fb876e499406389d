"""Cost and latency, through the command line."""

import sqlite3
import time

import pytest

from backslide.core.vendors import read_response
from backslide.core.version import ModelSpec
from backslide.engine.checker import Checker
from backslide.services.prices import cost_of
from support.server import Say, anthropic_body, openai_body, responses_body

COMPARE = ("compare", "--baseline", "old.txt")
PRICED = {"name": "openai:test", "price": {"input": 2, "output": 8}}
EXAMPLES = "Here are many examples."


@pytest.fixture
def dearer(project, server):
    """One of three edits takes each request from 1,000 tokens to 4,000."""

    def suite(model=PRICED, **settings):
        text = f"Be helpful.\nBe kind.\n{EXAMPLES}\nBe brief."
        project.suite([f"Question {n}?" for n in range(4)], text, model=model, **settings)
        project.write("old.txt", "Be helpful.")

    server.script = lambda a: Say(
        "It is fine.", tokens=(4000 if EXAMPLES in a.system else 1000, 50)
    )
    return suite


def test_every_comparison_gives_both_sides_and_says_what_moved(project, dearer):
    dearer()
    ran = project.json(*COMPARE, "--markdown", "r.md", "--junit", "r.xml")
    old, new = (ran.result["measures"][side] for side in ("baseline", "variant"))
    assert (ran.code, old["tokens_in"], new["tokens_in"], new["tokens_out"]) == (
        0,
        4000,
        16000,
        200,
    )
    assert (old["cost"], new["cost"], new["words"]) == (0.0096, 0.0336, 3)
    assert 0 < new["latency_p50"] <= new["latency_p95"]
    for report in (ran.out, *((project.root / name).read_text() for name in ("r.md", "r.xml"))):
        assert "$0.034" in report and "+300%" in report and "+250%" in report


@pytest.mark.parametrize(("model", "known"), [("openai:gpt-4o", True), ("openai:test", False)])
def test_a_price_is_the_tables_or_unknown(project, dearer, model, known):
    dearer(model)
    cost = project.json(*COMPARE).result["measures"]["baseline"]["cost"]
    assert cost == (pytest.approx(4 * (1000 * 2.5 + 50 * 10) / 1e6) if known else None)


@pytest.mark.parametrize("limit", [{"gate": {"cost": "+25%"}}, {"expect": {"max_cost": 1}}])
def test_a_limit_on_an_unknown_cost_is_no_pass(project, dearer, limit):
    dearer("openai:test", **limit)
    ran = project.cli(*COMPARE)
    assert ran.code == 3 and "model.price" in ran.out


def test_blame_names_the_edit_that_made_it_dearer(project, dearer):
    dearer(gate={"cost": "+25%"})
    ran = project.json(*COMPARE, "--patch", "fix.patch", "--markdown", "r.md")
    assert (ran.code, ran.result["breaches"]) == (1, ["cost rose by 250%, over its limit of +25%"])
    assert [edit["after"] for blame in ran.result["blame"] for edit in blame["edits"]] == [EXAMPLES]
    assert ran.result["repair"]["recommended"] and "raises cost" in ran.out
    assert EXAMPLES in (project.root / "r.md").read_text() and "raise gate.cost" in ran.out


def test_limits_on_one_reply(project, dearer):
    dearer(expect={"max_cost": "$0.005", "max_latency": "60s"})
    ran = project.json("run")
    assert [ran.check(name)["status"] for name in ("max_cost", "max_latency")] == ["fail", "pass"]


@pytest.mark.parametrize("settings", [{"expect": {"max_latency": "60s"}}, {"checks": "mine.py"}])
def test_the_time_that_checks_take_is_not_a_replys(project, server, monkeypatch, settings):
    """No check may run while a timed call is in flight, and a user's own never does."""
    mine = "from backslide import check\n@check(mode='format', default=True)\ndef mine(a, b): ..."
    project.write("mine.py", mine)
    check, seen = Checker.check_offline, []
    monkeypatch.setattr(
        Checker, "check_offline", lambda *given: seen.append(len(server.requests)) or check(*given)
    )
    server.script = lambda asked: time.sleep(0.08) or "Hello."
    project.suite(list("123"), concurrency=1, **settings)
    assert (project.cli("run").code, seen) == (0, [3, 3, 3])


def test_a_stored_time_is_never_held_against_a_live_one(project, dearer):
    def store_a_quick_baseline():
        project.cli("run", "--prompt", "old.txt", "--fresh")
        with sqlite3.connect(project.root / ".backslide/store.db") as store:
            store.execute("DELETE FROM replies WHERE json_extract(reply, '$.input_tokens') > 1000")
            store.execute("UPDATE replies SET reply = json_set(reply, '$.seconds', 1e-9)")
        store.close()

    dearer()
    store_a_quick_baseline()
    measures = project.json(*COMPARE).result["measures"]
    assert measures["baseline"]["latency_p50"] is None and measures["variant"]["latency_p50"]
    dearer(gate={"latency": "+900%"})
    store_a_quick_baseline()
    ran = project.json(*COMPARE)
    assert ran.code == 0 and ran.result["measures"]["baseline"]["latency_p50"] > 1e-6


@pytest.mark.parametrize("written", [25, "$5", "-10%", "2x", True])
def test_a_limit_that_could_mean_two_things_is_refused(project, dearer, written):
    dearer(gate={"cost": written})
    ran = project.cli(*COMPARE)
    assert ran.code == 2 and "backslide.yaml:1" in ran.err


def test_a_dry_run_estimates_dollars(project, server, dearer):
    dearer()
    assert "about $0.013, at 200 tokens a reply" in project.cli(*COMPARE, "--dry-run").out
    dearer("openai:test")
    assert "cost is unknown" in project.cli(*COMPARE, "--dry-run").out and not server.requests


def test_max_cost_is_a_budget(project, server, dearer):
    dearer()
    ran = project.cli("run", "--max-cost", 0.02)
    assert (ran.code, len(server.requests)) == (3, 2) and "--max-cost" in ran.out
    assert (project.cli("run", "--max-cost", 0.02).code, len(server.requests)) == (0, 4)
    dearer("openai:test")
    assert project.cli("run", "--max-cost", 1).code == 2


def test_a_recorded_reply_has_no_cost_or_time_to_hold_to_a_limit(project, dearer):
    dearer(expect={"max_cost": 1, "max_latency": 1})
    project.write("log.jsonl", [{"query": "Hi", "output": "Hello."}])
    ran = project.json("check", "log.jsonl")
    assert (ran.code, ran.check("max_cost")["status"]) == (0, "skip")


def test_each_call_reserves_its_token_limit(project, server):
    """One cheap reply must not let eight dear ones start."""
    server.script = lambda a: Say("Fine.", tokens=(10, 1 if a.user == "0" else 2000))
    project.suite(list("012345678"), model=PRICED | {"params": {"max_tokens": 2000}})
    ran = project.json("run", "--max-cost", 0.05)
    assert (ran.code, len(server.requests), ran.result["calls"]["made"]) == (3, 4, 4)


def test_calls_wait_for_room_and_are_not_refused_for_what_others_reserve(project, server):
    project.suite(list("012345678"), model=PRICED | {"params": {"max_tokens": 2000}})
    assert project.cli("run", "--max-cost", 0.02).code == 0


def test_an_overshoot_is_incomplete_and_its_reply_is_kept(project, server):
    server.answers(Say("Fine.", tokens=(10, 200_000)))
    project.suite(model=PRICED)
    ran = project.cli("run", "--max-cost", 0.05)
    assert ran.code == 3 and "$1.6 was spent" in ran.out
    assert (project.cli("run", "--max-cost", 0.05).code, len(server.requests)) == (0, 1)


def test_each_turn_of_a_tool_loop_is_within_the_budget(project, server):
    server.answers(Say("", [("find", {})], tokens=(10, 2000)))
    case = {"query": "Hi", "tool_results": {"find": "Nothing."}}
    project.suite([case], model=PRICED, tools=[{"name": "find"}])
    assert (project.cli("run", "--max-cost", 0.04).code, len(server.requests)) == (3, 2)


SONNET = "anthropic:claude-sonnet-4-5"
SEARCHED = {"output": [{"type": "web_search_call"}] * 2}


@pytest.mark.parametrize(
    ("model", "changes", "usage", "dollars"),
    [
        ("openai:gpt-5", {}, {}, 0.01125),
        ("openai:gpt-5", {"service_tier": "flex"}, {}, 0.005625),
        ("openai:gpt-5", {"service_tier": "priority"}, {}, 0.0225),
        ("openai:gpt-5", {}, {"prompt_tokens_details": {"cached_tokens": 1000}}, 0.010125),
        ("openai:responses:gpt-5", SEARCHED, {"input_tokens": 1000, "output_tokens": 1}, 0.02126),
        (SONNET, {}, {"cache_creation_input_tokens": 10_000}, 0.0555),
        (SONNET, {}, {"server_tool_use": {"web_search_requests": 3}}, 0.048),
    ],
)
def test_a_call_is_priced_from_its_own_usage_and_tier(model, changes, usage, dollars):
    shape = {SONNET: anthropic_body, "openai:gpt-5": openai_body}.get(model, responses_body)
    body = shape(Say("Fine.", tokens=(1000, 1000)), model.rpartition(":")[2]) | changes
    reply = read_response(body | {"usage": body.get("usage", {}) | usage}).reply
    assert cost_of(ModelSpec(model), reply) == pytest.approx(dollars)


def test_turns_are_not_summed_across_a_price_tier(project, server):
    server.answers(Say("", [("find", {})], tokens=(150_000, 1)), Say("Hi", tokens=(150_000, 1)))
    case = {"query": "Hi", "tool_results": {"find": "Nothing."}}
    project.suite([case], model=SONNET, tools=[{"name": "find"}], expect={"max_cost": 0.91})
    assert [project.json("run").check("max_cost")["status"] for _ in "12"] == ["pass", "pass"]
