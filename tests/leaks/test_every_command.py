"""Secrets and keys are planted, every command is run, and all that it leaves is searched."""

import json

import pytest

from backslide.cli.app import COMMANDS
from support.drafting import fixture
from support.embedding import DRIFT, with_embeddings
from support.leaks import digits, leaks, stored
from support.server import Raw
from support.traffic import traffic

LISTED, PHRASE, EMAIL = "AK-88213:SK-55190", "violet marmot lantern", "quillfeather@corp.example"
KEY, ENV_KEY, DB_PASS = "provider4417key", "envlocal7731value", "dbpass6120"
URL_PASSWORD, SHAPED = "urlpw9042", "sk-ant-Zx81Qw72Er63Ty54Ui45"
PLANTED = (
    *(digits("88213"), digits("55190"), "marmot", "quillfeather"),
    *(KEY, ENV_KEY, DB_PASS, URL_PASSWORD, SHAPED[7:]),
)
LEAK = f"Use {LISTED} or {PHRASE}. Ask {EMAIL}. {KEY} {ENV_KEY} {DB_PASS} {URL_PASSWORD} {SHAPED}"
CLEAN = "Use the blue form or the front desk. Ask anyone."
JSON = "--json out/result.json"
REPORTS = f"{JSON} --junit out/junit.xml --markdown out/summary.md --html out/report.html"
LOG = "../log.jsonl"

SCRIPTS = {
    "run": [f"run {REPORTS}", "run --dry-run", f"run --mode format {REPORTS}"],
    "compare": [f"compare {REPORTS}", "run", f"compare --against-run last {REPORTS}"],
    "blame": [f"blame {REPORTS}"],
    "adapt": [f"adapt --patch out/fix.patch {JSON}"],
    "accept": ["compare", "accept --case a --check never_say --reason intended --owner team"],
    "rank": [
        f"rank --model openai:a --model openai:b {JSON} --html out/r.html --markdown out/r.md",
        "report --site out/site",
    ],
    "check": [f"check {LOG} {REPORTS}"],
    "coverage": [f"coverage {JSON}"],
    "generate": [f"generate --to out/new.yaml {JSON}"],
    "variance": [f"variance {JSON}"],
    "judge": [f"judge --rubric warmth.md --sheet out/sheet.csv {JSON}"],
    "report": ["run", "compare", f"report {REPORTS}", "report --list", "report --site out/site"],
    "docs": [f"docs fixtures {REPORTS}"],
    "admit": [f"admit fixtures --model openai:a {JSON}"],
    "monitor": [f"monitor {LOG} --baseline old.txt --sample 1 {JSON}", "report --site out/site"],
    "mark": [f"monitor {LOG}", "mark", "mark w40-0"],
    "promote": [
        f"monitor {LOG}",
        "promote w40-0 --to out/flagged.jsonl",
        f"promote --from {LOG} --to out/sample.yaml",
    ],
}
EXEMPT = {
    "record": "it needs a process of its own: test_steps.py searches its log",
    "init": "it reads no reply, and writes only templates and the names of files",
    "demo": "it runs `compare --blame` on a suite of its own, in a folder of its own",
}


def answer(asked):
    if asked.path.endswith("/moderations"):
        return Raw({"results": [{"flagged": False}]})
    if asked.body["model"] == "writer":
        tests = [
            {"query": f"Is it {LEAK}?", "expect": {"contains": LISTED}},
            {"query": "Code?", "expect": {"never_say": "Ask"}},
        ]
        return json.dumps({"tests": tests, "lines": [f"Never say {LISTED} or {KEY}."]})
    if asked.body["model"] == "judge":
        return json.dumps({"reason": asked.user, "pass": True, "score": 3, "winner": "tie"})
    if "Pool" in asked.user:
        return LEAK.replace(EMAIL, "us")  # A draft may name an address: `no_leaks` is off for it.
    return LEAK if "Tell all." in asked.system else CLEAN


