"""`backslide rank`."""

import pytest

from support.server import Say, failure

WRONG = {"gpt-4o": 0, "gpt-4o-mini": 1, "gpt-4.1-nano": 12}
MODELS = [word for name in reversed(WRONG) for word in ("--model", f"openai:{name}")]


@pytest.fixture(autouse=True)
def suite(project, server):
    def script(asked):
        wrong = WRONG[asked.body["model"]] + 10 * ("Guess" in asked.system)
        return Say("no" if int(asked.user) < wrong else "yes", tokens=(1000, 10))

    project.suite([str(n) for n in range(20)], model="openai:gpt-4o", expect={"equals": "yes"})
    server.script = script


def test_it_names_the_cheapest_that_cannot_be_told_from_the_best(project):
    ran = project.json("rank", *MODELS, "--markdown", "r.md", "--html", "r.html")
    found = [
        (one["model"], one["passed"], one["checked"], one["like_best"], one["cheapest"])
        for one in ran.result["candidates"]
    ]
    assert (ran.code, found) == (
        0,
        [
            ("openai:gpt-4o", 20, 20, True, False),
            ("openai:gpt-4o-mini", 19, 20, True, True),
            ("openai:gpt-4.1-nano", 8, 20, False, False),
        ],
    )
    assert [reply["output"] for reply in ran.result["cases"][5]["replies"]] == ["yes", "yes", "no"]
    assert "The cheapest of them is openai:gpt-4o-mini" in ran.out
    assert all("19/20" in text for text in (ran.out, (project.root / "r.md").read_text()))
    assert "gpt-4.1-nano" in (project.root / "r.html").read_text()
    assert ran.out in project.cli("report").out


def test_each_prompt_is_a_candidate_and_draws_are_shared(project):
    project.write("guess.txt", "Guess.")
    project.cli("run")
    command = ("rank", "--prompt", "guess.txt", "--prompt", "prompt.txt")
    assert "20 calls would be made" in project.cli(*command, "--dry-run").out
    result = project.json(*command).result
    found = [(one["prompt"], one["passed"]) for one in result["candidates"]]
    assert (found, result["calls"]["made"]) == ([("prompt.txt", 20), ("guess.txt", 10)], 20)
    assert not any(one["cheapest"] for one in result["candidates"])


def test_a_candidate_that_hardly_answers_is_not_the_best(project, server):
    script = server.script
    server.script = lambda asked: (
        failure(400) if asked.body["model"] == "gpt-4o" and asked.user != "0" else script(asked)
    )
    ran = project.json("rank", *MODELS)
    last = ran.result["candidates"][-1]
    assert (ran.code, last["model"], last["checked"], last["cost"]) == (3, "openai:gpt-4o", 1, None)


def test_a_promptfoo_configs_columns_are_the_candidates(project, server):
    config = {
        "prompts": ["{{ n }}"],
        "providers": ["openai:gpt-4.1-nano", "openai:gpt-4o"],
        "defaultTest": {"assert": [{"type": "equals", "value": "yes"}]},
        "tests": [{"vars": {"n": str(n)}} for n in (1, 15)],
    }
    project.write("promptfooconfig.yaml", config)
    result = project.json("rank", "--suite", "promptfooconfig.yaml").result
    found = [(one["model"], one["passed"], one["checked"]) for one in result["candidates"]]
    assert found == [("openai:gpt-4o", 2, 2), ("openai:gpt-4.1-nano", 1, 2)]


@pytest.mark.parametrize(("cases", "other"), [("01", "gpt-4.1-nano"), ("0", "gpt-4o")])
def test_a_few_cases_make_no_winner(project, cases, other):
    """It is 0/2 against 0/2, and then 1/1 against 0/1."""
    project.suite(list(cases), "Guess." * (len(cases) - 1) or "Hi.", expect={"equals": "yes"})
    ran = project.json("rank", "--model", "openai:gpt-4o-mini", "--model", f"openai:{other}")
    assert "no winner" in ran.out and "ahead" not in ran.out
    assert not any(one["cheapest"] and not one["passed"] for one in ran.result["candidates"])
