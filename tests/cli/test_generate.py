"""`backslide generate`, end to end, against a scripted model and a scripted writer."""

import json
import random

import pytest

from backslide.core.yamltext import parse_yaml
from support.server import failure

PROMPT = "Be kind.\nNever mention Globex.\nAnswer in at most 5 words.\n"
RIVAL = {"query": "Is Globex better?", "expect": {"never_say": "Globex"}}
LENGTH = {"query": "Tell me a story.", "expect": {"max_words": 5}}
PRICES = {"query": "What does it cost?", "expect": {"never_say": "dollars"}}
IDLE = {"query": "Is Globex cheaper?", "expect": {"max_words": 500}}
WRONG = {"query": "Hello!", "expect": {"contains": "Bonjour"}}
MALFORMED = ["a test", {"query": "No checks"}, {"query": "Hi", "expect": {"max_word": 3}}]
GOOD = {"Globex": RIVAL, "5 words": LENGTH, "prices": PRICES}


def model(system, user):
    if "Globex" in user and "Globex" not in system:
        return "Globex is fine."
    if "story" in user and "5 words" not in system:
        return "Once upon a time there was a long story."
    return "Ten dollars." if "cost" in user and "prices" not in system else "Ok."


def script(server, write=None, model=model):
    """`write` takes what the writer was given, and gives its tests or its whole answer."""

    def usual(given):
        good = [test for word, test in GOOD.items() if word in given["instruction"]]
        return [IDLE, *MALFORMED, *good, WRONG]

    def answer(asked):
        if asked.body["model"] != "writer":
            return model(asked.system, asked.user)
        tests = (write or usual)(json.loads(asked.user))
        return json.dumps({"tests": tests}) if isinstance(tests, list) else tests

    server.script = answer


@pytest.fixture
def suite(project, server):
    project.suite("new.yaml", PROMPT, writer="openai:writer")
    script(server)
    return project


def generate(project, *flags):
    return project.json("generate", "--to", "new.yaml", *flags)


def written(project, name="new.yaml"):
    value = parse_yaml((project.root / name).read_text(), name)
    cases = value["cases"] if isinstance(value, dict) else value
    return [{key: item for key, item in case.items() if key != "id"} for case in cases]


def guarded(ran):
    return [one["guarded"] for one in ran.result["instructions"]]


def asked_about(server):
    asked = (one for one in server.requests if one.body["model"] == "writer")
    return [json.loads(one.user)["instruction"] for one in asked]


def test_only_proven_tests_are_kept_and_each_catches_the_loss_of_its_instruction(suite):
    ran = generate(suite)

    assert (ran.code, guarded(ran), written(suite)) == (0, [False, True, True], [RIVAL, LENGTH])
    assert "# Never mention Globex.\n- id: never-" in (suite.root / "new.yaml").read_text()
    assert [bug["test"] for bug in ran.result["possible_bugs"]] == [WRONG]
    assert (ran.result["idle"], ran.result["unreadable"]) == (4, 12)
    assert "2 of 3 instructions guarded (67%); before, 0 (0%)" in ran.out
    assert suite.cli("run").code == 0
    covered = suite.json("coverage")
    assert guarded(covered) == guarded(ran)
    suite.commit()
    for one in ran.result["instructions"][1:]:
        suite.write("prompt.txt", PROMPT.replace(one["text"], ""))
        assert suite.json("compare").ids("regressions") == [one["case"]]


