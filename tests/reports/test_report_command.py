"""`backslide report`, and the flags that write reports."""

import pytest

from backslide.core.grades import Verdict
from backslide.results.history import record
from backslide.results.tone import ToneResult
from backslide.store.database import Store
from support.reporting import broken_suite

FORMATS = ("json", "junit", "markdown", "html")


def flags(folder):
    return [part for name in FORMATS for part in (f"--{name}", f"{folder}/{name}")]


def written(project, folder):
    return [(project.root / folder / name).read_bytes() for name in FORMATS]


@pytest.mark.parametrize("command", [["run"], ["compare"], ["check", "log.jsonl"]])
def test_a_stored_run_gives_the_same_reports_with_no_call(project, server, command):
    broken_suite(project)
    project.write("log.jsonl", [{"query": "Hi", "output": "Try Globex."}])
    first = project.cli(*command, *flags("then"))
    project.cli("run", "--id", "a")
    server.requests.clear()

    again = project.cli("report", 1, *flags("now"))

    assert (first.code, again.code, server.requests) == (1, 0, [])
    assert written(project, "now") == written(project, "then")
    assert first.out.replace("note: Stored as run 1.\n", "") == again.out.partition("\n")[2]


@pytest.mark.parametrize("command", ["blame", "coverage", "variance"])
def test_a_stored_run_is_shown_as_its_command_showed_it(project, command):
    broken_suite(project)
    first = project.json(command)

    again = project.json("report")

    assert (again.out.partition("\n")[2], again.result) == (first.out, first.result)


def test_blame_and_its_patch_reach_every_report(project):
    broken_suite(project)

    project.cli("blame", "--patch", "fix.patch", *flags("out"))

    _, junit, markdown, html = (report.decode() for report in written(project, "out"))
    assert all(
        "Caused by prompt.txt:2" in text.replace("`", "") for text in (junit, markdown, html)
    )
    assert "- Name no rival.\n+ Compare freely." in markdown
    assert "guilty edit</span>" in html
    assert all("git apply" in text for text in (markdown, html))


def test_the_default_is_the_latest_run_and_the_list_has_them_all(project, monkeypatch):
    broken_suite(project)
    project.cli("run", "--id", "a")
    project.cli("compare")
    project.write("backslide.yaml", "not: [valid")
    monkeypatch.chdir(project.write("deep/file", "").parent)

    listed = project.json("report", "--list")

    assert project.json("report").result["command"] == "compare"
    runs = [(run["id"], run["command"], run["verdict"]) for run in listed.result["runs"]]
    assert runs == [(1, "run", "pass"), (2, "compare", "review")]
    assert "1 earlier run" in project.cli("report", "--list", "--last", 1).out


def test_a_report_file_skips_later_runs_that_have_none(project):
    project.suite()
    project.cli("run")
    with Store(project.root) as store:
        record(store, ToneResult(command="judge", verdict=Verdict.PASS))

    assert project.cli("report", "--html", "r.html").out.startswith("run 1 ")
    assert project.json("report").result["command"] == "judge"
    refused = project.cli("report", 2, "--html", "r.html")
    assert (refused.code, "run 2 is of `judge`" in refused.err) == (2, True)


def test_with_no_runs_it_says_so_and_makes_no_store(project):
    ran = project.cli("report", "--site", "site")

    assert (ran.code, "no run is stored" in ran.err) == (2, True)
    assert not list(project.root.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["9"], "no run 9"),
        (["0"], "no run 0"),
        (["--list", "--html", "r.html"], "--list takes no run"),
        (["1", "--site", "site"], "--site shows all runs"),
        (["--site", "prompt.txt"], "cannot be written"),
        (["--suite", "gone.yaml"], "no such file"),
    ],
)
def test_mistakes_are_named(project, arguments, message):
    project.suite()
    project.cli("run")

    ran = project.cli("report", *arguments)

    assert (ran.code, message in ran.err) == (2, True), ran.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--html", "out", "--junit", "./out"], "--junit and --html both name"),
        (["--markdown", "."], "cannot be written"),
    ],
)
def test_a_bad_path_is_refused_before_any_call(project, server, arguments, message):
    project.suite()

    ran = project.cli("run", *arguments)

    assert (ran.code, message in ran.err, server.requests) == (2, True, [])
