"""`promote --from`: cases from any logged exchanges."""

import gzip
import json
import random

import pytest

from backslide.core.files import read_data
from backslide.monitor.topics import covering
from support.server import Say, openai_body
from support.spans import chat, structured, text
from support.traffic import GOOD, exchange, traffic

TOPICS = {
    "parcel courier tracking delivery late": 300,
    "refund money receipt credit waiting": 95,
    "battery swollen smoke recall overheating": 5,
}


def queries(seed=0):
    chance = random.Random(seed)
    found = [
        f"Hello, please help: {' '.join(chance.sample(words.split(), 4))}, ORD-{number}."
        for words, count in TOPICS.items()
        for number in range(count)
    ]
    return chance.sample(found, len(found))


def promoted(project, *arguments):
    ran = project.cli("promote", *arguments, "--to", "new.jsonl")
    assert ran.code == 0, ran.text
    return list(map(json.loads, (project.root / "new.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("seed", range(5))
def test_three_picks_cover_three_topics_however_rare(seed):
    texts = queries(seed)
    picks = covering(texts, 3)
    assert len(set(picks.values())) == 3
    for words in map(str.split, TOPICS):
        (name,) = (name for at, name in picks.items() if texts[at].split()[3] in words)
        assert set(name.split("-")) <= set(words)


@pytest.mark.parametrize("same", ["Where is ORD-{}?", "{}", "注文{}はどこですか"])
def test_near_duplicates_are_one(same):
    assert len(covering([same.format(number) for number in range(50)], 10)) == 1


def test_a_sample_guards_the_prompt_with_no_check_written(project, server):
    project.suite("new.jsonl", "Answer in JSON.", drift={"model": "openai:bag"})
    project.write("log.jsonl", [exchange(n, query=q) for n, q in enumerate(queries())])
    cases = promoted(project, "--from", "log.jsonl", "--sample", 12)
    assert len(cases) == 12 and len({case["category"] for case in cases}) == 3
    assert all(case.keys() == {"id", "query", "category"} for case in cases)
    assert promoted(project, "--from", "log.jsonl", "--sample", 12) == cases
    assert not server.requests

    project.commit()
    project.write("prompt.txt", "Answer.")
    whole, less = json.dumps({"answer": "yes", "source": "faq"}), json.dumps({"answer": "yes"})
    server.script = lambda asked: whole if "JSON" in asked.system else less
    assert project.cli("compare").code == 1


def recorded(number, *messages, **more):
    asked = [{"role": "system", "content": "Logged prompt."}, *messages]
    request, response = {"model": "m", "messages": asked, **more}, openai_body(Say(GOOD), "m")
    return exchange(number, query=None, output=None, request=request, response=response)


ASKED = {"role": "user", "content": "Where is it?"}


@pytest.mark.parametrize(
    ("name", "log"),
    [
        ("log.jsonl", [{"query": "Where is it?", "output": GOOD}]),
        ("log.jsonl", [recorded(0, ASKED)]),
        ("log.json", structured([chat(text(GOOD))])),
        ("log.csv", f"Export of May\n\nQuery;Output\nWhere is it?;{GOOD}\n"),
        ("log.jsonl.gz", gzip.compress(json.dumps(recorded(0, ASKED)).encode(), mtime=0)),
    ],
    ids=["no time", "requests", "spans", "table", "packed"],
)
def test_every_kind_of_log_is_read(project, name, log):
    project.write(name, log)
    assert [case["query"] for case in promoted(project, "--from", name)] == ["Where is it?"]


def test_the_history_is_kept_and_the_suites_prompt_and_tools_are_sent(project, server):
    project.suite("new.jsonl", tools=[{"name": "find", "description": "Ours."}])
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}, ASKED]
    tools = [{"type": "function", "function": {"name": "find", "description": "Logged."}}]
    project.write("log.jsonl", [recorded(0, *history, tools=tools)])
    promoted(project, "--from", "log.jsonl")
    assert project.cli("run").code == 0
    (sent,) = server.requests
    assert sent.messages[1:] == history and "Logged" not in json.dumps(sent.body)


def test_a_frameworks_own_keys_are_left_out_of_the_history(project):
    project.suite()
    said = {"role": "assistant", "content": "Which?"}
    project.write("log.jsonl", [recorded(1, ASKED, said | {"sender": "Triage"}, ASKED)])
    assert project.cli("promote", "--from", "log.jsonl", "--to", "new.jsonl").code == 0
    assert json.loads((project.root / "new.jsonl").read_text())["messages"] == [ASKED, said, ASKED]


TWO_STEPS = """\
    import json, os, urllib.request

    def ask(user):
        body = json.dumps({"model": "m", "messages": [dict(role="user", content=user)]}).encode()
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        return json.load(urllib.request.urlopen(url, body))["choices"][0]["message"]["content"]

    def answer(query):
        return ask("Shorten this draft, and keep it kind: " + ask(TEMPLATE % query))
    """


@pytest.mark.parametrize(
    ("now", "then"),
    [
        ("%s", "%s"),
        ('Answer "%s" now.', 'Answer "%s" now.'),
        ("It is May. <q>%s</q> See: lamps", "It is June. <q>%s</q> See: rugs"),
    ],
)
def test_an_applications_cases_hold_only_what_its_users_asked(project, now, then):
    project.suite(prompt=None, model="python:app:answer")
    project.write("app.py", TWO_STEPS.replace("TEMPLATE", repr(now)))
    asked = ['How do I pay "later" online?', "How do I return a rug?"]
    sent = [*(then % query for query in asked), "Shorten this draft, and keep it kind: Pay."]
    calls = ({"model": "m", "messages": [{"role": "user", "content": text}]} for text in sent)
    project.write("log.jsonl", [call | {"output": GOOD} for call in calls])
    ran = project.cli("promote", "--from", "log.jsonl", "--to", "new.jsonl")
    assert ran.code == 0, ran.text
    cases = map(json.loads, (project.root / "new.jsonl").read_text().splitlines())
    assert sorted(case["query"] for case in cases) == asked


def test_ids_are_taken_with_personal_details_replaced_and_the_logs_categories(project):
    mine = exchange(7, query="I am ann@mailbox.org, call +44 20 7946 0958.", category="account")
    project.write("log.jsonl", [*traffic(5, category="delivery"), mine])
    (case,) = promoted(project, "w40-7", "--from", "log.jsonl")
    assert case["query"] == "I am [REDACTED-1], call [REDACTED-2]."
    cases = promoted(project, "--from", "log.jsonl", "--sample", 5)
    assert [case["category"] for case in cases] == ["account", "delivery"]


def test_a_dry_run_writes_nothing_and_yaml_keeps_its_comments(project):
    project.write("log.jsonl", traffic(2))
    path = project.write("ours.yaml", "# Ours.\ncases:\n  - query: Hi\n")
    words = ("promote", "--from", "log.jsonl", "--to", "ours.yaml")
    assert "would be added" in project.cli(*words, "--dry-run").out
    assert path.read_text() == "# Ours.\ncases:\n  - query: Hi\n"
    project.cli(*words)
    assert path.read_text().startswith("# Ours.")
    assert len(read_data(path).value["cases"]) == 2


def test_a_budget_holds_for_the_judge_that_checks_a_flag_again(project, server):
    project.suite(expect={"criteria": "It rhymes."}, judge="openai:judge")
    server.answers(json.dumps({"reason": "No rhyme.", "pass": False}))
    project.write("log.jsonl", traffic(1))
    project.cli("monitor", "log.jsonl")
    calls = len(server.requests)
    for flags in (["--dry-run"], ["--max-calls", "0"]):
        assert "not known" in project.cli("promote", "w40-0", "--fresh", *flags).out
    assert len(server.requests) == calls
    assert "fails it: criteria" in project.cli("promote", "w40-0").out


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--sample", "3"], "--from"),
        (["--from", "log.jsonl", "w40-0", "gone"], '"gone"'),
        (["--from", "log.jsonl", "--to", "log.jsonl"], "is read as a log"),
        (["--from", "log.jsonl", "--to", "cases.csv"], ".jsonl or a .yaml"),
        (["--from", "hidden.jsonl"], "redacted"),
    ],
)
def test_wrong_usage_writes_nothing(project, arguments, said):
    project.write("log.jsonl", traffic(2))
    project.write("hidden.jsonl", traffic(2, output="[REDACTED]"))
    before = {path: path.read_bytes() for path in project.root.glob("*.*") if path.is_file()}
    ran = project.cli("promote", *arguments)
    assert ran.code == 2 and said in ran.err
    assert before == {
        path: path.read_bytes() for path in project.root.glob("*.*") if path.is_file()
    }
