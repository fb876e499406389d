"""A crash is no verdict, no file is lost, and no earlier report passes for this run's."""

import json
import os
import tempfile

import pytest

from backslide.core.errors import UsageError
from backslide.core.files import write_text

REPORTS = {"--json": "r.json", "--junit": "r.xml", "--markdown": "r.md", "--html": "r.html"}
FLAGS = [word for pair in REPORTS.items() for word in pair]
SECRET = "Winter!Harbor92"


@pytest.mark.parametrize("raised", ["SystemExit(0)", "BaseException(reply.text)"])
def test_a_crash_is_exit_3_with_a_report_and_no_secret(project, monkeypatch, tmp_path, raised):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    check = f"""
        import backslide
        @backslide.check(mode="format", default=True)
        def panics(case, reply):
            raise {raised}
    """
    project.write("mine.py", check)
    project.suite(checks="mine.py", expect={"secrets": [SECRET]})
    project.server.script = lambda asked: SECRET

    ran = project.json("run")

    assert (ran.code, ran.result["verdict"]) == (3, "incomplete")
    kept = "".join(path.read_text() for path in tmp_path.glob("backslide-crash-*"))
    assert "Traceback" not in ran.text
    assert SECRET not in ran.text + kept + str(ran.result)


def test_a_closed_pipe_changes_neither_the_exit_status_nor_the_report(project):
    project.suite()
    read, write = os.pipe()
    os.close(read)
    process = project.spawn("run", "--json", "r.json", stdout=write)
    os.close(write)
    assert process.wait() == 0
    assert json.loads((project.root / "r.json").read_bytes())["pass"]


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    def pieces():
        yield "new"
        raise OSError("the disk is full")

    (path := tmp_path / "kept.yaml").write_text("old")
    with pytest.raises(UsageError):
        write_text(path, pieces())
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept.yaml", "old")]


@pytest.mark.parametrize("mistake", [["--id", "none"], ["--no-such-flag"]])
def test_an_earlier_report_does_not_outlive_a_usage_error(project, mistake):
    project.suite()
    assert project.cli("run", *FLAGS).code == 0
    assert project.cli("run", *FLAGS, *mistake).code == 2
    assert not list(project.root.glob("r.*"))


def test_a_file_that_is_no_report_is_not_removed(project):
    path = project.write("mine.json", {"query": "Hi"})
    assert (project.cli("run", "--json", path).code, path.exists()) == (2, True)


def test_todays_secrets_mask_old_runs(project):
    project.suite(expect={"never_say": "password"})
    project.server.script = lambda asked: f"The password is {SECRET}."
    assert SECRET in project.cli("run").out
    project.suite(expect={"secrets": [SECRET]})

    shown = project.cli("report", *FLAGS).text + project.cli("report", "--site", "site").text

    written = [*project.root.glob("r.*"), *project.root.glob("site/**/*.html")]
    assert len(written) == 6
    assert "Harbor92" not in shown + "".join(path.read_text() for path in written)


def test_the_suites_key_is_masked_where_no_model_is_called(project, monkeypatch):
    monkeypatch.setenv("MY_KEY", "plain-words-4-key")
    project.suite(model={"name": "openai:test", "api_key_env": "MY_KEY"})
    project.write("log.jsonl", [{"query": "Hi", "output": "It is plain-words-4-key."}])
    ran = project.json("check", "log.jsonl")
    assert "plain-words" not in ran.text + str(ran.result)
