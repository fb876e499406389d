"""`backslide demo`."""

import importlib
import shutil

import pytest

from support.server import failure


@pytest.fixture
def demo_suite(project, monkeypatch):
    """A copy of the demo's suite, which the command then uses."""
    module = importlib.import_module("backslide.cli.demo")
    copy = shutil.copytree(module._SUITE, project.root / "demo")
    monkeypatch.setattr(module, "_SUITE", copy)
    return copy / "backslide.yaml"


@pytest.fixture
def scripted(demo_suite):
    demo_suite.write_text(demo_suite.read_text().replace("local:", "openai:"))


def test_the_demo_ends_by_blaming_one_of_several_edits(project, server, scripted):
    server.script = lambda a: '{"item": "a", "city": "b"}' if "only JSON" in a.system else a.user
    ran = project.json("demo")
    [blame] = ran.result["blame"]
    assert (ran.code, ran.result["verdict"], ran.result["total_edits"]) == (0, "block", 5)
    assert [edit["after"] for edit in blame["edits"]] == ["Format your answer nicely."]
    assert "SmolLM2-360M-Instruct" in ran.out


def test_a_demo_that_could_not_finish_is_incomplete(project, server, scripted):
    server.answers(failure(401))
    assert project.cli("demo").code == 3


@pytest.mark.real_model
def test_the_local_model_passes_before_the_edits_and_fails_after(project, demo_suite):
    flags = ("--suite", demo_suite, "--id", "desk")
    assert project.cli("run", *flags, "--prompt", "demo/prompts/before.txt").code == 0
    assert project.json("run", *flags).check("schema")["status"] == "fail"