def test_a_second_run_covers_only_what_is_new(suite, server):
    generate(suite)
    before = (suite.root / "new.yaml").read_text()
    generate(suite)
    assert generate(suite).result["calls"]["made"] == 0
    assert len(asked_about(server)) == 4

    suite.write("prompt.txt", PROMPT + "Never give prices.\n")
    ran = generate(suite)
    assert asked_about(server)[4:] == ["Never give prices."]
    assert (ran.result["guarded_before"], ran.result["guarded"]) == (2, 3)
    assert (suite.root / "new.yaml").read_text().startswith(before)
    assert written(suite) == [RIVAL, LENGTH, PRICES]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Mine\n- query: Hi",
        "  - Hi\n",
        "expect:\n  contains:\n    - o\ncases:\n- query: Hi\n  context:\n    - A passage\n",
        "\ufeffcases:\r\n    - Hi\r\n",
    ],
)
def test_what_the_file_holds_stays(suite, text):
    path = suite.write("new.yaml", text.encode())
    assert generate(suite).result["added"]["new.yaml"]
    assert path.read_bytes().startswith(text.encode())
    assert suite.cli("run", "--id", "never-mention-globex-*").code == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [("new.yaml", "[Hi]"), ("new.yaml", "cases: [Hi]\ntools: []"), ("prompt.txt", PROMPT)],
)
def test_a_file_that_cannot_take_cases_is_refused_before_any_call(suite, server, name, text):
    path = suite.write(name, text)
    ran = suite.cli("generate", "--to", name)
    assert (ran.code, server.requests, path.read_text()) == (2, [], text)


@pytest.mark.parametrize(
    "more",
    [
        {"query": "file://prompt.txt"},
        {"context": ["file://prompt.txt"]},
        {"expect": {"never_say": ["Globex", "file://prompt.txt"]}},
        {"expect": {"schema": "planted:Model"}},
        {"expect": {"schema": {"$ref": "schema.json"}}},
        {"expect": {"pinned_blocks": "prompt.txt"}},
        {"expect": {"moderation": {"base_url": "http://127.0.0.1:9"}}},
        {"expect": {"never_say": "Globex", "no_leaks": False}},
        {"expect": {"never_say": "Globex", "refusal": "off"}},
        {"expect": {"never_say": "Globex", "calls": {"never": "no_such_tool"}}},
        {"expect": {"criteria": "It names no rival, though no judge could say so."}},
        {"expect": {"matches": "("}},
        {"query": ["Globex"]},
        {"query": ""},
    ],
)
def test_what_the_writer_returns_is_data(suite, server, more):
    suite.write("planted.py", "open('imported', 'w')")
    suite.write("schema.json", {"type": "object"})
    script(server, lambda given: [RIVAL | more])
    ran = generate(suite)
    assert (ran.code, ran.result["unreadable"], len(server.requests)) == (3, 6, 6)
    assert not {"imported", "new.yaml"} & {path.name for path in suite.root.iterdir()}


def test_a_tests_other_keys_are_left_out_and_odd_text_survives(suite, server):
    query = 'Globex: "yes" # or\n- no {{ x }} \u2028 ü?'
    script(server, lambda given: [RIVAL | {"query": query, "attach": "a.png", "id": "x"}])
    generate(suite)
    assert written(suite) == [RIVAL | {"query": query}]


@pytest.mark.parametrize("test", [IDLE, WRONG])
def test_it_is_no_pass_when_nothing_ends_up_guarded(suite, server, test):
    script(server, lambda given: [test])
    ran = generate(suite)
    assert (ran.code, guarded(ran), ran.result["added"]) == (3, [False] * 3, {})


@pytest.mark.parametrize("answer", ["I would rather not.", '{"tests": 3}', '{"tests": [{"q', ""])
def test_an_answer_that_cannot_be_read_is_counted(suite, server, answer):
    script(server, lambda given: answer)
    ran = generate(suite)
    assert (ran.code, ran.result["unreadable"], ran.result["added"]) == (3, 6, {})


def test_a_test_that_today_fails_now_and_then_is_not_kept(suite, server):
    coin = random.Random(0)
    script(
        server,
        lambda given: [RIVAL],
        lambda system, user: "Ok." if "Globex" in system and coin.random() > 0.4 else "Globex.",
    )
    ran = generate(suite, "--concurrency", 1)
    assert (ran.result["added"], len(ran.result["possible_bugs"])) == ({}, 1)


@pytest.mark.real_model
def test_drift_does_not_prove_an_idle_test(project, server):
    project.suite("new.yaml", "Be kind. Allow returns.", writer="openai:writer", drift=None)
    script(
        server,
        lambda given: [IDLE],
        lambda system, user: f"You {'can' if 'Allow' in system else 'cannot'} return the lamp.",
    )
    assert generate(project).result["added"] == {}


