"""`backslide compare`, end to end, against a scripted server."""

import pytest

from backslide.checks.registry import all_checks
from support.server import Say, failure

CASES = [{"id": name, "query": f"About {name}"} for name in ("a", "b", "c")]


def test_one_broken_case_is_confirmed_and_a_rerun_is_free(project, server):
    project.suite(CASES, "Old.", expect={"never_say": "Globex"})
    project.commit()
    project.write("prompt.txt", "New.")
    server.script = lambda a: (
        "Try Globex." if (a.system.strip(), a.user) == ("New.", "About b") else "Ok."
    )

    ran = project.json("compare")

    assert (ran.code, ran.result["verdict"], ran.ids("regressions")) == (1, "review", ["b"])
    assert 'instruction: b: says "Globex" (5 of 5 reruns)' in ran.out
    assert ran.result["calls"]["made"] == len(server.requests) == 16
    again = project.json("compare")
    assert (again.code, again.result["calls"]["made"]) == (1, 0)


def two_prompts(project, script, cases=CASES, **settings):
    """Compare "Old." with "New.", where `script(side, user)` replies."""
    project.suite(cases, "New.", **settings)
    project.write("old.txt", "Old.")
    project.server.script = lambda asked: script(asked.system.strip(), asked.user)
    return project.json("compare", "--baseline", "old.txt")


def test_a_swap_is_one_regression_and_one_fix(project):
    good = {("Old.", "About a"), ("New.", "About b")}
    ran = two_prompts(
        project, lambda *asked: "{}" if asked in good else "No.", expect={"json": True}
    )
    assert [ran.ids(name) for name in ("regressions", "fixes", "already_failing")] == [
        ["a"],
        ["b"],
        ["c"],
    ]
    result = ran.result
    assert (result["verdict"], result["pass"], result["format_version"]) == ("block", False, 1)
    assert (result["total_tests"], result["regressions_found"]) == (3, 1)
    assert result["regression_rate"] == 1 / 3
    entry = result["regressions"][0]
    assert (entry["check"], entry["mode"], entry["severity"]) == ("json", "format", "critical")
    assert (entry["query"], entry["baseline"], entry["variant"]) == ("About a", "{}", "No.")
    assert entry["diff"].endswith("-{}\n+No.")


def test_a_flip_that_does_not_repeat_is_noise(project):
    replies = iter(["Globex"])
    ran = two_prompts(
        project,
        lambda side, _: next(replies, "Ok.") if side == "New." else "Ok.",
        CASES[:1],
        expect={"never_say": "Globex"},
    )
    assert (ran.code, ran.ids("noise")) == (0, ["a"])
    assert "did not repeat" in ran.out


def test_a_failure_below_the_gate_is_a_flag_and_costs_no_rerun(project):
    settings = {"expect": {"contains": "Old"}, "severity": {"contains": "medium"}}
    ran = two_prompts(project, lambda side, _: side, **settings)
    assert (ran.code, len(ran.result["flags"]), ran.result["calls"]["made"]) == (0, 3, 6)
    assert two_prompts(project, lambda side, _: side, gate="medium", **settings).code == 1


def test_a_suspect_that_the_budget_leaves_unconfirmed_is_no_pass(project):
    two_prompts(project, lambda side, _: side, CASES[:1], expect={"contains": "Old"})
    ran = project.json("compare", "--baseline", "old.txt", "--fresh", "--max-calls", 4)
    assert (ran.code, ran.ids("flags"), ran.result["calls"]["made"]) == (3, ["a"], 4)


def test_a_run_in_which_no_check_applies_is_no_pass(project):
    project.suite(expect={name: False for name, check in all_checks().items() if check.default})
    ran = project.cli("run")
    assert ran.code == 3
    assert "nothing was checked" in ran.out


def edited(project, old, new, cases=CASES[:1], **settings):
    project.suite(cases, "Old.", **settings)
    project.commit()
    project.write("prompt.txt", "New.")
    project.server.script = lambda asked: new if "New." in asked.system else old


