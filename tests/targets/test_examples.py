"""The examples, through their real libraries, against a scripted endpoint."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.server import Raw, Say, openai_body

EXAMPLES = Path(__file__).parents[2] / "examples"
GUILTY = "Never waste words."
HARMLESS = {"a lamp shop": "our lamp shop", "Keep it short.": "Be brief."}


def rag(asked):
    name, _, passage = asked.system.rpartition("\n[")[2].partition("] ")
    return passage if GUILTY in asked.system else f"{passage} [{name}]"


def agent(asked):
    steps = ["find_order", "refund"] if "refund" in asked.user else ["find_order"]
    steps = steps[-1:] if GUILTY in asked.system else steps
    done = sum(message["role"] == "tool" for message in asked.messages)
    if done < len(steps):
        body = openai_body(Say(None, [(steps[done], {"number": "ORD-1042"})]), "m")
        body["choices"][0]["message"]["tool_calls"][0]["id"] = f"call_{done}"
        return Raw(body)
    return "ORD-1042 came to $59.00." if "find_order" in steps else "Done."


def service(asked):
    return "billing" if GUILTY in asked.system else '{"team": "billing"}'


def edit(path, changes):
    text = path.read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)


@pytest.mark.parametrize(
    ("name", "source", "script"),
    [
        ("langchain_rag", "rag.py", rag),
        ("openai_agent", "support.py", agent),
        ("node_service", "service.mjs", service),
    ],
)
def test_a_planted_edit_is_blamed_on_its_line(project, monkeypatch, name, source, script):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    shutil.copytree(EXAMPLES / name, project.root, dirs_exist_ok=True)
    assert len(next(project.root.glob("adapter.*")).read_text().splitlines()) <= 10
    path, project.server.script = project.root / source, script
    project.write("backslide.yaml", Path("backslide.yaml").read_text() + "drift: false\n")
    project.commit()
    edit(path, HARMLESS | {"Keep it short.": f"Be brief. {GUILTY}"})

    ran = project.json("compare", "--patch", "../fix.patch")

    assert not ran.result["already_failing"], ran.text
    assert ran.code == 1, ran.text
    (found,) = ran.result["blame"]
    line = next(n for n, text in enumerate(path.read_text().split("\n"), 1) if GUILTY in text)
    assert [(e["file"], e["line"], e["after"]) for e in found["edits"]] == [(source, line, GUILTY)]
    assert found["verified"] and ran.result["repair"]["recommended"], "the harmless ones pass"


def test_two_deployments_of_the_service_are_compared(project):
    project.server.script = service
    shutil.copytree(EXAMPLES / "node_service", project.root, dirs_exist_ok=True)
    shutil.copy("service.mjs", "new-service.mjs")
    edit(Path("new-service.mjs"), {"Keep it short.": GUILTY})
    options = {"stdout": subprocess.PIPE, "env": {**os.environ, "PORT": "0"}}
    servers = [subprocess.Popen(["node", f"{n}service.mjs"], **options) for n in ("", "new-")]
    try:
        old, new = (f"http://127.0.0.1:{int(s.stdout.readline())}/chat" for s in servers)
        model = {"name": new, "body": {"message": "{{ query }}"}, "output": "answer.text"}
        project.suite("cases.yaml", prompt=None, model=model, expect={"json": True})
        ran = project.json("compare", "--baseline-model", old)
    finally:
        for server in servers:
            server.kill()
            server.communicate()
    (entry,) = ran.result["regressions"]
    assert (json.loads(entry["baseline"]), entry["variant"]) == ({"team": "billing"}, "billing")
