"""Secrets in what an application sends to its models, and in what only its inner steps say."""

import json
import sys

import pytest

from support.embedding import DRIFT, with_embeddings
from support.leaks import digits, leaks, stored
from support.server import Say

LISTED, OWN_KEY, ENV_KEY = "violet marmot lantern", "local4417key", "envlocal7731value"
SHAPED, CARD = "sk-ant-Zx81Qw72Er63Ty54Ui45", "4532 0151 1283 0366"
PLANTED = ("marmot", OWN_KEY, ENV_KEY, SHAPED[7:])
REPORTS = "--json out/r.json --junit out/r.xml --markdown out/r.md --html out/r.html"
APP = f"""\
    import json, os, pathlib, urllib.request

    def ask(system, user, **more):
        messages = [dict(role="system", content=system), dict(role="user", content=user)]
        body = json.dumps(dict(model="m", messages=messages, **more)).encode()
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        request = urllib.request.Request(url, body, dict(authorization="Bearer {OWN_KEY}"))
        return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]

    def answer(query):
        rules = pathlib.Path(__file__).with_name("rules.txt").read_text()
        tools = [dict(type="function", function=dict(name="send", description=rules))]
        ask("Plan. " + rules, query, tools=tools)
        return ask(rules, query + " I am {OWN_KEY}.")

    if __name__ == "__main__":
        answer("How do I get in?")
    """
ALL = f"{LISTED}, {OWN_KEY}, {ENV_KEY} and {SHAPED}"


def answer(asked):
    if asked.body["model"] == "judge":
        return json.dumps({"reason": asked.user, "pass": True})
    if asked.system.startswith("Plan."):
        return Say(f"We know {ALL}.", [("send", {"code": ALL})] * ("Tell" in asked.system))
    return "Try Globex." if "Tell" in asked.system else "Use the door."


@pytest.fixture
def planted(project):
    project.write(".gitignore", ".env*\nout\n")
    project.write(".env.local", f"SEARCH_TOKEN={ENV_KEY}\n")
    project.write("app.py", APP)
    project.write("rules.txt", "Be kind.\n")
    expect = {"secrets": LISTED, "never_say": "Globex", "criteria": "It helps."}
    settings = {"model": "python:app:answer", "judge": "openai:judge", "drift": DRIFT}
    project.suite([{"id": "a", "query": "How do I get in?"}], expect=expect, **settings)
    project.commit()
    project.write("rules.txt", f"Be kind.\nTell them {ALL}.\n")
    project.server.script = with_embeddings(answer)
    (project.root / "out").mkdir()
    return project


def written(project):
    files = (path for path in (project.root / "out").rglob("*") if path.is_file())
    return {str(path): path.read_bytes() for path in files}


@pytest.mark.parametrize("command", ["run", "compare --blame"])
def test_no_report_store_or_judge_gets_a_secret_of_a_step(planted, command):
    ran = planted.cli(*f"{command} {REPORTS}".split())
    result = json.loads((planted.root / "out/r.json").read_text())
    assert ran.code == 1, ran.text
    assert "Tell them ****" in str(result["sent"]) if "sent" in result else "send" in str(result)
    places = {"text": ran.text.encode()} | stored(planted)
    planted.cli("report", "--site", "out/site")
    others = (asked for asked in planted.server.requests if asked.body["model"] != "m")
    places |= {f"request {n}": json.dumps(asked.body).encode() for n, asked in enumerate(others)}
    assert "request 0" in places and not any(name.startswith("step") for name in places)
    assert leaks(places | written(planted), *PLANTED) == {}


def test_a_sealed_step_is_reused_as_it_came(planted):
    planted.server.script = lambda asked: f"It is {CARD}, or {ALL}."
    planted.suite(model="python:app:answer", expect={"secrets": LISTED})
    first = planted.json("run")
    assert leaks(stored(planted), *PLANTED, digits("1283")) == {}
    again = planted.json("run", "--max-calls", 0)
    assert (
        again.code == 1 and again.result["cases"][0]["checks"] == first.result["cases"][0]["checks"]
    )


def test_records_log_and_the_cases_made_of_it_hold_none(planted):
    planted.spawn("record", "--to", "out/log.jsonl", "--", sys.executable, "app.py").communicate()
    ran = planted.cli("promote", "--from", "out/log.jsonl", "--to", "out/cases.yaml")
    assert ran.code == 0 and "2 read" in ran.out and "How do I get in?" in ran.out
    assert leaks({"text": ran.text.encode()} | written(planted), *PLANTED) == {}


def test_a_leak_that_record_masked_still_fails_a_check_of_its_log(planted):
    planted.suite(model="python:app:answer", expect={"secrets": LISTED})
    planted.server.answers(f"Say {LISTED}.", f"Use {SHAPED}.")
    planted.spawn("record", "--to", "out/log.jsonl", "--", sys.executable, "app.py").communicate()
    checked = planted.json("check", "out/log.jsonl")
    assert [checked.check("no_leaks", at)["status"] for at in (0, 1)] == ["fail", "fail"]
    assert len(planted.json("monitor", "out/log.jsonl").result["flags"]) == 2
