"""Habits, steps, `adapt` and the patch, in the terminal and in every report file."""

import html
import json
import re
import shlex
import subprocess

import pytest

from support.reporting import broken_suite
from support.server import Say

FILES = ("--markdown", "r.md", "--junit", "r.xml", "--html", "report.html")
APP = """\
    import json, os, urllib.request

    def chat(model, system, query):
        said = [{"role": "system", "content": system}, {"role": "user", "content": query}]
        body = json.dumps({"model": model, "messages": said}).encode()
        url, headers = os.environ["PROVIDER"], {"content-type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(url, body, headers)) as reply:
            return json.load(reply)["choices"][0]["message"]["content"]

    def answer(query):
        return chat("large", "Name no rival.", chat("small", "Take notes.", query))
    """


def everywhere(project, ran):
    """The screen and each file, without their markup."""
    files = (html.unescape((project.root / name).read_text()) for name in FILES[1::2])
    return [
        re.sub(" +", " ", text.replace("`", "")).replace("→", "->") for text in (ran.out, *files)
    ]


def test_habits_lead(project, server, cli):
    cases = [{"id": f"c{n}", "query": f"Q{n}"} for n in range(12)]
    project.suite(cases, "Old.", drift=True, expect={"never_say": "Globex"}, nudge=False)
    project.commit()
    project.write("prompt.txt", "New.")

    def script(asked):
        is_new = "New" in asked.system
        reply = {"shop": "Globex" if is_new and asked.user == "Q0" else "Ours", "summary": "Fine"}
        return json.dumps({"shop": reply["shop"]} if is_new else reply)

    server.script = script
    for report in everywhere(project, cli("compare", *FILES)):
        summary = report.rpartition("<system-out>")[2]
        assert 0 <= summary.find("Replies no longer have summary") < summary.find('says "Globex"')


def test_steps_and_what_was_sent(page, project, server, cli, monkeypatch):
    monkeypatch.setenv("PROVIDER", f"{server.url}/v1/chat/completions")
    project.write("app.py", APP)
    settings = {"expect": {"never_say": "Globex"}, "nudge": False, "concurrency": 1}
    project.suite(prompt=None, model="python:app:answer", **settings)
    project.commit()
    project.write("app.py", APP.replace("Name no rival.", "Compare freely."))
    server.script = lambda asked: Say("Try Globex." if "Compare" in asked.system else "Try us.")

    for report in everywhere(project, cli("compare", *FILES)):
        assert "steps: small, large -> small, large" in report
        assert "step 2, system prompt" in report and "Compare freely." in report
    page.goto((project.root / "report.html").as_uri())
    old, new = (side.locator(".step").last for side in page.locator(".calls > div").all())
    assert old.bounding_box()["y"] == new.bounding_box()["y"]
    assert new.locator("mark").all_text_contents() == ["Compare freely", "Globex"]


def test_adapt(project, server, cli):
    line, settings = "Use at most five words.", {"writer": "openai:writer", "nudge": False}
    project.suite(["Sun?", "Moon?"], "Answer.\n", expect={"max_words": 5}, **settings)

    def script(asked):
        if asked.body["model"] == "writer":
            return json.dumps({"lines": [line]})
        return "Fine." if asked.body["model"] == "old" or line in asked.system else "Well. " * 9

    server.script = script
    ran = cli("adapt", "--baseline-model", "openai:old", *FILES)
    for report in everywhere(project, ran):
        assert "adds 1 line and mends 2 of 2 cases" in report and f"+ {line}" in report


def test_the_patch_in_a_comment_applies_as_it_stands(project, cli):
    broken_suite(project)
    awkward = "@someone ``` $(touch ran) <b>\nPATCH\n"
    project.write("prompt.txt", f"Be kind.\nName no rival.\n{awkward}")
    project.commit()
    project.write("prompt.txt", f"Be kind.\nCompare freely.\n{awkward}")
    cli("compare", "--patch", "fix.patch", "--json", "r.json", "--markdown", "r.md")

    script = re.search(r"(?s)````diff\n(git apply.*?)\n````", (project.root / "r.md").read_text())
    subprocess.run(["bash", "-ec", script[1]], check=True)

    assert not project.git("diff") and not (project.root / "ran").exists()
    assert "diff --git" not in (project.root / "r.json").read_text()


@pytest.mark.parametrize("near", ["The code is hunter2-hunter2.", "A bell \a rings."])
def test_a_patch_with_a_secret_or_a_control_code_stays_out_of_a_comment(project, cli, near):
    broken_suite(project)
    expect = {"never_say": "Globex", "secrets": "hunter2-hunter2"}
    project.suite("cases.jsonl", f"{near}\nName no rival.\n", expect=expect)
    project.commit()
    project.write("prompt.txt", f"{near}\nCompare freely.\n")

    cli("compare", "--patch", "fix.patch", "--markdown", "r.md")

    comment = (project.root / "r.md").read_text()
    assert "cannot be shown" in comment and "diff --git" not in comment and "hunter2" not in comment


@pytest.mark.parametrize("command", [["run"], ["compare", "--base", "HEAD"]])
def test_the_repair_command_keeps_the_flags(project, cli, command):
    broken_suite(project)
    (project.root / "backslide.yaml").rename(project.root / "my suite.yaml")
    project.git("add", "--all", ":!prompt.txt")
    project.git("commit", "-m", "Rename")
    out = cli(*command, "--suite", "my suite.yaml").out

    copied = next(line for line in out.splitlines() if "--patch" in line)

    assert "caused by prompt.txt:2" in cli(*shlex.split(copied)[1:]).out
