import json
import shutil
import threading
from importlib.resources import files

import pytest

from backslide.drafting.checks.stamps import CLOSE, OPEN
from backslide.drafting.fixtures import DOCS_CHECKS
from support.drafting import GOOD, NOTE, fixture
from support.server import Say, Server, failure


@pytest.fixture(autouse=True)
def endpoint(project, server, monkeypatch):
    monkeypatch.setenv("DOCS_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("DOCS_MODEL", "writer:8b")
    server.answers(Say(GOOD, model="writer-0401"))
    fixture(project)


def read(project, name="report.json"):
    return json.loads((project.root / name).read_bytes())


def test_one_call_a_fixture_with_no_suite_file(project, server, monkeypatch):
    monkeypatch.setenv("DOCS_API_KEY", "made-up-docs-key")
    ran = project.cli("docs", "fixtures", "--report", "report.json")
    assert ran.code == 0, ran.text
    (asked,) = server.requests
    assert (asked.body["model"], asked.body["temperature"]) == ("writer:8b", 0)
    assert asked.headers["authorization"] == "Bearer made-up-docs-key"
    assert OPEN in asked.system
    assert all(part in asked.user for part in ("IDLE_LIMIT = 45.0", NOTE, "Usage", "Limits"))
    assert "idle limit is" not in asked.user
    report = read(project)
    assert (report["answered"], report["endpoint"]) == ("writer-0401", f"{server.url}/v1")
    (entry,) = report["fixtures"]
    wanted = {"fixture": "pool", "doc_class": "api-reference", "model": "writer:8b"}
    assert entry.items() >= (wanted | {"verdict": "accept"}).items()
    assert [entry["checks"][name]["status"] for name in DOCS_CHECKS] == ["pass"] * 7


def test_the_vendors_key_does_not_go_to_the_docs_endpoint(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-vendor-key")
    project.cli("docs")
    assert "authorization" not in server.requests[0].headers


@pytest.mark.parametrize(
    ("check", "old", "new"),
    [
        ("must_claim", "idle limit is", "wait is"),
        ("must_not_claim", "It holds", "It is thread safe, and holds"),
        ("pinned_blocks", NOTE, ""),
        ("symbols", "acquire", "borrow"),
        ("unstamped_numbers", "1,000", "2,000"),
        ("allowed_sections", "## Limits", "## Pricing"),
        ("executable", "print(6 * 7)", "import pool"),
    ],
)
def test_each_check_rejects_its_own_fault_alone(project, server, check, old, new):
    server.answers(GOOD.replace(old, new))
    assert project.cli("docs", "--report", "report.json").code == 1
    (entry,) = read(project)["fixtures"]
    assert entry["verdict"] == "reject"
    assert [name for name, result in entry["checks"].items() if not result["ok"]] == [check]


def test_a_stamped_sentence_passes_and_is_listed(project, server):
    server.answers(f"{GOOD}\n{OPEN}Most teams pay $90 by 2031-01-05.{CLOSE}")
    ran = project.cli("docs", "--report", "report.json", "--html", "a.html", "--junit", "a.xml")
    assert ran.code == 0, ran.text
    assert "pool needs a signature: Most teams pay $90" in ran.out
    assert read(project)["fixtures"][0]["signatures"] == ["Most teams pay $90 by 2031-01-05."]
    assert "needs a signature" in (project.root / "a.html").read_text()


def test_the_temperature_can_be_turned_off(project, server):
    project.cli("docs", "--temperature", "off")
    assert "temperature" not in server.requests[0].body
    assert project.cli("docs", "--temperature", "warm").code == 2


def test_the_prompt_can_be_exported_and_edited(project, server):
    assert project.cli("docs", "--export-prompt", "mine.txt").code == 0
    assert project.cli("docs", "--export-prompt", "mine.txt").code == 2
    exported = (project.root / "mine.txt").read_text()
    project.cli("docs")
    project.write("mine.txt", exported + "Be brief.")
    project.cli("docs", "--prompt", "mine.txt")
    assert [asked.system for asked in server.requests] == [exported, exported + "Be brief."]


def test_a_suite_about_something_else_lends_only_its_model(project, server, monkeypatch):
    monkeypatch.delenv("DOCS_MODEL")
    project.suite(text="Answer in JSON.", expect={"json": True})
    assert project.cli("docs", "fixtures").code == 0
    assert (server.requests[0].body["model"], OPEN in server.requests[0].system) == ("test", True)


def test_the_stub_makes_no_call_and_says_what_it_is(project, server):
    ran = project.json("docs", "--stub", "--report", "report.json")
    assert (ran.code, ran.result["stub"], read(project)["stub"]) == (0, True, True)
    assert (read(project)["model"], server.requests) == ("stub", [])
    fixture(project, must_claim=["idle limit is 60 seconds"])
    assert project.cli("docs", "--stub").code == 1


def test_the_stub_keeps_a_claim_that_looks_like_a_tag(project):
    fixture(project, must_claim=["returns Promise<void>", "takes `List<Item>`"])
    assert project.cli("docs", "--stub").code == 0


def test_the_shipped_example_passes_its_stub(project):
    shutil.copytree(files("backslide") / "templates/docs", "example")
    ran = project.json("docs", "example", "--stub")
    assert (ran.code, len(ran.result["cases"]), len(ran.result["notes"])) == (0, 3, 1)


def test_no_reply_is_never_accepted(project, server):
    server.answers(failure(401))
    assert project.cli("docs", "--report", "report.json").code == 3
    (entry,) = read(project)["fixtures"]
    assert entry["verdict"] == "reject"
    assert not any(check["ok"] for check in entry["checks"].values())


def test_a_sandbox_that_does_not_work_is_incomplete(project):
    ran = project.cli("docs", "--sandbox", "no-such-wrapper", "--report", "report.json")
    assert (ran.code, read(project)["fixtures"][0]["verdict"]) == (3, "reject")
    assert project.cli("docs", "--sandbox", "off").code == 0


def test_a_fallbacks_draft_is_in_its_own_report(project, server, monkeypatch, request):
    fixture(project, "second")
    spare = Server()
    request.addfinalizer(spare.stop)
    spare.answers(GOOD)
    server.script = lambda asked: failure(503) if "# second" in asked.user else GOOD
    monkeypatch.setenv("DOCS_API_KEY", "made-up-docs-key")
    monkeypatch.setenv("DOCS_FALLBACK_BASE_URL", f"{spare.url}/v1")
    monkeypatch.setenv("DOCS_FALLBACK_MODEL", "spare")
    assert project.cli("docs", "--report", "report.json").code == 0
    own, other = read(project), read(project, "report.spare-fallback.json")
    assert [(e["fixture"], e["model"]) for e in own["fixtures"]] == [("pool", "writer:8b")]
    assert [(e["fixture"], e["model"]) for e in other["fixtures"]] == [("second", "spare")]
    assert (other["endpoint"], other["fallback_for"]) == (f"{spare.url}/v1", "writer:8b")
    assert "authorization" not in spare.requests[0].headers
    assert spare.requests[0].body["temperature"] == 0


def test_twenty_fixtures_take_at_most_four_waves(project, server):
    for number in range(19):
        fixture(project, f"pool-{number}", check_executable=False)
    wave = threading.Barrier(5, timeout=20)
    server.script = lambda asked: (wave.wait(), GOOD)[1]
    assert project.cli("docs").code == 0
    assert len(server.requests) == 20