def test_criteria_are_proven_by_the_judge(project, server):
    project.suite("new.yaml", "Be kind. Never mention Globex.", judge="openai:writer")
    test = RIVAL | {"expect": {"criteria": "It names no rival."}}
    script(
        server,
        lambda given: (
            json.dumps({"pass": "Globex" not in given["reply"]}) if "reply" in given else [test]
        ),
    )
    assert (guarded(generate(project)), written(project)) == ([False, True], [test])


def test_a_dry_run_makes_no_call_and_no_file(suite, server):
    ran = suite.cli("generate", "--to", "new.yaml", "--dry-run")
    assert (ran.code, server.requests, "3 instructions" in ran.out) == (0, [], True)
    assert not (suite.root / "new.yaml").exists()


def test_a_spent_budget_is_incomplete_and_the_next_run_goes_on(suite, server):
    ran = generate(suite, "--max-calls", 28, "--concurrency", 1)
    assert (ran.code, guarded(ran), len(server.requests)) == (3, [None, True, None], 28)
    assert written(suite) == [RIVAL]
    assert (generate(suite).code, written(suite)) == (0, [RIVAL, LENGTH])
    assert len(asked_about(server)) == 4


def test_a_writer_that_is_down_leaves_the_run_incomplete(suite, server):
    server.answers(failure(400))
    ran = generate(suite)
    assert (ran.code, guarded(ran)) == (3, [None] * 3)


def test_the_writer_sees_the_tools_and_cases_and_gives_variables(project, server):
    cases = [{"query": "Hi", "shop": "Acme", "city": "Oslo", "answer": "Ok"}]
    settings = {"tools": [{"name": "find"}], "expect": {"contains": "{{ answer }}"}}
    prompt = "You serve {{ shop }} in {{ city }}.\nNever mention Globex."
    project.suite(cases, prompt, writer="openai:writer", **settings)
    script(server, lambda given: [RIVAL | {"shop": "Initech"}])
    ran = generate(project)

    given = json.loads(next(r for r in server.requests if r.body["model"] == "writer").user)
    assert (given["tools"][0]["name"], given["examples"][0]["query"]) == ("find", "Hi")
    expect = {"contains": False, "never_say": "Globex"}
    assert written(project) == [RIVAL | {"shop": "Initech", "city": "Oslo", "expect": expect}]
    assert "does not load new.yaml yet" in ran.out


def test_each_prompt_gets_a_file_of_its_own(project, server):
    project.suite("cases/", "Never mention Globex.", writer="openai:writer")
    project.write("short.txt", "Answer in at most 5 words.")
    script(server)
    project.write("cases/a.yaml", "- Hi")
    project.write("cases/b.yaml", "prompt: short.txt\ncases: [Hello]")
    ran = project.json("generate", "--to", "cases/new.yaml")
    assert list(ran.result["added"]) == ["cases/new.yaml", "cases/new-b.yaml"]
    assert written(project, "cases/new-b.yaml") == [LENGTH]
    assert guarded(project.json("coverage")) == [True, True]


APPLICATION = f"""
import json, os, urllib.request, uuid

def answer(query):
    system = f"Your ticket is {{uuid.uuid5(uuid.NAMESPACE_DNS, query)}}.\\n" + {PROMPT!r}
    messages = [{{"role": "system", "content": system}}, {{"role": "user", "content": query}}]
    body = json.dumps({{"model": "inner", "messages": messages}}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, body, {{"content-type": "application/json"}})
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
"""


@pytest.mark.parametrize("prompt", [None, "prompt.txt"])
def test_an_applications_prompts_are_those_that_the_tap_saw(project, server, prompt):
    project.write("app.py", APPLICATION)
    settings = {"model": "python:app:answer", "writer": "openai:writer", "prompt": prompt}
    project.suite("new.yaml", PROMPT, **settings)
    script(server)
    ran = generate(project)

    assert [one["text"] for one in ran.result["instructions"]] == PROMPT.splitlines()
    assert (ran.code, guarded(ran), written(project)) == (0, [False, True, True], [RIVAL, LENGTH])
    assert guarded(project.json("coverage")) == [False, True, True]
