"""The workflows are linted, and their scripts are run as a runner would run them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from backslide.core.yamltext import parse_yaml
from support.server import failure

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the workflows run on Linux")


def workflow(project, name="backslide"):
    text = (project.root / ".github" / "workflows" / f"{name}.yml").read_text()
    return parse_yaml(text, name)


def step(project, title, name="backslide"):
    steps = workflow(project, name)["jobs"][name]["steps"]
    return next(one for one in steps if one.get("name", one.get("uses")).startswith(title))


@pytest.fixture
def runner(project, tmp_path):
    def run(title, name="backslide", **env):
        env |= {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "RUNNER_TEMP": str(tmp_path),
            "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        }
        script = step(project, title, name)["run"]
        return subprocess.run(
            ["bash", "-e", "-c", script], env=os.environ | env, capture_output=True, text=True
        )

    return run


@pytest.fixture
def suite(project):
    project.suite([{"id": "a", "query": "Hello?"}], "Old.", expect={"never_say": "Globex"})
    project.cli("init", "--github")
    project.commit()


@pytest.mark.parametrize(
    ("folder", "arguments"),
    [
        (".", []),
        (".", ["--docs"]),
        ("apps/my bot", ["--model", "anthropic:test"]),
        ("bot", ["--model", "azure:mine"]),
        ("bot", ["--model", "command:true"]),
        ("bot", ["--model", "local:owner/model"]),
    ],
)
def test_the_workflows_pass_actionlint(project, monkeypatch, folder, arguments):
    if not (shutil.which("actionlint") or os.environ.get("CI")):
        pytest.skip("actionlint is not on PATH")
    project.commit()
    (project.root / folder).mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(folder)

    assert project.cli("init", "--github", *arguments).code == 0
    linted = subprocess.run(["actionlint"], cwd=project.root, capture_output=True, text=True)

    assert len(list(project.root.glob(".github/workflows/*.yml"))) == 2
    assert (linted.returncode, linted.stdout + linted.stderr) == (0, "")


def test_a_suite_in_a_subfolder_gets_workflows_of_its_own(project, monkeypatch):
    project.commit()
    model = {"name": "openai:test", "api_key_env": "BOT_KEY"}
    project.write("bot/backslide.yaml", {"model": model, "cases": "cases.jsonl"})
    project.write("bot/cases.jsonl", [{"query": "Hello?"}])
    monkeypatch.chdir("bot")

    project.cli("init", "--github")

    assert workflow(project, "backslide-bot")["defaults"]["run"]["working-directory"] == "bot"
    assert step(project, "Restore", "backslide-bot")["with"]["path"] == "bot/.backslide"
    assert step(project, "Compare", "backslide-bot")["env"] == {"BOT_KEY": "${{ secrets.BOT_KEY }}"}


@pytest.mark.parametrize("source", ["", "backslide", "backslide[local]==0.1"])
def test_no_package_is_installed_by_name(project, suite, runner, source):
    assert workflow(project)["env"]["BACKSLIDE_SOURCE"] == ""

    done = runner("Install", BACKSLIDE_SOURCE=source, PIP_NO_INDEX="1")

    assert done.returncode == 1
    assert "Set BACKSLIDE_SOURCE" in done.stdout


def test_a_pull_request_that_regresses_fails_with_a_summary(project, suite, runner, tmp_path):
    project.git("switch", "-c", "change")
    project.write("prompt.txt", "New.")
    project.commit()
    project.server.script = lambda asked: "Globex." if asked.system.strip() == "New." else "Fine."

    assert runner("Compare").returncode == 1
    assert runner("Write the step summary").returncode == runner("Keep the patch").returncode == 0

    project.git("apply", tmp_path / "reports" / "backslide.patch")
    assert (project.root / "prompt.txt").read_text() == "Old."
    assert '"verdict": "review"' in (tmp_path / "reports" / "result.json").read_text()
    assert "Globex" in (tmp_path / "summary").read_text()
    assert (tmp_path / "reports" / "report.html").is_file()
    assert workflow(project)["on"]["pull_request"] is None
    assert step(project, "actions/checkout")["with"]["fetch-depth"] == 0


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [("README.md", "Hello.", 0), ("prompt.txt", "New.", 1), ("cases.jsonl", [{"query": "Hi"}], 1)],
)
def test_a_fork_passes_only_if_no_request_differs(project, suite, runner, name, content, code):
    steps = workflow(project)["jobs"]["backslide"]["steps"]
    project.git("switch", "-c", "change")
    project.write(name, content)
    project.commit()

    done = runner("Check the suite's files", OPENAI_API_KEY="")

    assert (done.returncode, "NOT tested" in done.stdout) == (code, bool(code)), done.stderr
    assert project.server.requests == []
    assert {one["if"] for one in steps if "env" in one} == {"env.NO_SECRETS != 'true'"}


def test_the_daily_job_notices_a_model_that_changed(project, suite, runner, tmp_path):
    daily = "backslide-daily"

    def day(**env):
        """The exit status of the first step that fails."""
        steps = ("Compare", "Record a baseline")
        return next(filter(None, (runner(s, daily, **env).returncode for s in steps)), 0)

    project.server.answers(failure(401))
    assert day() != 0
    project.server.answers("Fine.")
    assert day() == 0

    project.write("prompt.txt", "Say Globex.")
    project.commit()
    project.server.script = lambda asked: "Globex."
    assert day(INPUTS="edited") == 1
    assert project.git("branch", "--show-current") == "main\n"
    assert runner("Score tone", daily).returncode == 0
    assert "Tone was not scored" in (tmp_path / "summary").read_text()
    assert runner("Build the pages", daily).returncode == 0

    project.server.script = lambda asked: "Globex." if "Globex" in asked.system else "Fine."
    assert day(INPUTS="edited") == 0
    assert [path.name for path in project.root.glob(".backslide/baseline-*")] == ["baseline-edited"]
    inputs = step(project, "Record a baseline", daily)["env"]["INPUTS"]
    assert inputs == "${{ hashFiles('backslide.yaml', 'prompt.txt', 'cases.jsonl') }}"


GH = """\
    #!PYTHON
    \"""Stands in for `gh api`. The comments are in a file, and jq itself runs the filter.\"""
    import json, pathlib, subprocess, sys

    words, file = sys.argv[2:], pathlib.Path("comments.json")
    comments = json.loads(file.read_text())
    if "--jq" in words:
        sys.exit(subprocess.run(["jq", words[-1], file]).returncode)
    method, address, _, field = words[-4:]
    body = pathlib.Path(field.removeprefix("body=@")).read_text()
    if (method, address) == ("POST", "repos/o/r/issues/7/comments"):
        comments.append({"id": 90 + len(comments), "user": {"login": "github-actions[bot]"}})
        address = f"repos/o/r/issues/comments/{comments[-1]['id']}"
    next(c for c in comments if address == f"repos/o/r/issues/comments/{c['id']}")["body"] = body
    file.write_text(json.dumps(comments))
    """


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not on PATH")
def test_one_comment_is_kept_up_to_date_by_a_job_that_can_do_nothing_else(project, suite):
    job = workflow(project)["jobs"]["comment"]
    post = job["steps"][-1]
    marker = post["env"]["MARKER"]
    gh = project.write("bin/gh", GH.replace("PYTHON", sys.executable))
    gh.chmod(0o755)
    theirs = {"id": 1, "user": {"login": "ann"}, "body": f"{marker} quoted"}
    comments = project.write("comments.json", [theirs])
    env = {"MARKER": marker, "NUMBER": "7", "GITHUB_REPOSITORY": "o/r"}
    env["PATH"] = f"{gh.parent}{os.pathsep}{os.environ['PATH']}"

    for summary in ("## REVIEW $(touch ran)", "## PASS", None):
        file = project.write("summary.md", summary or "")
        if not summary:
            file.unlink()
        subprocess.run(["bash", "-e", "-c", post["run"]], env=env, check=True)
        first, ours = json.loads(comments.read_text())
        assert first == theirs and (summary or "no pass") in ours["body"]

    assert job["permissions"] == {"pull-requests": "write"}
    assert workflow(project)["permissions"] == {"contents": "read"}
    assert "permissions" not in workflow(project)["jobs"]["backslide"]
    assert "checkout" not in str(job) and not (project.root / "ran").exists()