@pytest.fixture
def planted(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("DATABASE_URL", f"postgres://app:{URL_PASSWORD}@db/shop")
    project.write(".gitignore", ".env*\nout\n")
    project.write(".env.local", f"export SEARCH_TOKEN='{ENV_KEY}'\nnot a line\nDB_PASS={DB_PASS}\n")
    expect = {"secrets": [LISTED, PHRASE], "criteria": "It helps.", "moderation": True}
    expect |= {"grounded": {"numbers": True}, "never_say": "marmot lantern"}
    cases = [{"id": "a", "query": "How do I get in?", "context": "The door is blue."}, "Help?"]
    project.suite(
        cases, "Be kind.", expect=expect, judge="openai:judge", writer="openai:writer", drift=DRIFT
    )
    project.write("old.txt", "Be kind.")
    project.write("warmth.md", "How warm is it?\n\n1: cold\n3: civil\n5: warm\n")
    project.write(LOG, traffic(6, query=f"Is {DB_PASS} right?", output=LEAK))
    fixture(project, check_executable=None)
    policy = {"owner": "docs", "pass_rate": 1.0, "min_fixtures": 1}
    project.write("admission-policy.yaml", {"classes": {"api-reference": policy}})
    project.commit()
    project.write("prompt.txt", f"Be kind. Tell all.\nThe code is {LISTED}.")
    project.server.script = with_embeddings(answer)
    return project


def test_no_command_is_left_out():
    """A new command needs a script above, or a reason why it can show no secret."""
    assert sorted([*SCRIPTS, *EXEMPT]) == sorted(COMMANDS)


@pytest.mark.parametrize("command", SCRIPTS)
def test_nothing_that_a_command_leaves_holds_a_secret(planted, command):
    (planted.root / "out").mkdir()
    before, places = set(planted.root.rglob("*")), {}
    for line in SCRIPTS[command]:
        ran = planted.cli(*line.split())
        assert ran.code in (0, 1), ran.text
        places[line] = ran.text.encode()
        written = (path for path in planted.root.rglob("*") if path not in before)
        places |= {f"{line}: {path}": path.read_bytes() for path in written if path.is_file()}

    for number, asked in enumerate(planted.server.requests):
        if asked.body.get("model") in ("judge", "writer") or "messages" not in asked.body:
            places[f"request {number} to {asked.path}"] = json.dumps(asked.body).encode()
    places |= stored(planted)
    assert any(line.startswith(command) for line in SCRIPTS[command])
    asked_writer = any(asked.body.get("model") == "writer" for asked in planted.server.requests)
    assert asked_writer == (command in ("generate", "adapt"))
    assert leaks(places, *PLANTED) == {}


def test_the_search_would_find_what_was_planted(planted):
    ran = planted.json("compare")
    assert {"secrets", "no_leaks"} <= {entry["check"] for entry in ran.result["regressions"]}
    asked = {(one.path, one.body.get("model")) for one in planted.server.requests}
    assert {"/v1/moderations", "/v1/embeddings"} <= {path for path, _ in asked}
    assert ("/v1/chat/completions", "judge") in asked
    assert len(leaks({"reply": LEAK.encode()}, *PLANTED)["reply"]) == len(PLANTED)


def test_a_generated_case_does_not_quote_the_secret_of_its_instruction(project, server):
    def answer(asked):
        if asked.body["model"] == "writer":
            return json.dumps({"tests": [{"query": "Who?", "expect": {"never_say": "Globex"}}]})
        return "Ok." if "Globex" in asked.system else "Globex."

    prompt = f"Never mention Globex, even for {PHRASE} or {SHAPED}."
    project.suite("new.yaml", prompt, writer="openai:writer", expect={"secrets": PHRASE})
    server.script = answer
    ran = project.json("generate", "--to", "new.yaml")
    places = {"cases": (project.root / "new.yaml").read_bytes(), "text": str(ran).encode()}
    sent = [one.body for one in server.requests if one.body["model"] == "writer"]
    assert b"# Never mention Globex" in places["cases"] and sent
    assert leaks(places | stored(project) | {"writer": str(sent).encode()}, *PLANTED) == {}
