import json

import pytest

from backslide.drafting.checks.stamps import CLOSE, OPEN
from backslide.drafting.results import AdmissionResult
from backslide.results.history import stored
from backslide.store.database import Store
from support.drafting import GOOD, fixture
from support.server import Say, failure

BOTH = ("--model", "good", "--model", "bad")


def policy(project, **rules):
    classes = {"api-reference": {"owner": "docs-team", "min_fixtures": 2} | rules}
    classes["security"] = {"owner": "security-team", "min_fixtures": 1}
    project.write("admission-policy.yaml", {"classes": classes})


def table(ran):
    return {(e["doc_class"], e["model"][7:]): e["decision"] for e in ran.result["admissions"]}


def ask(project, *more, model="good", doc_class="api-reference"):
    return project.cli("admit", "--check", "--model", model, "--class", doc_class, *more)


@pytest.fixture(autouse=True)
def candidates(project, server):
    for name, doc_class in [("a", "api-reference"), ("b", "API Reference"), ("c", "security")]:
        fixture(project, name, doc_class=doc_class, check_executable=False)
    policy(project)

    def script(asked):
        wrong = asked.body["model"] == "bad" and "# a" in asked.user
        return GOOD + ("`Pool.made_up`" if wrong else f"{OPEN}Most use 90.{CLOSE}")

    server.script = script


def test_the_table_and_what_ci_is_told(project, server):
    ran = project.json("admit", *BOTH, "--report", "reports")
    assert ran.code == 0
    assert table(ran) == {
        ("api-reference", "good"): "admitted",
        ("api-reference", "bad"): "rejected",
        ("security", "good"): "human-only",
        ("security", "bad"): "human-only",
    }
    assert "to sign, in a: Most use 90." in ran.out
    assert {path.name for path in (project.root / "reports").iterdir()} == {"good.json", "bad.json"}
    store = Store(project.root)
    assert (
        stored(store, 1, AdmissionResult).rows["api-reference"][1].words.startswith("rejected 1/2")
    )
    store.close()
    asked = [ask(project), ask(project, model="bad"), ask(project, model="other")]
    assert [one.code for one in (*asked, ask(project, doc_class="security"))] == [0, 1, 1, 1]
    assert ask(project, doc_class="api-refrence").code == 2
    assert len(server.requests) == 6


@pytest.mark.parametrize(
    ("rules", "decision"),
    [
        ({"pass_rate": "50%"}, "admitted"),
        ({"pass_rate": 0}, "admitted"),
        ({"blocking": ["must_claim"]}, "admitted"),
        ({"blocking": ["executable"]}, "rejected"),
        ({"pass_rate": 0, "min_fixtures": 3}, "too few fixtures"),
        ({"pass_rate": 0, "human_only": True}, "human-only"),
    ],
)
def test_the_policy_decides(project, rules, decision):
    policy(project, **rules)
    assert table(project.json("admit", "--model", "bad"))["api-reference", "bad"] == decision


@pytest.mark.parametrize(
    "rules", [{"owner": None}, {"owner": " "}, {"blocking": ["symbol"]}, {"pass_rate": 90}]
)
def test_a_bad_policy_is_refused_before_any_call(project, server, rules):
    policy(project, **rules)
    ran = project.cli("admit", *BOTH)
    assert (ran.code, server.requests) == (2, [])
    assert f"admission-policy.yaml:1: classes.api-reference.{next(iter(rules))}" in ran.err


def test_a_policy_that_changed_after_the_scores_stays_marked(project):
    assert project.json("admit", *BOTH).result["policy_changed"] is False
    policy(project, pass_rate=0.5)
    assert "the policy changed" in ask(project).out
    for _ in range(2):
        ran = project.json("admit", *BOTH)
        assert ran.result["policy_changed"] is True
        assert "changed after the scores were seen" in ran.out
    policy(project)
    assert project.json("admit", *BOTH).result["policy_changed"] is False


def older(project):
    record = json.loads((project.root / "admissions.json").read_bytes())
    record["admissions"][0]["date"] = "2020-01-01T00:00:00+00:00"
    project.write("admissions.json", record)


def realiased(project):
    project.server.answers(Say(GOOD, model="good-v2"))
    project.cli("docs", "--model", "good", "--fresh")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda p: p.write("fixtures/a/source/more.py", "A = 1"), "the fixtures changed"),
        (lambda p: fixture(p, "a", check_executable=False, must_claim=[]), "the fixtures changed"),
        (lambda p: p.suite("fixtures", text="Write docs."), "the prompt changed"),
        (older, "too old"),
        (realiased, "the model string changed from good to good-v2"),
    ],
)
def test_an_entry_becomes_void(project, change, said):
    project.cli("admit", "--model", "good")
    project.write("fixtures/c/source/another_class.py", "A = 1")
    assert ask(project).code == 0
    change(project)
    ran = ask(project)
    assert (ran.code, "void" in ran.out, said in ran.out) == (1, True, True)


def test_stubs_admit_nothing(project, server):
    assert "admitted" not in table(project.json("admit", "--stub", *BOTH)).values()
    assert not (project.root / "admissions.json").exists()
    assert server.requests == []


def test_a_fallback_earns_no_admission_and_an_outage_loses_none(project, server, monkeypatch):
    project.cli("admit", "--model", "good")
    monkeypatch.setenv("DOCS_FALLBACK_MODEL", "spare")
    server.script = lambda asked: GOOD if asked.body["model"] == "spare" else failure(503)
    ran = project.json("admit", *BOTH, "--fresh")
    assert (ran.code, table(ran)["api-reference", "bad"]) == (3, "incomplete")
    assert (ask(project).code, ask(project, model="bad").code) == (0, 1)


def test_a_newer_record_is_refused_and_kept(project):
    path = project.write("admissions.json", {"version": 2})
    assert "newer Backslide" in project.cli("admit", *BOTH).err
    assert json.loads(path.read_bytes()) == {"version": 2}


def test_candidates_from_the_suite_file(project):
    listed = ["openai:good", {"name": "anthropic:bad", "params": {"max_tokens": 300}}]
    project.suite("fixtures", docs={"candidates": listed})
    tested = project.json("admit").result["tested"]
    assert [one["model"] for one in tested] == ["openai:good", "anthropic:bad"]


@pytest.mark.parametrize("model", ["good", "python:drafter:draft"])
def test_a_named_candidate_needs_no_suite_file_and_no_default_model(project, model):
    project.write("drafter.py", f"def draft(query):\n    return {GOOD!r}")
    assert not list(project.root.glob("backslide.*"))
    assert project.cli("admit", "--model", model, "--dry-run").code == 0
    assert "admitted 2/2" in project.cli("admit", "--model", model).out
    assert ask(project, model=model).code == 0
