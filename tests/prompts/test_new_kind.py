"""A new kind of prompt file is one function, and gets blame, a patch and coverage."""

import re
from dataclasses import replace

import pytest

from backslide.prompts import read

OLD = "<!-- v1 -->\n<rules>\nYou help shoppers.\nName no rival.\n</rules>\n"


def read_rules(whole, _):
    if not whole.path.endswith(".rules"):
        return ()
    text = re.search(r"<rules>\n(.*)</rules>", whole.text, re.DOTALL)[1]
    return (replace(whole, text=text, source=whole.text),)


@pytest.fixture(autouse=True)
def _suite(project, server, monkeypatch):
    monkeypatch.setattr(read, "KINDS", (read_rules, *read.KINDS))
    server.script = lambda asked: "Fine." if "Name no rival." in asked.system else "Try Globex."
    project.suite(prompt="a.rules", expect={"never_say": "Globex"})
    project.write("a.rules", OLD)


def test_it_gets_blame_and_a_patch(project):
    project.commit()
    path = project.write("a.rules", OLD.replace("no rival", "rivals").replace("help", "serve"))
    (found,) = project.json("blame", "--patch", "../fix.patch").result["blame"]
    assert [(edit["file"], edit["line"]) for edit in found["edits"]] == [("a.rules", 4)]
    project.git("apply", "../fix.patch")
    assert path.read_text() == OLD.replace("help", "serve")


def test_it_gets_coverage(project):
    found = project.json("coverage").result["instructions"]
    assert [(one["line"], one["guarded"]) for one in found] == [(3, False), (4, True)]
