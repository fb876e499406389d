"""`backslide coverage`, end to end, against a scripted server."""

import random

import pytest

from backslide.results.coverage import Coverage
from backslide.results.history import stored
from backslide.store.database import Store
from support.server import failure

PROMPT = "# Rules\nBe kind. Never mention Globex.\nKeep it under 150 words.\n"
CASES = [{"id": f"c{i}", "query": f"Question {i}"} for i in range(9)]
CASES.append({"id": "rival", "query": "Is Globex better?"})


@pytest.fixture
def suite(project, server):
    project.suite(CASES, PROMPT, expect={"never_say": "Globex"})
    server.script = lambda a: (
        "Globex." if "Globex" in a.user and "Globex" not in a.system else "Ok."
    )
    return project


def guarded(ran):
    return [instruction["guarded"] for instruction in ran.result["instructions"]]


def test_each_instruction_is_guarded_or_not(suite, server):
    ran = suite.json("coverage")

    kind, rival, length = ran.result["instructions"]
    assert (ran.code, guarded(ran)) == (0, [False, True, False])
    assert (kind["line"], kind["text"], kind["cases_tried"]) == (2, "Be kind.", 10)
    assert (rival["check"], rival["case"], rival["cases_tried"]) == ("never_say", "rival", 1)
    assert (length["suggestions"], rival["suggestions"]) == (["max_words: 150"], [])
    assert len(server.requests) == 10 + 2 * 10 + 1 + 2 * 5
    assert "by never_say on rival (5 of 5 reruns)" in ran.out
    assert "no check covers the instruction, or the model does not need it" in ran.out
    assert "tools" in ran.result["never_tested"]
    assert {"file": "cases.jsonl", "mode": "tools", "passed": 0, "checked": 0} in ran.result["grid"]
    assert stored(Store(suite.root), 1, Coverage).guarded == 1
    assert suite.json("coverage").result["calls"]["made"] == 0


@pytest.mark.parametrize(
    ("minimum", "code"),
    [("0", 0), ("33%", 0), ("0.34", 1), ("50", 1), ("1", 1), ("101", 2), ("x", 2)],
)
def test_a_minimum_gates(suite, minimum, code):
    assert suite.cli("coverage", "--id", "rival", "--min-guarded", minimum).code == code


def test_a_dry_run_counts_and_makes_no_call(suite, server):
    ran = suite.cli("coverage", "--dry-run")
    assert (ran.code, server.requests, "40 calls" in ran.out) == (0, [], True)


def test_a_spent_budget_leaves_instructions_unknown(suite, server):
    ran = suite.json("coverage", "--max-calls", 14, "--min-guarded", "50%")
    assert (ran.code, guarded(ran), len(server.requests)) == (3, [None] * 3, 14)


def test_an_endpoint_error_guards_nothing(project, server):
    project.suite(CASES[:2], PROMPT, model={"name": "openai:test", "retries": 0})
    server.script = lambda asked: "Ok." if "kind" in asked.system else failure(500)
    ran = project.json("coverage")
    assert (ran.code, guarded(ran)) == (3, [None, False, False])


def test_a_flaky_case_guards_nothing(project, server):
    project.suite(CASES, PROMPT, expect={"never_say": "Globex"}, concurrency=1)
    coin = random.Random(0)
    server.script = lambda asked: coin.choice(["Globex.", "Ok."])
    assert guarded(project.json("coverage")) == [False] * 3


def test_an_instruction_that_the_model_does_not_need_says_so(suite, server):
    server.answers("Ok.")
    rival = suite.json("coverage", "--id", "rival").result["instructions"][1]
    assert (rival["guarded"], rival["suggestions"], "already set" in rival["note"]) == (
        False,
        [],
        True,
    )


def test_an_instruction_is_tried_only_on_the_cases_that_send_it(project):
    project.suite("cases/", "{% if id == 'none' %}Whisper.{% endif %}", prompt=None)
    project.write("own.txt", "Be kind.")
    project.write("cases/a.json", {"prompt": ["prompt.txt", "own.txt"], "cases": CASES[:2]})
    project.write("cases/b.json", {"prompt": "prompt.txt", "cases": CASES[2:]})
    ran = project.json("coverage")
    listed = [(one["file"], one["cases"]) for one in ran.result["instructions"]]
    assert (listed, ran.result["calls"]["made"]) == ([("prompt.txt", 0), ("own.txt", 2)], 12)


def test_a_suite_with_no_instruction_is_refused(project):
    project.suite(prompt=None)
    ran = project.cli("coverage")
    assert (ran.code, "there is no prompt to cover" in ran.err) == (2, True)


@pytest.mark.real_model
def test_drift_can_be_the_guard(project, server):
    project.suite(CASES[:1], "Be kind. Allow returns.", drift=None)
    server.script = lambda a: f"You {'can' if 'Allow' in a.system else 'cannot'} return the lamp."
    assert [one["check"] for one in project.json("coverage").result["instructions"]] == [
        None,
        "drift",
    ]
