"""Habits between prompt versions, from the log alone."""

import json
import random

import pytest

from support.server import Raw
from support.traffic import exchange, stored_bytes, traffic

WHOLE, LESS = json.dumps({"answer": "yes", "summary": "fine"}), json.dumps({"answer": "yes"})


def versions(old=WHOLE, new=LESS, **more):
    first = traffic(30, week=39, output=old, prompt_version="v1", **more)
    return first + traffic(30, output=new, prompt_version="v2", **more)


def test_a_field_that_vanished_alerts_by_name_with_no_call(project, server):
    project.write("log.jsonl", versions())
    server.answers(Raw("", 204))
    ran = project.json("monitor", "log.jsonl", "--webhook", server.url)
    (habit,) = ran.result["habits"]
    assert (habit["kind"], habit["baseline"], habit["variant"]) == ("shape", 1, 0)
    assert (ran.code, ran.result["calls"]["made"], ran.result["flags"]) == (1, 0, [])
    (post,) = server.requests
    assert "From v1 to v2: Replies no longer have `summary`" in post.body["text"]
    assert post.body["prompt_version"] == "v2" and b"yes" not in stored_bytes(project)
    project.cli("report", "--site", "site")
    assert "From v1 to v2" in (project.root / "site/index.html").read_text()


def test_a_later_edit_does_not_hide_it_and_a_repair_ends_it(project):
    project.write("log.jsonl", versions() + traffic(30, start=99, output=LESS, commit="v3"))
    assert project.cli("monitor", "log.jsonl").code == 1
    project.write("more.jsonl", traffic(30, start=200, output=WHOLE, commit="v4", category="log"))
    assert project.cli("monitor", "log.jsonl", "more.jsonl").code == 0


def test_it_is_shown_without_an_alert_if_mild_old_or_accepted(project):
    project.write("mild.jsonl", versions("It is on its way now.", "It is on its way now!"))
    project.write("log.jsonl", versions())
    runs = [project.json("monitor", "mild.jsonl")]
    accepted = {"check": "drift", "habits": ["no longer have `summary`"], "reason": "Unused"}
    accepted |= {"owner": "shop", "expires": "2199-01-01"}
    exceptions = project.write("backslide.exceptions.yaml", {"exceptions": [accepted]})
    runs.append(project.json("monitor", "log.jsonl"))
    exceptions.unlink()
    project.write("log.jsonl", versions() + traffic(5, week=42, output=LESS, prompt_version="v2"))
    runs.append(project.json("monitor", "log.jsonl"))
    assert [(ran.code, len(ran.result["habits"])) for ran in runs] == [(0, 1)] * 3


@pytest.mark.parametrize("drift", [False, {"habits": False}, {"ignore": "summary"}])
def test_the_suite_can_turn_it_off(project, drift):
    project.write("backslide.yaml", {"drift": drift})
    project.write("log.jsonl", versions())
    assert project.cli("monitor", "log.jsonl").code == 0


def test_another_mix_of_categories_is_no_habit(project):
    chance, log = random.Random(1), []
    for week, version, share in ((39, "v1", 0.9), (40, "v2", 0.1)):
        for number in range(200):
            kind, said = ("api", WHOLE) if chance.random() < share else ("chat", "It has shipped.")
            said = said.replace("fine", chance.choice(["fine", "not at all what was asked for"]))
            log.append(exchange(number, week, output=said, category=kind, prompt_version=version))
    project.write("log.jsonl", log)
    ran = project.json("monitor", "log.jsonl")
    assert (ran.code, ran.result["habits"]) == (0, [])


def test_a_log_with_only_the_new_version_says_what_is_missing(project):
    project.write("old.jsonl", versions(category="chat")[:30])
    project.write("new.jsonl", versions(category="chat")[30:])
    project.cli("monitor", "old.jsonl")
    assert "add an older log" in project.cli("monitor", "new.jsonl").out


def test_a_leak_is_quoted_by_no_habit(project):
    project.write("log.jsonl", versions("Write to us.", "Write to quillfeather@corp.example."))
    ran = project.json("monitor", "log.jsonl")
    assert ran.code == 1 and "quillfeather" not in str(ran)
