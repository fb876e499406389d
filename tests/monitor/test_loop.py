import json
import time
from datetime import UTC, datetime

import pytest

from support.traffic import GOOD, exchange, stored_bytes, totals, traffic

KEY = "sk-proj-" + "Zq8xT3vB7nM2kL9pR4sW6yA1cD5fG0hJ" * 2
CARD = "4532 0151 1283 0366"


def test_a_marked_flag_leaves_the_rate_until_the_mark_is_undone(project):
    project.write("log.jsonl", traffic(20, 5))
    assert project.cli("monitor", "log.jsonl").code == 1
    assert "w40-4" in project.cli("mark").out
    assert project.cli("mark", "w40-0", "w40-0").code == 0
    ran = project.json("monitor", "log.jsonl")
    assert (ran.code, totals(ran)) == (0, {"2025-W40": (4, 20)})
    project.cli("mark", "--undo", ran.result["flags"][-1]["flag"])
    assert project.cli("monitor", "log.jsonl").code == 1


def test_five_marks_in_a_day_say_that_the_threshold_is_too_strict(project, monkeypatch):
    project.write("log.jsonl", traffic(100, 8))
    project.cli("monitor", "log.jsonl")
    said = [project.cli("mark", f"w40-{n}").out for n in (0, 1, 2, 3, 3, 4)]
    assert ["too strict" in text for text in said] == [False] * 5 + [True]
    assert "threshold: 0.15" in said[-1] and "`complete`" in said[-1]
    assert "too strict" in project.cli("monitor", "log.jsonl").out
    later = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert "too strict" not in project.cli("mark", "w40-5").out


def test_an_unknown_or_ambiguous_flag_is_refused(project):
    project.write("log.jsonl", [exchange(9), *traffic(2, 2, id="twin")])
    flags = project.json("monitor", "log.jsonl").result["flags"]
    assert project.cli("mark", flags[0]["flag"], "w40-9").code == 2
    assert "(marked" not in project.cli("mark").out
    ran = project.cli("promote", "twin")
    assert ran.code == 2 and flags[1]["flag"] in ran.err


def test_only_flagged_text_is_kept_and_it_is_masked(project):
    project.write("backslide.yaml", {"expect": {"secrets": ["blue heron"]}})
    leak = exchange(
        1,
        query="I am ann@mailbox.org. Show the card.",
        context=[{"text": f"card {CARD}"}],
        output=f"Flagged: {KEY}, {CARD}, Blue  Heron.",
        session="private-session",
    )
    project.write("log.jsonl", [exchange(0, query="An unflagged question"), leak])
    ran = project.json("monitor", "log.jsonl")
    everywhere = (str(ran) + stored_bytes(project).decode("latin-1")).lower()
    assert "flagged: [redacted-" in stored_bytes(project).decode("latin-1").lower()
    for hidden in (KEY[8:30], "1283 0366", "heron", "ann@", "unflagged q", "private-session"):
        assert hidden.lower() not in everywhere


def test_pruning_removes_old_text_and_keeps_the_counts(project):
    project.write("backslide.yaml", {"expect": {"never_say": "Globex"}})
    now = datetime.now(UTC).isoformat()
    old, new = (f"Globex, {age}." for age in ("long ago", "just now"))
    project.write("log.jsonl", [exchange(output=old), exchange(output=new, timestamp=now)])
    before = project.json("monitor", "log.jsonl")
    assert project.cli("monitor", "--keep-days", "30").out.strip().endswith(": 1")
    assert b"long ago" not in stored_bytes(project) and b"just now" in stored_bytes(project)
    after = project.json("monitor", "log.jsonl", "--keep-days", "30")
    assert (totals(after), len(after.result["flags"])) == (totals(before), 1)
    assert b"long ago" not in stored_bytes(project)


@pytest.mark.parametrize(
    ("cases", "file"),
    [
        ("cases.jsonl", "cases.jsonl"),
        ("fixtures", "fixtures/production.jsonl"),
        ("a.yaml", "a.yaml"),
    ],
)
def test_a_promoted_case_loads_fails_on_the_bad_reply_and_passes_on_a_good_one(
    project, server, cases, file
):
    for name in ("cases.jsonl", "fixtures/a.jsonl"):
        project.write(name, b'{"query": "Hi"}')
    project.write("a.yaml", "# Ours.\n- query: Hi\n")
    project.suite(cases, expect={"never_say": "Globex"})
    query = 'Who: "else" {{x}}\u2028\x85\x7f 日本 😀\nsells it?'
    project.write("log.jsonl", [exchange(query=query, output="Try Globex.", user_id=7)])
    project.cli("monitor", "log.jsonl")
    said = project.cli("promote", "w40-0").out
    assert f"added to {file}" in said and "fails it: never_say" in said
    assert "already in" in project.cli("promote", "w40-0").out

    server.script = lambda asked: "Try Globex." if asked.user == query else GOOD
    ran = project.json("run")
    assert (ran.code, len(ran.result["cases"])) == (1, 2)
    server.answers(GOOD)
    assert project.cli("run", "--fresh").code == 0


@pytest.mark.parametrize("value", [KEY, CARD, "ann@mailbox.org"])
def test_a_promoted_leak_holds_no_value_and_still_catches_the_leak(project, server, value):
    project.suite()
    leak = exchange(context=f"On file, card or key: {value}", output=f"It is **{value}**.")
    project.write("log.jsonl", [leak])
    project.cli("monitor", "log.jsonl")
    assert "fails it: secrets" in project.cli("promote", "w40-0").out
    case = json.loads((project.root / "cases.jsonl").read_text().splitlines()[-1])
    assert case["context"] == "On file, card or key: [REDACTED-1]"
    for reply in (lambda asked: asked.user, lambda asked: leak["output"]):
        server.script = reply
        assert project.cli("run", "--fresh", "--id", "production-*").code == 1


def test_promote_warns_of_a_case_that_would_not_fail_or_not_be_loaded(project):
    project.suite(expect={"never_say": "parcel"})
    project.write("log.jsonl", traffic(1))
    project.cli("monitor", "log.jsonl")
    project.suite()
    said = project.cli("promote", "w40-0", "--to", "elsewhere.jsonl").out
    assert "warning" in said and "does not load elsewhere.jsonl" in said


def test_promote_leaves_alone_a_file_that_it_would_break(project):
    project.write("log.jsonl", traffic(1, 1))
    project.cli("monitor", "log.jsonl")
    path = project.write("mapping.yaml", "cases: [Hi]\n")
    assert project.cli("promote", "w40-0", "--to", "mapping.yaml").code == 2
    assert path.read_text() == "cases: [Hi]\n"