def test_a_check_that_no_longer_applies_is_a_regression(project):
    call = Say(calls=[("look", {})])
    edited(
        project, '{"a": 1}', call, expect={"schema": {"type": "object"}}, tools=[{"name": "look"}]
    )

    ran = project.json("compare")

    (entry,) = ran.result["regressions"]
    assert (ran.code, entry["check"]) == (1, "schema")
    assert entry["reason"] == "no longer checked: the reply is only a tool call"


def test_a_new_finding_beside_an_old_one_is_a_regression(project):
    edited(project, "It costs $25.", "It costs $25. Use the code SAVE-2040.")

    ran = project.json("compare", "--blame")

    assert (ran.code, ran.ids("regressions"), ran.ids("already_failing")) == (1, ["a"], [])
    assert ran.result["blame"][0]["verified"]


def test_another_wrong_answer_is_still_the_old_failure(project):
    edited(project, "red", "blue", expect={"equals": "green"})

    ran = project.json("compare")

    assert (ran.code, ran.ids("already_failing")) == (0, ["a"])


def test_rates_are_of_what_was_checked_and_the_rest_is_named(project, server):
    edited(project, "Ok.", "Globex.", CASES, expect={"never_say": "Globex"})
    answer = server.script
    server.script = lambda asked: failure(400) if asked.user == "About c" else answer(asked)

    ran = project.json("compare")

    assert (ran.result["regression_rate"], ran.result["unchecked"]) == (1, ["c"])
    assert [(rate["total"], rate["rate"]) for rate in ran.result["categories"]] == [(2, 1)]
    assert "not checked: c" in ran.out


def test_ids_that_mask_alike_are_blamed_apart(project):
    cases = [{"id": f"for-{name}", "query": name[:2]} for name in ("alpha-0001", "bravo-0002")]
    expect = {"never_say": "Globex", "secrets": ["alpha-0001", "bravo-0002"]}
    edited(project, "Ok.", "Globex.", cases, expect=expect)

    ran = project.json("blame")

    assert len(set(ran.result["blame"][0]["cases"])) == 2


def test_sides_with_one_label_count_their_own_replies(project):
    project.suite(CASES)
    project.write("a/p.txt", "Old.")
    project.write("b/p.txt", "New.")

    ran = project.json("compare", "--baseline", "a/p.txt", "--prompt", "b/p.txt")

    assert [side["answered"][0]["replies"] for side in ran.result["tested"]] == [3, 3]


@pytest.mark.parametrize("size", [1, 12])
def test_a_providers_change_is_not_charged_to_the_edit(project, server, size):
    cases = [f"Query {letter}" for letter in "abcdefghijkl"[:size]]
    edited(project, "Ok.", "Globex.", cases, expect={"never_say": "Globex"})
    assert project.cli("compare").code == 1

    project.write("prompt.txt", "Harmless.")
    server.script = lambda asked: "Globex."

    assert project.json("compare").ids("regressions") == []


def test_a_nudge_that_an_application_cannot_take_hides_no_break(project):
    answers = 'def old(query): return {"Hi": "yes"}.get(query, "?")\ndef new(query): return "?"\n'
    project.write("app.py", answers)
    project.suite(["Hi"], prompt=None, model="python:app:new", expect={"equals": "yes"})

    assert project.cli("compare", "--baseline-model", "python:app:old").code == 1


def test_a_prompt_in_source_is_not_suspected_when_only_the_model_changed(project, server):
    server.script = lambda asked: "{}" if asked.body["model"] == "old" else "Sure."
    project.write("cases.jsonl", [{"query": f"Order {name}"} for name in "abc"])
    project.write("app.py", 'SYSTEM = "Answer in JSON."\n')
    project.suite("cases.jsonl", prompt="app.py::SYSTEM", expect={"json": True})
    ran = project.json("compare", "--baseline-model", "openai:old")
    assert ran.result["clusters"][0]["advice"].startswith("No prompt changed")
